//! The `Page` type, and the formats in which a page is written.

pub(super) mod escape;
mod html;
mod markdown;
pub(super) mod page;
pub(super) mod terminal;
mod terminal_table;
