//! Evidence, gathered by host and by card. It does not matter how a host's reports were split into
//! files, or in which order they came.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::selection::Selection;
use crate::bench::participants_of;
use crate::device::{DeviceInfo, DeviceKind, Name};
use crate::dispatch::matching;
use crate::report::{Measurement, Report, Saved};
use crate::statistics::grouped;

/// A device as one report has it.
#[derive(Clone, Copy)]
pub(super) struct Sighting<'a> {
    pub saved: &'a Saved,
    pub device: &'a DeviceInfo,
}

/// A result, with its device as the same report has it.
#[derive(Clone, Copy)]
pub(super) struct Outcome<'a> {
    pub saved: &'a Saved,
    pub device: &'a DeviceInfo,
    pub result: &'a Measurement,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Presence<'a> {
    #[default]
    Present,
    /// Another card has taken its slot.
    Replaced,
    /// This later report should have it, and does not.
    MissingFrom(&'a Saved),
}

/// One physical device: a card, the CPU or a disk.
#[derive(Default)]
pub(super) struct Card<'a> {
    /// There is at least one, and the oldest is first.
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

pub(super) struct Host<'a> {
    pub name: &'a str,
    /// There is at least one, and the oldest is first.
    pub reports: Vec<&'a Saved>,
    pub cards: Vec<Card<'a>>,
}

impl<'a> Card<'a> {
    /// The newest sighting in which the card was the job's own.
    pub fn latest(&self) -> Sighting<'a> {
        let own = self.sightings.iter().rfind(|seen| !seen.device.masked);
        *own.unwrap_or(&self.sightings[self.sightings.len() - 1])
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

    /// Whether some run that measures set out to measure it.
    pub fn is_in_a_run(&self) -> bool {
        let is_chosen = self.sightings.iter().any(|Sighting { saved, device }| {
            !saved.report.results.is_empty() && saved.report.chosen.contains(&device.id)
        });
        is_chosen || !self.outcomes.is_empty() || !self.left_out.is_empty()
    }

    /// A masked card is someone else's, unless it was named.
    pub fn is_ours(&self) -> bool {
        let mut sightings = self.sightings.iter();
        sightings
            .any(|seen| !seen.device.masked || seen.saved.report.chosen.contains(&seen.device.id))
    }

    pub fn is_named_by(&self, name: &Name) -> bool {
        self.sightings.iter().any(|seen| {
            let devices = &seen.saved.report.devices;
            matching(devices, name).into_iter().any(|at| devices[at].id == seen.device.id)
        })
    }

    pub fn is_like(&self, other: &Card<'_>) -> bool {
        self.info().name == other.info().name
            && self.info().compute_units == other.info().compute_units
    }
}

impl<'a> Host<'a> {
    pub fn latest(&self) -> &'a Saved {
        self.reports[self.reports.len() - 1]
    }

    pub fn has_answered(&self) -> bool {
        self.reports.iter().any(|saved| has_answered(&saved.report))
    }

    pub fn gpus(&self) -> impl Iterator<Item = &Card<'a>> + Clone {
        self.cards.iter().filter(|card| card.is_usable_gpu())
    }

    /// The GPUs that are neither masked nor lost, if any backend was asked for them.
    pub fn gpu_count(&self) -> Option<usize> {
        self.reports.iter().find_map(|saved| saved.report.gpu_count())?;
        Some(self.gpus().filter(|gpu| !gpu.info().lost).count())
    }

    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome<'a>> + Clone {
        self.cards.iter().flat_map(|card| &card.outcomes)
    }
}

pub(super) fn has_answered(report: &Report) -> bool {
    report.complete || !report.devices.is_empty()
}

/// A result that stands under one card, and that several made together.
pub(super) fn is_of_a_group(result: &Measurement) -> bool {
    result.params.contains_key("ranks")
}

