//! The comparison operators that a rule can use.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::report::{Verdict, VerdictStatus};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Operator {
    pub sign: &'static str,
    /// The orderings that satisfy the operator. There are none for `~`, which searches a text.
    allowed: &'static [Ordering],
}

/// Every operator. One that starts with another's sign comes before it, so that `>=` is not read as
/// `>`.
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

    /// Returns whether the operator is one of `<`, `<=`, `>` and `>=`.
    pub fn is_ordering(self) -> bool {
        self.allows(Less) != self.allows(Greater)
    }

    /// Returns whether the operator is `!=`.
    pub fn is_not_equal(self) -> bool {
        self.allows(Less) && self.allows(Greater)
    }

    /// Returns whether the operator is `~`.
    pub fn is_search(self) -> bool {
        self.allowed.is_empty()
    }

    /// Compares a verdict's observed and expected figures. A verdict that lacks either is returned
    /// unchanged.
    pub fn decide(self, verdict: Verdict) -> Verdict {
        let Some(observed) = verdict.observed else { return verdict };
        let Some(expected) = verdict.expected else { return verdict };
        // A limit is a product of decimal numbers, so it has a small rounding error.
        let is_equal = (observed - expected).abs() <= expected * 1e-12;
        let order = if is_equal { Equal } else { observed.total_cmp(&expected) };
        let status = if self.allows(order) { VerdictStatus::Pass } else { VerdictStatus::Fail };
        let room = if self.allows(Less) { expected - observed } else { observed - expected };
        let margin = if expected > 0.0 { Some(room / expected) } else { None };
        Verdict { status, margin, ..verdict }
    }
}
