//! The plan of `diag`: which cases run, and which devices run theirs at the same time.

use std::time::Duration;

use super::catalogue::{is_default_for, tests};
use super::engine::Case;
use super::families::diagnosis::{Devices, QUICK, STANDARD, Stage};
use super::options::BenchOptions;
use super::plan::plan;
use crate::device::{DeviceInfo, DeviceKind, PeerPath};
use crate::dispatch::Target;

/// Each of the two loads needs eight seconds to show that its rate holds.
pub(crate) const SHORT_LOAD: Duration = Duration::from_secs(16);

/// Cases that run at the same time: one list for each device.
pub(crate) struct DiagnosisRound {
    pub cases: Vec<Vec<Case>>,
    pub time: Option<Duration>,
}

/// Returns the rounds of a diagnosis, in the order in which they run.
pub(crate) fn plan_diagnosis(targets: &[Target], is_quick: bool) -> Vec<DiagnosisRound> {
    let gpus: Vec<Target> =
        targets.iter().filter(|t| t.info.kind == DeviceKind::Gpu).cloned().collect();
    let mut rounds = Vec::new();
    for stage in if is_quick { QUICK } else { STANDARD } {
        let time = stage.milliseconds.map(Duration::from_millis);
        let mut at_once = Vec::new();
        for target in targets {
            let is_gpu = target.info.kind == DeviceKind::Gpu;
            // At the quick level, the CPU is judged only where there is no card.
            let is_left_out = is_quick && target.info.kind == DeviceKind::Cpu && !gpus.is_empty();
            let is_stage_for_gpus = stage.devices != Devices::OthersInTurn;
            if is_left_out || is_gpu != is_stage_for_gpus {
                continue;
            }
            let cases = cases_of(stage, target, &gpus);
            if cases.is_empty() {
                continue;
            }
            if stage.devices == Devices::CardsAtOnce && has_a_card_to_itself(target, &gpus) {
                at_once.push(cases);
            } else {
                rounds.push(DiagnosisRound { cases: vec![cases], time });
            }
        }
        if !at_once.is_empty() {
            rounds.push(DiagnosisRound { cases: at_once, time });
        }
    }
    rounds
}

/// Returns whether no other device disturbs this one. Partitions of one card share its memory and
/// its power, and an integrated card shares the CPU's.
fn has_a_card_to_itself(target: &Target, gpus: &[Target]) -> bool {
    let slot = slot_of(&target.info);
    let sharers = gpus.iter().filter(|other| slot_of(&other.info) == slot).count();
    !target.info.shares_host_memory() && (slot.is_none() || sharers == 1)
}

/// Returns the device's PCI address without its function number.
fn slot_of(device: &DeviceInfo) -> Option<&str> {
    Some(device.pci.as_ref()?.rsplit_once('.')?.0)
}

fn cases_of(stage: &Stage, target: &Target, gpus: &[Target]) -> Vec<Case> {
    // A test that is named appears even where it makes no sense, so the others are skipped instead.
    let mut options = BenchOptions::new().test("all");
    for test in tests() {
        let is_of_a_family = stage.tests.contains(&test.family()) && is_default_for(test, target);
        if !is_of_a_family && !stage.tests.contains(&test.name) {
            options = options.skip(test.name);
        }
    }
    let mut cases = plan(target, gpus, gpus, &options);
    cases.retain(|case| match case.peers() {
        [peer] => is_worth_a_copy(target, peer, gpus),
        _ => true,
    });
    cases
}

/// Returns whether a copy between these two cards tests a link that no other copy does. Through a
/// switch, a copy to the next card crosses all of a card's links. A link that joins just two cards
/// needs a copy of its own.
fn is_worth_a_copy(from: &Target, to: &Target, gpus: &[Target]) -> bool {
    let mut ring = gpus.iter().chain(gpus).skip_while(|gpu| gpu.info.id != from.info.id).skip(1);
    let next = ring.find(|gpu| gpu.route.api == from.route.api);
    let link = from.info.path_to(&to.info.id).and_then(|path| path.link.as_deref());
    let is_switched = from.info.health().is_some_and(|health| health.on_nvswitch == Some(true));
    let is_next = next.is_some_and(|next| next.info.id == to.info.id);
    let has_gpu_link = link == Some(PeerPath::NVLINK) || link == Some(PeerPath::XGMI);
    is_next || (has_gpu_link && !is_switched)
}
