//! Finds the hosts and cards that are set up differently from most of their kind.

use crate::device::{DeviceInfo, Link};
use crate::judge::answers::Answers;
use crate::judge::evidence::{CardEvidence, HostEvidence};
use crate::judge::inventory::kind_of;
use crate::judge::verdict::{DRIVERS, LINKS, PORTS, SETTINGS};
use crate::report::{Report, Verdict, VerdictStatus};
use crate::statistics::grouped;
use crate::units::format_decimal;

/// A group needs three members, since neither of two is the odd one.
const MIN_GROUP_SIZE: usize = 3;

/// The value of a fact on one host or card.
#[derive(Clone)]
struct FactValue {
    text: String,
    /// The value as a number, for a fact where more is better.
    amount: Option<f64>,
}

impl FactValue {
    /// Returns the numbers of a version, which can be compared in order.
    fn version_numbers(&self) -> Vec<u64> {
        self.text.split('.').map_while(|part| part.parse().ok()).collect()
    }
}

/// A fact that should be the same across a fleet. `Holder` is a report or a device.
struct ComparedFact<Holder> {
    /// The name of the fact, which is the key of its verdicts.
    name: &'static str,
    question: &'static str,
    remedy: &'static str,
    /// Whether the fact may differ between the cards of one healthy machine.
    may_vary_in_a_host: bool,
    value: fn(&Holder) -> Option<FactValue>,
}

fn version(text: Option<&str>) -> Option<FactValue> {
    Some(FactValue { text: text?.to_owned(), amount: None })
}

fn amount(amount: f64, text: String) -> Option<FactValue> {
    Some(FactValue { text, amount: Some(amount) })
}

const HOST_FACTS: [ComparedFact<Report>; 4] = [
    ComparedFact {
        name: "driver",
        question: DRIVERS,
        remedy: "install the driver that the others have",
        may_vary_in_a_host: false,
        value: |report| {
            let gpu = report.devices.iter().find(|device| device.is_usable_gpu())?;
            // The release is followed by the API's version, which depends on the route.
            let release = gpu.driver_version.as_deref()?.split(" (").next()?;
            if release.starts_with("CUDA") { None } else { version(Some(release)) }
        },
    },
    ComparedFact {
        name: "kernel",
        question: SETTINGS,
        remedy: "boot the kernel that the others have",
        may_vary_in_a_host: false,
        value: |report| version(report.host.kernel.as_deref()),
    },
    ComparedFact {
        name: "active ports",
        question: PORTS,
        remedy: "find the port with 'devtool doctor' or ibstat, and check its cable",
        may_vary_in_a_host: false,
        value: |report| {
            // A host whose adapters' driver did not load has no list of ports at all.
            let count = report.node.as_ref()?.active_ports.unwrap_or(0);
            amount(count.into(), count.to_string())
        },
    },
    ComparedFact {
        name: "fastest port",
        question: PORTS,
        remedy: "check the cables, the transceivers and the rate of the switch's ports",
        may_vary_in_a_host: false,
        value: |report| {
            let ports = report.node.as_ref()?.ports.iter().flatten();
            let active = ports.filter(|port| port.is_active());
            let rate = active.filter_map(|port| port.bytes_per_s).reduce(f64::max)?;
            amount(rate, format_decimal(8.0 * rate, "b/s"))
        },
    },
];

const CARD_FACTS: [ComparedFact<DeviceInfo>; 6] = [
    ComparedFact {
        name: "VBIOS",
        question: SETTINGS,
        remedy: "install the firmware that the others have",
        may_vary_in_a_host: true,
        value: |card| version(card.board.as_ref()?.vbios.as_deref()),
    },
    ComparedFact {
        name: "ECC",
        question: SETTINGS,
        remedy: "turn ECC on, and reset the card",
        may_vary_in_a_host: false,
        value: |card| {
            let is_on = card.health()?.ecc_enabled?;
            if is_on { amount(1.0, "on".to_owned()) } else { amount(0.0, "off".to_owned()) }
        },
    },
    ComparedFact {
        name: "power limit",
        question: SETTINGS,
        remedy: "set the power limit that the others have",
        may_vary_in_a_host: true,
        value: |card| {
            let watts = card.readings.as_ref()?.power_limit_watts?;
            amount(watts, format!("{watts:.0} W"))
        },
    },
    ComparedFact {
        name: "link",
        question: LINKS,
        remedy: "check the slot's generation and lanes in the firmware's settings, and the riser",
        may_vary_in_a_host: true,
        value: |card| {
            let link: Link = card.readings.as_ref()?.narrowest_link()?;
            amount(link.bytes_per_s()?, link.to_string())
        },
    },
    ComparedFact {
        name: "NVLink links up",
        question: LINKS,
        remedy: "reset the cards, and see nvidia-fabricmanager's log",
        may_vary_in_a_host: true,
        value: |card| {
            let count = card.health()?.nvlinks_up?;
            if card.is_in_mig_mode() { None } else { amount(count.into(), count.to_string()) }
        },
    },
    ComparedFact {
        name: "xGMI peers",
        question: LINKS,
        remedy: "reboot, and look for xgmi in the kernel's log",
        may_vary_in_a_host: true,
        value: |card| {
            let count = card.health()?.xgmi_peers?;
            amount(count.into(), count.to_string())
        },
    },
];

