//! Judges an all-reduce over all hosts, and over the halves that a slow group was cut into.

use super::matrix::PairMatrix;
use super::verdicts::{BAD_GROUP, HostOutcome, listed, verdict_on};
use crate::bench::PairSeries;
use crate::report::{Blame, Status, Verdict};
use crate::statistics::grouped;

/// A group must reach this share of a good pair's figure. A tree over two hosts moves half of what
/// bus bandwidth counts, so a healthy larger group may give only half of a pair's figure.
const MIN_SHARE_OF_A_PAIR: f64 = 0.4;

/// Returns whether a group's figure is far below what good pairs of hosts reach.
pub(crate) fn is_slow_group(figure: f64, pairs: &PairMatrix) -> bool {
    pairs.tolerance.is_finite()
        && pairs.usual().is_some_and(|usual| figure < MIN_SHARE_OF_A_PAIR * usual)
}

/// Returns the verdicts on the groups that failed or were slow. The name of a half starts with the
/// name of the group that it was cut from.
pub(super) fn judge(
    series: &PairSeries<'_, HostOutcome<'_>>,
    pairs: &PairMatrix,
    rule: &str,
) -> Vec<Verdict> {
    let in_groups = series.results.iter().filter(|(_, result)| result.text("group").is_some());
    let groups = grouped(in_groups, |(_, result)| {
        (result.text("group").unwrap_or_default(), result.figure().map(f64::to_bits))
    });
    let mut slow = Vec::new();
    let mut fast = Vec::new();
    for ((name, _), members) in &groups {
        let (_, result) = members[0];
        match result.figure() {
            Some(figure) if is_slow_group(figure, pairs) => slow.push(*name),
            Some(_) => fast.push(*name),
            None => {}
        }
    }
    // A bad host or path slows every group that holds it, and has its own verdict.
    let is_explained = !pairs.suspicions().is_empty();
    let mut verdicts = Vec::new();
    for ((name, _), members) in &groups {
        let Some((source, result)) = members.iter().min_by_key(|(source, _)| source.host) else {
            continue;
        };
        let mut names: Vec<&str> = members.iter().map(|(source, _)| source.host).collect();
        names.sort_unstable();
        names.dedup();
        let hosts = listed(names.into_iter());
        let mut verdict = verdict_on(source.outcome, series, rule);
        verdict.code = Some(BAD_GROUP.to_owned());
        verdict.subject = Some(format!("group {name}"));
        verdict.observed = result.figure();
        verdict.expected = pairs.usual().map(|usual| MIN_SHARE_OF_A_PAIR * usual);
        let reason = format!(
            "the group of {hosts} has no figure: {}",
            result.reason.as_deref().unwrap_or_default()
        );
        let has_slow_half = slow.iter().any(|other| other != name && other.starts_with(name));
        if result.blame() == Some(Blame::WrongAnswer) {
            verdicts.push(verdict.failed(reason));
        } else if result.figure().is_none() && result.status != Status::Unsupported {
            verdicts.push(verdict.inconclusive(reason));
        } else if slow.contains(name) && !has_slow_half && !is_explained {
            let reason = format!("{hosts} are slow together, though each pair that ran is good");
            // Only another group of its size shows that the fabric is not built this way.
            let has_fast_peer = fast.iter().any(|other| other.len() == name.len() && other != name);
            let verdict =
                if has_fast_peer { verdict.failed(reason) } else { verdict.inconclusive(reason) };
            let remedy = "check the links between their switches, or try --all-pairs";
            verdicts.push(verdict.with_remedy(remedy));
        }
    }
    verdicts
}
