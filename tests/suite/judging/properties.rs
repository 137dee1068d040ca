//! What must hold of any evidence: its arrangement does not matter, and its gaps are named.

use std::collections::BTreeSet;

use devtool::{Judgement, VerdictStatus};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::faults::FAULTS;
use super::machines::{MACHINES, hgx};
use super::pairs::with_fault;
use super::{Command, judged, list, objections, report_of};
use crate::support::reports::fleet;
use crate::support::{Document, Sandbox};

/// A machine with any of these faults that it can have, each on one card.
fn machine_with(machine: Index, faults: &[(Index, Index)]) -> Value {
    let mut report = (machine.get(MACHINES).report)();
    for (fault, card) in faults {
        let card = card.index(report.items("devices").len());
        report = with_fault(&report, fault.get(FAULTS), &[card]).unwrap_or(report);
    }
    report
}

fn objections_once(judgement: &Judgement) -> BTreeSet<String> {
    objections(judgement).into_iter().collect()
}

/// The files of a job with one rank for each card. Each rank knows of its neighbours' cards.
fn one_file_for_each_card(report: &Value) -> Vec<Value> {
    let mut files = Vec::new();
    for id in report.items("chosen") {
        let mut file = report.clone();
        list(&mut file, "results").retain(|result| result["device"] == *id);
        file["chosen"] = json!([id]);
        files.push(file);
    }
    files
}

fn gaps(judgement: &Judgement) -> BTreeSet<String> {
    judgement.not_checked.iter().map(|gap| format!("{} {:?}", gap.subject, gap.devices)).collect()
}

/// A pass must list something that the whole evidence did not.
fn is_a_silent_pass(rest: &[Value], whole: &Judgement) -> bool {
    let judgement = judged(rest);
    judgement.status == VerdictStatus::Pass && gaps(&judgement).is_subset(&gaps(whole))
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 20, ..Config::default() })]

    #[test]
    fn one_fault_hides_no_other(machine: Index, first: (Index, Index), second: (Index, Index)) {
        let alone = judged(&[machine_with(machine, &[second])]).status;
        let together = judged(&[machine_with(machine, &[first, second])]);
        prop_assert!(alone == VerdictStatus::Pass || together.status != VerdictStatus::Pass);
    }

    #[test]
    fn splitting_reordering_or_repeating_reports_changes_no_verdict(
        machine: Index,
        faults in prop::collection::vec(any::<(Index, Index)>(), 0..3),
        by_card: bool,
        order in prop::collection::vec(any::<Index>(), 0..6),
        repeated: Index,
    ) {
        let whole = machine_with(machine, &faults);
        let mut parts = if by_card {
            one_file_for_each_card(&whole)
        } else {
            [Command::Doctor, Command::Bench, Command::Stress].map(|c| report_of(&whole, c)).to_vec()
        };
        parts.push(repeated.get(&parts).clone());
        for other in order {
            let other = other.index(parts.len());
            parts.swap(0, other);
        }
        let expected = judged(&[whole]);
        let found = judged(&parts);
        prop_assert_eq!(objections_once(&found), objections_once(&expected));
    }

    #[test]
    fn removing_a_result_or_a_card_gives_no_silent_pass(machine: Index, result: Index, card: Index) {
        let whole = machine_with(machine, &[]);
        let judgement = judged(std::slice::from_ref(&whole));
        let mut rest = whole.clone();
        let results = list(&mut rest, "results");
        let gone = results.remove(result.index(results.len()));
        // A figure that has no floor was never evidence of speed.
        let subject = gone["test"].as_str().unwrap();
        let was_a_gap = judgement.not_checked.iter().any(|gap| gap.subject == subject);
        prop_assert!(was_a_gap || !is_a_silent_pass(&[rest], &judgement), "{}", subject);

        let mut rest = whole.clone();
        let devices = list(&mut rest, "devices");
        let gone = devices.remove(card.index(devices.len()));
        list(&mut rest, "results").retain(|result| result["device"] != gone["id"]);
        prop_assert!(!is_a_silent_pass(&[rest], &judgement), "{}", gone["id"]);
    }
}

