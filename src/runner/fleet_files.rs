//! Saves the reports of a run on many hosts, during the run and after it.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::finished::Finished;
use super::report_file::ReportFile;
use crate::error::{Error, Result};
use crate::output::{Inputs, Output};
use crate::report::Report;
use crate::supervisor::Task;

const REFRESH_EVERY: Duration = Duration::from_secs(5);

/// The files of `-o`. There is one for each host if the name has `{host}`, and otherwise one for all.
#[derive(Default)]
pub(super) struct FleetFiles {
    host_files: HashMap<String, ReportFile>,
    fleet_file: Option<ReportFile>,
    /// Whether the run is so long that the fleet's file is refreshed while it goes on.
    is_long_run: bool,
    /// Whether a host's report still changes after the host has finished its own work.
    reports_will_change: bool,
    latest_reports: IndexMap<String, Report>,
    refreshed_at: Option<Instant>,
    finished_hosts: HashSet<String>,
    first_error: Option<Error>,
}

impl FleetFiles {
    /// Checks that each file can be written.
    pub fn new(
        hosts: &[String],
        task: &Task,
        reports_will_change: bool,
        inputs: &Inputs,
        output: &Output,
    ) -> Result<Self> {
        let is_long_run = matches!(task, Task::Stress(_) | Task::Diag(_));
        let mut files = Self { is_long_run, reports_will_change, ..Self::default() };
        if let Some(pattern) = &output.pattern
            && pattern.is_per_host()
        {
            for host in hosts {
                let file = pattern.destination(Some(host), inputs)?;
                files.host_files.insert(host.clone(), ReportFile::new(file, task, output));
            }
        } else if let Some(file) = output.destination(inputs)? {
            files.fleet_file = Some(ReportFile::new(file, task, output));
        }
        Ok(files)
    }

    /// Saves the report of a host that is still running.
    pub fn save_partial(&mut self, host: &str, report: Report) {
        if let Some(file) = self.host_files.get(host) {
            file.refresh(&report);
        }
        self.refresh_fleet_file(host, report);
    }

    /// Saves the report of a host that has finished its own work.
    pub fn save_finished(&mut self, host: &str, report: &Report) {
        self.refresh_fleet_file(host, report.clone());
        self.mark_finished(host);
        let Some(file) = self.host_files.get(host) else { return };
        // A report that will change gets its last save when all hosts are done.
        if self.reports_will_change {
            file.refresh(report);
        } else if let Err(error) = file.save_one(report) {
            self.first_error.get_or_insert(error);
        }
    }

    pub fn mark_finished(&mut self, host: &str) {
        self.finished_hosts.insert(host.to_owned());
    }

    fn refresh_fleet_file(&mut self, host: &str, report: Report) {
        if !self.is_long_run {
            return;
        }
        let Some(file) = &self.fleet_file else { return };
        self.latest_reports.insert(host.to_owned(), report);
        if self.refreshed_at.is_none_or(|at| at.elapsed() >= REFRESH_EVERY) {
            file.refresh_fleet(self.latest_reports.values().collect());
            self.refreshed_at = Some(Instant::now());
        }
    }

    /// Saves every file that is not yet final, and returns the first error of the whole run.
    pub fn save_all(mut self, hosts: &[String], run: &Finished) -> Result<()> {
        for (host, saved) in hosts.iter().zip(&run.reports) {
            let Some(file) = self.host_files.get(host) else { continue };
            // A host whose turn never came must not go missing, nor lose an earlier run's report.
            let is_due = if self.finished_hosts.contains(host) {
                self.reports_will_change
            } else {
                !file.exists()
            };
            if is_due && let Err(error) = file.save_one(&saved.report) {
                self.first_error.get_or_insert(error);
            }
        }
        if let Some(file) = &self.fleet_file
            && let Err(error) = file.save(run)
        {
            self.first_error.get_or_insert(error);
        }
        match self.first_error {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }
}
