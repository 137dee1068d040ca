//! Sizes, rates and durations, as people type and read them.

pub(crate) const KIB: u64 = 1 << 10;
pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const GIB: u64 = 1 << 30;

mod parse;
pub(crate) use parse::{
    parse_count, parse_duration, parse_measure, parse_quantity, parse_share, parse_size,
};

/// Formats a value with three significant digits.
pub(crate) fn figure(value: f64) -> String {
    let decimals = match value.abs() {
        99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

/// Formats a capacity in binary units, such as `256 MiB` or `79.6 GiB`.
pub(crate) fn format_bytes(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.max(1).ilog2() / 10;
    let scale = 1u64 << (10 * power);
    let unit = UNITS[power as usize];
    if bytes.is_multiple_of(scale) {
        format!("{} {unit}", bytes / scale)
    } else {
        format!("{} {unit}", figure(bytes as f64 / scale as f64))
    }
}

/// Formats a count as in the names of models, such as `135M`, `70B` or `1.5T`.
pub(crate) fn format_count(count: u64) -> String {
    let scales = [(1e12, "T"), (1e9, "B"), (1e6, "M")];
    let Some((scale, unit)) = scales.iter().find(|(scale, _)| count as f64 >= *scale) else {
        return count.to_string();
    };
    // Parsing the figure again drops its trailing zeros.
    let rounded: f64 = figure(count as f64 / scale).parse().unwrap_or_default();
    format!("{rounded}{unit}")
}

/// Formats a quantity with a decimal prefix, such as `2.90 TB/s` or `4.20 us`.
pub(crate) fn format_decimal(value: f64, unit: &str) -> String {
    const PREFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    let mut scaled = value * 1e9;
    let mut prefix = 0;
    while scaled.abs() >= 999.5 && prefix + 1 < PREFIXES.len() {
        scaled /= 1e3;
        prefix += 1;
    }
    format!("{} {}{unit}", figure(scaled), PREFIXES[prefix])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacity_is_binary_and_rates_are_decimal() {
        assert_eq!(format_bytes(0), "0 B");
        assert_eq!(format_bytes(256 * MIB), "256 MiB");
        assert_eq!(format_bytes(85_520_809_984), "79.6 GiB");
        assert_eq!(format_bytes(u64::MAX), "16.0 EiB");
        assert_eq!([288, 134_515_008, 1_500_000_000].map(format_count), ["288", "135M", "1.5B"]);
        assert_eq!(format_decimal(2.9e12, "B/s"), "2.90 TB/s");
        assert_eq!(format_decimal(999.7e9, "B/s"), "1.00 TB/s");
        assert_eq!(format_decimal(4.2e-6, "s"), "4.20 us");
    }
}
