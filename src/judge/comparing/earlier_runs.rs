//! Chooses the runs of a baseline that a host is compared with. The choice never depends on which
//! other hosts are checked.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use crate::judge::evidence::{HostEvidence, has_answered};
use crate::judge::run::shortfall;
use crate::judge::verdict::INVENTORY;
use crate::report::{Saved, Verdict};
use crate::statistics::grouped;

/// A host with no past of its own is compared with this many runs at most, spread evenly over the
/// baseline. More would add little, and make the time grow with the square of the fleet.
const MAX_RUNS_OF_OTHERS: usize = 16;

/// A host is compared with at most this many of its own runs of one kind. They are enough to know
/// its noise.
const MAX_OWN_RUNS: usize = 32;

/// The set of GPU models in a machine.
type Models<'a> = BTreeSet<Option<&'a str>>;

/// The runs of a baseline, indexed in each way that a host can be matched with them.
#[derive(Default)]
pub(super) struct EarlierRuns<'a> {
    by_host: IndexMap<&'a str, Vec<&'a Saved>>,
    by_gpu: HashMap<&'a str, Vec<&'a Saved>>,
    by_models: HashMap<Models<'a>, Vec<&'a Saved>>,
    any: Vec<&'a Saved>,
}

fn gpu_uuids(saved: &Saved) -> impl Iterator<Item = &str> {
    saved
        .report
        .devices
        .iter()
        .filter(|device| device.is_usable_gpu())
        .filter_map(|gpu| gpu.uuid.as_deref())
}

fn gpu_models(saved: &Saved) -> Models<'_> {
    let gpus = saved.report.devices.iter().filter(|device| device.is_usable_gpu());
    gpus.map(|gpu| gpu.name.as_deref()).collect()
}

/// Keeps only the wanted runs. If none is wanted, it keeps them all.
pub(super) fn prefer(runs: &mut Vec<&Saved>, is_wanted: impl Fn(&&Saved) -> bool) {
    if runs.iter().any(&is_wanted) {
        runs.retain(is_wanted);
    }
}

/// Reduces runs that other hosts may borrow to a few, and prefers those that are complete.
fn thin_out(runs: &mut Vec<&Saved>) {
    prefer(runs, |run| shortfall(&run.report).is_none());
    runs.sort_by_key(|run| (run.host(), &run.report.created));
    *runs = evenly_spread(runs, MAX_RUNS_OF_OTHERS);
}

/// Picks at most `max_count` of the runs, at equal steps.
fn evenly_spread<'a>(runs: &[&'a Saved], max_count: usize) -> Vec<&'a Saved> {
    let step = runs.len().div_ceil(max_count).max(1);
    runs.iter().copied().step_by(step).collect()
}

/// Reduces a host's own runs. One run stands in for another only if both measured the same things,
/// so no test or card drops out.
fn thin_out_own(runs: &mut Vec<&Saved>) {
    if runs.len() <= MAX_OWN_RUNS {
        return;
    }
    runs.sort_by_key(|run| &run.report.created);
    let kinds = grouped(std::mem::take(runs), |run| {
        let results = run.report.results.iter();
        let measured: BTreeSet<_> = results
            .map(|result| {
                (&result.route, &result.key, result.method.revision, result.figure().is_some())
            })
            .collect();
        (measured, Vec::from_iter(gpu_uuids(run)), shortfall(&run.report).is_some())
    });
    for (_, alike) in kinds {
        runs.extend(evenly_spread(&alike, MAX_OWN_RUNS));
    }
}

/// Returns whether a run of the baseline is one of the reports that are being judged.
fn is_a_report_of(host: &HostEvidence<'_>, run: &Saved) -> bool {
    let created = &run.report.created;
    let first = host.reports.partition_point(|saved| saved.report.created < *created);
    let mut of_that_time =
        host.reports[first..].iter().take_while(|saved| saved.report.created == *created);
    // The results are compared first, because they are the quickest to differ.
    of_that_time
        .any(|saved| saved.report.results == run.report.results && saved.report == run.report)
}

