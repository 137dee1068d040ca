//! Stand-ins for host names, UUIDs and paths, so that a report can be shared.

use std::collections::{HashMap, HashSet};

use regex_lite::{Captures, Regex};

use super::document::Report;
use super::measurement::{Measurement, Param};
use super::saved::Saved;
use crate::device::{DeviceInfo, DeviceKind, Readings, Xid};
use crate::error::{Error, Result};

/// The pattern of the secrets that can be recognised by their form in a message. A path may not
/// follow a word, as in `GB/s`.
const PATTERN: &str = concat!(
    r"(?P<uuid>(?i:(?:GPU-|MIG-)[0-9a-f][0-9a-f-]{3,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}))",
    r"|(?P<host>\b[\w.-]+@[\w.-]+|\b\d{1,3}(?:\.\d{1,3}){3}\b",
    r"|(?i:\b(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}\b|\b(?:[0-9a-f]{1,4}:)+(?::[0-9a-f]{1,4})+\b(?:%\w+)?))",
    r"|\bdisk:(?P<failed_disk>\S.*?): |\bdisk:(?P<disk>[^\s:,;]+)|\B'(?P<quoted>[^'\s][^']*)'\B",
    r#"|(?P<path>(?:\b[A-Za-z]:\\|\B[~.]*[/\\]|[\w.-]+/[\w.-]+/|\b[\w.-]{2,}/[\w.-]{2})[^\s'",;:()]*)"#,
);

/// The only phrases that are kept of the reason why a host failed. ssh and login scripts may name
/// any machine, in any form.
const KNOWN_CAUSES: [&str; 19] = [
    "Could not resolve hostname",
    "Connection refused",
    "Connection timed out",
    "Connection closed",
    "Connection reset",
    "No route to host",
    "Network is unreachable",
    "Permission denied",
    "Host key verification failed",
    "cannot start ssh",
    "was not found there",
    "cannot be run there",
    "needs a C library",
    "did not answer as devtool does",
    "speaks protocol",
    "gave no answer",
    "the connection was lost",
    "devtool was stopped there",
    "interrupted",
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Secret {
    Host,
    Uuid,
    Path,
    File,
    Serial,
}

/// The number of each secret, in the order in which the secrets appear. A hash instead of a number
/// would let anyone test a guess.
#[derive(Default)]
struct StandIns(HashMap<Secret, HashMap<String, usize>>);

impl StandIns {
    fn of(&mut self, kind: Secret, secret: &str) -> String {
        let numbers = self.0.entry(kind).or_default();
        let next = numbers.len() + 1;
        let number = *numbers.entry(secret.to_owned()).or_insert(next);
        match kind {
            Secret::Host => format!("host-{number}"),
            Secret::Path => format!("path-{number}"),
            Secret::File => format!("report-{number}"),
            Secret::Serial => format!("serial-{number}"),
            Secret::Uuid => {
                let prefix = ["GPU-", "MIG-"].into_iter().find(|start| secret.starts_with(start));
                format!("{}00000000-0000-0000-0000-{number:012}", prefix.unwrap_or_default())
            }
        }
    }

    /// Returns the text that replaces one match of [`PATTERN`].
    fn of_match(&mut self, found: &Captures<'_>) -> String {
        if let Some(uuid) = found.name("uuid") {
            self.of(Secret::Uuid, uuid.as_str())
        } else if let Some(host) = found.name("host") {
            self.of(Secret::Host, host.as_str())
        } else if let Some(path) = found.name("path") {
            self.of(Secret::Path, path.as_str())
        } else if let Some(path) = found.name("failed_disk") {
            format!("disk:{}: ", self.of(Secret::Path, path.as_str()))
        } else if let Some(path) = found.name("disk") {
            format!("disk:{}", self.of(Secret::Path, path.as_str()))
        } else if let Some(path) = found.name("quoted") {
            format!("'{}'", self.of(Secret::Path, path.as_str()))
        } else {
            String::new()
        }
    }
}

/// Replaces the secrets in these reports. One name has the same stand-in throughout. Fields that
/// this version does not know are dropped, since it cannot tell what they hold.
pub(crate) fn redact(reports: &mut [Saved]) -> Result<()> {
    let pattern = Regex::new(PATTERN).map_err(|cause| Error::invalid(cause.to_string()))?;
    let mut stand_ins = StandIns::default();
    let results = reports.iter().flat_map(|saved| &saved.report.results);
    let mut hosts: HashSet<String> = results.filter_map(peer_host).map(str::to_owned).collect();
    if !hosts.is_empty() {
        hosts.extend(reports.iter().map(|saved| saved.host().to_owned()));
    }
    for saved in reports {
        saved.file = stand_ins.of(Secret::File, &saved.file);
        saved.original = None;
        let mut redactor = Redactor { pattern: &pattern, stand_ins: &mut stand_ins, known: vec![] };
        redactor.redact_fields(&mut saved.report);
        redactor.redact_other_hosts(&mut saved.report, &hosts);
        // A long secret may contain a short one, so the long ones are replaced first.
        redactor.known.sort_by_key(|known| std::cmp::Reverse(known.secret.len()));
        for text in messages(&mut saved.report) {
            *text = redactor.scrub(text);
        }
    }
    Ok(())
}

/// Returns the other host of a test between hosts. In other tests, the peer is a route and not a
/// host.
fn peer_host(result: &Measurement) -> Option<&str> {
    if result.test.starts_with("network.") { result.text("peer") } else { None }
}

/// A secret that was found in a field, and the text that replaces it.
struct KnownSecret {
    secret: String,
    stand_in: String,
}

struct Redactor<'a> {
    pattern: &'a Regex,
    stand_ins: &'a mut StandIns,
    /// This report's secrets with their stand-ins, to look for in its messages.
    known: Vec<KnownSecret>,
}

