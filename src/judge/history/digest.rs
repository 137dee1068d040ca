//! Reduces one report to its digest, which is the part that a history keeps.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;
use std::time::SystemTime;

use crate::bench::participants_of;
use crate::device::{DeviceInfo, DeviceKind, Readings};
use crate::error::{Error, Result};
use crate::judge::run::{kernel_in_doubt, shortfall};
use crate::report::{Measurement, Saved};

/// A count of a card's damage. On a healthy card it does not grow.
pub(crate) struct DamageCounter {
    /// The name of the count in a report's JSON.
    pub key: &'static str,
    /// The name of the count in messages.
    pub name: &'static str,
    read: fn(&Readings) -> Option<u64>,
}

pub(crate) const COUNTERS: [DamageCounter; 3] = [
    DamageCounter {
        key: "remapped_rows",
        name: "remapped rows",
        read: |readings| readings.health.as_ref()?.remapped_rows,
    },
    DamageCounter {
        key: "retired_pages",
        name: "retired pages",
        read: |readings| readings.health.as_ref()?.retired_pages,
    },
    DamageCounter {
        key: "ecc_uncorrected",
        name: "uncorrected errors",
        // Not every card keeps a count for its whole life.
        read: |readings| {
            let lifetime =
                readings.health.as_ref().and_then(|health| health.ecc_lifetime_uncorrected);
            lifetime.max(readings.ecc_uncorrected)
        },
    },
];

/// A device as one report names it.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub id: String,
    pub model: Option<String>,
    pub uuid: Option<String>,
    pub pci: Option<String>,
    pub driver_version: Option<String>,
    pub is_gpu: bool,
    pub is_mig: bool,
    /// The text that identifies the device from run to run. For most cards it is the UUID.
    pub(super) key: String,
}

impl Identity {
    fn of(device: &DeviceInfo) -> Self {
        let is_gpu = device.kind == DeviceKind::Gpu;
        let model = device.name.as_deref().unwrap_or_default();
        let key = match (&device.uuid, &device.pci) {
            (Some(uuid), _) if is_gpu => uuid.clone(),
            (_, Some(pci)) if is_gpu => format!("{pci} {model}"),
            _ => format!("{} {model}", device.id),
        };
        Self {
            id: device.id.clone(),
            model: device.name.clone(),
            uuid: device.uuid.clone(),
            pci: device.pci.clone(),
            driver_version: device.driver_version.clone(),
            is_gpu,
            is_mig: device.is_in_mig_mode(),
            key,
        }
    }

    /// Returns the driver's release without the API's version that follows it, which depends on the
    /// route.
    pub fn driver_release(&self) -> Option<&str> {
        self.driver_version.as_deref()?.split(" (").next()
    }

    /// Returns the place that another device could take over from this one. A MIG slice has none,
    /// because all slices share their card's address.
    pub(super) fn slot(&self) -> Option<&str> {
        if self.is_mig {
            return None;
        }
        if self.is_gpu && self.uuid.is_some() {
            return self.pci.as_deref();
        }
        Some(self.pci.as_ref().unwrap_or(&self.id))
    }
}

/// What a result measured, and how. Two figures are comparable if their kinds are equal.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct ResultKind {
    /// The result's route. Masks renumber a card's main route, so only the API of that one is kept.
    pub route: String,
    pub test: String,
    pub key: String,
    pub unit: String,
    method: String,
}

impl ResultKind {
    fn of(result: &Measurement) -> Self {
        let route = if result.route == result.device { result.api() } else { &result.route };
        let is_in_doubt = kernel_in_doubt(result).is_some();
        Self {
            route: route.to_owned(),
            test: result.test.clone(),
            key: result.key.clone(),
            unit: result.unit.clone(),
            method: format!("{} {is_in_doubt} {:?}", result.method.revision, result.params),
        }
    }
}

pub(super) struct ResultDigest {
    pub kind: Arc<ResultKind>,
    pub value: Option<f64>,
    pub is_busy: bool,
}

pub(super) struct CardDigest {
    pub identity: Arc<Identity>,
    /// The card's counts of damage, in the order of [`COUNTERS`].
    pub counts: [Option<u64>; COUNTERS.len()],
    pub results: Vec<ResultDigest>,
}

/// A report's position in time. Reports of the same moment are ordered by their file names.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp {
    pub time: SystemTime,
    pub file: String,
    /// The report's index among all the reports that were read.
    pub number: usize,
}

