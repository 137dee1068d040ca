//! The tests that `diag` runs, in stages.

/// Some tests that run on the same devices in the same way.
pub(crate) struct Stage {
    /// The names of tests or families. A family stands for its default tests.
    pub tests: &'static [&'static str],
    pub devices: Devices,
    /// The time for each result, where it is less than the test's own.
    pub milliseconds: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Devices {
    /// The cards run at the same time. Each works in its own memory, so no other's load can change
    /// its figure.
    CardsAtOnce,
    /// The cards run one after another, since they share links or the host's memory.
    CardsInTurn,
    /// The CPU and the disks run one after another, since the cards' workers would disturb them.
    OthersInTurn,
}

/// One small kernel on each device proves that it computes.
pub(crate) const QUICK: &[Stage] = &[
    Stage { tests: &["compute.f32"], devices: Devices::CardsAtOnce, milliseconds: Some(100) },
    Stage {
        tests: &["compute.f32", "disk.latency"],
        devices: Devices::OthersInTurn,
        milliseconds: Some(100),
    },
];

pub(crate) const STANDARD: &[Stage] = &[
    Stage {
        tests: &["bandwidth", "compute.f32", "compute.matrix-bf16", "tensor"],
        devices: Devices::CardsAtOnce,
        milliseconds: None,
    },
    Stage {
        tests: &["transfer.upload", "transfer.download", "transfer.peer", "collective.all-reduce"],
        devices: Devices::CardsInTurn,
        milliseconds: None,
    },
    Stage {
        tests: &["bandwidth", "compute.f32", "disk", "disk.checkpoint"],
        devices: Devices::OthersInTurn,
        milliseconds: None,
    },
];
