//! The local end of an ssh connection. Whatever goes wrong on a host affects only that host.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::messages::{Hello, KEEP_ALIVE_EVERY, Message, PROTOCOL};
use crate::error::Result;
use crate::process::Moment;
use crate::report::{Host, HostStatus, Report, Status};
use crate::supervisor::order::{Exit, Notice, Order, Response};
use crate::worker::{ChildProcess, HostEvent, NoMessage, Ssh, for_each_host};

/// The shortest time limit for a login. A short `--timeout` is meant for drivers.
const MIN_LOGIN_TIME: Duration = Duration::from_secs(10);

/// The time that ssh gets to close the connection properly.
const CLOSING_TIME: Duration = Duration::from_millis(500);

/// The time that an interrupted host gets to send what it has so far.
const LAST_REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// Gives the order to each host, and returns the responses in the order of the hosts. `on_event` is
/// called on this thread.
pub(crate) fn ask_all(
    ssh: &Ssh,
    hosts: &[String],
    order: &Order,
    parallel: usize,
    on_event: &mut dyn FnMut(&str, HostEvent<Notice, &Response>),
) -> Result<Vec<Response>> {
    let answers =
        for_each_host(hosts, parallel, &|host, notify| ask(ssh, host, order, notify), on_event)?;
    let mut responses = Vec::new();
    for (answer, host) in answers.into_iter().zip(hosts) {
        responses.push(answer.unwrap_or_else(|| not_asked(order, host)));
    }
    Ok(responses)
}

/// Returns the response for a host whose turn had not come at an interruption.
pub(super) fn not_asked(order: &Order, host: &str) -> Response {
    failed_response(empty_report(order), host, "interrupted before its turn".to_owned())
}

/// Returns the host's response. If the host fails, the response has the cause and whatever had
/// arrived.
pub(super) fn ask(
    ssh: &Ssh,
    host: &str,
    order: &Order,
    notify: &mut dyn FnMut(Notice),
) -> Response {
    let (response, connection) = ask_and_stay(ssh, host, order, notify);
    if let Some(mut process) = connection {
        process.wait_for_exit(CLOSING_TIME);
    }
    response
}

/// Does what [`ask`] does, and also returns the open connection if the host answered.
pub(super) fn ask_and_stay(
    ssh: &Ssh,
    host: &str,
    order: &Order,
    notify: &mut dyn FnMut(Notice),
) -> (Response, Option<ChildProcess>) {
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
            process.wait_for_exit(CLOSING_TIME);
            (failed_response(response.report, host, "devtool was stopped there".to_owned()), None)
        }
        Ok((mut response, process)) => {
            set_host(&mut response.report, host, None);
            (response, Some(process))
        }
        Err(reason) => (failed_response(partial, host, reason), None),
    }
}

/// Returns a report that claims nothing about its machine.
pub(super) fn empty_report(order: &Order) -> Report {
    let command = Some(order.task.command().to_owned());
    Report { command, host: Host::default(), ..Report::new() }
}

pub(in crate::supervisor) fn failed_response(
    mut report: Report,
    host: &str,
    reason: String,
) -> Response {
    set_host(&mut report, host, Some(reason));
    report.complete = false;
    let has_failed_result = report.results.iter().any(|result| result.status == Status::Failed);
    let exit = if has_failed_result { Exit::No } else { Exit::NoAnswer };
    Response { report, estimates: Vec::new(), exit }
}

/// Fills in the host's name and status. The client decides these, whatever the server put in them.
fn set_host(report: &mut Report, host: &str, reason: Option<String>) {
    report.host.target = Some(host.to_owned());
    report.host.status = Some(if reason.is_none() { HostStatus::Ok } else { HostStatus::Failed });
    report.host.reason = reason;
    for verdict in report.verdicts.iter_mut().flatten() {
        verdict.host = host.to_owned();
    }
    for gap in report.not_checked.iter_mut().flatten() {
        gap.host = host.to_owned();
    }
}

/// Logs in, sends the order, and passes notices on until the response comes.
fn exchange(
    ssh: &Ssh,
    host: &str,
    order: &Order,
    notify: &mut dyn FnMut(Notice),
) -> Result<(Response, ChildProcess), String> {
    let (mut process, hello) = ssh.start::<Hello>(host, order.timeout.max(MIN_LOGIN_TIME))?;
    if hello.devtool_protocol != PROTOCOL {
        return Err(format!(
            "its devtool {} speaks protocol {}, and this one {PROTOCOL}; install the same version on both",
            hello.version, hello.devtool_protocol
        ));
    }
    process.send(order);
    let timeout = order.message_timeout();
    let mut last_sent = Moment::now();
    loop {
        match receive_keeping_alive(&mut process, timeout, &mut last_sent) {
            Ok(Message::Notice(notice)) => notify(notice),
            Ok(Message::Response(response)) => return Ok((*response, process)),
            Ok(Message::Refusal(reason)) => {
                process.wait_for_exit(CLOSING_TIME);
                return Err(reason);
            }
            Err(NoMessage::Interrupted) => {
                receive_last_report(&mut process, notify);
                return Err("interrupted".to_owned());
            }
            Err(no_message) => return Err(explain_loss(ssh, &mut process, &no_message, timeout)),
        }
    }
}

pub(super) fn explain_loss(
    ssh: &Ssh,
    process: &mut ChildProcess,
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
fn receive_last_report(process: &mut ChildProcess, notify: &mut dyn FnMut(Notice)) {
    process.close_input();
    let deadline = Moment::now() + LAST_REPORT_TIMEOUT;
    while let Ok(message) = process.receive(deadline) {
        if let Message::Response(response) = message {
            notify(Notice::SoFar(response.report.into()));
            return;
        }
    }
}

/// Waits for the next message, and meanwhile sends the host signs of life.
fn receive_keeping_alive<T: DeserializeOwned>(
    process: &mut ChildProcess,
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