impl Redactor<'_> {
    /// Replaces a secret with its stand-in, and remembers both for the messages.
    fn swap(&mut self, kind: Secret, secret: &mut String) {
        let stand_in = self.stand_ins.of(kind, secret);
        if kind == Secret::Host {
            let machine = secret.rsplit('@').next().unwrap_or_default();
            self.remember(machine, &stand_in);
            // The first part of an IP address is a number, and not a short name.
            let short = machine.split('.').next().unwrap_or_default();
            if short.parse::<u8>().is_err() {
                self.remember(short, &stand_in);
            }
        }
        self.remember(secret, &stand_in);
        *secret = stand_in;
    }

    fn swap_if_present(&mut self, kind: Secret, secret: &mut Option<String>) {
        if let Some(secret) = secret {
            self.swap(kind, secret);
        }
    }

    fn remember(&mut self, secret: &str, stand_in: &str) {
        self.known.push(KnownSecret { secret: secret.to_owned(), stand_in: stand_in.to_owned() });
    }

    /// Replaces the secrets in the fields that hold names, and not free text.
    fn redact_fields(&mut self, report: &mut Report) {
        self.swap_if_present(Secret::Host, &mut report.host.name);
        self.swap_if_present(Secret::Host, &mut report.host.target);
        redact_host_failure(report);
        for node in report.node.iter_mut().chain(&mut report.node_after) {
            self.swap_if_present(Secret::Serial, &mut node.server_serial);
        }
        for verdict in report.verdicts.iter_mut().flatten() {
            self.swap(Secret::Host, &mut verdict.host);
            verdict.file.clear();
            self.swap_if_present(Secret::Uuid, &mut verdict.uuid);
        }
        for gap in report.not_checked.iter_mut().flatten() {
            self.swap(Secret::Host, &mut gap.host);
        }
        for device in report.devices.iter_mut().chain(&mut report.unlisted) {
            self.redact_device(device);
        }
        for path in paths(report) {
            self.swap(Secret::Path, path);
        }
        for route in routes(report) {
            if route.starts_with("disk:") {
                let mut path = route.split_off("disk:".len());
                self.swap(Secret::Path, &mut path);
                route.push_str(&path);
            }
        }
    }

    fn redact_device(&mut self, device: &mut DeviceInfo) {
        self.swap_if_present(Secret::Uuid, &mut device.uuid);
        if let Some(board) = &mut device.board {
            self.swap_if_present(Secret::Serial, &mut board.serial);
        }
        if let Some(net) = &mut device.net {
            self.swap_if_present(Secret::Host, &mut net.address);
        }
        for readings in readings_of(device) {
            for process in readings.processes.iter_mut().flatten() {
                process.name = None;
            }
            if let Some(health) = &mut readings.health {
                for xid in health.xids.iter_mut().flatten() {
                    remove_program_names(xid);
                }
            }
        }
    }

    /// Replaces the other hosts that tests between hosts name in their keys, and remembers those
    /// that they name in messages.
    fn redact_other_hosts(&mut self, report: &mut Report, hosts: &HashSet<String>) {
        for result in &mut report.results {
            let Some(mut peer) = peer_host(result).map(str::to_owned) else { continue };
            let old = format!(",peer={peer}");
            self.swap(Secret::Host, &mut peer);
            result.key = result.key.replace(&old, &format!(",peer={peer}"));
            result.params.insert("peer".to_owned(), Param::Text(peer));
        }
        for key in report.verdicts.iter_mut().flatten().flat_map(|verdict| &mut verdict.key) {
            let mut parts = Vec::new();
            for part in key.split(',') {
                if let Some(peer) = part.strip_prefix("peer=")
                    && hosts.contains(peer)
                {
                    parts.push(format!("peer={}", self.stand_ins.of(Secret::Host, peer)));
                } else {
                    parts.push(part.to_owned());
                }
            }
            *key = parts.join(",");
        }
        for text in messages(report) {
            for word in text.split([' ', ',', '(', ')']).map(|word| word.trim_end_matches(':')) {
                if hosts.contains(word) {
                    self.swap(Secret::Host, &mut word.to_owned());
                }
            }
        }
    }

    /// Returns a message with its secrets replaced.
    fn scrub(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        // A known path with a space in it would be only half matched by the pattern.
        for known in self.known.iter().filter(|known| known.secret.contains(' ')) {
            text = replace_word(&text, &known.secret, &known.stand_in);
        }
        text = self
            .pattern
            .replace_all(&text, |found: &Captures<'_>| self.stand_ins.of_match(found))
            .into_owned();
        for known in &self.known {
            text = replace_word(&text, &known.secret, &known.stand_in);
        }
        text
    }
}

