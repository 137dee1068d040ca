//! What is free for a test, and what it must leave to others.

use crate::device::{DeviceInfo, DeviceKind};
use crate::error::{Error, ErrorKind, Result};
use crate::host::HostMemory;
use crate::units::{MIB, format_bytes};

/// This much memory is left for staging, thread stacks and the driver's own needs.
const RESERVE_BYTES: u64 = 24 * MIB;

const MAX_SPARED_DISK_BYTES: u64 = 256 * MIB;

/// The memory that is free for a test.
pub(crate) struct Headroom {
    pub device: Option<u64>,
    pub host: Option<u64>,
    pub max_buffer: Option<u64>,
}

impl Headroom {
    /// Returns the device's free memory as discovery saw it, and the host's as it is now.
    pub fn of(device: &DeviceInfo) -> Self {
        Self {
            device: device.memory.available_bytes.or(device.memory.total_bytes),
            host: HostMemory::read().available_bytes,
            max_buffer: device.memory.max_buffer_bytes,
        }
    }

    /// Limits the host's memory to `host_bytes`, if that is given.
    pub fn within(self, host_bytes: Option<u64>) -> Self {
        Self { host: self.host.into_iter().chain(host_bytes).min(), ..self }
    }

    /// Limits a disk's free space to one share, where `sharers` cases may be filling it at once.
    pub fn shared(mut self, device: &DeviceInfo, sharers: u64) -> Self {
        if device.kind == DeviceKind::Disk
            && let Some(free) = self.device
        {
            let spared = spared_on_disk(device).min(free);
            self.device = Some(spared + (free - spared) / sharers);
        }
        self
    }

    /// Fails unless a disk would keep some room beside scratch files of so many bytes.
    pub fn check_disk(&self, disk: &DeviceInfo, bytes: u64) -> Result<()> {
        let spared = spared_on_disk(disk);
        if let Some(free) = self.device
            && bytes > free.saturating_sub(spared)
        {
            let message = format!(
                "it needs {}, and {} is free, of which {} is left to others",
                format_bytes(bytes),
                format_bytes(free),
                format_bytes(spared.min(free))
            );
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        Ok(())
    }

    /// Fails unless the host has so many bytes for a test's own purposes.
    pub fn check_host(&self, bytes: u64) -> Result<()> {
        match self.host {
            Some(free) if bytes > usable(free) => Err(shortage(bytes, " of host memory", free)),
            _ => Ok(()),
        }
    }
}

/// Returns the bytes that are left so that other programs can still write: a hundredth of the disk,
/// up to a limit.
fn spared_on_disk(disk: &DeviceInfo) -> u64 {
    (disk.memory.total_bytes.unwrap_or(0) / 100).min(MAX_SPARED_DISK_BYTES)
}

/// Returns the error for too little memory. `place` is empty, or words such as " of host memory".
pub(super) fn shortage(needed: u64, place: &str, free: u64) -> Error {
    let message =
        format!("it needs {}{place}, and {} is free", format_bytes(needed), format_bytes(free));
    Error::new(ErrorKind::OutOfMemory, message)
}

/// Returns the part of the free bytes that a test may take.
pub(super) fn usable(free: u64) -> u64 {
    free - RESERVE_BYTES.min(free / 4)
}
