//! Runs one test, at one size and on one rail: rounds of pairs, and then retries of the suspects.
//! An all-reduce then also runs on all hosts at once.

use super::cluster::{Cluster, TestSeries};
use super::pairs::rounds;
use crate::bench::Participants;
use crate::judge::{PairMatrix, is_slow_group};
use crate::process::interrupted;
use crate::report::Status;

/// Each step retries many pairs at once, so more hosts need no more steps.
const MAX_RETRY_STEPS: usize = 12;

/// The halves of a smaller group would be single hosts.
const MIN_HOSTS_TO_HALVE: usize = 4;

pub(super) fn run_series(cluster: &mut Cluster<'_>, series: &TestSeries, all_pairs: bool) {
    cluster.begin_series();
    let mut hosts = Vec::from_iter(0..cluster.hosts.len());
    hosts.retain(|host| !cluster.hosts[*host].devices(series).is_empty());
    if hosts.len() < 2 {
        return;
    }
    let mut matrix = PairMatrix::new(series.test, None);
    for pairs in rounds(&hosts, all_pairs) {
        run_pairs(cluster, series, &pairs, &mut matrix);
        if series.participants != Participants::AllCards {
            let back: Vec<[usize; 2]> = pairs.iter().map(|[from, to]| [*to, *from]).collect();
            run_pairs(cluster, series, &back, &mut matrix);
        }
    }
    for _ in 0..MAX_RETRY_STEPS {
        hosts.retain(|host| cluster.hosts[*host].is_present());
        let retries = matrix.retries(&hosts);
        if retries.is_empty() || interrupted() {
            break;
        }
        run_pairs(cluster, series, &retries, &mut matrix);
    }
    hosts.retain(|host| cluster.hosts[*host].is_present());
    // All hosts run together only if every pair gave a figure, since an unreachable host would hang.
    if series.participants == Participants::AllCards && hosts.len() > 2 && matrix.has_only_figures()
    {
        run_groups(cluster, series, hosts, &matrix);
    }
}

/// Runs pairs of hosts at once, and records their results. Each pair is a sender and a receiver.
fn run_pairs(
    cluster: &mut Cluster<'_>,
    series: &TestSeries,
    pairs: &[[usize; 2]],
    matrix: &mut PairMatrix,
) {
    // A group lists its receiver first, because the first host times the test.
    let groups: Vec<Vec<usize>> = pairs.iter().map(|[from, to]| vec![*to, *from]).collect();
    for (&[from, to], results) in pairs.iter().zip(cluster.run(series, &groups)) {
        let mut directions = vec![[from, to]];
        // An all-reduce goes both ways, so both of its hosts are senders.
        if series.participants == Participants::AllCards {
            directions.push([to, from]);
        }
        // A group lists its receiver first, so the sender's result is the last.
        for ([from, to], result) in directions.into_iter().zip(results.into_iter().rev()) {
            if [Status::Ok, Status::Failed].contains(&result.status) {
                matrix.add(from, to, result.figure());
            }
            let peer = cluster.hosts[to].name.clone();
            cluster.record(from, result, "peer", &peer);
        }
    }
}

/// Runs all hosts as one group. If that is slow though every pair is good, it runs the two halves,
/// and so on.
fn run_groups(cluster: &mut Cluster<'_>, series: &TestSeries, all: Vec<usize>, pairs: &PairMatrix) {
    let may_halve = pairs.suspicions().is_empty();
    let mut names = vec!["all".to_owned()];
    let mut groups = vec![all];
    while !groups.is_empty() {
        let results = cluster.run(series, &groups);
        let mut half_names = Vec::new();
        let mut halves = Vec::new();
        for ((name, group), results) in names.iter().zip(&groups).zip(results) {
            let figure = results.first().and_then(|result| result.figure());
            for (host, result) in group.iter().zip(results) {
                cluster.record(*host, result, "group", name);
            }
            let is_slow = figure.is_some_and(|figure| is_slow_group(figure, pairs));
            if may_halve && is_slow && group.len() >= MIN_HOSTS_TO_HALVE {
                let (first, second) = group.split_at(group.len() / 2);
                halves.extend([first.to_vec(), second.to_vec()]);
                half_names.extend([format!("{name}.1"), format!("{name}.2")]);
            }
        }
        names = half_names;
        groups = halves;
    }
}
