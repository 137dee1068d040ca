//! Bandwidth and latency from each NUMA node's cores to each node's memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::bandwidth::sample_reads;
use super::latency::chase;
use super::threads::BY_THREADS;
use crate::bench::engine::sizing::{beyond_caches, is_cache_resident};
use crate::bench::engine::{
    Axis, AxisLayout, AxisValue, Buffers, Context, Matrix, Noise, Params, Peak, RawResult, Rules,
    Scope, Sizes, Test, Unit,
};
use crate::device::{DeviceKind, Driver};
use crate::error::{Error, Result};
use crate::host::{Topology, memory_nodes};

pub(crate) const TESTS: &[Test] = &[READ, LATENCY];

const READ: Test = Test {
    name: "numa.read",
    unit: Unit::BytesPerSecond,
    revision: 1,
    is_default: false,
    suits: |device| device.kind == DeviceKind::Cpu,
    sizes: Sizes::Chosen(beyond_caches),
    buffers: Buffers::on_device(1),
    axes: &[BY_THREADS, BY_NODES],
    sweep: None,
    rules: Rules::steady_load,
    noise: Noise::between_runs(0.15, 0.15),
    floor: |_| None,
    run: |context| on_nodes(context, read),
};
const LATENCY: Test = Test {
    name: "numa.latency",
    unit: Unit::Seconds,
    axes: &[BY_NODES],
    run: |context| on_nodes(context, chase),
    ..READ
};

const NODES: Matrix = Matrix {
    rows: "cpu_node",
    columns: "memory_node",
    noun: "node",
    caption: "from the row's cores to the column's memory",
};

const BY_NODES: Axis = Axis { values: nodes, layout: AxisLayout::Matrix(&NODES), narrow };

fn narrow(driver: Arc<dyn Driver>, params: &Params) -> Result<Arc<dyn Driver>> {
    match NODES.place_in(params) {
        Some((cores, memory)) => driver.on_nodes(cores as u32, memory as u32),
        None => Ok(driver),
    }
}

/// Returns each pair of a node with cores and a node with memory, within the job's cpuset. A node
/// without cores, such as CXL memory, appears only on the memory's side.
fn nodes(_: &Scope<'_>) -> Vec<AxisValue> {
    let with_cores: BTreeSet<u32> = Topology::read().cores.iter().map(|core| core.node).collect();
    let with_memory = memory_nodes();
    let mut values = Vec::new();
    for cores in with_cores {
        values.extend(with_memory.iter().map(|memory| NODES.at(cores.into(), (*memory).into())));
    }
    values
}

/// Runs a test with fresh buffers. The case's driver keeps to its nodes, and verifies where each
/// block's pages are.
fn on_nodes(
    context: &mut Context<'_>,
    run: fn(&mut Context<'_>) -> Result<RawResult>,
) -> Result<RawResult> {
    if memory_nodes().is_empty() {
        return Err(Error::unsupported("this system reports no NUMA node"));
    }
    // What the last test kept lies on its node.
    context.drop_kept();
    run(context)
}

fn read(context: &mut Context<'_>) -> Result<RawResult> {
    let bytes = context.bytes;
    let result = RawResult::new(sample_reads(context, bytes)?, "the buffer once")
        .with_threads(context.driver.threads());
    Ok(result.over_memory(is_cache_resident(context.info(), bytes), Peak::Unknown))
}
