//! The real tests, sampler and tuner on scripted devices. Their clocks are made up, so these tests
//! are exact.

mod default_run;
#[cfg(feature = "cli")]
mod diagnosis;
mod scripted_block;
mod scripted_card;
mod tuning;
