//! Cards that the PCI bus, a monitor or the kernel's log knows, and that no driver lists.

use std::path::PathBuf;

use super::access::is_denied_by_cgroup;
use crate::device::{DeviceInfo, DeviceKind};
use crate::dispatch::Environment;
use crate::host::sysroot;
use crate::report::{Finding, Report};

/// NVIDIA's container runtime gives a container the cards that this names.
const CONTAINER_CARDS: &str = "NVIDIA_VISIBLE_DEVICES";

/// A card that is in the machine.
struct PresentCard<'a> {
    address: &'a str,
    vendor: &'a str,
    /// The kernel driver that is bound to the card.
    driver: Option<&'a str>,
    device_file: Option<PathBuf>,
    is_integrated: bool,
    /// The monitors' description of the card.
    seen: Option<&'a DeviceInfo>,
}

/// Adds a finding for each card that no driver lists, and the readings of those that are this job's.
///
/// A card that the job was not given is a note, and one that it was given is a fault. With
/// `wants_every_card`, a CPU's unusable graphics are a fault too, if the machine has no other GPU.
pub(crate) fn take_stock(
    report: &mut Report,
    known: &[DeviceInfo],
    environment: &Environment,
    wants_every_card: bool,
) {
    let present = present_cards(report, known, environment);
    let unlisted: Vec<&PresentCard<'_>> =
        present.iter().filter(|card| !is_listed(card, report, &present)).collect();
    let mut findings = Vec::new();
    let mut job_cards = Vec::new();
    for card in &unlisted {
        let finding = explain(card, report, environment, wants_every_card);
        if finding.is_fault()
            || (is_hidden_by_mig(card, report) && !is_masked(card.vendor, environment))
        {
            job_cards.extend(card.seen.cloned());
        }
        findings.push(finding);
    }
    if !findings.iter().any(Finding::is_fault) {
        findings.extend(short_lists(report, &unlisted, environment));
    }
    // These have left the bus, so only the kernel's log tells of them.
    for card in known {
        let has_vanished = has_error(card) && present.iter().all(|other| other.seen != Some(card));
        if has_vanished && !is_masked(card.vendor.as_deref().unwrap_or_default(), environment) {
            job_cards.push(card.clone());
        }
    }
    report.findings.extend(findings);
    report.unlisted = job_cards;
}

fn has_error(card: &DeviceInfo) -> bool {
    card.readings.as_ref().is_some_and(|readings| readings.error.is_some())
}

fn present_cards<'a>(
    report: &Report,
    known: &'a [DeviceInfo],
    environment: &'a Environment,
) -> Vec<PresentCard<'a>> {
    let mut cards = Vec::new();
    for card in &environment.bus {
        cards.push(PresentCard {
            address: &card.address,
            vendor: &card.vendor,
            driver: card.driver.as_deref(),
            device_file: card.device_file(),
            is_integrated: card.is_intel_integrated(),
            seen: known.iter().find(|seen| seen.pci.as_ref() == Some(&card.address)),
        });
    }
    // Windows, WSL and some containers show no bus. A driver that failed is a finding of its own.
    if environment.bus.is_empty() && report.failed_backends().next().is_none() {
        for seen in known.iter().filter(|seen| !has_error(seen)) {
            let Some(address) = seen.pci.as_deref() else { continue };
            let Some(vendor) = seen.vendor.as_deref() else { continue };
            let driver = Some(vendor);
            cards.push(PresentCard {
                address,
                vendor,
                driver,
                device_file: None,
                is_integrated: false,
                seen: Some(seen),
            });
        }
    }
    cards
}

