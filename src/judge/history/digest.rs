//! What a history keeps of one report.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;
use std::time::SystemTime;

use crate::bench::participants_of;
use crate::device::{DeviceInfo, DeviceKind, Readings};
use crate::error::{Error, Result};
use crate::judge::run::{kernel_in_doubt, shortfall};
use crate::report::{Measurement, Saved};

/// A count of a card's damage. On a healthy card it stands still.
pub(crate) struct Counter {
    /// Its name in a report.
    pub key: &'static str,
    pub name: &'static str,
    read: fn(&Readings) -> Option<u64>,
}

pub(crate) const COUNTERS: [Counter; 3] = [
    Counter {
        key: "remapped_rows",
        name: "remapped rows",
        read: |readings| readings.health.as_ref()?.remapped_rows,
    },
    Counter {
        key: "retired_pages",
        name: "retired pages",
        read: |readings| readings.health.as_ref()?.retired_pages,
    },
    Counter {
        key: "ecc_uncorrected",
        name: "uncorrected errors",
        // Not every card keeps a count for its whole life.
        read: |readings| {
            let lifetime = readings.health.as_ref().and_then(|all| all.ecc_lifetime_uncorrected);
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
    /// It stays the same from run to run, and for most cards it is the UUID.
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

    /// The release is followed by the API's version, which depends on the route.
    pub fn driver_release(&self) -> Option<&str> {
        self.driver_version.as_deref()?.split(" (").next()
    }

    /// Where another device could succeed it. MIG slices share their card's address.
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

/// What was measured, and how. Two figures compare if this is the same.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    /// A card's own route is renumbered by masks, so only its API is kept.
    pub route: String,
    pub test: String,
    pub key: String,
    pub unit: String,
    method: String,
}

impl Kind {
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
    pub kind: Arc<Kind>,
    pub value: Option<f64>,
    pub is_busy: bool,
}

pub(super) struct CardDigest {
    pub identity: Arc<Identity>,
    /// These are in the order of [`COUNTERS`].
    pub counts: [Option<u64>; COUNTERS.len()],
    pub results: Vec<ResultDigest>,
}

/// Where a report stands in time. Reports of one moment stand in the order of their files.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp {
    pub time: SystemTime,
    pub file: String,
    /// Its place among all the reports that were read.
    pub number: usize,
}

impl Stamp {
    /// Its time to the minute, in UTC.
    pub fn date(&self) -> String {
        let whole = humantime::format_rfc3339_seconds(self.time).to_string();
        whole[.."2026-01-01T00:00".len()].replace('T', " ")
    }
}

/// A run replaces the earlier ones that have the same command and card. Either may be left open.
pub(super) type Role = (Option<String>, Option<String>);

pub(super) struct RunDigest {
    pub stamp: Arc<Stamp>,
    /// What the user calls its host.
    pub label: String,
    pub own_name: Option<String>,
    pub came_through_ssh: bool,
    pub shortfall: Option<String>,
    pub cards: Vec<CardDigest>,
    command: String,
}

impl RunDigest {
    /// The newest run in each role tells how a host is now.
    pub fn roles(&self) -> Vec<Role> {
        let mut roles = vec![(Some(self.command.clone()), None)];
        for card in &self.cards {
            roles.push((None, Some(card.identity.key.clone())));
            if !card.results.is_empty() {
                roles.push((Some(self.command.clone()), Some(card.identity.key.clone())));
            }
        }
        roles
    }
}

/// Makes digests, which share the texts that reports repeat.
#[derive(Default)]
pub(super) struct Digester {
    identities: HashSet<Arc<Identity>>,
    kinds: HashSet<Arc<Kind>>,
    count: usize,
}

fn shared<T: Eq + Hash>(known: &mut HashSet<Arc<T>>, value: T) -> Arc<T> {
    if let Some(same) = known.get(&value) {
        return same.clone();
    }
    let new = Arc::new(value);
    known.insert(new.clone());
    new
}

impl Digester {
    /// Fails if the report has no place in time.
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
            own_name: report.host.name.clone(),
            came_through_ssh: report.host.target.is_some(),
            shortfall: shortfall(report),
            cards: self.cards(saved),
            command: report.command.clone().unwrap_or_default(),
        })
    }

    fn cards(&mut self, saved: &Saved) -> Vec<CardDigest> {
        let mut results: HashMap<&str, Vec<ResultDigest>> = HashMap::new();
        // Either end may be the cause of a figure between hosts.
        for result in
            saved.report.results.iter().filter(|result| participants_of(&result.test).is_none())
        {
            results.entry(&result.device).or_default().push(ResultDigest {
                kind: shared(&mut self.kinds, Kind::of(result)),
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
                let counts = COUNTERS.map(|one| device.all_readings().filter_map(one.read).max());
                let identity = shared(&mut self.identities, identity);
                cards.push(CardDigest { identity, counts, results });
            }
        }
        cards
    }
}
