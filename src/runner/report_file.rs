//! Saves a run's reports to the file of `-o`.

use super::finished::Finished;
use crate::error::Result;
use crate::output::{Output, refresh};
use crate::report::{Destination, Fleet, Report, Saved, to_json};
use crate::supervisor::Task;
use crate::{judge, render};

/// The file of `-o`. It holds JSON, unless `diag` was given a name for a page.
pub(super) struct ReportFile {
    file: Destination,
    is_page: bool,
}

impl ReportFile {
    pub fn new(file: Destination, task: &Task, output: &Output) -> Self {
        let path = output.path().unwrap_or_default();
        let is_html = path
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("html") || end.eq_ignore_ascii_case("htm"));
        Self { file, is_page: is_html && matches!(task, Task::Diag(_)) }
    }

    pub fn exists(&self) -> bool {
        self.file.exists()
    }

    pub fn save(&self, run: &Finished) -> Result<()> {
        match &run.judgement {
            Some(judgement) if self.is_page => {
                self.file.write(&render::web_page(&run.reports, judgement))
            }
            _ => self.file.write(&run.to_json()?),
        }
    }

    /// Saves one host's report by itself.
    pub fn save_one(&self, report: &Report) -> Result<()> {
        if self.is_page {
            self.file.write(&page_of(report))
        } else {
            self.file.write(&to_json(report, true)?)
        }
    }

    /// Saves a report that is not yet final. If that keeps failing, the last save will say why.
    pub fn refresh(&self, report: &Report) {
        if self.is_page {
            let _ = self.file.refresh(&page_of(report));
        } else {
            refresh(&self.file, report);
        }
    }

    /// Saves the reports of a fleet that are not yet final. A web page is saved only at the end,
    /// since it takes long to draw.
    pub fn refresh_fleet(&self, reports: Vec<&Report>) {
        if !self.is_page {
            refresh(&self.file, &Fleet::new(reports, false));
        }
    }
}

fn page_of(report: &Report) -> String {
    let mut reports = [Saved::new(report.clone())];
    let judgement = judge::for_a_view(&mut reports);
    render::web_page(&reports, &judgement)
}
