//! Runs one order on many hosts, for `--host`, and returns their reports as a fleet.

use super::finished::Finished;
use super::fleet_files::FleetFiles;
use super::options::RunOptions;
use crate::error::Result;
use crate::judge::Questions;
use crate::output::{Inputs, Output, ProgressDisplay};
use crate::process::{catch_signals, interrupted};
use crate::report::Saved;
use crate::supervisor::{self, Exit, Notice, Orders, Response, Task};
use crate::worker::HostEvent;

pub(super) fn run_on_hosts(
    hosts: &[String],
    task: &Task,
    orders: &Orders,
    options: &RunOptions,
    inputs: &Inputs,
    questions: Option<&Questions>,
    output: &Output,
) -> Result<Finished> {
    let ssh = options.ssh()?;
    let reports_will_change = questions.is_some() || orders.between_hosts.is_some();
    let mut files = FleetFiles::new(hosts, task, reports_will_change, inputs, output)?;
    catch_signals();
    let progress = ProgressDisplay::new(output.verbose);
    if hosts.len() > 1 {
        progress.expect(hosts.len());
    }
    let parallel = options.parallel;
    let mut responses = Vec::new();
    if let Some(order) = &orders.on_each_host {
        let is_together = supervisor::runs_together(order, hosts.len());
        let ask = if is_together { supervisor::ask_all_together } else { supervisor::ask_all };
        responses = ask(&ssh, hosts, order, parallel, &mut |host, event| match event {
            HostEvent::Notice(Notice::SoFar(report)) => files.save_partial(host, *report),
            HostEvent::Notice(notice) if hosts.len() == 1 => progress.show(notice),
            HostEvent::Notice(notice) => show_among_many(&progress, host, notice, output.verbose),
            HostEvent::Finished(Response { report, .. }) => {
                progress.advance(1, host);
                if let Some(reason) = &report.host.reason {
                    progress.say("error", &format!("{host}: {reason}"));
                }
                files.save_finished(host, report);
            }
        })?;
    }
    if let Some(order) = &orders.between_hosts {
        supervisor::measure_network(
            &ssh,
            hosts,
            order,
            parallel,
            &mut responses,
            &mut |host, notice| {
                if let Notice::Note(reason) = notice {
                    progress.say("error", &format!("{host}: {reason}"));
                } else {
                    show_among_many(&progress, host, notice, output.verbose);
                }
            },
        )?;
        let was_interrupted = interrupted();
        for (host, response) in hosts.iter().zip(&responses) {
            let has_answered = !response.report.devices.is_empty();
            if has_answered || !was_interrupted {
                files.mark_finished(host);
            }
        }
    }
    drop(progress);
    let exit = responses.iter().map(|response| response.exit).max().unwrap_or(Exit::Done);
    let reports = responses.into_iter().map(|response| Saved::new(response.report)).collect();
    let mut run = Finished::new(reports, true, exit, questions);
    run.saved = files.save_all(hosts, &run);
    Ok(run)
}

/// Shows a notice from one of many hosts. The bar counts hosts, and notes that would be the same
/// for every host are shown only with `-v`.
fn show_among_many(progress: &ProgressDisplay, host: &str, notice: Notice, verbose: bool) {
    match notice {
        Notice::Running(case) => progress.advance(0, &format!("{host} {case}")),
        Notice::Loading(loading) => progress.log_now_and_then(host, &loading),
        Notice::Slow(driver) => progress.show(Notice::Slow(format!("{driver} ({host})"))),
        Notice::Note(text) if verbose => progress.say(host, &text),
        Notice::Printed(who, text) => progress.show(Notice::Printed(format!("{host} {who}"), text)),
        _ => {}
    }
}
