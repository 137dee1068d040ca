//! What is free for a test, and what it must leave to others.

use crate::device::{DeviceInfo, DeviceKind};
use crate::error::{Error, ErrorKind, Result};
use crate::host::HostMemory;
use crate::units::{MIB, format_bytes};

/// For staging, thread stacks and the driver's own needs.
const RESERVE_BYTES: u64 = 24 * MIB;

const MAX_SPARED_DISK_BYTES: u64 = 256 * MIB;

/// The memory that is free for a test.
pub(crate) struct Room {
    pub device: Option<u64>,
    pub host: Option<u64>,
    pub max_buffer: Option<u64>,
}

impl Room {
    /// As discovery saw it.
    pub fn of(device: &DeviceInfo) -> Self {
        Self {
            device: device.memory.available_bytes.or(device.memory.total_bytes),
            host: HostMemory::read().available_bytes,
            max_buffer: device.memory.max_buffer_bytes,
        }
    }

    /// With no more of the host's memory than this.
    pub fn within(self, host_bytes: Option<u64>) -> Self {
        Self { host: self.host.into_iter().chain(host_bytes).min(), ..self }
    }

    /// With one share of what may be taken from a disk, which so many may be filling at once.
    pub fn shared(mut self, device: &DeviceInfo, sharers: u64) -> Self {
        if let (DeviceKind::Disk, Some(free)) = (device.kind, self.device) {
            let spared = spared_on_disk(device).min(free);
            self.device = Some(spared + (free - spared) / sharers);
        }
        self
    }

    /// Fails unless a disk would keep some room beside scratch files of so many bytes.
    pub fn check_disk(&self, disk: &DeviceInfo, bytes: u64) -> Result<()> {
        let spared = spared_on_disk(disk);
        match self.device {
            Some(free) if bytes > free.saturating_sub(spared) => Err(Error::new(
                ErrorKind::OutOfMemory,
                format!(
                    "it needs {}, and {} is free, of which {} is left to others",
                    format_bytes(bytes),
                    format_bytes(free),
                    format_bytes(spared.min(free))
                ),
            )),
            _ => Ok(()),
        }
    }

    /// Fails unless the host has so many bytes for a test's own purposes.
    pub fn check_host(&self, bytes: u64) -> Result<()> {
        match self.host {
            Some(free) if bytes > usable(free) => Err(shortage(bytes, " of host memory", free)),
            _ => Ok(()),
        }
    }
}

/// Other programs must still be able to write: a hundredth of the disk, up to a limit.
fn spared_on_disk(disk: &DeviceInfo) -> u64 {
    (disk.memory.total_bytes.unwrap_or(0) / 100).min(MAX_SPARED_DISK_BYTES)
}

pub(super) fn shortage(needed: u64, place: &str, free: u64) -> Error {
    let message =
        format!("it needs {}{place}, and {} is free", format_bytes(needed), format_bytes(free));
    Error::new(ErrorKind::OutOfMemory, message)
}

pub(super) fn usable(free: u64) -> u64 {
    free - RESERVE_BYTES.min(free / 4)
}
