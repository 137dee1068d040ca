//! Why an AMD or Intel card is being slowed.

use std::path::PathBuf;

use super::bus::BusCard;
use crate::host::sysroot::{entries, number};

/// The kinds of limit that are active.
#[derive(Clone, Copy, Default)]
pub(super) struct Limits {
    power: bool,
    /// The firmware holds a temperature, as it is designed to.
    thermal: bool,
    /// An emergency signal from the board, such as PROCHOT, slows the chip.
    pub hardware: bool,
}

impl Limits {
    pub fn reasons(self) -> Vec<String> {
        let all = [("power", self.power), ("thermal", self.thermal), ("hardware", self.hardware)];
        all.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| name.to_owned()).collect()
    }
}

/// Newer Instinct firmware counts the time under each limit, so two readings tell which are active.
#[derive(Default)]
pub(super) struct ThrottleMeter {
    residencies: Option<[u64; 5]>,
}

impl ThrottleMeter {
    pub fn read(&mut self, card: &BusCard) -> Option<Limits> {
        match &*card.vendor {
            "amd" => self.amd_limits(&std::fs::read(card.directory.join("gpu_metrics")).ok()?),
            "intel" => intel_limits(card),
            _ => None,
        }
    }

    /// Parses `gpu_metrics`, whose third and fourth bytes are its version. The offsets are those of
    /// the `gpu_metrics_v*` structs in amdgpu's `kgd_pp_interface.h`.
    fn amd_limits(&mut self, table: &[u8]) -> Option<Limits> {
        match (table.get(2)?, table.get(3)?) {
            (1, 3) => Some(from_common_bits(integer(table, 112, 8)?)),
            (1, 4) => Some(from_instinct_bits(integer(table, 40, 4)?)),
            (1, 5) => Some(from_instinct_bits(integer(table, 72, 4)?)),
            (1, 6) => self.rising_residencies(table, 36),
            (1, 7 | 8) => self.rising_residencies(table, 44),
            _ => None,
        }
    }

    fn rising_residencies(&mut self, table: &[u8], start: usize) -> Option<Limits> {
        let mut now = [0; 5];
        for (index, residency) in now.iter_mut().enumerate() {
            *residency = integer(table, start + 4 * index, 4)?;
        }
        let before = self.residencies.replace(now)?;
        // The counters have the order of the bits.
        let mut bits = 0;
        for index in 0..now.len() {
            if now[index] > before[index] {
                bits |= 1 << index;
            }
        }
        Some(from_instinct_bits(bits))
    }
}

/// Reads a little-endian field. Returns `None` if it is all ones, which marks a field that the card
/// lacks.
fn integer(table: &[u8], at: usize, length: usize) -> Option<u64> {
    let field = table.get(at..at + length)?;
    let mut bytes = [0; 8];
    bytes[..length].copy_from_slice(field);
    if field.iter().all(|byte| *byte == 0xFF) { None } else { Some(u64::from_le_bytes(bytes)) }
}

/// Decodes the `SMU_THROTTLER_` bits: power and current below 32, then temperatures, and from 44 to
/// 47 VRHOT and PROCHOT.
fn from_common_bits(bits: u64) -> Limits {
    Limits {
        power: bits & 0xFFFF_FFFF != 0,
        thermal: (bits >> 32) & 0xFFF != 0,
        hardware: (bits >> 44) & 0xF != 0,
    }
}

/// Decodes the MI300's bits, which are PROCHOT, power, and the heat of the socket, the regulators
/// and the memory.
fn from_instinct_bits(bits: u64) -> Limits {
    Limits { hardware: bits & 1 != 0, power: bits & 2 != 0, thermal: bits & 0b11100 != 0 }
}

/// Reads an Intel card's limits. Each reason is a file of its own: `reason_thermal` on xe,
/// `throttle_reason_thermal` on i915.
fn intel_limits(card: &BusCard) -> Option<Limits> {
    let mut directories: Vec<PathBuf> = vec![card.directory.join("tile0/gt0/freq0/throttle")];
    directories.extend(entries(card.directory.join("drm")).iter().map(|node| node.join("gt/gt0")));
    let mut limits = None;
    for file in directories.iter().flat_map(entries) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let Some(reason) = name.trim_start_matches("throttle_").strip_prefix("reason_") else {
            continue;
        };
        let Some(flag) = number::<u8>(&file) else { continue };
        let limits: &mut Limits = limits.get_or_insert_default();
        if flag == 0 || reason == "status" {
            continue;
        }
        if reason == "prochot" {
            limits.hardware = true;
        } else if reason.contains("thermal") || reason == "ratl" {
            limits.thermal = true;
        } else {
            limits.power = true;
        }
    }
    limits
}