pub(super) fn gather<'a>(reports: &'a [Saved], tests: &Selection) -> Vec<Host<'a>> {
    let targets = targets_by_name(reports);
    let hosts = grouped(reports, |saved| {
        let host = &saved.report.host;
        let typed = host.target.as_deref().or_else(|| *targets.get(host.name.as_deref()?)?);
        typed.unwrap_or(saved.host())
    });
    let mut gathered = Vec::new();
    for (name, mut reports) in hosts {
        reports.sort_by_key(|saved| (&saved.report.created, &saved.report.command, &saved.file));
        let mut cards = cards_in(&reports, tests);
        if reports.len() > 1 {
            for nth in 0..cards.len() {
                cards[nth].presence = presence(&cards[nth], &cards, &reports);
            }
        }
        gathered.push(Host { name, reports, cards });
    }
    gathered
}

/// A report that came through ssh has the name that was typed, and one saved on the host has the
/// host's own. Where several typed names led to one own name, that tells nothing.
fn targets_by_name(reports: &[Saved]) -> HashMap<&str, Option<&str>> {
    let mut targets = HashMap::new();
    for host in reports.iter().map(|saved| &saved.report.host) {
        if let Some((name, target)) = host.name.as_deref().zip(host.target.as_deref()) {
            let known = targets.entry(name).or_insert(Some(target));
            known.take_if(|known| *known != target);
        }
    }
    targets
}

fn cards_in<'a>(reports: &[&'a Saved], tests: &Selection) -> Vec<Card<'a>> {
    let mut cards: IndexMap<(&str, usize), Card<'a>> = IndexMap::new();
    for &saved in reports {
        let mut times_seen: HashMap<&str, usize> = HashMap::new();
        let mut places = HashMap::new();
        for device in &saved.report.devices {
            // Each rank of a job calls its own card cuda:0, so a GPU goes by its UUID.
            let identity = match device.kind {
                DeviceKind::Gpu => {
                    device.uuid.as_ref().or(device.pci.as_ref()).unwrap_or(&device.id)
                }
                _ => &device.id,
            };
            // Some drivers give two cards one UUID.
            let repeat = times_seen.entry(identity).and_modify(|count| *count += 1).or_default();
            let entry = cards.entry((identity, *repeat));
            places.insert(&device.id, (entry.index(), device));
            entry.or_default().sightings.push(Sighting { saved, device });
        }
        for result in &saved.report.results {
            let Some(&(place, device)) = places.get(&result.device) else { continue };
            let card = &mut cards[place];
            if participants_of(&result.test).is_some() {
                card.between_hosts.push(Outcome { saved, device, result });
                continue;
            }
            let list =
                if tests.includes(&result.test) { &mut card.outcomes } else { &mut card.left_out };
            list.push(Outcome { saved, device, result });
        }
    }
    cards.into_values().collect()
}

fn presence<'a>(card: &Card<'a>, all: &[Card<'a>], reports: &[&'a Saved]) -> Presence<'a> {
    let last = card.sightings[card.sightings.len() - 1];
    let earlier = &last.saved.report;
    // MIG slices share an address, and are made anew at will.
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
    let lacking = later.find(|saved| should_list(&saved.report, earlier, last.device));
    lacking.map_or(Presence::Present, |saved| Presence::MissingFrom(saved))
}

/// Whether a later report looked where an earlier one found this card. One that has only other
/// cards is another rank's.
fn should_list(later: &Report, earlier: &Report, card: &DeviceInfo) -> bool {
    let has_asked = later.backends.iter().any(|backend| card.id.starts_with(&backend.name))
        || earlier.backends.iter().all(|old| later.backends.iter().any(|new| new.name == old.name));
    let gpus: Vec<&DeviceInfo> = later.devices.iter().filter(|gpu| gpu.is_usable_gpu()).collect();
    let shares_a_card =
        gpus.iter().any(|gpu| earlier.devices.iter().any(|old| old.uuid == gpu.uuid));
    later.complete && later.masks.is_empty() && has_asked && (gpus.is_empty() || shares_a_card)
}
