//! Derives an AMD card's number types and peak rates from its target. An unknown target gives no
//! peak.

use crate::device::DeviceInfo;
use crate::device::number::Number;

/// Returns a target without its features, such as `gfx90a` for `gfx90a:sramecc+:xnack-`.
pub(super) fn architecture(target: &str) -> &str {
    target.split(':').next().unwrap_or(target)
}

/// Returns the number types for which `amd_tensor.cu` has a kernel on this target.
pub(super) fn matrix_numbers(target: &str) -> &'static [Number] {
    use Number::{Bf16, F8, F16, F64, I8, Tf32};
    match architecture(target) {
        "gfx908" => &[F16, Bf16, I8],
        "gfx90a" => &[F16, Bf16, I8, F64],
        "gfx940" | "gfx941" | "gfx942" => &[F16, Bf16, Tf32, F8, I8, F64],
        "gfx950" => &[F16, Bf16, F8, I8, F64],
        "gfx1200" | "gfx1201" => &[F16, Bf16, F8, I8],
        name if name.starts_with("gfx11") => &[F16, Bf16, I8],
        _ => &[],
    }
}

/// The operations that one of HIP's compute units does in one clock cycle. A rate of 0 is unknown.
struct Rates {
    /// The vector rates of f32 and f64.
    vector: [u32; 2],
    /// The matrix rates of f16, bf16, tf32, f8, i8 and f64, from AMD's matrix instruction
    /// calculator.
    matrix: [u32; 6],
}

/// Returns a target's rates. The f32 rates need packed instructions from gfx90a on, and dual issue
/// on RDNA.
fn rates(target: &str) -> Option<Rates> {
    Some(match target {
        "gfx908" => Rates { vector: [128, 64], matrix: [1024, 512, 0, 0, 1024, 0] },
        "gfx90a" => Rates { vector: [256, 128], matrix: [1024, 1024, 0, 0, 1024, 256] },
        "gfx942" => Rates { vector: [256, 128], matrix: [2048, 2048, 1024, 4096, 4096, 256] },
        "gfx1100" | "gfx1101" | "gfx1102" => {
            Rates { vector: [512, 0], matrix: [1024, 1024, 0, 0, 1024, 0] }
        }
        "gfx1200" | "gfx1201" => Rates { vector: [512, 0], matrix: [2048, 2048, 0, 4096, 4096, 0] },
        _ => return None,
    })
}

/// Converts operations per cycle to operations per second. A rate of 0 is unknown.
fn per_second(operations: u32, cycles: f64) -> Option<f64> {
    if operations == 0 { None } else { Some(cycles * f64::from(operations)) }
}

fn add_compute_peaks(info: &mut DeviceInfo, target: &str) {
    let Some(rates) = rates(target) else { return };
    let Some(units) = info.compute_units else { return };
    let Some(clock) = info.clock_hz else { return };
    let cycles = f64::from(units) * clock as f64;
    let peak = &mut info.peak;
    [peak.f32_ops_per_s, peak.f64_ops_per_s] = rates.vector.map(|rate| per_second(rate, cycles));
    [
        peak.matrix_f16_ops_per_s,
        peak.matrix_bf16_ops_per_s,
        peak.matrix_tf32_ops_per_s,
        peak.matrix_f8_ops_per_s,
        peak.matrix_i8_ops_per_s,
        peak.matrix_f64_ops_per_s,
    ] = rates.matrix.map(|rate| per_second(rate, cycles));
}

fn is_in(target: &str, families: &[&str]) -> bool {
    families.iter().any(|family| target.starts_with(family))
}

/// Adds to `info` all that follows from its architecture.
pub(super) fn apply(info: &mut DeviceInfo, is_partitioned: bool) {
    let target = info.architecture.clone().unwrap_or_default();
    // CDNA has MFMA instructions, and RDNA has WMMA from its third generation on.
    let has_matrix_units =
        is_in(&target, &["gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"]);
    let is_known = has_matrix_units || is_in(&target, &["gfx8", "gfx90", "gfx10"]);
    info.tensor_cores = if is_known { Some(has_matrix_units) } else { None };
    info.number_types = Some(Number::names(|number| match number {
        Number::F64 | Number::F32 | Number::F16 | Number::I32 => true,
        Number::Bf16 | Number::I8 => has_matrix_units,
        Number::Tf32 => is_in(&target, &["gfx94"]),
        Number::F8 => is_in(&target, &["gfx94", "gfx95", "gfx12"]),
    }));
    add_compute_peaks(info, &target);
    if !is_partitioned && info.memory.shared == Some(false) {
        add_memory_peak(info, &target);
    }
}

