//! The local end of an ssh connection. Whatever goes wrong there costs only that host.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::messages::{Hello, KEEP_ALIVE_EVERY, Message, PROTOCOL};
use crate::error::Result;
use crate::report::{Host, HostStatus, Report, Status};
use crate::supervisor::order::{Exit, Notice, Order, Response};
use crate::worker::Moment;
use crate::worker::{HostEvent, NoMessage, Process, Ssh, for_each_host};

/// A short `--timeout` is meant for drivers, and must not cut a login short.
const MIN_LOGIN_TIME: Duration = Duration::from_secs(10);

/// Lets ssh close the connection in good order.
const CLOSING: Duration = Duration::from_millis(500);

const LAST_REPORT: Duration = Duration::from_secs(2);

/// A response for each host, in their order. `on_event` is called on this thread.
pub(crate) fn ask_all(
    ssh: &Ssh,
    hosts: &[String],
    order: &Order,
    parallel: usize,
    on_event: &mut dyn FnMut(&str, HostEvent<Notice, &Response>),
) -> Result<Vec<Response>> {
    let responses =
        for_each_host(hosts, parallel, &|host, notify| ask(ssh, host, order, notify), on_event)?;
    let not_asked =
        |host| failed(empty_report(order), host, "interrupted before its turn".to_owned());
    Ok(responses
        .into_iter()
        .zip(hosts)
        .map(|(response, host)| response.unwrap_or_else(|| not_asked(host)))
        .collect())
}

/// The host's response or, if it fails, what had arrived and the cause.
pub(super) fn ask(
    ssh: &Ssh,
    host: &str,
    order: &Order,
    notify: &mut dyn FnMut(Notice),
) -> Response {
    let (response, connection) = ask_and_stay(ssh, host, order, notify);
    if let Some(mut process) = connection {
        process.wait_for_exit(CLOSING);
    }
    response
}

/// Does the same, and leaves the connection open if the host answered.
pub(super) fn ask_and_stay(
    ssh: &Ssh,
    host: &str,
    order: &Order,
    notify: &mut dyn FnMut(Notice),
) -> (Response, Option<Process>) {
    let mut partial = empty_report(order);
    let outcome = exchange(ssh, host, order, &mut |mut notice| {
        match &mut notice {
            Notice::Planned(report, _) => partial = Report::clone(report),
            Notice::SoFar(report) => {
                set_host(report, host, None);
                partial = Report::clone(report);
            }
            Notice::Sampled(snapshot) => set_host(&mut snapshot.report, host, None),
            Notice::Measured(result) => {
                // A later round of `--repeat` replaces an earlier one.
                partial.results.retain(|old| old.key != result.key || old.route != result.route);
                partial.results.push(result.as_ref().clone());
            }
            _ => {}
        }
        notify(notice);
    });
    match outcome {
        Ok((response, mut process)) if response.exit == Exit::Interrupted => {
            process.wait_for_exit(CLOSING);
            (failed(response.report, host, "devtool was stopped there".to_owned()), None)
        }
        Ok((mut response, process)) => {
            set_host(&mut response.report, host, None);
            (response, Some(process))
        }
        Err(reason) => (failed(partial, host, reason), None),
    }
}

/// A report that claims nothing about its machine.
pub(super) fn empty_report(order: &Order) -> Report {
    let command = Some(order.task.command().to_owned());
    Report { command, host: Host::default(), ..Report::new() }
}

pub(in crate::supervisor) fn failed(mut report: Report, host: &str, reason: String) -> Response {
    set_host(&mut report, host, Some(reason));
    report.complete = false;
    let has_failed_result = report.results.iter().any(|result| result.status == Status::Failed);
    let exit = if has_failed_result { Exit::No } else { Exit::NoAnswer };
    Response { report, estimates: Vec::new(), exit }
}

/// These fields are the client's to fill, whatever the server put in them.
fn set_host(report: &mut Report, host: &str, reason: Option<String>) {
    report.host.target = Some(host.to_owned());
    report.host.status = Some(if reason.is_none() { HostStatus::Ok } else { HostStatus::Failed });
    report.host.reason = reason;
    report.verdicts.iter_mut().flatten().for_each(|verdict| verdict.host = host.to_owned());
    report.not_checked.iter_mut().flatten().for_each(|gap| gap.host = host.to_owned());
}

fn exchange(
    ssh: &Ssh,
    host: &str,
    order: &Order,
    notify: &mut dyn FnMut(Notice),
) -> Result<(Response, Process), String> {
    let (mut process, hello) = ssh.start::<Hello>(host, order.timeout.max(MIN_LOGIN_TIME))?;
    if hello.devtool_protocol != PROTOCOL {
        return Err(format!(
            "its devtool {} speaks protocol {}, and this one {PROTOCOL}; install the same version on both",
            hello.version, hello.devtool_protocol
        ));
    }
    process.send(order);
    let (timeout, mut last_sent) = (order.message_timeout(), Moment::now());
    loop {
        match receive_keeping_alive(&mut process, timeout, &mut last_sent) {
            Ok(Message::Notice(notice)) => notify(notice),
            Ok(Message::Response(response)) => return Ok((*response, process)),
            Ok(Message::Refusal(reason)) => {
                process.wait_for_exit(CLOSING);
                return Err(reason);
            }
            Err(NoMessage::Interrupted) => {
                receive_last_report(&mut process, notify);
                return Err("interrupted".to_owned());
            }
            Err(no_message) => return Err(why_lost(ssh, &mut process, &no_message, timeout)),
        }
    }
}

pub(super) fn why_lost(
    ssh: &Ssh,
    process: &mut Process,
    cause: &NoMessage,
    waited: Duration,
) -> String {
    match cause {
        NoMessage::Interrupted => "interrupted".to_owned(),
        NoMessage::TimedOut => format!("mid-run, it {}", process.exit_reason(cause, waited)),
        NoMessage::Ended => {
            let exit_reason = process.exit_reason_and_output(cause, waited);
            format!("the connection was lost mid-run: {} {exit_reason}", ssh.name())
        }
    }
}

/// Interrupts the host's run too, and takes what it had so far.
fn receive_last_report(process: &mut Process, notify: &mut dyn FnMut(Notice)) {
    process.close_input();
    let deadline = Moment::now() + LAST_REPORT;
    while let Ok(message) = process.receive(deadline) {
        if let Message::Response(response) = message {
            return notify(Notice::SoFar(response.report.into()));
        }
    }
}

fn receive_keeping_alive<T: DeserializeOwned>(
    process: &mut Process,
    timeout: Duration,
    last_sent: &mut Moment,
) -> Result<T, NoMessage> {
    let deadline = Moment::now() + timeout;
    loop {
        if last_sent.elapsed() >= KEEP_ALIVE_EVERY {
            *last_sent = Moment::now();
            process.send(&());
        }
        match process.receive(deadline.min(*last_sent + KEEP_ALIVE_EVERY)) {
            Err(NoMessage::TimedOut) if Moment::now() < deadline => {}
            outcome => return outcome,
        }
    }
}
