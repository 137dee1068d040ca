//! Parses and judges the user's own questions: `--require`, `--rules` and `--expect`.

mod expected;
mod fact_rule;
mod facts;
mod operator;
mod result_rule;
mod rule;
mod scope;

pub(crate) use rule::{Rule, read_rules};