/// Cuts the reason why the host failed down to the [`KNOWN_CAUSES`] in it.
fn redact_host_failure(report: &mut Report) {
    let Some(reason) = &mut report.host.reason else { return };
    let mut causes: Vec<&str> =
        KNOWN_CAUSES.into_iter().filter(|cause| reason.contains(cause)).collect();
    causes.push("the rest is redacted");
    let kept = causes.join("; ");
    // A verdict on a host that failed quotes the reason.
    if !reason.is_empty() {
        for verdict in report.verdicts.iter_mut().flatten() {
            if let Some(quote) = &mut verdict.reason {
                *quote = quote.replace(reason.as_str(), &kept);
            }
        }
    }
    *reason = kept;
}

/// Returns the readings of a device from before, after and during a run, in that order.
fn readings_of(device: &mut DeviceInfo) -> impl Iterator<Item = &mut Readings> {
    device.readings.iter_mut().chain(&mut device.readings_after).chain(&mut device.readings_during)
}

/// Returns every field of a report that holds a path.
fn paths(report: &mut Report) -> Vec<&mut String> {
    let mut all: Vec<&mut String> = Vec::new();
    for backend in report.backends.iter_mut().chain(&mut report.monitors) {
        if let Some(library) = &mut backend.library
            && library.contains(['/', '\\'])
        {
            all.push(library);
        }
    }
    for device in report.devices.iter_mut().chain(&mut report.unlisted) {
        if device.kind == DeviceKind::Disk {
            all.extend(&mut device.name);
        }
        if let Some(disk) = &mut device.disk {
            all.extend(&mut disk.device);
            all.extend(&mut disk.mount_point);
        }
    }
    all
}