fn add_memory_peak(info: &mut DeviceInfo, target: &str) {
    let Some(clock) = info.memory.clock_hz else { return };
    let Some(bits) = info.memory.bus_bits else { return };
    let transfers = transfers_per_clock(target, bits, info.compute_units);
    info.peak.memory_bytes_per_s =
        transfers.map(|transfers| transfers * clock as f64 * f64::from(bits) / 8.0);
}

/// Returns the transfers that the memory makes in one cycle of the clock that HIP reports.
fn transfers_per_clock(target: &str, bus_bits: u32, units: Option<u32>) -> Option<f64> {
    // Only HBM has so wide a bus.
    let is_hbm = bus_bits >= 1024;
    if is_hbm && is_in(target, &["gfx942"]) {
        // A gfx942 with fewer units than an MI300A is a partition, or is cut down.
        if units >= Some(228) { Some(4.0) } else { None }
    } else if is_hbm && is_in(target, &["gfx8", "gfx90", "gfx10"]) {
        Some(2.0)
    } else if !is_hbm && is_in(target, &["gfx8"]) {
        Some(4.0)
    } else if !is_hbm && is_in(target, &["gfx10", "gfx11", "gfx120"]) {
        Some(16.0)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gigabytes(
        target: &str,
        units: u32,
        megahertz: u64,
        bits: u32,
        is_shared: bool,
    ) -> Option<f64> {
        let mut info = DeviceInfo { compute_units: Some(units), ..DeviceInfo::default() };
        info.architecture = Some(target.to_owned());
        info.memory.clock_hz = Some(megahertz * 1_000_000);
        info.memory.bus_bits = Some(bits);
        info.memory.shared = Some(is_shared);
        apply(&mut info, false);
        info.peak.memory_bytes_per_s.map(|rate| (rate / 1e9).round())
    }

    #[test]
    fn memory_peaks_are_those_of_the_data_sheets() {
        assert_eq!(gigabytes("gfx803", 36, 2000, 256, false), Some(256.0), "RX 580");
        assert_eq!(gigabytes("gfx90a", 104, 1600, 4096, false), Some(1638.0), "MI210");
        assert_eq!(gigabytes("gfx942", 304, 1300, 8192, false), Some(5325.0), "MI300X");
        assert_eq!(gigabytes("gfx1100", 48, 1250, 384, false), Some(960.0), "RX 7900 XTX");
    }

    /// Returns the peaks of vector f32 and of f16, f8 and f64 matrices in whole TFLOP/s, with 0 for
    /// no peak.
    fn teraflops(target: &str, units: u32, megahertz: u64) -> [u32; 4] {
        let mut info = DeviceInfo { compute_units: Some(units), ..DeviceInfo::default() };
        info.architecture = Some(target.to_owned());
        info.clock_hz = Some(megahertz * 1_000_000);
        apply(&mut info, false);
        let [f16, f8, f64] =
            [Number::F16, Number::F8, Number::F64].map(|number| info.peak.matrix(number));
        [info.peak.f32_ops_per_s, f16, f8, f64]
            .map(|rate| (rate.unwrap_or(0.0) / 1e12).round() as u32)
    }

    #[test]
    fn compute_peaks_are_those_of_the_data_sheets() {
        assert_eq!(teraflops("gfx908", 120, 1502), [23, 185, 0, 0], "MI100");
        assert_eq!(teraflops("gfx90a", 104, 1700), [45, 181, 0, 45], "MI210");
        assert_eq!(teraflops("gfx942", 304, 2100), [163, 1307, 2615, 163], "MI300X");
        assert_eq!(teraflops("gfx1100", 48, 2500), [61, 123, 0, 0], "RX 7900 XTX");
        assert_eq!(teraflops("gfx1201", 32, 2970), [49, 195, 389, 0], "RX 9070 XT");
        assert_eq!(teraflops("gfx950", 256, 2400), [0; 4]);
    }

    #[test]
    fn an_apu_a_partition_and_an_unknown_card_have_none() {
        assert_eq!(gigabytes("gfx1103", 6, 2800, 128, true), None);
        assert_eq!(gigabytes("gfx942", 38, 1300, 8192, false), None);
        assert_eq!(gigabytes("gfx1300", 48, 1250, 384, false), None);
    }
}
