//! A run that has ended: its reports, the judge's answer, and the files that they go to.

use super::output::{Output, refresh};
use crate::error::Result;
use crate::judge::{self, Questions};
use crate::render;
use crate::report::{Destination, Fleet, Judgement, Report, Saved, to_json};
use crate::supervisor::{Exit, Task};
use crate::worker::interrupted;

pub(super) struct Finished {
    pub reports: Vec<Saved>,
    pub is_fleet: bool,
    /// Only a command whose exit is a verdict has one.
    pub judgement: Option<Judgement>,
    pub exit: Exit,
    /// This is how saving went. The reports are still printed if it failed.
    pub saved: Result<()>,
}

impl Finished {
    /// Each host has judged itself. Here all are judged together, with the user's questions too.
    pub fn new(
        mut reports: Vec<Saved>,
        is_fleet: bool,
        exit: Exit,
        questions: Option<&Questions>,
    ) -> Self {
        let judgement = questions.map(|questions| judge::conclude(&mut reports, questions));
        let exit = match &judgement {
            _ if interrupted() => Exit::Interrupted,
            Some(judgement) => judgement.status.into(),
            None => exit,
        };
        Self { reports, is_fleet, judgement, exit, saved: Ok(()) }
    }

    pub fn to_json(&self) -> Result<String> {
        if let [only] = &self.reports[..]
            && !self.is_fleet
        {
            return to_json(&only.report, true);
        }
        let complete = self.reports.iter().all(|saved| saved.report.complete);
        let fleet = Fleet::new(self.reports.iter().map(|saved| &saved.report).collect(), complete);
        to_json(&fleet.with_verdicts_of(&self.reports), true)
    }
}

/// The file of `-o`. It holds JSON, unless `diag` was given a name for a page.
pub(super) struct ReportFile {
    pub file: Destination,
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
            refresh(Some(&self.file), report);
        }
    }

    /// Does the same for the reports of a fleet. A page waits for the end, since it takes long to draw.
    pub fn refresh_fleet(&self, reports: Vec<&Report>) {
        if !self.is_page {
            refresh(Some(&self.file), &Fleet::new(reports, false));
        }
    }
}

fn page_of(report: &Report) -> String {
    let mut reports = [Saved::new(report.clone())];
    let judgement = judge::for_a_view(&mut reports);
    render::web_page(&reports, &judgement)
}
