//! A run that has ended, with its reports and the judge's answer.

use crate::error::Result;
use crate::judge::{self, Questions};
use crate::process::interrupted;
use crate::report::{Fleet, Judgement, Saved, to_json};
use crate::supervisor::Exit;

pub(crate) struct Finished {
    pub reports: Vec<Saved>,
    pub is_fleet: bool,
    /// The judge's answer, if the command's exit is a verdict.
    pub judgement: Option<Judgement>,
    pub exit: Exit,
    /// The outcome of saving the reports. They are still printed if it failed.
    pub saved: Result<()>,
}

impl Finished {
    /// Judges all reports together, with the user's questions. Each host has judged only itself.
    pub fn new(
        mut reports: Vec<Saved>,
        is_fleet: bool,
        mut exit: Exit,
        questions: Option<&Questions>,
    ) -> Self {
        let mut judgement = None;
        if let Some(questions) = questions {
            let answer = judge::conclude(&mut reports, questions);
            exit = answer.status.into();
            judgement = Some(answer);
        }
        if interrupted() {
            exit = Exit::Interrupted;
        }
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
