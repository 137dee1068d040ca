//! Compares a host with its own past, and a device with others of its model.

mod allowance;
mod auto;
mod baseline;
mod decline;
mod earlier_runs;
mod noise;
mod odd_facts;
mod outliers;
mod pairing;
#[cfg(test)]
mod tests;
mod trend;

pub(super) use baseline::judge_by_baselines;
pub(super) use noise::FALLBACK_TOLERANCE;
pub(crate) use noise::{Change, improvement, tolerance_of};
pub(super) use outliers::judge_outliers;
pub(crate) use outliers::{ComparableResults, comparable_results};
pub(crate) use pairing::{counterpart, method_difference};
pub(super) use trend::{failing_trends, judge_trends};
