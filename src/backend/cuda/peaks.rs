//! Derives a card's architecture, number types and peak rates from its compute capability. An
//! unknown capability gives no architecture and no compute peak.

use crate::device::DeviceInfo;
use crate::device::number::Number;

/// Returns the architecture's name, and the number of FP32 cores in a multiprocessor.
fn architecture(capability: (u32, u32)) -> Option<(&'static str, u32)> {
    Some(match capability {
        (5, _) => ("Maxwell", 128),
        (6, 0) => ("Pascal", 64),
        (6, _) => ("Pascal", 128),
        (7, 5) => ("Turing", 64),
        (7, _) => ("Volta", 64),
        (8, 0) => ("Ampere", 64),
        (8, 6..=8) => ("Ampere", 128),
        (8, 9) => ("Ada", 128),
        (9, 0) => ("Hopper", 128),
        (10 | 12, _) | (11, 0) => ("Blackwell", 128),
        _ => return None,
    })
}

/// Returns the f16 multiply-adds of one multiprocessor in one clock cycle. The figures are from the
/// table of throughputs in CUDA's programming guide.
fn f16_multiply_adds(capability: (u32, u32)) -> Option<u32> {
    match capability {
        (6, 1) => Some(2),
        (6, 0) | (7, _) | (8, 6 | 9) | (12, _) => Some(128),
        (5, 3) | (6, 2) | (8 | 9, 0) => Some(256),
        _ => None,
    }
}

/// Returns whether one of the models is a word of a card's name, as T4 is of "GRID T4-16Q".
fn names_any(name: &str, models: &[&str]) -> bool {
    name.split([' ', '-']).any(|word| models.contains(&word))
}

/// The names of the T4. The T4G is the T4 of Arm machines.
const T4: &[&str] = &["T4", "T4G"];

/// Returns the dense f16 matrix operations of one multiprocessor in one clock cycle. Some models,
/// such as the A10G, L40, L20 and H20, are held below their architecture's rate, so only known
/// models have a figure.
fn matrix_operations(capability: (u32, u32), name: &str) -> Option<u32> {
    let is_d_model = name.ends_with('D') || names_any(name, &["D"]);
    let is_desktop = names_any(name, &["RTX"]) && !is_d_model;
    let (is_known, operations) = match capability {
        (7, 0) => (names_any(name, &["V100", "V100S"]), 1024),
        (7, 5) => (is_desktop || names_any(name, T4), 1024),
        (8, 0) => (names_any(name, &["A100", "A800", "A30"]), 2048),
        (8, 6) => (is_desktop || names_any(name, &["A2", "A10", "A40"]), 1024),
        (8, 9) => (is_desktop || names_any(name, &["L4", "L40S"]), 1024),
        (9, 0) => (names_any(name, &["H100", "H200", "GH200", "H800"]), 4096),
        (10, 0) => (names_any(name, &["B200", "GB200"]), 8192),
        (12, 0) => (is_desktop, 1024),
        _ => return None,
    };
    is_known.then_some(operations)
}

/// Returns the oldest compute capability that has a number type.
fn min_capability(number: Number) -> (u32, u32) {
    match number {
        Number::F32 | Number::I32 => (1, 0),
        Number::F64 => (1, 3),
        Number::F16 => (5, 3),
        Number::I8 => (6, 1),
        Number::Bf16 | Number::Tf32 => (8, 0),
        Number::F8 => (8, 9),
    }
}

/// Adds to `info` all that follows from the capability. `f64_ratio` is the f32 rate divided by the
/// f64 rate.
pub(super) fn apply(info: &mut DeviceInfo, capability: (u32, u32), f64_ratio: Option<u32>) {
    info.compute_capability = Some(format!("{}.{}", capability.0, capability.1));
    info.number_types = Some(Number::names(|number| capability >= min_capability(number)));
    info.tensor_cores = match (capability, info.name.as_deref()) {
        // Some Turing cards lack them, and no attribute tells which.
        ((7, 5), Some(name)) if name.contains("RTX") || names_any(name, T4) => Some(true),
        ((7, 5), _) => None,
        _ => Some(capability >= (7, 0)),
    };
    // An integrated card does not report the clock of the memory that it shares.
    if info.memory.shared == Some(false)
        && let Some(clock) = info.memory.clock_hz
        && let Some(bits) = info.memory.bus_bits
    {
        info.peak.memory_bytes_per_s = Some(2.0 * clock as f64 * f64::from(bits) / 8.0);
    }
    let Some((name, cores)) = architecture(capability) else { return };
    info.architecture = Some(name.to_owned());
    let Some(units) = info.compute_units else { return };
    let Some(clock) = info.clock_hz else { return };
    let cycles = f64::from(units) * clock as f64;
    let f32_ops = cycles * 2.0 * f64::from(cores);
    info.peak.f32_ops_per_s = Some(f32_ops);
    info.peak.f64_ops_per_s = f64_ratio.map(|ratio| f32_ops / f64::from(ratio));
    info.peak.f16_ops_per_s =
        f16_multiply_adds(capability).map(|count| cycles * 2.0 * f64::from(count));
    info.peak.i32_ops_per_s = (7..=9).contains(&capability.0).then_some(cycles * 2.0 * 64.0);
    add_matrix_peaks(info, capability, cycles);
}

