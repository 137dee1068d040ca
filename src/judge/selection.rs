//! `--test` and `--skip`: which tests a check is about.

use crate::bench::Test;

/// Each name is a test's, a family's or `all`.
#[derive(Default)]
pub(crate) struct Selection {
    /// It is empty for every test.
    pub only: Vec<String>,
    pub skipped: Vec<String>,
}

impl Selection {
    pub(super) fn includes(&self, test: &str) -> bool {
        let is_wanted = self.only.is_empty() || is_among(test, &self.only);
        is_wanted && !is_among(test, &self.skipped)
    }
}

fn is_among(test: &str, names: &[String]) -> bool {
    names.iter().any(|name| Test::is_meant_by(test, name))
}
