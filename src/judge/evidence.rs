//! Gathers the evidence in reports by host and by card. It does not matter how a host's reports
//! were split into files, or in which order they came.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::selection::Selection;
use crate::bench::participants_of;
use crate::device::{DeviceInfo, DeviceKind, Name};
use crate::dispatch::matching;
use crate::report::{Measurement, Report, Saved};
use crate::statistics::grouped;

/// A device as one report describes it.
#[derive(Clone, Copy)]
pub(super) struct Sighting<'a> {
    pub saved: &'a Saved,
    pub device: &'a DeviceInfo,
}

/// A result, with its device as the same report describes it.
#[derive(Clone, Copy)]
pub(super) struct Outcome<'a> {
    pub saved: &'a Saved,
    pub device: &'a DeviceInfo,
    pub result: &'a Measurement,
}

/// Whether a card is still in its host.
#[derive(Clone, Copy, Default)]
pub(super) enum Presence<'a> {
    #[default]
    Present,
    /// Another card has taken its slot.
    Replaced,
    /// This later report should list the card, and does not.
    MissingFrom(&'a Saved),
}

/// All that the reports say about one physical device: a card, the CPU or a disk.
#[derive(Default)]
pub(super) struct CardEvidence<'a> {
    /// The device in each report that lists it, oldest first. There is at least one.
    pub sightings: Vec<Sighting<'a>>,
    /// The results of the tests that were asked about.
    pub outcomes: Vec<Outcome<'a>>,
    /// The results that `--test` or `--skip` left out. They still show faults.
    pub left_out: Vec<Outcome<'a>>,
    /// The results of tests with other hosts. Either end may be their cause, so only the
    /// network's questions and the user's rules read them.
    pub between_hosts: Vec<Outcome<'a>>,
    pub presence: Presence<'a>,
}

/// All that the reports say about one host.
pub(super) struct HostEvidence<'a> {
    pub name: &'a str,
    /// The host's reports, oldest first. There is at least one.
    pub reports: Vec<&'a Saved>,
    pub cards: Vec<CardEvidence<'a>>,
}

impl<'a> CardEvidence<'a> {
    /// Returns the newest sighting in which the card was not masked, or else the newest of all.
    pub fn latest(&self) -> Sighting<'a> {
        let unmasked = self.sightings.iter().rfind(|seen| !seen.device.masked);
        *unmasked.unwrap_or(&self.sightings[self.sightings.len() - 1])
    }

    pub fn info(&self) -> &'a DeviceInfo {
        self.latest().device
    }

    pub fn is_present(&self) -> bool {
        matches!(self.presence, Presence::Present)
    }

    pub fn is_usable_gpu(&self) -> bool {
        self.is_present() && self.info().is_usable_gpu()
    }

    /// Returns whether any run set out to measure this card.
    pub fn is_in_a_run(&self) -> bool {
        let is_chosen = self.sightings.iter().any(|Sighting { saved, device }| {
            !saved.report.results.is_empty() && saved.report.chosen.contains(&device.id)
        });
        is_chosen || !self.outcomes.is_empty() || !self.left_out.is_empty()
    }

    /// Returns whether the job may use this card. A masked card belongs to someone else, unless the
    /// user named it.
    pub fn belongs_to_job(&self) -> bool {
        self.sightings.iter().any(|Sighting { saved, device }| {
            !device.masked || saved.report.chosen.contains(&device.id)
        })
    }

    /// Returns the results of the card's own tests, whether they were asked about or left out.
    pub fn local_outcomes(&self) -> impl Iterator<Item = &Outcome<'a>> {
        self.outcomes.iter().chain(&self.left_out)
    }

    pub fn is_named_by(&self, name: &Name) -> bool {
        self.sightings.iter().any(|seen| {
            let devices = &seen.saved.report.devices;
            matching(devices, name).into_iter().any(|index| devices[index].id == seen.device.id)
        })
    }

    /// Returns whether the two cards are of the same model and size.
    pub fn is_like(&self, other: &CardEvidence<'_>) -> bool {
        self.info().name == other.info().name
            && self.info().compute_units == other.info().compute_units
    }
}

impl<'a> HostEvidence<'a> {
    pub fn latest(&self) -> &'a Saved {
        self.reports[self.reports.len() - 1]
    }

    pub fn has_answered(&self) -> bool {
        self.reports.iter().any(|saved| has_answered(&saved.report))
    }

    pub fn gpus(&self) -> impl Iterator<Item = &CardEvidence<'a>> + Clone {
        self.cards.iter().filter(|card| card.is_usable_gpu())
    }

    /// Counts the GPUs that are neither masked nor lost. Returns `None` if no run asked a GPU
    /// backend.
    pub fn gpu_count(&self) -> Option<usize> {
        if self.reports.iter().all(|saved| saved.report.gpu_count().is_none()) {
            return None;
        }
        Some(self.gpus().filter(|gpu| !gpu.info().lost).count())
    }

    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome<'a>> + Clone {
        self.cards.iter().flat_map(|card| &card.outcomes)
    }
}

/// Returns whether a report holds anything that came from its host.
pub(super) fn has_answered(report: &Report) -> bool {
    report.complete || !report.devices.is_empty()
}

/// Returns whether several cards made this result together. It is listed under only one of them.
pub(super) fn is_collective(result: &Measurement) -> bool {
    result.params.contains_key("ranks")
}

