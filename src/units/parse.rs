//! Reading sizes, counts, rates and durations as people type them.

use std::time::Duration;

use crate::error::{Error, Result, suggestion};

const SIZE_UNITS: [(&str, u64); 16] = [
    ("B", 1),
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
    ("TiB", 1 << 40),
    ("PiB", 1 << 50),
    ("kB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
    ("TB", 1_000_000_000_000),
    ("PB", 1_000_000_000_000_000),
    ("K", 1 << 10),
    ("M", 1 << 20),
    ("G", 1 << 30),
    ("T", 1 << 40),
    ("P", 1 << 50),
];

const NANOSECONDS: [(&str, u64); 9] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("sec", 1_000_000_000),
    ("m", 60_000_000_000),
    ("min", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// Parses a positive size in bytes: `4096`, `64KiB`, `1.5 GiB`, `2GB` (decimal) or `512M` (binary).
pub(crate) fn parse_size(text: &str) -> Result<u64> {
    parse_scaled(text, "size", "4096, 64KiB or 1.5GiB", &SIZE_UNITS, Some(1))
}

/// Parses a positive duration with its unit, such as `250ms`, `1.5s` or `2min`.
pub(crate) fn parse_duration(text: &str) -> Result<Duration> {
    parse_scaled(text, "duration", "250ms, 2s or 1min", &NANOSECONDS, None)
        .map(Duration::from_nanos)
}

/// Parses a positive count, such as `8192`, `135M` (million) or `70B` (billion).
pub(crate) fn parse_count(text: &str) -> Result<u64> {
    let units = [("k", 1_000), ("M", 1_000_000), ("B", 1_000_000_000), ("T", 1_000_000_000_000)];
    parse_scaled(text, "count", "135M or 70B", &units, Some(1))
}

/// Parses a percentage with its `%` sign into a share, so `5%` gives 0.05.
pub(crate) fn parse_share(text: &str) -> Result<f64> {
    match split_number(text) {
        Some((percent, "%")) => Ok(percent / 100.0),
        _ => Err(Error::invalid("a percentage looks like 5%")),
    }
}

/// Parses a rate or a time. Returns it in base units, with the unit that results use: `B/s`, `op/s`
/// or `s`.
pub(crate) fn parse_quantity(text: &str) -> Result<(f64, &'static str)> {
    const OPERATIONS: [&str; 6] = ["iops", "flop/s", "flops", "op/s", "ops/s", "ops"];
    let examples = "write it as 50GB/s, 60TFLOP/s, 10us or 80%";
    let (number, unit) = split_number(text).ok_or_else(|| {
        Error::invalid(format!("'{}' is not a valid figure; {examples}", text.trim()))
    })?;
    let lowercase = unit.to_ascii_lowercase();
    let prefix = OPERATIONS.iter().find_map(|name| lowercase.strip_suffix(name));
    let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| Some(*known) == prefix);
    let size = unit.strip_suffix("/s").or(unit.strip_suffix("/S")).unwrap_or_default();
    if let Some(power) = power {
        Ok((number * 1e3f64.powi(power as i32), "op/s"))
    } else if let Some(nanoseconds) = scale_of(&NANOSECONDS, unit) {
        Ok((number * nanoseconds as f64 / 1e9, "s"))
    } else if let Some(bytes) = scale_of(&SIZE_UNITS, size)
        && size.ends_with('B')
    {
        Ok((number * bytes as f64, "B/s"))
    } else if ["b/s", "bps", "bit/s"].iter().any(|bits| lowercase.ends_with(bits)) {
        Err(Error::invalid(format!("'{unit}' is ambiguous; rates are in bytes, such as GB/s")))
    } else {
        Err(Error::invalid(format!("'{}' has no known unit; {examples}", text.trim())))
    }
}

/// Parses a number with one of `units`, and returns it in the base unit. Each entry of `units` is a
/// name and its size in the base unit.
pub(crate) fn parse_measure(text: &str, units: &[(&str, f64)]) -> Result<f64> {
    if let Some((number, unit)) = split_number(text)
        && let Some(scale) = scale_of(units, unit)
    {
        return Ok(number * scale);
    }
    let example = units.last().map_or("", |(name, _)| name);
    Err(Error::invalid(format!(
        "'{}' is not a figure with a unit, such as 2{example}",
        text.trim()
    )))
}

/// Looks up a unit by its name, in any letter case, and returns its size in the base unit.
fn scale_of<T: Copy>(units: &[(&str, T)], unit: &str) -> Option<T> {
    let (_, scale) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    Some(*scale)
}

/// Splits a text into its leading number, which must be at least zero, and the unit after it.
fn split_number(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let end = text.find(|c: char| !c.is_ascii_digit() && !".eE+-".contains(c));
    let (number, unit) = text.split_at(end.unwrap_or(text.len()));
    let number = number.parse().ok().filter(|number| (0.0..1e30).contains(number))?;
    Some((number, unit.trim_start()))
}

/// Parses a number with one of `units` into a positive whole number of the base unit.
///
/// A number without a unit gets `default_scale`, and is an error if there is none. `what` and
/// `examples` go into the error messages.
fn parse_scaled(
    text: &str,
    what: &str,
    examples: &str,
    units: &[(&str, u64)],
    default_scale: Option<u64>,
) -> Result<u64> {
    let text = text.trim();
    let digits_end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let number = &text[..digits_end];
    let unit = text[digits_end..].trim_start();
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return Err(Error::invalid(format!("a {what} looks like {examples}")));
    }
    let scale = match scale_of(units, unit) {
        Some(scale) => scale,
        None if unit.is_empty() => default_scale.ok_or_else(|| {
            Error::invalid(format!("a {what} needs its unit; did you mean '{number}s'?"))
        })?,
        None => {
            let near = suggestion(unit, units.iter().map(|(name, _)| *name));
            return Err(Error::invalid(format!("unknown unit '{unit}' in a {what}{near}")));
        }
    };
    match multiply_exactly(whole, fraction, scale) {
        None => Err(Error::invalid(format!("this {what} is too large to represent"))),
        Some(0) => Err(Error::invalid(format!("a {what} must be above zero, such as {examples}"))),
        Some(value) => Ok(value),
    }
}