/// Adds the peaks of the matrix units. `cycles` is the clock rate times the number of
/// multiprocessors.
fn add_matrix_peaks(info: &mut DeviceInfo, capability: (u32, u32), cycles: f64) {
    let name = info.name.as_deref().unwrap_or_default();
    let Some(operations) = matrix_operations(capability, name) else { return };
    let full_rate = cycles * f64::from(operations);
    // GeForce cards sum in f32 at half the rate.
    let f16 = if name.contains("GeForce") { full_rate / 2.0 } else { full_rate };
    let peak = &mut info.peak;
    peak.matrix_f16_ops_per_s = Some(f16);
    peak.matrix_bf16_ops_per_s = rate_if_supported(capability, Number::Bf16, f16);
    peak.matrix_tf32_ops_per_s = rate_if_supported(capability, Number::Tf32, f16 / 2.0);
    peak.matrix_f8_ops_per_s = rate_if_supported(capability, Number::F8, f16 * 2.0);
    peak.matrix_i8_ops_per_s = (capability >= (7, 5)).then_some(full_rate * 2.0);
    let has_f64_units = matches!(capability, (8 | 9, 0)) && !name.contains("H800");
    peak.matrix_f64_ops_per_s =
        if has_f64_units { peak.f64_ops_per_s.map(|rate| rate * 2.0) } else { None };
}

/// Returns `rate` if a card of this capability has the number type.
fn rate_if_supported(capability: (u32, u32), number: Number, rate: f64) -> Option<f64> {
    if capability >= min_capability(number) { Some(rate) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn h100_as(capability: (u32, u32)) -> DeviceInfo {
        let mut info = DeviceInfo {
            name: Some("NVIDIA H100 80GB HBM3".into()),
            compute_units: Some(132),
            clock_hz: Some(1_980_000_000),
            ..DeviceInfo::default()
        };
        info.memory.clock_hz = Some(2_619_000_000);
        info.memory.bus_bits = Some(5120);
        info.memory.shared = Some(false);
        apply(&mut info, capability, Some(2));
        info
    }

    #[test]
    fn an_h100_has_its_published_peaks() {
        let peak = h100_as((9, 0)).peak;
        assert_eq!((peak.memory_bytes_per_s.unwrap() / 1e9).round(), 3352.0);
        assert_eq!((peak.f32_ops_per_s.unwrap() / 1e11).round(), 669.0);
        assert_eq!((peak.f64_ops_per_s.unwrap() / 1e11).round(), 335.0);
        assert_eq!((peak.f16_ops_per_s.unwrap() / 1e11).round(), 1338.0);
        assert_eq!((peak.i32_ops_per_s.unwrap() / 1e11).round(), 335.0);
    }

    /// Returns the peaks of f16, bf16, tf32, f8, i8 and f64 in whole TFLOP/s, with 0 for no peak.
    fn matrix_peaks(name: &str, capability: (u32, u32), units: u32, megahertz: u64) -> [u32; 6] {
        let mut info = DeviceInfo {
            name: Some(name.into()),
            compute_units: Some(units),
            clock_hz: Some(megahertz * 1_000_000),
            ..DeviceInfo::default()
        };
        apply(&mut info, capability, Some(2));
        [Number::F16, Number::Bf16, Number::Tf32, Number::F8, Number::I8, Number::F64]
            .map(|number| info.peak.matrix(number).map_or(0, |rate| (rate / 1e12).round() as u32))
    }

    #[test]
    fn matrix_peaks_are_those_of_the_data_sheets() {
        assert_eq!(matrix_peaks("Tesla V100-SXM2-16GB", (7, 0), 80, 1530), [125, 0, 0, 0, 0, 0]);
        assert_eq!(matrix_peaks("Tesla T4", (7, 5), 40, 1590), [65, 0, 0, 0, 130, 0]);
        assert_eq!(
            matrix_peaks("NVIDIA A100-SXM4-80GB", (8, 0), 108, 1410),
            [312, 312, 156, 0, 624, 19]
        );
        assert_eq!(
            matrix_peaks("NVIDIA GeForce RTX 4090", (8, 9), 128, 2520),
            [165, 165, 83, 330, 661, 0]
        );
        assert_eq!(
            matrix_peaks("NVIDIA H100 PCIe", (9, 0), 114, 1620)[..5],
            [756, 756, 378, 1513, 1513]
        );
    }

    #[test]
    fn a_model_that_is_held_back_has_no_matrix_peak() {
        for (name, capability) in [
            ("NVIDIA A10G", (8, 6)),
            ("NVIDIA L40", (8, 9)),
            ("NVIDIA L20", (8, 9)),
            ("NVIDIA H20", (9, 0)),
            ("NVIDIA GeForce RTX 5090 D", (12, 0)),
        ] {
            assert_eq!(matrix_peaks(name, capability, 80, 1700), [0; 6], "{name}");
        }
    }

    fn turing_has_matrix_units(name: &str) -> Option<bool> {
        let mut info = DeviceInfo { name: Some(name.into()), ..DeviceInfo::default() };
        apply(&mut info, (7, 5), None);
        info.tensor_cores
    }

    #[test]
    fn a_t4_has_matrix_units_by_any_of_its_names() {
        for name in ["Tesla T4", "NVIDIA T4G", "GRID T4-16Q"] {
            assert_eq!(turing_has_matrix_units(name), Some(true), "{name}");
            assert_eq!(matrix_peaks(name, (7, 5), 40, 1590)[0], 65, "{name}");
        }
        assert_eq!(turing_has_matrix_units("GRID RTX6000-24Q"), Some(true));
        assert_eq!(turing_has_matrix_units("NVIDIA T400"), None);
    }

    #[test]
    fn an_unknown_architecture_has_no_compute_peak() {
        let info = h100_as((42, 0));
        assert_eq!((info.architecture, info.peak.f32_ops_per_s), (None, None));
    }
}
