//! A disk's throughput and latency, its small files, and its checkpoints.

mod axes;
mod blocks;
mod checkpoint;
mod contents;
mod files;
mod passes;
mod shared_file;

use super::threads::BY_THREADS;
use crate::bench::engine::{Buffers, Noise, Rules, Sizes, Test, Unit};
use crate::device::DeviceKind;
use crate::units::{GIB, MIB};
use axes::{BY_BLOCK, BY_DEPTH};
use blocks::{Access, RANDOM, SEQUENTIAL};

pub(crate) const TESTS: &[Test] =
    &[READ, WRITE, RANDOM_READ, RANDOM_WRITE, LATENCY, FILES, CHECKPOINT];

/// The test that tells how fast a disk can feed a job.
pub(crate) const READING_A_DISK: &str = READ.name;

pub(crate) const CHECKPOINT_TEST: &str = CHECKPOINT.name;

const READ: Test = Test {
    name: "disk.read",
    unit: Unit::BytesPerSecond,
    revision: 2,
    is_default: true,
    suits: |device| device.kind == DeviceKind::Disk,
    sizes: Sizes::Chosen(|_| GIB),
    buffers: Buffers::on_device(1),
    axes: &[BY_BLOCK, BY_THREADS, BY_DEPTH],
    sweep: None,
    rules: |sampling| Rules::in_samples(sampling.budget_or(1.25), 12.5),
    noise: Noise::between_runs(0.2, 0.2),
    floor: |_| None,
    run: |context| blocks::run(context, SEQUENTIAL),
};
const WRITE: Test = Test {
    name: "disk.write",
    run: |context| blocks::run(context, Access { writes: true, ..SEQUENTIAL }),
    ..READ
};
const RANDOM_READ: Test = Test {
    name: "disk.random-read",
    unit: Unit::RequestsPerSecond,
    revision: 1,
    run: |context| blocks::run(context, RANDOM),
    ..READ
};
const RANDOM_WRITE: Test = Test {
    name: "disk.random-write",
    is_default: false,
    run: |context| blocks::run(context, Access { writes: true, ..RANDOM }),
    ..RANDOM_READ
};
const LATENCY: Test = Test {
    name: "disk.latency",
    unit: Unit::Seconds,
    axes: &[BY_BLOCK],
    run: |context| blocks::run(context, Access { depth: 1, ..RANDOM }),
    ..RANDOM_READ
};
const FILES: Test = Test {
    name: "disk.files",
    sizes: Sizes::None,
    axes: &[BY_BLOCK, BY_THREADS],
    noise: Noise::between_runs(0.3, 0.3),
    run: files::run,
    ..RANDOM_WRITE
};
const CHECKPOINT: Test = Test {
    name: "disk.checkpoint",
    unit: Unit::BytesPerSecond,
    sizes: Sizes::Chosen(|_| 512 * MIB),
    run: checkpoint::run,
    ..FILES
};