impl<'a> EarlierRuns<'a> {
    pub fn new(baselines: &'a [Saved]) -> Self {
        let mut runs = Self { any: baselines.iter().collect(), ..Self::default() };
        for run in baselines {
            runs.by_host.entry(run.host()).or_default().push(run);
            runs.by_models.entry(gpu_models(run)).or_default().push(run);
            for uuid in gpu_uuids(run) {
                runs.by_gpu.entry(uuid).or_default().push(run);
            }
        }
        for of_host in runs.by_host.values_mut() {
            thin_out_own(of_host);
        }
        for of_others in runs.by_gpu.values_mut().chain(runs.by_models.values_mut()) {
            thin_out(of_others);
        }
        thin_out(&mut runs.any);
        runs
    }

    /// Returns the runs to compare a host with. They are the first of these that exist:
    ///
    /// 1. the host's own runs;
    /// 2. the runs of its cards under another host name;
    /// 3. the runs of machines with the same models;
    /// 4. any runs.
    pub fn of(&self, host: &HostEvidence<'a>) -> Vec<&'a Saved> {
        let mut runs: Vec<&'a Saved> = Vec::new();
        let names: IndexSet<&str> = host.reports.iter().map(|saved| saved.host()).collect();
        for name in names {
            runs.extend(self.by_host.get(name).into_iter().flatten());
        }
        if !runs.iter().any(|run| has_answered(&run.report)) {
            runs = self.of_cards(host);
        }
        if runs.is_empty() {
            let models: Models<'_> = host.gpus().map(|gpu| gpu.info().name.as_deref()).collect();
            runs = self.by_models.get(&models).unwrap_or(&self.any).clone();
        }
        // A report that lies in the baseline's directory would widen its own noise.
        prefer(&mut runs, |run| !is_a_report_of(host, run));
        runs
    }

    /// Returns each run that has any of a host's cards, once. Every card is looked up, because each
    /// rank's file has only its own card.
    fn of_cards(&self, host: &HostEvidence<'a>) -> Vec<&'a Saved> {
        let lists = host.gpus().filter_map(|gpu| self.by_gpu.get(gpu.info().uuid.as_deref()?));
        let distinct = grouped(lists.flatten().copied(), |run| std::ptr::from_ref(*run));
        distinct.into_iter().map(|(_, same)| same[0]).collect()
    }

    /// Returns a verdict for each of the baseline's hosts that a fleet lacks.
    ///
    /// One host's file is not a fleet. A fleet that shares no host with the baseline only borrows
    /// its figures. Neither of those lacks any host.
    pub fn missing_hosts(&self, hosts: &[HostEvidence<'_>]) -> Vec<Verdict> {
        let reports = hosts.iter().flat_map(|host| host.reports.iter().copied());
        let names: HashSet<&str> = reports.clone().map(Saved::host).collect();
        let is_fleet = hosts.len() > 1 || reports.clone().any(|saved| saved.is_in_fleet);
        if !is_fleet || !names.iter().any(|name| self.by_host.contains_key(name)) {
            return Vec::new();
        }
        let new_hosts = reports.filter(|saved| !self.by_host.contains_key(saved.host()));
        let gpus: HashSet<&str> = new_hosts.flat_map(gpu_uuids).collect();
        let mut verdicts = Vec::new();
        for (name, runs) in &self.by_host {
            let is_renamed =
                runs.iter().flat_map(|run| gpu_uuids(run)).any(|uuid| gpus.contains(uuid));
            if !names.contains(name) && !is_renamed {
                let reason = format!("the baseline has the host {name}, and the reports lack it");
                verdicts.push(Verdict::on(runs[0], "baseline", INVENTORY).inconclusive(reason));
            }
        }
        verdicts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::Selection;
    use crate::judge::evidence::gather;
    use crate::report::Report;

    #[test]
    fn a_long_history_is_thinned_evenly_and_keeps_a_rare_test() {
        let text = include_str!("../../../tests/fixtures/h100/cuda-default.json");
        let whole: Report = serde_json::from_str(text).unwrap();
        let mut history = Vec::new();
        for index in 0..1000 {
            let mut report = Report { created: format!("{index:04}"), ..whole.clone() };
            report.results.truncate(if index == 501 { 2 } else { 1 });
            history.push(Saved::new(report));
        }
        let now = Saved::new(whole);
        let hosts = gather(std::slice::from_ref(&now), &Selection::default());
        let runs = EarlierRuns::new(&history).of(&hosts[0]);
        let times: Vec<&str> = runs.iter().map(|run| run.report.created.as_str()).collect();
        assert_eq!(times.len(), MAX_OWN_RUNS + 1);
        assert_eq!([times[0], times[31], times[32]], ["0000", "0993", "0501"]);
    }
}