/// Removes from `faulty` each reading in which it differs from `healthy`, and tells whether any did.
fn remove_differences(faulty: &mut Value, healthy: &Value) -> bool {
    let mut has_removed = false;
    if let Some(items) = faulty.as_array_mut() {
        for (nth, item) in items.iter_mut().enumerate() {
            has_removed |= remove_differences(item, &healthy[nth]);
        }
    }
    for (name, value) in faulty.as_object_mut().into_iter().flatten() {
        // These parts are whole or absent, and the others are lists of readings.
        let is_one_reading =
            ["xids", "sxids", "sensors", "link", "throttle_reasons"].contains(&name.as_str());
        if *value == healthy[name] || healthy[name].is_null() {
            continue;
        } else if is_one_reading || !(value.is_object() || value.is_array()) {
            *value = Value::Null;
            has_removed = true;
        } else {
            has_removed |= remove_differences(value, &healthy[name]);
        }
    }
    has_removed
}

#[test]
fn removing_the_reading_that_shows_a_fault_gives_no_silent_pass() {
    let mut silent = BTreeSet::new();
    for machine in MACHINES {
        let healthy = (machine.report)();
        let whole = judged(std::slice::from_ref(&healthy));
        for fault in FAULTS {
            let Some(mut rest) = with_fault(&healthy, fault, &[0]) else { continue };
            let mut has_removed = false;
            for part in ["devices", "node", "node_after"] {
                has_removed |= remove_differences(&mut rest[part], &healthy[part]);
            }
            if has_removed && is_a_silent_pass(&[rest], &whole) {
                silent.insert(fault.name);
            }
        }
    }
    assert!(silent.is_empty(), "{silent:#?}");
}

#[test]
fn removing_a_report_gives_no_silent_pass() {
    for machine in MACHINES {
        let healthy = (machine.report)();
        let parts = [Command::Bench, Command::Stress].map(|command| report_of(&healthy, command));
        let whole = judged(&parts);
        for part in parts {
            assert!(!is_a_silent_pass(&[part], &whole), "{}", machine.name);
        }
        let ranks = one_file_for_each_card(&healthy);
        assert!(!is_a_silent_pass(&ranks[1..], &judged(&ranks)), "{}", machine.name);
    }
}

#[test]
fn a_host_that_is_gone_is_named_by_the_baseline() {
    let hosts = ["a", "b", "c", "d"].map(hgx);
    let sandbox = Sandbox::new();
    sandbox.save("old.json", &fleet(&hosts)).save("new.json", &fleet(&hosts[1..]));
    sandbox.run("check new.json --healthy --baseline old.json").exits(3).prints("the host a");
}

#[test]
fn links_and_ports_that_an_earlier_report_had_are_missed() {
    let earlier = hgx("a");
    let mut later = earlier.clone();
    later["created"] = json!("2026-12-02T08:00:00Z");
    let mut without_an_adapter = later.clone();
    for moment in ["node", "node_after"] {
        list(&mut without_an_adapter[moment], "ports").remove(0);
        without_an_adapter[moment]["active_ports"] = json!(8);
    }
    // No card is worse than its siblings, and none says that it has a link that is down.
    for card in list(&mut later, "devices") {
        for moment in ["readings", "readings_after"] {
            card[moment]["health"]["nvlinks_up"] = json!(12);
        }
    }
    for now in [without_an_adapter, later] {
        let sandbox = Sandbox::new();
        sandbox.save("old.json", &earlier).save("new.json", &now);
        sandbox.run("check new.json --healthy").exits(0);
        for question in ["old.json --healthy", "--baseline old.json"] {
            sandbox
                .run(&format!("check new.json {question}"))
                .exits(1)
                .prints("an earlier report had");
        }
    }
}
