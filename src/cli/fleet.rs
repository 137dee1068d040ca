//! `--host`: one order for many machines, and a fleet in return.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::finished::{Finished, ReportFile};
use super::inputs::Inputs;
use super::output::Output;
use super::progress::Progress;
use super::run_arguments::RunArguments;
use crate::error::Result;
use crate::judge::Questions;
use crate::report::{Report, Saved};
use crate::supervisor::{self, Exit, Notice, Order, Orders, Response, Task};
use crate::worker::{self, HostEvent};

const FLEET_REFRESH_EVERY: Duration = Duration::from_secs(5);

pub(super) fn run(
    order: &Order,
    orders: &Orders,
    run_arguments: &RunArguments,
    inputs: &Inputs,
    questions: Option<&Questions>,
    output: &Output,
) -> Result<Finished> {
    let hosts = run_arguments.hosts()?;
    let ssh = run_arguments.ssh()?;
    let mut files: HashMap<&str, ReportFile> = HashMap::new();
    let mut whole = None;
    match output.pattern.as_ref().filter(|pattern| pattern.is_per_host()) {
        Some(pattern) => {
            for host in &hosts {
                let file = pattern.destination(Some(host), inputs)?;
                files.insert(host, ReportFile::new(file, &order.task, output));
            }
        }
        None => {
            whole =
                output.destination(inputs)?.map(|file| ReportFile::new(file, &order.task, output))
        }
    }
    worker::catch_signals();
    let progress = Progress::new(output.verbose);
    if hosts.len() > 1 {
        progress.expect(hosts.len());
    }
    let mut saved = Ok(());
    let mut finished = HashSet::new();
    let is_long = matches!(order.task, Task::Stress(_) | Task::Diag(_));
    let file = if is_long { whole.as_ref() } else { None };
    let mut so_far = SoFar { file, reports: IndexMap::new(), saved_at: None };
    let parallel = run_arguments.parallel();
    let is_saved_again = questions.is_some() || orders.between_hosts.is_some();
    let mut responses = Vec::new();
    if let Some(order) = &orders.on_each_host {
        let is_together = supervisor::runs_together(order, hosts.len());
        let ask = if is_together { supervisor::ask_all_together } else { supervisor::ask_all };
        responses = ask(&ssh, &hosts, order, parallel, &mut |host, event| match event {
            HostEvent::Notice(Notice::SoFar(report)) => {
                files.get(host).into_iter().for_each(|file| file.refresh(&report));
                so_far.update(host, *report);
            }
            HostEvent::Notice(notice) if hosts.len() == 1 => progress.show(notice),
            HostEvent::Notice(notice) => show_among_many(&progress, host, notice, output.verbose),
            HostEvent::Finished(Response { report, .. }) => {
                progress.advance(1, host);
                if let Some(reason) = &report.host.reason {
                    progress.say("error", &format!("{host}: {reason}"));
                }
                so_far.update(host, report.clone());
                finished.insert(host.to_owned());
                if let Some(file) = files.get(host) {
                    // The last save of a file that will change again comes when all hosts are done.
                    if is_saved_again {
                        file.refresh(report);
                    } else {
                        saved = saved.clone().and(file.save_one(report));
                    }
                }
            }
        })?;
    }
    if let Some(order) = &orders.between_hosts {
        let mut show = |host: &str, notice| match notice {
            Notice::Note(reason) => progress.say("error", &format!("{host}: {reason}")),
            notice => show_among_many(&progress, host, notice, output.verbose),
        };
        supervisor::measure_network(&ssh, &hosts, order, parallel, &mut responses, &mut show)?;
        let answered =
            hosts.iter().zip(&responses).filter(|(_, own)| !own.report.devices.is_empty());
        finished.extend(answered.map(|(host, _)| host.clone()));
        if !worker::interrupted() {
            finished.extend(hosts.iter().cloned());
        }
    }
    drop(progress);
    let exit = responses.iter().map(|response| response.exit).fold(Exit::Done, Exit::max);
    let reports = responses.into_iter().map(|response| Saved::new(response.report)).collect();
    let mut run = Finished::new(reports, true, exit, questions);
    for (host, own) in hosts.iter().zip(&run.reports) {
        let Some(file) = files.get(host.as_str()) else { continue };
        // A host whose turn never came must not go missing, nor lose the report of an earlier run.
        let is_due = if finished.contains(host) { is_saved_again } else { !file.file.exists() };
        if is_due {
            saved = saved.and(file.save_one(&own.report));
        }
    }
    run.saved = saved.and(whole.map_or(Ok(()), |file| file.save(&run)));
    Ok(run)
}

/// A fleet's file during a long run.
struct SoFar<'a> {
    file: Option<&'a ReportFile>,
    reports: IndexMap<String, Report>,
    saved_at: Option<Instant>,
}

impl SoFar<'_> {
    fn update(&mut self, host: &str, report: Report) {
        let Some(file) = self.file else { return };
        self.reports.insert(host.to_owned(), report);
        if self.saved_at.is_none_or(|at| at.elapsed() >= FLEET_REFRESH_EVERY) {
            file.refresh_fleet(self.reports.values().collect());
            self.saved_at = Some(Instant::now());
        }
    }
}

/// The bar counts hosts, and what every host would say alike is left to `-v`.
fn show_among_many(progress: &Progress, host: &str, notice: Notice, verbose: bool) {
    match notice {
        Notice::Running(case) => progress.advance(0, &format!("{host} {case}")),
        Notice::Loading(loading) => progress.log_now_and_then(host, &loading),
        Notice::Slow(driver) => progress.show(Notice::Slow(format!("{driver} ({host})"))),
        Notice::Note(text) if verbose => progress.say(host, &text),
        Notice::Printed(who, text) => progress.show(Notice::Printed(format!("{host} {who}"), text)),
        _ => {}
    }
}
