//! The hosts and cards that are set up differently from most of their kind.

use crate::device::{DeviceInfo, Link};
use crate::judge::answers::Answers;
use crate::judge::evidence::{Card, Host};
use crate::judge::inventory::kind_of;
use crate::judge::verdict::{DRIVERS, LINKS, PORTS, SETTINGS};
use crate::report::{Report, Verdict, VerdictStatus};
use crate::statistics::grouped;
use crate::units::format_decimal;

/// A group needs three members, since neither of two is the odd one.
const MIN_GROUP: usize = 3;

/// A fact as it is shown, and for those where more is better, how much it is.
#[derive(Clone)]
struct Value {
    text: String,
    amount: Option<f64>,
}

impl Value {
    /// The numbers of a version, which compare in their order.
    fn numbers(&self) -> Vec<u64> {
        self.text.split('.').map_while(|part| part.parse().ok()).collect()
    }
}

struct Fact<Of> {
    /// This is its verdicts' key.
    name: &'static str,
    question: &'static str,
    remedy: &'static str,
    /// Whether the cards of one healthy machine may differ in it.
    may_vary_in_a_host: bool,
    value: fn(&Of) -> Option<Value>,
}

fn version(text: Option<&str>) -> Option<Value> {
    Some(Value { text: text?.to_owned(), amount: None })
}

fn amount(amount: f64, text: String) -> Option<Value> {
    Some(Value { text, amount: Some(amount) })
}

const HOST_FACTS: [Fact<Report>; 4] = [
    Fact {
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
    Fact {
        name: "kernel",
        question: SETTINGS,
        remedy: "boot the kernel that the others have",
        may_vary_in_a_host: false,
        value: |report| version(report.host.kernel.as_deref()),
    },
    Fact {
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
    Fact {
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

const CARD_FACTS: [Fact<DeviceInfo>; 6] = [
    Fact {
        name: "VBIOS",
        question: SETTINGS,
        remedy: "install the firmware that the others have",
        may_vary_in_a_host: true,
        value: |card| version(card.board.as_ref()?.vbios.as_deref()),
    },
    Fact {
        name: "ECC",
        question: SETTINGS,
        remedy: "turn ECC on, and reset the card",
        may_vary_in_a_host: false,
        value: |card| {
            let is_on = card.health()?.ecc_enabled?;
            amount(u8::from(is_on).into(), if is_on { "on" } else { "off" }.to_owned())
        },
    },
    Fact {
        name: "power limit",
        question: SETTINGS,
        remedy: "set the power limit that the others have",
        may_vary_in_a_host: true,
        value: |card| {
            let watts = card.readings.as_ref()?.power_limit_watts?;
            amount(watts, format!("{watts:.0} W"))
        },
    },
    Fact {
        name: "link",
        question: LINKS,
        remedy: "check the slot's generation and lanes in the firmware's settings, and the riser",
        may_vary_in_a_host: true,
        value: |card| {
            let link: Link = card.readings.as_ref()?.narrowest_link()?;
            amount(link.bytes_per_s()?, link.to_string())
        },
    },
    Fact {
        name: "NVLink links up",
        question: LINKS,
        remedy: "reset the cards, and see nvidia-fabricmanager's log",
        may_vary_in_a_host: true,
        value: |card| {
            let count = card.health()?.nvlinks_up?;
            if card.is_in_mig_mode() { None } else { amount(count.into(), count.to_string()) }
        },
    },
    Fact {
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

/// `is_required` says that the user asked for it, and so expects the cards of one host to be alike.
pub(super) fn judge(hosts: &[&Host<'_>], is_required: bool, answers: &mut Answers) {
    for (_, alike) in grouped(hosts.iter().copied(), |host| kind_of(host)) {
        for fact in &HOST_FACTS {
            let mut values = Vec::new();
            for host in &alike {
                let mut newest_first = host.reports.iter().rev();
                values.extend(
                    newest_first.find_map(|saved| Some((*saved, (fact.value)(&saved.report)?))),
                );
            }
            for (saved, odd) in odd_ones(values) {
                answers.add(odd.verdict(
                    Verdict::on(saved, "outliers", fact.question),
                    fact,
                    is_required,
                ));
            }
        }
        for fact in &CARD_FACTS {
            // The first card of one server is wired as the first card of the next.
            let by_place = alike.len() >= MIN_GROUP && fact.may_vary_in_a_host;
            if by_place || is_required || !fact.may_vary_in_a_host {
                judge_cards(&alike, fact, by_place, is_required, answers);
            }
        }
    }
}

fn judge_cards(
    hosts: &[&Host<'_>],
    fact: &Fact<DeviceInfo>,
    by_place: bool,
    is_required: bool,
    answers: &mut Answers,
) {
    let mut values = Vec::new();
    for host in hosts {
        let mut cards: Vec<&Card<'_>> = host.gpus().collect();
        cards.sort_by_key(|card| &card.info().pci);
        for (nth, card) in cards.iter().enumerate() {
            let place = by_place.then_some((nth, cards.len()));
            let mut newest_first = card.sightings.iter().rev();
            let known = newest_first.find_map(|seen| Some((*seen, (fact.value)(seen.device)?)));
            values.extend(known.map(|known| (place, known)));
        }
    }
    for (_, alike) in grouped(values, |(place, (seen, _))| (*place, &seen.device.name)) {
        for (seen, odd) in odd_ones(alike.into_iter().map(|(_, known)| known).collect()) {
            answers.add(odd.verdict(
                Verdict::on_card(seen, "outliers", fact.question),
                fact,
                is_required,
            ));
        }
    }
}

struct Odd {
    own: Value,
    usual: Value,
    /// How many have the usual value.
    others: usize,
    /// Whether those are more than half.
    is_outvoted: bool,
}

/// Those whose value is not the most common one.
fn odd_ones<T>(values: Vec<(T, Value)>) -> Vec<(T, Odd)> {
    let groups = grouped(&values, |(_, value)| &value.text);
    let most_common = groups.iter().max_by_key(|(text, same)| (same.len(), *text));
    let Some((_, same)) = most_common else { return Vec::new() };
    if values.len() < MIN_GROUP {
        return Vec::new();
    }
    let usual = same[0].1.clone();
    let others = same.len();
    let is_outvoted = 2 * others > values.len();
    let mut odd = Vec::new();
    for (holder, own) in values.into_iter().filter(|(_, value)| value.text != usual.text) {
        odd.push((holder, Odd { own, usual: usual.clone(), others, is_outvoted }));
    }
    odd
}

impl Odd {
    fn verdict<Of>(self, verdict: Verdict, fact: &Fact<Of>, is_required: bool) -> Verdict {
        let Odd { own, usual, others, is_outvoted } = self;
        let reason = format!(
            "{} has {} {}; {others} others have {}",
            verdict.host, fact.name, own.text, usual.text
        );
        let verdict = Verdict { key: Some(fact.name.to_owned()), ..verdict };
        // Unasked, a version is held against a host only if it is an older driver. A card that was
        // replaced has other firmware, and an update reaches some hosts first.
        let is_old_driver = fact.question == DRIVERS && own.numbers() < usual.numbers();
        let is_harmless = own.amount.is_none() && !is_required && !is_old_driver;
        if is_harmless || !is_outvoted {
            let note = Verdict { code: Some("odd-fact".to_owned()), ..verdict };
            note.ruled(VerdictStatus::Pass, reason)
        } else if own.amount > usual.amount {
            verdict.inconclusive(format!("{reason}, so most may be wrong"))
        } else {
            verdict.failed(reason).with_remedy(fact.remedy)
        }
    }
}