/// Sorts the reports into hosts, and each host's devices and results into cards.
pub(super) fn gather<'a>(reports: &'a [Saved], tests: &Selection) -> Vec<HostEvidence<'a>> {
    let targets = targets_by_name(reports);
    let mut hosts = Vec::new();
    for (name, mut reports) in grouped(reports, |saved| host_name(saved, &targets)) {
        reports.sort_by_key(|saved| (&saved.report.created, &saved.report.command, &saved.file));
        let mut cards = cards_in(&reports, tests);
        if reports.len() > 1 {
            for index in 0..cards.len() {
                cards[index].presence = presence(&cards[index], &cards, &reports);
            }
        }
        hosts.push(HostEvidence { name, reports, cards });
    }
    hosts
}

/// Returns the name under which a report's host is judged. A name that the user typed for ssh is
/// preferred.
fn host_name<'a>(saved: &'a Saved, targets: &HashMap<&str, Option<&'a str>>) -> &'a str {
    let host = &saved.report.host;
    if let Some(target) = &host.target {
        return target;
    }
    if let Some(name) = host.name.as_deref()
        && let Some(&Some(target)) = targets.get(name)
    {
        return target;
    }
    saved.host()
}

/// Maps each host's own name to the name that the user typed to reach it through ssh.
///
/// A report that was saved on the host has only the host's own name, and this joins it to the
/// others. If several typed names led to one host name, that name is ambiguous and maps to `None`.
fn targets_by_name(reports: &[Saved]) -> HashMap<&str, Option<&str>> {
    let mut targets = HashMap::new();
    for host in reports.iter().map(|saved| &saved.report.host) {
        if let Some(name) = host.name.as_deref()
            && let Some(target) = host.target.as_deref()
        {
            let known = targets.entry(name).or_insert(Some(target));
            if *known != Some(target) {
                *known = None;
            }
        }
    }
    targets
}

/// Returns the text by which a device is recognised in other reports of its host.
fn identity_of(device: &DeviceInfo) -> &str {
    // Each rank of a job calls its own card cuda:0, so a GPU is known by its UUID.
    if device.kind == DeviceKind::Gpu {
        device.uuid.as_ref().or(device.pci.as_ref()).unwrap_or(&device.id)
    } else {
        &device.id
    }
}

fn cards_in<'a>(reports: &[&'a Saved], tests: &Selection) -> Vec<CardEvidence<'a>> {
    // Some drivers give two cards one UUID, so the key also counts a report's uses of an identity.
    let mut cards: IndexMap<(&str, usize), CardEvidence<'a>> = IndexMap::new();
    for &saved in reports {
        let mut times_seen: HashMap<&str, usize> = HashMap::new();
        let mut by_device_id = HashMap::new();
        for device in &saved.report.devices {
            let identity = identity_of(device);
            let times = times_seen.entry(identity).or_default();
            *times += 1;
            let entry = cards.entry((identity, *times));
            by_device_id.insert(&device.id, (entry.index(), device));
            entry.or_default().sightings.push(Sighting { saved, device });
        }
        for result in &saved.report.results {
            let Some(&(card_index, device)) = by_device_id.get(&result.device) else { continue };
            let card = &mut cards[card_index];
            let outcome = Outcome { saved, device, result };
            if participants_of(&result.test).is_some() {
                card.between_hosts.push(outcome);
            } else if tests.includes(&result.test) {
                card.outcomes.push(outcome);
            } else {
                card.left_out.push(outcome);
            }
        }
    }
    cards.into_values().collect()
}

fn presence<'a>(
    card: &CardEvidence<'a>,
    all: &[CardEvidence<'a>],
    reports: &[&'a Saved],
) -> Presence<'a> {
    let last = card.sightings[card.sightings.len() - 1];
    let earlier = &last.saved.report;
    // MIG slices share an address, and can be deleted and created at any time.
    if !last.device.is_usable_gpu() || last.device.is_in_mig_mode() {
        return Presence::Present;
    }
    let has_successor = all.iter().map(|other| other.sightings[0]).any(|first| {
        first.saved.report.created > earlier.created
            && first.device.pci.is_some()
            && first.device.pci == last.device.pci
    });
    if has_successor {
        return Presence::Replaced;
    }
    let mut later = reports.iter().filter(|saved| saved.report.created > earlier.created);
    match later.find(|saved| should_list(&saved.report, earlier, last.device)) {
        Some(saved) => Presence::MissingFrom(saved),
        None => Presence::Present,
    }
}

/// Returns whether a later report looked where an earlier one found this card. A report that has
/// only other cards comes from another rank of the job.
fn should_list(later: &Report, earlier: &Report, card: &DeviceInfo) -> bool {
    let has_asked = later.backends.iter().any(|backend| card.id.starts_with(&backend.name))
        || has_every_backend_of(later, earlier);
    let gpus: Vec<&DeviceInfo> = later.devices.iter().filter(|gpu| gpu.is_usable_gpu()).collect();
    let shares_a_card =
        gpus.iter().any(|gpu| earlier.devices.iter().any(|old| old.uuid == gpu.uuid));
    later.complete && later.masks.is_empty() && has_asked && (gpus.is_empty() || shares_a_card)
}

fn has_every_backend_of(later: &Report, earlier: &Report) -> bool {
    earlier.backends.iter().all(|old| later.backends.iter().any(|new| new.name == old.name))
}
