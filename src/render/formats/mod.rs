//! A page, and the formats that it is written in.

pub(super) mod escape;
pub(super) mod html;
pub(super) mod markdown;
pub(super) mod page;
pub(super) mod terminal;
