//! Judges the network between hosts. A result there has two ends and a path, so one result alone
//! cannot show which of them is at fault.

mod groups;
mod matrix;
mod pairs;
mod verdicts;

pub(crate) use groups::is_slow_group;
pub(crate) use matrix::PairMatrix;
pub(crate) use verdicts::is_on_a_path;

use super::answers::Answers;
use super::evidence::{HostEvidence, Outcome};
use super::questions::{Depth, Outliers, Questions};
use super::verdict::{FAULT, HEALTHY, family_of};
use crate::bench::{
    PairSeries, Participants, SOCKET_TRANSPORT, participants_of, series_of, test_named,
    tests_between_hosts,
};
use crate::device::RdmaPort;
use crate::report::{Status, Verdict, VerdictStatus};
use pairs::Pairs;
use verdicts::{HostOutcome, listed, verdict_on};

const OUTLIERS: &str = "outliers";

/// A comparison needs three hosts, since neither of two is the odd one.
const MIN_HOSTS: usize = 3;

pub(super) fn judge(hosts: &[HostEvidence<'_>], questions: &Questions, answers: &mut Answers) {
    let mut all = Vec::new();
    for host in hosts {
        for &outcome in outcomes(host) {
            all.push((HostOutcome { host: host.name, outcome }, outcome.result));
        }
        judge_transport(host, answers);
        list_gaps(host, hosts.len(), questions, answers);
    }
    for series in series_of(all.into_iter()) {
        judge_series(&series, questions, answers);
    }
}

/// Returns a host's results of tests with other hosts.
fn outcomes<'a>(host: &'a HostEvidence<'a>) -> impl Iterator<Item = &'a Outcome<'a>> {
    host.cards.iter().flat_map(|card| &card.between_hosts)
}

fn judge_series(
    series: &PairSeries<'_, HostOutcome<'_>>,
    questions: &Questions,
    answers: &mut Answers,
) {
    let Some(test) = test_named(series.test) else { return };
    let is_asked = questions.tests.includes(series.test);
    let is_compared = is_asked && questions.outliers != Outliers::No;
    let rule = if is_compared { OUTLIERS } else { HEALTHY };
    // With an infinite tolerance, only a pair that failed is bad.
    let tolerance = if is_compared { questions.tolerance } else { Some(f64::INFINITY) };
    let pairs = Pairs::of(series, test, rule, tolerance);
    let mut verdicts = pairs.blame();
    verdicts.extend(groups::judge(series, &pairs.matrix, rule));
    // A test that was left out still shows changed data.
    verdicts.retain(|verdict| is_asked || verdict.status == VerdictStatus::Fail);
    answers.verdicts.extend(verdicts);
    if !is_asked || !(is_compared || questions.depth.includes_results()) {
        return;
    }
    answers.verdicts.extend(pairs.passes());
    account_for_hosts(series, &pairs, rule, questions, answers);
    if !pairs.matrix.cells.is_empty() {
        account_for_minimum(series, &pairs, rule, questions, answers);
    }
}

/// Reports the hosts for which the series has no evidence.
fn account_for_hosts(
    series: &PairSeries<'_, HostOutcome<'_>>,
    pairs: &Pairs<'_, '_>,
    rule: &str,
    questions: &Questions,
    answers: &mut Answers,
) {
    let (first_source, first_result) = series.results[0];
    let is_required = questions.outliers == Outliers::Required;
    let has_run = !pairs.matrix.cells.is_empty();
    for outcome in pairs.without_evidence() {
        let reason = outcome.result.reason.as_deref().unwrap_or("it has no figure");
        if is_required || (has_run && outcome.result.status != Status::Unsupported) {
            answers.add(verdict_on(outcome, series, rule).inconclusive(reason));
        } else {
            // The reasons differ only in the hosts that they name, so the first serves for all.
            let reason = first_result.reason.as_deref().unwrap_or(reason);
            answers.not_checked(outcome.saved.host(), None, series.test, reason);
        }
    }
    let absent = pairs.absent_peers();
    if !absent.is_empty() {
        let reason = format!("there are no results from {}", listed(absent.into_iter()));
        answers.not_checked(first_source.host, None, series.test, &reason);
    }
}

/// Says why the figures of a series were held to no minimum.
fn account_for_minimum(
    series: &PairSeries<'_, HostOutcome<'_>>,
    pairs: &Pairs<'_, '_>,
    rule: &str,
    questions: &Questions,
    answers: &mut Answers,
) {
    let (first_source, _) = series.results[0];
    let too_few = "fewer than three hosts have comparable results";
    if questions.outliers == Outliers::Required && pairs.names.len() < MIN_HOSTS {
        answers.add(verdict_on(first_source.outcome, series, rule).inconclusive(too_few));
    }
    let reason = if questions.outliers == Outliers::No {
        "its pairs were not compared; --outliers does that"
    } else if pairs.names.len() < MIN_HOSTS {
        too_few
    } else {
        "pairs are compared only with each other; --require sets a minimum for all"
    };
    for (source, _) in &series.results {
        answers.not_checked(source.host, None, &format!("a minimum for {}", series.test), reason);
    }
}

/// Fails a host on which NCCL used sockets although it has an active RDMA port. That means that the
/// library could not use the port.
fn judge_transport(host: &HostEvidence<'_>, answers: &mut Answers) {
    let mut all = outcomes(host);
    let Some(outcome) =
        all.find(|outcome| outcome.result.text("transport") == Some(SOCKET_TRANSPORT))
    else {
        return;
    };
    let ports = outcome.saved.report.node.iter().flat_map(|node| &node.ports).flatten();
    let active: Vec<&RdmaPort> = ports.filter(|port| port.is_active()).collect();
    if active.is_empty() {
        return;
    }
    let names = listed(active.iter().map(|port| &*port.name));
    let mut verdict = Verdict::on(outcome.saved, FAULT, family_of(&outcome.result.test))
        .failed(format!("NCCL fell back to sockets, though RDMA is active on {names}"))
        .with_remedy("install libibverbs, give a container /dev/infiniband, and check NCCL_IB_DISABLE, NCCL_IB_HCA and NCCL_NET");
    verdict.code = Some("socket-fallback".to_owned());
    verdict.subject = Some("NCCL".to_owned());
    answers.add(verdict);
}

fn list_gaps(
    host: &HostEvidence<'_>,
    host_count: usize,
    questions: &Questions,
    answers: &mut Answers,
) {
    if questions.depth == Depth::Faults && questions.outliers == Outliers::No {
        return;
    }
    let mut measured =
        outcomes(host).filter(|outcome| outcome.result.figure().is_some()).peekable();
    if measured.peek().is_some() {
        let mut over_cards = measured
            .filter(|outcome| {
                participants_of(&outcome.result.test) != Some(Participants::Interfaces)
            })
            .peekable();
        if over_cards.peek().is_none() {
            let reason = "only TCP was measured; 'devtool bench gpus --test network' uses RDMA";
            answers.not_checked(host.name, None, "an RDMA fabric", reason);
        } else if over_cards.all(|outcome| outcome.result.text("transport").is_none()) {
            answers.not_checked(host.name, None, "NCCL's transport", "its log does not name one");
        }
    }
    let is_diagnosed =
        host.reports.iter().any(|saved| saved.report.command.as_deref() == Some("diag"));
    if host_count > 1
        && is_diagnosed
        && host.has_answered()
        && outcomes(host).next().is_none()
        && let Some(test) = tests_between_hosts().next()
    {
        let reason = "no test ran between it and another host";
        answers.not_checked(host.name, None, test.family(), reason);
    }
}
