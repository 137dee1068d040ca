//! Several reports as one document.

use serde::Serialize;

use super::document::SCHEMA_VERSION;
use super::saved::Saved;
use super::verdict::{NotChecked, Verdict, VerdictStatus};

/// The reports of several machines, or of several files.
#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Fleet")]
pub(crate) struct Fleet<R> {
    /// The kind of document, which is always `fleet`.
    kind: &'static str,
    schema_version: u32,
    /// Whether every report is complete.
    complete: bool,
    reports: Vec<R>,
    /// The worst of the verdicts. Only `doctor`, `stress` and `diag` give it.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<VerdictStatus>,
    /// The verdicts of `doctor`, `stress` or `diag` on all hosts.
    #[serde(skip_serializing_if = "Option::is_none")]
    verdicts: Option<Vec<Verdict>>,
    /// The things that `doctor`, `stress` or `diag` had no evidence for.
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
        if reports.clone().any(|report| report.status.is_none()) {
            return self;
        }
        let mut verdicts = Vec::new();
        let mut not_checked = Vec::new();
        for report in reports.clone() {
            verdicts.extend(report.verdicts.iter().flatten().cloned());
            not_checked.extend(report.not_checked.iter().flatten().cloned());
        }
        self.status = reports.filter_map(|report| report.status).max();
        self.verdicts = Some(verdicts);
        self.not_checked = Some(not_checked);
        self
    }
}
