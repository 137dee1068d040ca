//! Tests between hosts. Each host runs its own part, and the first one times and verifies.

mod cards;
mod sockets;
mod tcp;

use crate::bench::engine::{Buffers, Noise, Sizes, Test, Unit};
use crate::device::DeviceKind;
use crate::units::{GIB, MIB};

pub(crate) use cards::{SOCKET_TRANSPORT, log_settings, transport_in, warnings_in};

pub(crate) const TESTS: &[Test] = &[LATENCY, BANDWIDTH, RAIL, ALL_REDUCE];

/// Which of a host's devices take part in a test.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Participants {
    /// One interface sends to the other host's.
    Interfaces,
    /// One card sends to the other host's card of the same number.
    Rails,
    /// All cards of all hosts send and receive alike.
    AllCards,
}

/// Returns the devices that take part in this test, or `None` for a test that stays within one
/// host.
pub(crate) fn participants_of(test: &str) -> Option<Participants> {
    if test == LATENCY.name || test == BANDWIDTH.name {
        Some(Participants::Interfaces)
    } else if test == RAIL.name {
        Some(Participants::Rails)
    } else if test == ALL_REDUCE.name {
        Some(Participants::AllCards)
    } else {
        None
    }
}

const BANDWIDTH: Test = Test {
    name: "network.bandwidth",
    unit: Unit::BytesPerSecond,
    revision: 1,
    is_default: false,
    suits: |device| device.kind == DeviceKind::Net,
    sizes: Sizes::None,
    buffers: Buffers::on_device(0),
    axes: &[],
    sweep: None,
    rules: |sampling| tcp::rules(sampling, 0.5),
    noise: Noise { within_run: 0.1, on_gpu: 0.2, on_others: 0.3 },
    floor: |_| None,
    run: tcp::bandwidth,
};
const LATENCY: Test = Test {
    name: "network.latency",
    unit: Unit::Seconds,
    rules: |sampling| tcp::rules(sampling, 0.25),
    noise: Noise { within_run: 0.5, on_gpu: 2.0, on_others: 2.0 },
    run: tcp::latency,
    ..BANDWIDTH
};
const RAIL: Test = Test {
    name: "network.rail",
    suits: |device| device.kind == DeviceKind::Gpu,
    sizes: Sizes::Chosen(|_| 256 * MIB),
    buffers: Buffers::on_device(2),
    rules: cards::rules,
    run: cards::rail,
    ..BANDWIDTH
};
const ALL_REDUCE: Test = Test {
    name: "network.all-reduce",
    sizes: Sizes::Chosen(|_| GIB),
    run: cards::all_reduce,
    ..RAIL
};
