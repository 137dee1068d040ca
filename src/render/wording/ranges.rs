//! Many names in little room, as cluster tools write them: `gpu[01-03,07]`.

use std::collections::BTreeSet;

use crate::statistics::grouped;

/// What stands before a name's last number, its digits, and what stands after.
fn around_last_number(name: &str) -> (&str, &str, &str) {
    let (head, after) = name.split_at(name.trim_end_matches(|c: char| !c.is_ascii_digit()).len());
    let (before, digits) = head.split_at(head.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    (before, digits, after)
}

fn ranges(numbers: BTreeSet<(u64, &str)>) -> String {
    let mut runs: Vec<(&str, u64, &str)> = Vec::new();
    for (number, digits) in numbers {
        match runs.last_mut() {
            // A range's first number says how all are padded.
            Some((first, last, last_digits))
                if number - *last == 1 && digits == format!("{number:00$}", first.len()) =>
            {
                (*last, *last_digits) = (number, digits);
            }
            _ => runs.push((digits, number, digits)),
        }
    }
    let written = |(first, _, last): (&str, u64, &str)| {
        if first == last { first.to_owned() } else { format!("{first}-{last}") }
    };
    runs.into_iter().map(written).collect::<Vec<_>>().join(",")
}

pub(crate) fn folded<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let number = |name: &'a str| {
        let digits = around_last_number(name).1;
        Some((digits.parse().ok().filter(|_| digits.len() < 20)?, digits))
    };
    let alike = grouped(names, |name| match around_last_number(name) {
        (before, _, after) if number(name).is_some() => (before, Some(after)),
        _ => (*name, None),
    });
    let parts = alike.into_iter().map(|((before, after), names)| {
        let numbers: BTreeSet<(u64, &str)> = names.iter().copied().filter_map(number).collect();
        match after.filter(|_| numbers.len() > 1) {
            Some(after) => format!("{before}[{}]{after}", ranges(numbers)),
            None => names[0].to_owned(),
        }
    });
    parts.collect::<Vec<_>>().join(", ")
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