/// Returns every field of a report that holds a route or the id of a device.
fn routes(report: &mut Report) -> Vec<&mut String> {
    let mut all: Vec<&mut String> = report.chosen.iter_mut().collect();
    for verdict in report.verdicts.iter_mut().flatten() {
        all.extend(&mut verdict.device);
        all.extend(&mut verdict.route);
    }
    for gap in report.not_checked.iter_mut().flatten() {
        all.extend(&mut gap.devices);
    }
    for result in &mut report.results {
        all.push(&mut result.device);
        all.push(&mut result.route);
    }
    for device in report.devices.iter_mut().chain(&mut report.unlisted) {
        all.extend(&mut device.aliases);
        all.push(&mut device.id);
    }
    all
}

/// Removes the name of the running program from the driver's lines, as in `pid=77, name=trainer, Ch
/// 4`.
fn remove_program_names(xid: &mut Xid) {
    for line in &mut xid.lines {
        let parts: Vec<&str> = line.text.split(", ").filter(|p| !p.starts_with("name=")).collect();
        line.text = parts.join(", ");
    }
}

/// Replaces `old`, in any letter case, wherever it is not part of a longer word.
fn replace_word(text: &str, old: &str, new: &str) -> String {
    if !old.contains(char::is_alphanumeric) {
        return text.to_owned();
    }
    let mut replaced = String::new();
    let mut done = 0;
    for (start, _) in text.to_ascii_lowercase().match_indices(&old.to_ascii_lowercase()) {
        let before = &text[..start];
        let after = &text[start + old.len()..];
        if !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric) {
            replaced.push_str(&text[done..start]);
            replaced.push_str(new);
            done = start + old.len();
        }
    }
    replaced + &text[done..]
}

/// Returns every field of a report that holds free text.
fn messages(report: &mut Report) -> Vec<&mut String> {
    let mut all: Vec<&mut String> = Vec::new();
    all.extend(&mut report.host.kernel);
    for device in report.devices.iter_mut().chain(&mut report.unlisted) {
        for readings in readings_of(device) {
            all.extend(&mut readings.error);
            all.extend(readings.failed.values_mut());
            let Some(health) = &mut readings.health else { continue };
            for xid in health.xids.iter_mut().flatten() {
                all.extend(xid.lines.iter_mut().map(|line| &mut line.text));
            }
        }
    }
    for node in report.node.iter_mut().chain(&mut report.node_after) {
        for sxid in node.sxids.iter_mut().flatten() {
            all.extend(sxid.lines.iter_mut().map(|line| &mut line.text));
        }
    }
    for verdict in report.verdicts.iter_mut().flatten() {
        all.extend(&mut verdict.reason);
        all.extend(&mut verdict.remedy);
        all.push(&mut verdict.rule);
        all.extend(verdict.warnings.iter_mut().map(|warning| &mut warning.message));
        all.extend(&mut verdict.subject);
    }
    all.extend(report.not_checked.iter_mut().flatten().map(|gap| &mut gap.reason));
    for backend in report.backends.iter_mut().chain(&mut report.monitors) {
        all.extend(&mut backend.reason);
    }
    all.extend(report.warnings.iter_mut().map(|warning| &mut warning.message));
    for finding in &mut report.findings {
        all.push(&mut finding.subject);
        all.push(&mut finding.message);
        all.extend(&mut finding.remedy);
    }
    for result in &mut report.results {
        all.extend(result.warnings.iter_mut().map(|warning| &mut warning.message));
        all.extend(&mut result.reason);
        all.extend(result.rounds.iter_mut().flat_map(|round| &mut round.reason));
        for (name, value) in &mut result.params {
            if let Param::Text(text) = value
                && name != "peer"
            {
                all.push(text);
            }
        }
    }
    all
}
