//! Every machine with every fault: no healthy machine fails, and no visible fault passes.

use devtool::VerdictStatus;
use serde_json::Value;

use super::faults::{FAULTS, Fault};
use super::machines::MACHINES;
use super::{COMMANDS, Command, judged, objections, report_of};
use crate::support::Document;

#[test]
fn no_healthy_machine_fails_and_each_run_passes() {
    let mut wrong = Vec::new();
    for machine in MACHINES {
        let healthy = (machine.report)();
        for command in COMMANDS {
            let judgement = judged(&[report_of(&healthy, command)]);
            // Readings alone do not show that a card computes.
            let expected = match command {
                Command::Doctor => VerdictStatus::Inconclusive,
                _ => VerdictStatus::Pass,
            };
            if judgement.status != expected {
                wrong.push(format!("{}, {command:?}: {:?}", machine.name, objections(&judgement)));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Returns the machine with the fault on these cards, if it can have that fault.
pub(super) fn with_fault(healthy: &Value, fault: &Fault, cards: &[usize]) -> Option<Value> {
    let mut machine = healthy.clone();
    cards.iter().all(|card| (fault.plant)(&mut machine, *card)).then_some(machine)
}

/// Tells what is wrong with the answer, if anything is.
fn misjudgement(
    machine: &Value,
    fault: &Fault,
    command: Command,
    cards: &[usize],
) -> Option<String> {
    let judgement = judged(&[report_of(machine, command)]);
    let objections = objections(&judgement);
    let status = format!("{:?}", fault.status);
    let is_named =
        objections.iter().any(|text| text.starts_with(&status) && text.contains(fault.sign));
    let guilty: Vec<&Value> = cards.iter().map(|card| &machine["devices"][card]["id"]).collect();
    let blames_another = judgement.verdicts.iter().any(|verdict| {
        let is_shared = verdict.question == "collective";
        let is_innocent = verdict.device.as_ref().is_some_and(|id| guilty.iter().all(|g| *g != id));
        verdict.status == VerdictStatus::Fail && is_innocent && !is_shared
    });
    let is_right = judgement.status == fault.status && is_named && !blames_another;
    (!is_right).then(|| format!("{command:?} on cards {cards:?}: {objections:?}"))
}

#[test]
fn each_fault_gets_its_answer_on_each_machine_that_can_have_it() {
    let mut wrong = Vec::new();
    let mut machines_with = vec![0; FAULTS.len()];
    let mut judgements = 0;
    for machine in MACHINES {
        let healthy = (machine.report)();
        let count = healthy.items("devices").len();
        for (fault, machines) in FAULTS.iter().zip(&mut machines_with) {
            let mut places = vec![vec![count / 2]];
            if count > 1 && fault.shows_on_all_cards {
                places.push((0..count).collect());
            }
            for cards in places {
                let Some(faulty) = with_fault(&healthy, fault, &cards) else { continue };
                *machines += usize::from(cards.len() == 1);
                let answers =
                    fault.seen_by.iter().map(|c| misjudgement(&faulty, fault, *c, &cards));
                judgements += fault.seen_by.len();
                if let Some(text) = answers.flatten().next() {
                    wrong.push(format!("{} with {}: {text}", machine.name, fault.name));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    for (fault, machines) in FAULTS.iter().zip(&machines_with) {
        assert!(*machines > 0, "no machine can have {}", fault.name);
    }
    println!("{} pairs, in {judgements} judgements", machines_with.iter().sum::<usize>());
}
