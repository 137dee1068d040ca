//! One file for each family of tests. Each lists its tests in `TESTS`.

pub(super) mod alloc;
pub(super) mod bandwidth;
pub(super) mod cache;
pub(super) mod collective;
pub(super) mod compute;
pub(super) mod diagnosis;
pub(super) mod disk;
pub(super) mod latency;
pub(super) mod matrix;
pub(super) mod network;
pub(super) mod numa;
pub(super) mod stress;
pub(super) mod tensor;
pub(super) mod threads;
pub(super) mod transfer;
