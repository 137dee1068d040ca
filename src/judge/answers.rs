//! The verdicts and gaps so far, and the judgement that they come to.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::evidence::Host;
use super::verdict::FAULT;
use crate::device::DeviceInfo;
use crate::report::{Judgement, NotChecked, SCHEMA_VERSION, Verdict, VerdictStatus};

#[derive(Default)]
pub(super) struct Answers {
    pub verdicts: Vec<Verdict>,
    /// The key is a host, a subject and a reason, and the value the devices that it is true of.
    gaps: IndexMap<(String, String, String), IndexSet<String>>,
}

impl Answers {
    pub fn add(&mut self, verdict: Verdict) {
        self.verdicts.push(verdict);
    }

    /// Lists optional evidence that a device, or else the host as a whole, does not offer.
    pub fn not_checked(
        &mut self,
        host: &str,
        device: Option<&DeviceInfo>,
        subject: &str,
        why: &str,
    ) {
        let devices = self.gaps.entry((host.into(), subject.into(), why.into())).or_default();
        devices.extend(device.map(|device| device.id.clone()));
    }

    pub fn into_judgement(self, hosts: &[Host<'_>], tolerance: f64) -> Judgement {
        let mut names = HashMap::new();
        for host in hosts {
            let others = host.reports.iter().map(|saved| saved.host()).filter(|n| *n != host.name);
            names.extend(others.map(|other| (other, host.name)));
        }
        let mut verdicts = self.verdicts;
        for verdict in &mut verdicts {
            if let Some(name) = names.get(&*verdict.host) {
                verdict.host = (*name).to_owned();
            }
        }
        let verdicts = each_once(verdicts);
        let mut not_checked = Vec::new();
        for ((host, subject, reason), devices) in self.gaps {
            let host = names.get(&*host).map_or(host.clone(), |name| (*name).to_owned());
            not_checked.push(NotChecked {
                host,
                devices: Vec::from_iter(devices),
                subject,
                reason,
            });
        }
        Judgement {
            kind: "check".to_owned(),
            schema_version: SCHEMA_VERSION,
            status: verdicts.iter().map(|v| v.status).max().unwrap_or(VerdictStatus::Inconclusive),
            tolerance,
            verdicts,
            not_checked,
        }
    }
}

/// Leaves out what a repeated report says again, and a failed result's general verdict where a
/// question of the user's already has it.
fn each_once(mut verdicts: Vec<Verdict>) -> Vec<Verdict> {
    let mut asked_about = HashSet::new();
    for v in
        verdicts.iter().filter(|v| v.rule != FAULT && v.route.is_some() && v.observed.is_none())
    {
        asked_about.insert((&v.host, &v.uuid, &v.route, &v.key, v.status));
    }
    let mut seen = HashSet::with_capacity(verdicts.len());
    let mut is_kept = Vec::with_capacity(verdicts.len());
    for v in &verdicts {
        let subject = (&v.host, &v.uuid, &v.route, &v.key, v.status);
        let is_told = v.rule == FAULT && asked_about.contains(&subject);
        let answer = (&v.device, &v.rule, &v.reason, v.observed.map(f64::to_bits));
        is_kept.push(!is_told && seen.insert((subject, answer)));
    }
    let mut is_kept = is_kept.into_iter();
    verdicts.retain(|_| is_kept.next() == Some(true));
    verdicts
}
