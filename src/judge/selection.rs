//! Decides which tests a check is about, from `--test` and `--skip`.

use crate::bench::Test;

/// The tests that the user chose. Each name is that of a test or a family, or `all`.
#[derive(Default)]
pub(crate) struct Selection {
    /// The names given to `--test`. An empty list means every test.
    pub only: Vec<String>,
    /// The names given to `--skip`.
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
