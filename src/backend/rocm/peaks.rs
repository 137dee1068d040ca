//! What follows from an AMD card's target. An unknown one gives no peak.

use crate::device::DeviceInfo;
use crate::device::number::Number;

/// The number types that `amd_tensor.cu` has a kernel for.
pub(super) fn matrix_numbers(target: &str) -> &'static [Number] {
    use Number::{Bf16, F8, F16, F64, I8, Tf32};
    match target.split(':').next().unwrap_or(target) {
        "gfx908" => &[F16, Bf16, I8],
        "gfx90a" => &[F16, Bf16, I8, F64],
        "gfx940" | "gfx941" | "gfx942" => &[F16, Bf16, Tf32, F8, I8, F64],
        "gfx950" => &[F16, Bf16, F8, I8, F64],
        "gfx1200" | "gfx1201" => &[F16, Bf16, F8, I8],
        name if name.starts_with("gfx11") => &[F16, Bf16, I8],
        _ => &[],
    }
}

/// Operations for each of HIP's units and each clock, or 0 where there is no known rate.
struct Rates {
    /// In the order f32, f64.
    vector: [u32; 2],
    /// In the order f16, bf16, tf32, f8, i8, f64, from AMD's matrix instruction calculator.
    matrix: [u32; 6],
}

/// The f32 rates need packed instructions from gfx90a on, and dual issue on RDNA.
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

fn add_compute_peaks(info: &mut DeviceInfo, target: &str) {
    let (Some(rates), Some(units), Some(clock)) =
        (rates(target), info.compute_units, info.clock_hz)
    else {
        return;
    };
    let cycles = f64::from(units) * clock as f64;
    let per_second = |operations: u32| (operations > 0).then(|| cycles * f64::from(operations));
    let peak = &mut info.peak;
    [peak.f32_ops_per_s, peak.f64_ops_per_s] = rates.vector.map(per_second);
    [
        peak.matrix_f16_ops_per_s,
        peak.matrix_bf16_ops_per_s,
        peak.matrix_tf32_ops_per_s,
        peak.matrix_f8_ops_per_s,
        peak.matrix_i8_ops_per_s,
        peak.matrix_f64_ops_per_s,
    ] = rates.matrix.map(per_second);
}

pub(super) fn apply(info: &mut DeviceInfo, is_partitioned: bool) {
    let target = info.architecture.clone().unwrap_or_default();
    let is_any = |families: &[&str]| families.iter().any(|family| target.starts_with(family));
    // MFMA on CDNA, and WMMA from RDNA 3 on.
    let has_matrix_units = is_any(&["gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"]);
    info.tensor_cores =
        (has_matrix_units || is_any(&["gfx8", "gfx90", "gfx10"])).then_some(has_matrix_units);
    info.number_types = Some(Number::names(|number| match number {
        Number::F64 | Number::F32 | Number::F16 | Number::I32 => true,
        Number::Bf16 | Number::I8 => has_matrix_units,
        Number::Tf32 => is_any(&["gfx94"]),
        Number::F8 => is_any(&["gfx94", "gfx95", "gfx12"]),
    }));
    add_compute_peaks(info, &target);
    let (Some(clock), Some(bits), Some(false), false) =
        (info.memory.clock_hz, info.memory.bus_bits, info.memory.shared, is_partitioned)
    else {
        return;
    };
    // Only HBM has so wide a bus. A gfx942 with fewer units than an MI300A is a partition or cut down.
    let transfers_per_clock = match bits >= 1024 {
        true if is_any(&["gfx942"]) => (info.compute_units >= Some(228)).then_some(4.0),
        true => is_any(&["gfx8", "gfx90", "gfx10"]).then_some(2.0),
        false if is_any(&["gfx8"]) => Some(4.0),
        false => is_any(&["gfx10", "gfx11", "gfx120"]).then_some(16.0),
    };
    info.peak.memory_bytes_per_s =
        transfers_per_clock.map(|transfers| transfers * clock as f64 * f64::from(bits) / 8.0);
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
        (info.memory.clock_hz, info.memory.bus_bits) = (Some(megahertz * 1_000_000), Some(bits));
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

    /// In whole TFLOP/s: vector f32, then matrices of f16, f8 and f64; 0 for no peak.
    fn teraflops(target: &str, units: u32, megahertz: u64) -> [u32; 4] {
        let mut info = DeviceInfo { compute_units: Some(units), ..DeviceInfo::default() };
        info.architecture = Some(target.to_owned());
        info.clock_hz = Some(megahertz * 1_000_000);
        apply(&mut info, false);
        let [f16, f8, f64] = [Number::F16, Number::F8, Number::F64].map(|n| info.peak.matrix(n));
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
