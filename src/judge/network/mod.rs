//! Questions about the network between hosts. A result there has two ends and a path, so it accuses
//! nobody by itself.

mod groups;
mod matrix;
mod pairs;
mod verdicts;

pub(crate) use groups::is_slow_group;
pub(crate) use matrix::PairMatrix;
pub(crate) use verdicts::is_on_a_path;

use super::answers::Answers;
use super::evidence::{Host, Outcome};
use super::questions::{Depth, Outliers, Questions};
use super::verdict::{FAULT, HEALTHY, family_of};
use crate::bench::{
    PairSeries, Participants, SOCKET_TRANSPORT, participants_of, series_of, test_named,
    tests_between_hosts,
};
use crate::device::RdmaPort;
use crate::report::{Status, Verdict, VerdictStatus};
use pairs::Pairs;
use verdicts::{Source, listed, verdict_on};

const OUTLIERS: &str = "outliers";

/// Of two, neither is the odd one.
const MIN_HOSTS: usize = 3;

pub(super) fn judge(hosts: &[Host<'_>], questions: &Questions, answers: &mut Answers) {
    let mut all = Vec::new();
    for host in hosts {
        for &outcome in host.cards.iter().flat_map(|card| &card.between_hosts) {
            all.push((Source { host: host.name, outcome }, outcome.result));
        }
        judge_transport(host, answers);
        list_gaps(host, hosts.len(), questions, answers);
    }
    for series in series_of(all.into_iter()) {
        judge_series(&series, questions, answers);
    }
}

fn outcomes<'a>(host: &'a Host<'a>) -> impl Iterator<Item = &'a Outcome<'a>> {
    host.cards.iter().flat_map(|card| &card.between_hosts)
}

fn judge_series(series: &PairSeries<'_, Source<'_>>, questions: &Questions, answers: &mut Answers) {
    let Some(test) = test_named(series.test) else { return };
    let is_asked = questions.tests.includes(series.test);
    let compares = is_asked && questions.outliers != Outliers::No;
    let rule = if compares { OUTLIERS } else { HEALTHY };
    let tolerance = if compares { questions.tolerance } else { Some(f64::INFINITY) };
    let pairs = Pairs::of(series, test, rule, tolerance);
    let mut verdicts = pairs.blame();
    verdicts.extend(groups::judge(series, &pairs.matrix, rule));
    // A test that was left out still shows changed data.
    verdicts.retain(|verdict| is_asked || verdict.status == VerdictStatus::Fail);
    answers.verdicts.extend(verdicts);
    if !is_asked || !(compares || [Depth::Measured, Depth::AsRun].contains(&questions.depth)) {
        return;
    }
    answers.verdicts.extend(pairs.passes());
    let is_required = questions.outliers == Outliers::Required;
    let has_run = !pairs.matrix.cells.is_empty();
    for own in pairs.without_evidence() {
        let reason = own.result.reason.as_deref().unwrap_or("it has no figure");
        if is_required || (has_run && own.result.status != Status::Unsupported) {
            answers.add(verdict_on(own, series, rule).inconclusive(reason));
        } else {
            // Each host's reason names itself or its partner, and one of them says it all.
            let first = series.results[0].1.reason.as_deref().unwrap_or(reason);
            answers.not_checked(own.saved.host(), None, series.test, first);
        }
    }
    let first = series.results[0].0;
    let absent = pairs.absent_peers();
    if !absent.is_empty() {
        let reason = format!("there are no results from {}", listed(absent.into_iter()));
        answers.not_checked(first.host, None, series.test, &reason);
    }
    if !has_run {
        return;
    }
    let too_few = "fewer than three hosts have comparable results";
    if is_required && pairs.names.len() < MIN_HOSTS {
        answers.add(verdict_on(first.outcome, series, rule).inconclusive(too_few));
    }
    let reason = if !compares {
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

/// Sockets on a host with an active RDMA port mean that the library could not use that port.
fn judge_transport(host: &Host<'_>, answers: &mut Answers) {
    let mut all = outcomes(host);
    let Some(own) = all.find(|own| own.result.text("transport") == Some(SOCKET_TRANSPORT)) else {
        return;
    };
    let ports = own.saved.report.node.iter().flat_map(|node| &node.ports).flatten();
    let active: Vec<&RdmaPort> = ports.filter(|port| port.is_active()).collect();
    if active.is_empty() {
        return;
    }
    let names = listed(active.iter().map(|port| &*port.name));
    let mut verdict = Verdict::on(own.saved, FAULT, family_of(&own.result.test))
        .failed(format!("NCCL fell back to sockets, though RDMA is active on {names}"))
        .with_remedy("install libibverbs, give a container /dev/infiniband, and check NCCL_IB_DISABLE, NCCL_IB_HCA and NCCL_NET");
    verdict.code = Some("socket-fallback".to_owned());
    verdict.subject = Some("NCCL".to_owned());
    answers.add(verdict);
}

fn list_gaps(host: &Host<'_>, hosts: usize, questions: &Questions, answers: &mut Answers) {
    if questions.depth == Depth::Faults && questions.outliers == Outliers::No {
        return;
    }
    let mut measured = outcomes(host).filter(|own| own.result.figure().is_some()).peekable();
    if measured.peek().is_some() {
        let mut over_cards = measured
            .filter(|own| participants_of(&own.result.test) != Some(Participants::Interfaces))
            .peekable();
        if over_cards.peek().is_none() {
            let reason = "only TCP was measured; 'devtool bench gpus --test network' uses RDMA";
            answers.not_checked(host.name, None, "an RDMA fabric", reason);
        } else if over_cards.all(|own| own.result.text("transport").is_none()) {
            answers.not_checked(host.name, None, "NCCL's transport", "its log does not name one");
        }
    }
    let is_diagnosed =
        host.reports.iter().any(|saved| saved.report.command.as_deref() == Some("diag"));
    if hosts > 1 && is_diagnosed && host.has_answered() && outcomes(host).next().is_none() {
        for test in tests_between_hosts().take(1) {
            answers.not_checked(
                host.name,
                None,
                test.family(),
                "no test ran between it and another host",
            );
        }
    }
}
