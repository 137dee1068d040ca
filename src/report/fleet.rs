//! Several reports as one document.

use serde::Serialize;

use super::document::SCHEMA_VERSION;
use super::saved::Saved;
use super::verdict::{NotChecked, Verdict, VerdictStatus};

/// The reports of several machines, or of several files.
#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Fleet")]
pub(crate) struct Fleet<R> {
    /// Always `fleet`.
    kind: &'static str,
    schema_version: u32,
    /// `false` if any report is incomplete.
    complete: bool,
    reports: Vec<R>,
    /// From `doctor`, `stress` and `diag`: the worst of the verdicts.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<VerdictStatus>,
    /// From the same commands: the verdicts on all hosts.
    #[serde(skip_serializing_if = "Option::is_none")]
    verdicts: Option<Vec<Verdict>>,
    /// From the same commands: what they had no evidence for.
    #[serde(skip_serializing_if = "Option::is_none")]
    not_checked: Option<Vec<NotChecked>>,
}

impl<R> Fleet<R> {
    pub fn new(reports: Vec<R>, complete: bool) -> Self {
        Self {
            kind: "fleet",
            schema_version: SCHEMA_VERSION,
            complete,
            reports,
            status: None,
            verdicts: None,
            not_checked: None,
        }
    }

    /// Gathers the verdicts of these reports, if each of them has some.
    pub fn with_verdicts_of(mut self, reports: &[Saved]) -> Self {
        let reports = reports.iter().map(|saved| &saved.report);
        if reports.clone().all(|report| report.status.is_some()) {
            self.status = reports.clone().filter_map(|report| report.status).max();
            self.verdicts =
                Some(reports.clone().flat_map(|r| &r.verdicts).flatten().cloned().collect());
            self.not_checked =
                Some(reports.flat_map(|r| &r.not_checked).flatten().cloned().collect());
        }
        self
    }
}
