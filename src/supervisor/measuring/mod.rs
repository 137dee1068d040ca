//! Runs tests on this machine's devices, for `bench`, `stress` and `diag`.

mod benching;
mod device_run;
mod diagnosing;
mod recording;
mod repeating;
mod rounds;
mod scheduler;
mod stressing;

pub(super) use benching::{exit_of_bench, plan_bench, run_bench};
pub(super) use device_run::{DeviceRun, Phase};
pub(super) use diagnosing::diagnose;
pub(super) use scheduler::{MeasureSettings, Scheduler};
pub(super) use stressing::{plan_stress, stress};