/// Compares the facts of hosts of one kind. `is_required` says that the user asked for the
/// comparison, and so expects the cards of one host to be alike.
pub(super) fn judge(hosts: &[&HostEvidence<'_>], is_required: bool, answers: &mut Answers) {
    for (_, alike) in grouped(hosts.iter().copied(), |host| kind_of(host)) {
        for fact in &HOST_FACTS {
            judge_hosts(&alike, fact, is_required, answers);
        }
        for fact in &CARD_FACTS {
            judge_cards(&alike, fact, is_required, answers);
        }
    }
}

fn judge_hosts(
    hosts: &[&HostEvidence<'_>],
    fact: &ComparedFact<Report>,
    is_required: bool,
    answers: &mut Answers,
) {
    let mut values = Vec::new();
    for host in hosts {
        // The newest report that has the fact counts.
        for &saved in host.reports.iter().rev() {
            if let Some(value) = (fact.value)(&saved.report) {
                values.push((saved, value));
                break;
            }
        }
    }
    for (saved, odd) in find_odd_values(values) {
        let verdict = Verdict::on(saved, "outliers", fact.question);
        answers.add(odd.rule_on(verdict, fact, is_required));
    }
}

/// Where a card sits in its host.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CardPosition {
    /// The card's index among the host's GPUs, in the order of their PCI addresses.
    index: usize,
    gpu_count: usize,
}

fn judge_cards(
    hosts: &[&HostEvidence<'_>],
    fact: &ComparedFact<DeviceInfo>,
    is_required: bool,
    answers: &mut Answers,
) {
    // The first card of one server is wired like the first card of the next. With enough hosts, a
    // fact that may vary within a host is compared between the cards in the same position.
    let is_by_position = fact.may_vary_in_a_host && hosts.len() >= MIN_GROUP_SIZE;
    if fact.may_vary_in_a_host && !is_by_position && !is_required {
        return;
    }
    let mut values = Vec::new();
    for host in hosts {
        let mut cards: Vec<&CardEvidence<'_>> = host.gpus().collect();
        cards.sort_by_key(|card| &card.info().pci);
        for (index, card) in cards.iter().enumerate() {
            let position = if is_by_position {
                Some(CardPosition { index, gpu_count: cards.len() })
            } else {
                None
            };
            // The newest sighting that has the fact counts.
            for &seen in card.sightings.iter().rev() {
                if let Some(value) = (fact.value)(seen.device) {
                    values.push((position, seen, value));
                    break;
                }
            }
        }
    }
    for (_, alike) in grouped(values, |(position, seen, _)| (*position, &seen.device.name)) {
        let values = alike.into_iter().map(|(_, seen, value)| (seen, value)).collect();
        for (seen, odd) in find_odd_values(values) {
            let verdict = Verdict::on_card(seen, "outliers", fact.question);
            answers.add(odd.rule_on(verdict, fact, is_required));
        }
    }
}

/// A value that differs from the most common one.
struct OddValue {
    actual: FactValue,
    usual: FactValue,
    /// The number of hosts or cards that have the usual value.
    usual_count: usize,
    /// Whether more than half have the usual value.
    is_outvoted: bool,
}

/// Returns the holders whose value is not the most common one.
fn find_odd_values<T>(values: Vec<(T, FactValue)>) -> Vec<(T, OddValue)> {
    let groups = grouped(&values, |(_, value)| &value.text);
    let most_common = groups.iter().max_by_key(|(text, same)| (same.len(), *text));
    let Some((_, same)) = most_common else { return Vec::new() };
    if values.len() < MIN_GROUP_SIZE {
        return Vec::new();
    }
    let usual = same[0].1.clone();
    let usual_count = same.len();
    let is_outvoted = 2 * usual_count > values.len();
    let mut odd = Vec::new();
    for (holder, actual) in values.into_iter().filter(|(_, value)| value.text != usual.text) {
        odd.push((holder, OddValue { actual, usual: usual.clone(), usual_count, is_outvoted }));
    }
    odd
}

impl OddValue {
    fn rule_on<Holder>(
        self,
        verdict: Verdict,
        fact: &ComparedFact<Holder>,
        is_required: bool,
    ) -> Verdict {
        let OddValue { actual, usual, usual_count, is_outvoted } = self;
        let reason = format!(
            "{} has {} {}; {usual_count} others have {}",
            verdict.host, fact.name, actual.text, usual.text
        );
        let verdict = Verdict { key: Some(fact.name.to_owned()), ..verdict };
        // Unless the user asked for this comparison, a version counts against a host only if it is
        // an older driver. A card that was replaced has other firmware, and an update reaches some
        // hosts first.
        let is_old_driver =
            fact.question == DRIVERS && actual.version_numbers() < usual.version_numbers();
        let is_harmless = actual.amount.is_none() && !is_required && !is_old_driver;
        if is_harmless || !is_outvoted {
            let note = Verdict { code: Some("odd-fact".to_owned()), ..verdict };
            note.ruled(VerdictStatus::Pass, reason)
        } else if actual.amount > usual.amount {
            verdict.inconclusive(format!("{reason}, so most may be wrong"))
        } else {
            verdict.failed(reason).with_remedy(fact.remedy)
        }
    }
}