/// Returns a fault for each variable, such as a mask, that names more cards than the driver lists.
/// Such a variable does not tell which of the unlisted cards it names, only how many.
fn short_lists(
    report: &Report,
    unlisted: &[&PresentCard<'_>],
    environment: &Environment,
) -> Vec<Finding> {
    let masks = environment.masks.iter().filter(|mask| !mask.is_borrowed);
    let mut lists: Vec<_> =
        masks.map(|mask| (mask.vendor, mask.variable, mask.value.clone())).collect();
    lists.extend(container_cards().map(|value| ("nvidia", CONTAINER_CARDS, value)));
    // One list may narrow another, so the shortest counts.
    lists.sort_by_key(|(vendor, _, value)| (*vendor, named_cards(value)));
    lists.dedup_by_key(|(vendor, ..)| *vendor);
    let mut findings = Vec::new();
    for (vendor, variable, value) in lists {
        let given = named_cards(&value);
        let usable = report
            .devices
            .iter()
            .filter(|gpu| gpu.is_usable_gpu() && gpu.vendor.as_deref() == Some(vendor));
        let may_be_named = unlisted.iter().any(|card| {
            let is_of_the_list = card.vendor == vendor && !card.is_integrated;
            is_of_the_list && why_withheld(card).is_none() && !is_hidden_by_mig(card, report)
        });
        let seen = usable.count();
        if seen < given && may_be_named {
            let message = format!("names {given} cards, and the driver lists only {seen}");
            let remedy = "check the list; if it is right, see dmesg for a card that has failed";
            findings.push(Finding::fault("missing-card", variable, message, remedy));
        }
    }
    findings
}

/// Counts the cards that a list names. Drivers stop at the first entry that is neither an index nor
/// a UUID.
fn named_cards(list: &str) -> usize {
    let entries = list.split(',').map(str::trim);
    entries
        .take_while(|entry| {
            entry.parse::<u32>().is_ok() || entry.starts_with("GPU-") || entry.starts_with("MIG-")
        })
        .count()
}

/// Returns the list of cards that the container was given, if it has one. `void` means that the
/// runtime left the choice of cards to something else.
fn container_cards() -> Option<String> {
    std::env::var(CONTAINER_CARDS).ok().filter(|value| !["all", "void", ""].contains(&&**value))
}

fn is_in_container() -> bool {
    let variables = [
        "KUBERNETES_SERVICE_HOST",
        "APPTAINER_CONTAINER",
        "SINGULARITY_CONTAINER",
        "container",
        CONTAINER_CARDS,
    ];
    let cgroup = sysroot::read(sysroot::path("proc/self/cgroup")).unwrap_or_default();
    [".dockerenv", "run/.containerenv"].iter().any(|file| sysroot::path(file).exists())
        || variables.iter().any(|name| std::env::var_os(name).is_some())
        || ["kubepods", "docker", "containerd", "lxc"].iter().any(|name| cgroup.contains(name))
}

fn why_withheld(card: &PresentCard<'_>) -> Option<&'static str> {
    if card.driver == Some("vfio-pci") {
        return Some("it is set aside for a virtual machine");
    }
    let file = card.device_file.as_ref()?;
    // A container has device files only for its own cards. Outside one, a missing file is a fault.
    if is_in_container() && !file.exists() {
        return Some("this container was not given it");
    }
    if is_denied_by_cgroup(file) {
        return Some("this job's cgroup denies it");
    }
    None
}

/// Returns whether MIG explains why a card is not listed. CUDA shows a process one MIG slice, and
/// then no other card.
fn is_hidden_by_mig(card: &PresentCard<'_>, report: &Report) -> bool {
    let Some(seen) = card.seen.filter(|seen| seen.board.is_some() && !has_error(seen)) else {
        return false;
    };
    seen.is_in_mig_mode()
        || (card.vendor == "nvidia" && report.devices.iter().any(DeviceInfo::is_in_mig_mode))
}

fn is_masked(vendor: &str, environment: &Environment) -> bool {
    environment.masks.iter().any(|mask| mask.vendor == vendor && !mask.is_borrowed)
}

fn is_found(card: &PresentCard<'_>, report: &Report) -> bool {
    report.devices.iter().any(|device| device.pci.as_deref() == Some(card.address))
}

fn is_listed(card: &PresentCard<'_>, report: &Report, all: &[PresentCard<'_>]) -> bool {
    // An old driver gives no address, and then only the count can be compared.
    let without_address = report.devices.iter().filter(|device| {
        device.kind == DeviceKind::Gpu
            && device.pci.is_none()
            && device.vendor.as_deref() == Some(card.vendor)
    });
    let missing =
        all.iter().filter(|other| other.vendor == card.vendor && !is_found(other, report));
    is_found(card, report) || without_address.count() >= missing.count()
}

fn explain(
    card: &PresentCard<'_>,
    report: &Report,
    environment: &Environment,
    wants_every_card: bool,
) -> Finding {
    let has_a_gpu = report.devices.iter().any(|device| device.kind == DeviceKind::Gpu);
    let mask =
        environment.masks.iter().find(|mask| mask.vendor == card.vendor && !mask.is_borrowed);
    let may_be_left_out = card.vendor == "nvidia"
        && card.device_file.is_none()
        && std::env::var(CONTAINER_CARDS).is_ok_and(|value| value != "all");
    let (cause, remedy) = if card.is_integrated && (has_a_gpu || !wants_every_card) {
        ("it is the CPU's own graphics, which nothing here uses".to_owned(), None)
    } else if card.driver.is_none() {
        let remedy = "install the vendor's driver, or see dmesg for why it gave up";
        ("no kernel driver is bound to it".to_owned(), Some(remedy))
    } else if let Some(cause) = why_withheld(card) {
        (cause.to_owned(), None)
    } else if is_hidden_by_mig(card, report) {
        ("MIG is on, and CUDA shows a process only one slice".to_owned(), None)
    } else if let Some(mask) = mask {
        (format!("{} may hide it", mask.variable), None)
    } else if may_be_left_out {
        ("this container was given only some cards".to_owned(), None)
    } else {
        let remedy = "install the vendor's libraries or Mesa; in a container, pass the card in; if only this card is missing, see dmesg";
        (format!("the kernel driver {} has it", card.driver.unwrap_or_default()), Some(remedy))
    };
    let message =
        format!("this {} card is on the PCI bus, and no driver lists it: {cause}", card.vendor);
    match remedy {
        Some(remedy) => Finding::fault("unlisted-card", card.address, message, remedy),
        None => Finding::note("unlisted-card", card.address, message),
    }
}