impl Stamp {
    /// Formats the time to the minute, in UTC.
    pub fn date(&self) -> String {
        let whole = humantime::format_rfc3339_seconds(self.time).to_string();
        whole[.."2026-01-01T00:00".len()].replace('T', " ")
    }
}

/// Something that a run can be the newest evidence of. A run replaces earlier runs in the same
/// role.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct RunRole {
    /// The command that ran, or `None` for any command.
    command: Option<String>,
    /// The key of the card's identity, or `None` for the host as a whole.
    pub card: Option<String>,
}

pub(super) struct RunDigest {
    pub stamp: Arc<Stamp>,
    /// The name by which the user knows the host.
    pub label: String,
    /// The name that the host gives itself.
    pub host_name: Option<String>,
    pub came_through_ssh: bool,
    /// The reason why the run did not do all that was asked, if it did not.
    pub shortfall: Option<String>,
    pub cards: Vec<CardDigest>,
    command: String,
}

impl RunDigest {
    /// Returns the roles that this run fills. The newest runs in all roles show a host's present
    /// state.
    pub fn roles(&self) -> Vec<RunRole> {
        let mut roles = vec![RunRole { command: Some(self.command.clone()), card: None }];
        for card in &self.cards {
            let key = &card.identity.key;
            roles.push(RunRole { command: None, card: Some(key.clone()) });
            if !card.results.is_empty() {
                roles
                    .push(RunRole { command: Some(self.command.clone()), card: Some(key.clone()) });
            }
        }
        roles
    }
}

/// The maker of digests. Its digests share the texts that reports repeat, which saves memory.
#[derive(Default)]
pub(super) struct Digester {
    identities: HashSet<Arc<Identity>>,
    kinds: HashSet<Arc<ResultKind>>,
    count: usize,
}

/// Returns the shared copy of a value, and makes one if the value is new.
fn intern<T: Eq + Hash>(known: &mut HashSet<Arc<T>>, value: T) -> Arc<T> {
    if let Some(same) = known.get(&value) {
        return same.clone();
    }
    let new = Arc::new(value);
    known.insert(new.clone());
    new
}

impl Digester {
    /// Makes the digest of a report. Fails if the report's time cannot be read.
    pub fn digest(&mut self, saved: &Saved) -> Result<RunDigest> {
        let report = &saved.report;
        let Ok(time) = humantime::parse_rfc3339_weak(&report.created) else {
            let shown: String = report.created.chars().take(40).collect();
            let cause =
                format!("'created' is '{shown}', and must be in UTC, as 2026-01-31T08:00:00Z");
            return Err(Error::in_file(&saved.file, cause));
        };
        let stamp = Stamp { time, file: saved.file.clone(), number: self.count };
        self.count += 1;
        Ok(RunDigest {
            stamp: Arc::new(stamp),
            label: saved.host().to_owned(),
            host_name: report.host.name.clone(),
            came_through_ssh: report.host.target.is_some(),
            shortfall: shortfall(report),
            cards: self.cards(saved),
            command: report.command.clone().unwrap_or_default(),
        })
    }

    fn cards(&mut self, saved: &Saved) -> Vec<CardDigest> {
        let mut results: HashMap<&str, Vec<ResultDigest>> = HashMap::new();
        for result in &saved.report.results {
            // A figure between hosts says nothing of one card, because either end may be its cause.
            if participants_of(&result.test).is_some() {
                continue;
            }
            results.entry(&result.device).or_default().push(ResultDigest {
                kind: intern(&mut self.kinds, ResultKind::of(result)),
                value: result.figure(),
                is_busy: result.warning("busy").is_some(),
            });
        }
        let mut times_seen: HashMap<String, usize> = HashMap::new();
        let mut cards = Vec::new();
        for device in &saved.report.devices {
            let mut identity = Identity::of(device);
            // Some drivers give two cards one UUID.
            let times = times_seen.entry(identity.key.clone()).or_default();
            *times += 1;
            if *times > 1 {
                identity.key += &format!(" {times}");
            }
            let results = results.remove(&*device.id).unwrap_or_default();
            if device.is_usable_gpu() || !results.is_empty() {
                let counts =
                    COUNTERS.map(|counter| device.all_readings().filter_map(counter.read).max());
                let identity = intern(&mut self.identities, identity);
                cards.push(CardDigest { identity, counts, results });
            }
        }
        cards
    }
}
