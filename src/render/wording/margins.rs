//! A verdict's figures as text.

use super::words::signed_percent;
use crate::bench::unit_label;
use crate::report::Verdict;
use crate::units::{format_bytes, format_decimal};

pub(crate) fn test_of(verdict: &Verdict) -> &str {
    verdict.key.as_deref().and_then(|key| key.split(',').next()).unwrap_or_default()
}

/// Expected, observed and margin.
pub(crate) fn figures(verdict: &Verdict) -> [String; 3] {
    let figure = |value: f64| match (&verdict.unit, verdict.key.as_deref()) {
        (Some(unit), _) => format_decimal(value, unit_label(test_of(verdict), unit)),
        (_, Some(fact)) if fact.ends_with("_bytes") => format_bytes(value as u64),
        _ => value.to_string(),
    };
    [verdict.expected.map(figure), verdict.observed.map(figure), verdict.margin.map(signed_percent)]
        .map(|text| text.unwrap_or("-".to_owned()))
}
