//! The sign in a rule.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::report::{Verdict, VerdictStatus};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Operator {
    pub sign: &'static str,
    /// The orders that satisfy it. Empty for `~`, which looks for a part of a text.
    allowed: &'static [Ordering],
}

/// Longer spellings first.
pub(super) const OPERATORS: [Operator; 8] = [
    Operator { sign: ">=", allowed: &[Greater, Equal] },
    Operator { sign: "<=", allowed: &[Less, Equal] },
    Operator { sign: "!=", allowed: &[Less, Greater] },
    Operator { sign: ">", allowed: &[Greater] },
    Operator { sign: "<", allowed: &[Less] },
    Operator { sign: "==", allowed: &[Equal] },
    Operator { sign: "=", allowed: &[Equal] },
    Operator { sign: "~", allowed: &[] },
];

impl Operator {
    pub fn allows(self, order: Ordering) -> bool {
        self.allowed.contains(&order)
    }

    /// Whether it tells more from less.
    pub fn orders(self) -> bool {
        self.allows(Less) != self.allows(Greater)
    }

    /// Whether it is `!=`.
    pub fn excludes(self) -> bool {
        self.allows(Less) && self.allows(Greater)
    }

    pub fn is_search(self) -> bool {
        self.allowed.is_empty()
    }

    /// Rules on a verdict that has both of its figures.
    pub fn decide(self, verdict: Verdict) -> Verdict {
        let Some((observed, expected)) = verdict.observed.zip(verdict.expected) else {
            return verdict;
        };
        // A limit is a product of decimal numbers, and so a little off.
        let is_equal = (observed - expected).abs() <= expected * 1e-12;
        let order = if is_equal { Equal } else { observed.total_cmp(&expected) };
        let status = if self.allows(order) { VerdictStatus::Pass } else { VerdictStatus::Fail };
        let room = if self.allows(Less) { expected - observed } else { observed - expected };
        Verdict { status, margin: (expected > 0.0).then_some(room / expected), ..verdict }
    }
}
