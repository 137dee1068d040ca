//! Burn-in: loads that go on for as long as they are told, with every round checked.

mod compute;
mod kernels;
mod library;
mod memory;
mod traffic;

use crate::bench::engine::{Buffers, Noise, Rules, Sizes, Test, Unit, computes};

/// The loads run in this order, so that the memory is hot when it is tested.
pub(crate) const TESTS: &[Test] = &[COMPUTE, MEMORY];

const COMPUTE: Test = Test {
    name: "stress.compute",
    unit: Unit::FloatOpsPerSecond,
    revision: 1,
    is_default: true,
    suits: computes,
    sizes: Sizes::None,
    buffers: Buffers::on_device(0),
    axes: &[],
    sweep: None,
    rules: Rules::full_power,
    noise: Noise::between_runs(0.15, 0.2),
    floor: |_| None,
    run: compute::run,
};

const MEMORY: Test = Test {
    name: "stress.memory",
    unit: Unit::BytesPerSecond,
    sizes: Sizes::MostOfFree,
    buffers: Buffers::on_device(1),
    run: memory::run,
    ..COMPUTE
};
