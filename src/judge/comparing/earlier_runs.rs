//! Which runs of a baseline a report is compared with. That never depends on what else is checked.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use crate::judge::evidence::{Host, has_answered};
use crate::judge::run::shortfall;
use crate::judge::verdict::INVENTORY;
use crate::report::{Saved, Verdict};
use crate::statistics::grouped;

/// A host with no past of its own is compared with this many runs at most, spread evenly over the
/// baseline. More would add little, and make the time grow with the square of the fleet.
const MAX_RUNS_OF_OTHERS: usize = 16;

/// The same holds for a host's own runs of one kind. These are enough to know its noise.
const MAX_OWN_RUNS: usize = 32;

type Models<'a> = BTreeSet<Option<&'a str>>;

#[derive(Default)]
pub(super) struct EarlierRuns<'a> {
    by_host: IndexMap<&'a str, Vec<&'a Saved>>,
    by_gpu: HashMap<&'a str, Vec<&'a Saved>>,
    by_models: HashMap<Models<'a>, Vec<&'a Saved>>,
    any: Vec<&'a Saved>,
}

fn gpu_uuids(saved: &Saved) -> impl Iterator<Item = &str> {
    saved.report.devices.iter().filter(|d| d.is_usable_gpu()).filter_map(|gpu| gpu.uuid.as_deref())
}

fn gpu_models(saved: &Saved) -> Models<'_> {
    saved
        .report
        .devices
        .iter()
        .filter(|d| d.is_usable_gpu())
        .map(|gpu| gpu.name.as_deref())
        .collect()
}

/// Keeps those that are wanted, if any are.
pub(super) fn prefer(runs: &mut Vec<&Saved>, is_wanted: impl Fn(&&Saved) -> bool) {
    if runs.iter().any(&is_wanted) {
        runs.retain(is_wanted);
    }
}

fn thin_out(runs: &mut Vec<&Saved>) {
    prefer(runs, |run| shortfall(&run.report).is_none());
    runs.sort_by_key(|run| (run.host(), &run.report.created));
    *runs = evenly_spread(runs, MAX_RUNS_OF_OTHERS);
}

fn evenly_spread<'a>(runs: &[&'a Saved], most: usize) -> Vec<&'a Saved> {
    runs.iter().copied().step_by(runs.len().div_ceil(most).max(1)).collect()
}

/// Runs stand in for each other only if they measured the same, so no test or card drops out.
fn thin_out_own(runs: &mut Vec<&Saved>) {
    if runs.len() <= MAX_OWN_RUNS {
        return;
    }
    runs.sort_by_key(|run| &run.report.created);
    let kinds = grouped(std::mem::take(runs), |run| {
        let results = run.report.results.iter();
        let measured: BTreeSet<_> = results
            .map(|one| (&one.route, &one.key, one.method.revision, one.figure().is_some()))
            .collect();
        (measured, Vec::from_iter(gpu_uuids(run)), shortfall(&run.report).is_some())
    });
    for (_, alike) in kinds {
        runs.extend(evenly_spread(&alike, MAX_OWN_RUNS));
    }
}

impl<'a> EarlierRuns<'a> {
    pub fn new(baselines: &'a [Saved]) -> Self {
        let mut runs = Self { any: baselines.iter().collect(), ..Self::default() };
        for run in baselines {
            runs.by_host.entry(run.host()).or_default().push(run);
            runs.by_models.entry(gpu_models(run)).or_default().push(run);
            gpu_uuids(run).for_each(|uuid| runs.by_gpu.entry(uuid).or_default().push(run));
        }
        runs.by_host.values_mut().for_each(thin_out_own);
        runs.by_gpu
            .values_mut()
            .chain(runs.by_models.values_mut())
            .chain([&mut runs.any])
            .for_each(thin_out);
        runs
    }

    /// The host's own runs; else those of its cards under another name; else those of machines
    /// with the same models; else any.
    pub fn of(&self, host: &Host<'a>) -> Vec<&'a Saved> {
        let mut own = Vec::new();
        let names: IndexSet<&str> = host.reports.iter().map(|saved| saved.host()).collect();
        for name in names {
            own.extend(self.by_host.get(name).into_iter().flatten());
        }
        let mut runs = own;
        if !runs.iter().any(|run: &&Saved| has_answered(&run.report)) {
            // Each rank's file has only its own card.
            let of_cards =
                host.gpus().filter_map(|gpu| self.by_gpu.get(gpu.info().uuid.as_deref()?));
            let distinct = grouped(of_cards.flatten().copied(), |run| std::ptr::from_ref(*run));
            runs = distinct.into_iter().map(|(_, same)| same[0]).collect();
        }
        if runs.is_empty() {
            let models: Models<'_> = host.gpus().map(|gpu| gpu.info().name.as_deref()).collect();
            runs = self.by_models.get(&models).unwrap_or(&self.any).clone();
        }
        // A report that lies in the baseline's directory would widen its own noise.
        prefer(&mut runs, |run| {
            let first = host.reports.partition_point(|own| own.report.created < run.report.created);
            let mut of_that_time = host.reports[first..]
                .iter()
                .take_while(|own| own.report.created == run.report.created);
            !of_that_time
                .any(|own| own.report.results == run.report.results && own.report == run.report)
        });
        runs
    }

    /// The baseline's hosts that a fleet lacks. One host's file is no fleet, and a fleet that shares
    /// no host with the baseline only borrows its figures.
    pub fn missing_hosts(&self, hosts: &[Host<'_>]) -> Vec<Verdict> {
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
        for nth in 0..1000 {
            let mut report = Report { created: format!("{nth:04}"), ..whole.clone() };
            report.results.truncate(if nth == 501 { 2 } else { 1 });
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
