//! A verdict's figures as text.

use super::words::{or_dash, signed_percent};
use crate::bench::unit_label;
use crate::report::Verdict;
use crate::units::{format_bytes, format_decimal};

/// The figures of one verdict as text. A figure that the verdict lacks is a dash.
pub(crate) struct VerdictFigures {
    pub expected: String,
    pub observed: String,
    pub margin: String,
}

impl VerdictFigures {
    pub fn of(verdict: &Verdict) -> Self {
        Self {
            expected: or_dash(verdict.expected.map(|value| format_figure(value, verdict))),
            observed: or_dash(verdict.observed.map(|value| format_figure(value, verdict))),
            margin: or_dash(verdict.margin.map(signed_percent)),
        }
    }
}

/// Returns the part of a verdict's key that names the test. It is empty if there is no key.
pub(crate) fn test_of(verdict: &Verdict) -> &str {
    verdict.key.as_deref().and_then(|key| key.split(',').next()).unwrap_or_default()
}

fn format_figure(value: f64, verdict: &Verdict) -> String {
    if let Some(unit) = &verdict.unit {
        format_decimal(value, unit_label(test_of(verdict), unit))
    } else if verdict.key.as_ref().is_some_and(|fact| fact.ends_with("_bytes")) {
        format_bytes(value as u64)
    } else {
        value.to_string()
    }
}
