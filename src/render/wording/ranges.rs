//! Shortens a list of names in the way that cluster tools do: `gpu[01-03,07]`.

use std::collections::BTreeSet;

use crate::statistics::grouped;

/// The length of the longest number that is put in a range. Any such number fits in a `u64`.
const MAX_DIGITS: usize = 19;

/// The last number in a name, with its digits as they are written there.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct WrittenNumber<'a> {
    value: u64,
    digits: &'a str,
}

/// A name that is split around its last number.
struct NumberedName<'a> {
    prefix: &'a str,
    number: WrittenNumber<'a>,
    suffix: &'a str,
}

impl<'a> NumberedName<'a> {
    /// Splits a name. Returns `None` if the name has no number, or if the number is too long.
    fn parse(name: &'a str) -> Option<Self> {
        let up_to_number = name.trim_end_matches(|c: char| !c.is_ascii_digit());
        let prefix = up_to_number.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &up_to_number[prefix.len()..];
        let suffix = &name[up_to_number.len()..];
        if digits.len() > MAX_DIGITS {
            return None;
        }
        let number = WrittenNumber { value: digits.parse().ok()?, digits };
        Some(Self { prefix, number, suffix })
    }
}

/// What the names that can share a range have in common.
#[derive(PartialEq, Eq, Hash)]
enum RangePattern<'a> {
    Numbered { prefix: &'a str, suffix: &'a str },
    Plain(&'a str),
}

/// A run of consecutive numbers.
struct NumberRange<'a> {
    first: WrittenNumber<'a>,
    last: WrittenNumber<'a>,
}

impl NumberRange<'_> {
    /// Returns whether a number is the next one, and is padded with zeros as the first one is.
    fn continues_with(&self, number: WrittenNumber<'_>) -> bool {
        let width = self.first.digits.len();
        number.value == self.last.value + 1 && number.digits == format!("{:0width$}", number.value)
    }

    fn to_text(&self) -> String {
        if self.first == self.last {
            self.first.digits.to_owned()
        } else {
            format!("{}-{}", self.first.digits, self.last.digits)
        }
    }
}

/// Joins names with commas, and folds those that differ only in their last number into ranges.
pub(crate) fn folded<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut parts = Vec::new();
    for (pattern, names) in grouped(names, |&name| pattern_of(name)) {
        let numbered = names.iter().copied().filter_map(NumberedName::parse);
        let numbers: BTreeSet<WrittenNumber<'_>> = numbered.map(|name| name.number).collect();
        if let RangePattern::Numbered { prefix, suffix } = pattern
            && numbers.len() > 1
        {
            parts.push(format!("{prefix}[{}]{suffix}", format_ranges(numbers)));
        } else {
            parts.push(names[0].to_owned());
        }
    }
    parts.join(", ")
}

fn pattern_of(name: &str) -> RangePattern<'_> {
    match NumberedName::parse(name) {
        Some(NumberedName { prefix, suffix, .. }) => RangePattern::Numbered { prefix, suffix },
        None => RangePattern::Plain(name),
    }
}

/// Writes numbers as ranges, such as `01-03,07`.
fn format_ranges(numbers: BTreeSet<WrittenNumber<'_>>) -> String {
    let mut ranges: Vec<NumberRange<'_>> = Vec::new();
    for number in numbers {
        match ranges.last_mut() {
            Some(range) if range.continues_with(number) => range.last = number,
            _ => ranges.push(NumberRange { first: number, last: number }),
        }
    }
    let texts: Vec<String> = ranges.iter().map(NumberRange::to_text).collect();
    texts.join(",")
}

#[cfg(test)]
mod tests {
    use super::folded;

    #[test]
    fn a_range_stands_for_exactly_its_names() {
        for (names, expected) in [
            ("cuda:0 cuda:1 cuda:2 cuda:7", "cuda:[0-2,7]"),
            ("gpu10.lab gpu09.lab login gpu08.lab", "gpu[08-10].lab, login"),
            ("n9 n10 n011 n10", "n[9-10,011]"),
            ("n1 n01", "n[01,1]"),
            ("a1 b1 é", "a1, b1, é"),
            ("n99999999999999999999999 n1", "n99999999999999999999999, n1"),
        ] {
            assert_eq!(folded(names.split(' ')), expected);
        }
    }
}