/// Multiplies the decimal number `whole.fraction` by `scale`. Returns `None` if that overflows.
///
/// Integer arithmetic keeps every size up to `u64::MAX` exact.
fn multiply_exactly(whole: &str, fraction: &str, scale: u64) -> Option<u64> {
    let fraction = &fraction[..fraction.len().min(18)];
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let total = digits.checked_mul(scale.into())?;
    let divisor = 10u128.pow(fraction.len() as u32);
    u64::try_from(total / divisor).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_documented() {
        for (text, bytes) in [
            ("4096", 4096),
            ("64KiB", 65_536),
            ("1.5 gib", 3 << 29),
            ("2GB", 2_000_000_000),
            ("512m", 512 << 20),
            ("18446744073709551615", u64::MAX),
        ] {
            assert_eq!(parse_size(text).unwrap(), bytes, "{text}");
        }
    }

    #[test]
    fn bad_sizes_name_the_cause() {
        for (text, cause) in [
            ("0", "above zero"),
            ("0.1", "above zero"),
            ("-1", "looks like"),
            ("", "looks like"),
            ("1.2.3", "looks like"),
            ("99999999999999999999", "too large"),
            ("20000PiB", "too large"),
            ("1GiBs", "did you mean 'GiB'"),
            ("1é", "unknown unit"),
        ] {
            let message = parse_size(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }

    #[test]
    fn quantities_come_in_base_units() {
        for (text, quantity) in [
            ("50GB/s", (50e9, "B/s")),
            ("1.5 GiB/s", (1_610_612_736.0, "B/s")),
            ("2.9e12B/s", (2.9e12, "B/s")),
            ("60TFLOP/s", (60e12, "op/s")),
            ("100kIOPS", (1e5, "op/s")),
            ("10us", (1e-5, "s")),
        ] {
            assert_eq!(parse_quantity(text).unwrap(), quantity, "{text}");
        }
        for (text, cause) in
            [("50Gb/s", "ambiguous"), ("50", "unit"), ("-1s", "not a valid figure")]
        {
            assert!(parse_quantity(text).unwrap_err().to_string().contains(cause), "{text}");
        }
    }

    #[test]
    fn a_duration_needs_its_unit() {
        assert_eq!(parse_duration("1.5s").unwrap(), Duration::from_millis(1500));
        assert_eq!(parse_duration("2 min").unwrap(), Duration::from_secs(120));
        assert!(parse_duration("5").unwrap_err().to_string().contains("'5s'"));
    }
}
