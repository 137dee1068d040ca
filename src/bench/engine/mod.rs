//! Sizing, tuning, sampling and judging. It knows no test and no backend.

mod adder;
mod axis;
mod case;
mod conditions;
mod contention;
mod context;
pub(super) mod data;
mod fallback;
mod group;
mod judge;
mod load;
mod looped;
mod patterns;
mod raw_result;
mod repeated;
mod reread;
mod rules;
mod sampler;
mod session;
pub(super) mod sizing;
mod test;
mod trial;
pub(super) mod tuner;
mod wattmeter;

pub(super) use adder::Adder;
pub(super) use axis::{AxisValue, Scope, threads};
pub(crate) use case::Case;
pub(crate) use conditions::summarise;
pub(super) use context::{Context, Workspace};
pub(super) use fallback::PatternsWithFallback;
pub(crate) use group::{Group, Progress, Seat, Signal};
pub(super) use load::Load;
pub(super) use looped::{Loop, Steps, WRONG_ALIKE};
pub(super) use patterns::Patterns;
pub(super) use raw_result::{Peak, RawResult};
pub(super) use repeated::{Refusal, Repeated};
pub(super) use reread::sample_rereads;
pub(super) use rules::{Rules, Sampling};
#[cfg(test)]
pub(super) use sampler::Timer;
pub(super) use sampler::{Batch, Samples};
pub(crate) use session::Session;
pub(super) use test::{Buffers, Noise, Sizes, Sweep, Unit, computes, is_accelerator};
pub(crate) use test::{CacheUse, Floor, Test};
pub(super) use trial::Trial;
pub(super) use wattmeter::{HOT_ENOUGH, Wattmeter};
