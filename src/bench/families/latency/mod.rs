//! The time of one dependent load, idle and under load; of a cache line's way between two cores; and
//! of one kernel launch.

mod chase;
mod cores;
mod launch;
mod loaded;

pub(super) use chase::chase;

use super::threads::BY_THREADS;
use crate::bench::engine::sizing::beyond_caches;
use crate::bench::engine::{
    Buffers, CacheUse, Noise, Rules, Sizes, Sweep, Test, Unit, computes, is_accelerator,
};
use crate::device::DeviceKind;

pub(crate) const TESTS: &[Test] = &[MEMORY, LOADED, CORES, LAUNCH];

const MEMORY: Test = Test {
    name: "latency.memory",
    unit: Unit::Seconds,
    revision: 1,
    is_default: false,
    suits: computes,
    sizes: Sizes::Chosen(beyond_caches),
    buffers: Buffers::on_device(1),
    axes: &[],
    sweep: Some(Sweep { is_default: true, caches: CacheUse::OneCore }),
    rules: Rules::steady_load,
    noise: Noise::between_runs(0.05, 0.15),
    floor: |_| None,
    run: chase,
};

const LOADED: Test = Test {
    name: "latency.loaded",
    suits: |device| device.kind == DeviceKind::Cpu,
    buffers: Buffers::on_device(2),
    axes: &[BY_THREADS, loaded::BY_LOAD],
    sweep: None,
    noise: Noise::between_runs(0.25, 0.25),
    run: loaded::run,
    ..MEMORY
};

const CORES: Test = Test {
    name: "latency.cores",
    sizes: Sizes::None,
    axes: &[cores::BY_PAIRS],
    rules: cores::rules,
    noise: Noise { within_run: 0.15, ..LOADED.noise },
    run: cores::run,
    ..LOADED
};

const LAUNCH: Test = Test {
    name: "latency.launch",
    is_default: true,
    suits: is_accelerator,
    sizes: Sizes::None,
    sweep: None,
    noise: Noise::between_runs(0.25, 0.25),
    run: launch::run,
    ..MEMORY
};
