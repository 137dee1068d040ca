//! The state that belongs to this whole process: its signals, its clock and its limits.

mod clock;
mod interrupt;
pub(crate) mod job_control;
mod limits;

pub(crate) use clock::Moment;
pub(crate) use interrupt::{
    catch_rare_signals, catch_signals, catch_signals_and_end, interrupt, interrupted, sleep_until,
};
pub(crate) use limits::{allow_open_files, limit_allocator_arenas, max_open_files};
