//! Stand-ins for host names, UUIDs and paths, so that a report can be shared.

use std::collections::{HashMap, HashSet};

use regex_lite::{Captures, Regex};

use super::document::Report;
use super::measurement::{Measurement, Param};
use super::saved::Saved;
use crate::device::{DeviceKind, Xid};
use crate::error::{Error, Result};

/// What gives itself away inside a message. A path may not follow a word, as in `GB/s`.
const PATTERN: &str = concat!(
    r"(?P<uuid>(?i:(?:GPU-|MIG-)[0-9a-f][0-9a-f-]{3,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}))",
    r"|(?P<host>\b[\w.-]+@[\w.-]+|\b\d{1,3}(?:\.\d{1,3}){3}\b",
    r"|(?i:\b(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}\b|\b(?:[0-9a-f]{1,4}:)+(?::[0-9a-f]{1,4})+\b(?:%\w+)?))",
    r"|\bdisk:(?P<failed_disk>\S.*?): |\bdisk:(?P<disk>[^\s:,;]+)|\B'(?P<quoted>[^'\s][^']*)'\B",
    r#"|(?P<path>(?:\b[A-Za-z]:\\|\B[~.]*[/\\]|[\w.-]+/[\w.-]+/|\b[\w.-]{2,}/[\w.-]{2})[^\s'",;:()]*)"#,
);

/// All that is kept of why a host failed. ssh and login scripts may name any machine, in any form.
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

/// Numbered as they appear. A hash would let anyone test a guess.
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
}

/// One name has one stand-in throughout. Fields that this version does not know are dropped,
/// since it cannot tell what they hold.
pub(crate) fn redact(reports: &mut [Saved]) -> Result<()> {
    let pattern = Regex::new(PATTERN).map_err(|cause| Error::invalid(cause.to_string()))?;
    let mut stand_ins = StandIns::default();
    let results = reports.iter().flat_map(|saved| &saved.report.results);
    let mut hosts: HashSet<String> = results.filter_map(peer_host).map(str::to_owned).collect();
    if !hosts.is_empty() {
        hosts.extend(reports.iter().map(|saved| saved.host().to_owned()));
    }
    for saved in reports {
        (saved.file, saved.original) = (stand_ins.of(Secret::File, &saved.file), None);
        let mut redactor = Redactor { pattern: &pattern, stand_ins: &mut stand_ins, known: vec![] };
        redactor.fields(&mut saved.report);
        redactor.other_hosts(&mut saved.report, &hosts);
        redactor.known.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        messages(&mut saved.report).for_each(|text| *text = redactor.scrub(text));
    }
    Ok(())
}

/// The other host of a test between hosts. A peer within a host is a route.
fn peer_host(result: &Measurement) -> Option<&str> {
    result.text("peer").filter(|_| result.test.starts_with("network."))
}

struct Redactor<'a> {
    pattern: &'a Regex,
    stand_ins: &'a mut StandIns,
    /// This report's secrets with their stand-ins, to look for in its messages.
    known: Vec<(String, String)>,
}

impl Redactor<'_> {
    fn swap(&mut self, kind: Secret, secret: &mut String) {
        let stand_in = self.stand_ins.of(kind, secret);
        if kind == Secret::Host {
            let machine = secret.rsplit('@').next().unwrap_or_default();
            let short = machine.split('.').next().filter(|short| short.parse::<u8>().is_err());
            self.known
                .extend([machine].into_iter().chain(short).map(|s| (s.into(), stand_in.clone())));
        }
        self.known.push((std::mem::replace(secret, stand_in.clone()), stand_in));
    }

    fn fields(&mut self, report: &mut Report) {
        for name in [&mut report.host.name, &mut report.host.target].into_iter().flatten() {
            self.swap(Secret::Host, name);
        }
        if let Some(reason) = &mut report.host.reason {
            let causes = KNOWN_CAUSES.into_iter().filter(|cause| reason.contains(cause));
            let kept = causes.chain(["the rest is redacted"]).collect::<Vec<_>>().join("; ");
            // A verdict on a host that failed quotes the reason.
            for quote in report.verdicts.iter_mut().flatten().flat_map(|v| &mut v.reason) {
                if !reason.is_empty() {
                    *quote = quote.replace(&**reason, &kept);
                }
            }
            *reason = kept;
        }
        for node in report.node.iter_mut().chain(&mut report.node_after) {
            node.server_serial.iter_mut().for_each(|serial| self.swap(Secret::Serial, serial));
        }
        let mut routes: Vec<&mut String> = report.chosen.iter_mut().collect();
        for verdict in report.verdicts.iter_mut().flatten() {
            self.swap(Secret::Host, &mut verdict.host);
            verdict.file.clear();
            verdict.uuid.iter_mut().for_each(|uuid| self.swap(Secret::Uuid, uuid));
            routes.extend(verdict.device.iter_mut().chain(&mut verdict.route));
        }
        for gap in report.not_checked.iter_mut().flatten() {
            self.swap(Secret::Host, &mut gap.host);
            routes.extend(&mut gap.devices);
        }
        routes.extend(report.results.iter_mut().flat_map(|r| [&mut r.device, &mut r.route]));
        let backends = report.backends.iter_mut().chain(&mut report.monitors);
        let libraries = backends.filter_map(|backend| backend.library.as_mut());
        let mut paths: Vec<&mut String> = libraries.filter(|l| l.contains(['/', '\\'])).collect();
        for device in report.devices.iter_mut().chain(&mut report.unlisted) {
            routes.extend(device.aliases.iter_mut().chain([&mut device.id]));
            device.uuid.iter_mut().for_each(|uuid| self.swap(Secret::Uuid, uuid));
            let serials = device.board.iter_mut().flat_map(|board| &mut board.serial);
            serials.for_each(|serial| self.swap(Secret::Serial, serial));
            let addresses = device.net.iter_mut().flat_map(|net| &mut net.address);
            addresses.for_each(|address| self.swap(Secret::Host, address));
            paths.extend(device.name.as_mut().filter(|_| device.kind == DeviceKind::Disk));
            let places = device.disk.iter_mut().flat_map(|d| [&mut d.device, &mut d.mount_point]);
            paths.extend(places.flatten());
            let readings = device.readings.iter_mut().chain(&mut device.readings_after);
            for readings in readings.chain(&mut device.readings_during) {
                readings.processes.iter_mut().flatten().for_each(|process| process.name = None);
                let xids = readings.health.iter_mut().flat_map(|health| &mut health.xids);
                xids.flatten().for_each(remove_program_names);
            }
        }
        paths.into_iter().for_each(|path| self.swap(Secret::Path, path));
        for route in routes.into_iter().filter(|route| route.starts_with("disk:")) {
            let mut path = route.split_off("disk:".len());
            self.swap(Secret::Path, &mut path);
            route.push_str(&path);
        }
    }

    /// Tests between hosts name other hosts in their keys and messages.
    fn other_hosts(&mut self, report: &mut Report, hosts: &HashSet<String>) {
        for result in &mut report.results {
            let Some(mut peer) = peer_host(result).map(str::to_owned) else { continue };
            let old = format!(",peer={peer}");
            self.swap(Secret::Host, &mut peer);
            result.key = result.key.replace(&old, &format!(",peer={peer}"));
            result.params.insert("peer".to_owned(), Param::Text(peer));
        }
        for key in report.verdicts.iter_mut().flatten().flat_map(|verdict| &mut verdict.key) {
            let parts = key.split(',').map(|part| match part.strip_prefix("peer=") {
                Some(peer) if hosts.contains(peer) => {
                    format!("peer={}", self.stand_ins.of(Secret::Host, peer))
                }
                _ => part.to_owned(),
            });
            *key = parts.collect::<Vec<_>>().join(",");
        }
        for text in messages(report) {
            for word in text.split([' ', ',', '(', ')']).map(|word| word.trim_end_matches(':')) {
                if hosts.contains(word) {
                    self.swap(Secret::Host, &mut word.to_owned());
                }
            }
        }
    }

    fn scrub(&mut self, text: &str) -> String {
        // A known path with a space in it would be only half matched by the pattern.
        let spaced = self.known.iter().filter(|(secret, _)| secret.contains(' '));
        let text = spaced.fold(text.to_owned(), |text, (old, new)| replace_word(&text, old, new));
        let text = self.pattern.replace_all(&text, |found: &Captures<'_>| {
            let mut swap = |group, kind| Some(self.stand_ins.of(kind, found.name(group)?.as_str()));
            (swap("uuid", Secret::Uuid).or_else(|| swap("host", Secret::Host)))
                .or_else(|| swap("path", Secret::Path))
                .or_else(|| swap("failed_disk", Secret::Path).map(|path| format!("disk:{path}: ")))
                .or_else(|| swap("disk", Secret::Path).map(|path| format!("disk:{path}")))
                .or_else(|| swap("quoted", Secret::Path).map(|path| format!("'{path}'")))
                .unwrap_or_default()
        });
        self.known.iter().fold(text.into_owned(), |text, (old, new)| replace_word(&text, old, new))
    }
}

/// The driver names the program that was running, as in `pid=77, name=trainer, Ch 4`.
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
    let (mut replaced, mut done) = (String::new(), 0);
    for (start, _) in text.to_ascii_lowercase().match_indices(&old.to_ascii_lowercase()) {
        let (before, after) = (&text[..start], &text[start + old.len()..]);
        if !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric) {
            replaced.extend([&text[done..start], new]);
            done = start + old.len();
        }
    }
    replaced + &text[done..]
}

/// Every field that holds free text.
fn messages(report: &mut Report) -> impl Iterator<Item = &mut String> {
    let mut all: Vec<&mut String> = Vec::new();
    all.extend(&mut report.host.kernel);
    for device in report.devices.iter_mut().chain(&mut report.unlisted) {
        let readings = device.readings.iter_mut().chain(&mut device.readings_after);
        for readings in readings.chain(&mut device.readings_during) {
            all.extend(readings.error.iter_mut().chain(readings.failed.values_mut()));
            let xids = readings.health.iter_mut().flat_map(|health| &mut health.xids).flatten();
            all.extend(xids.flat_map(|xid| &mut xid.lines).map(|line| &mut line.text));
        }
    }
    for verdict in report.verdicts.iter_mut().flatten() {
        all.extend(verdict.reason.iter_mut().chain(&mut verdict.remedy).chain([&mut verdict.rule]));
        all.extend(verdict.warnings.iter_mut().map(|w| &mut w.message).chain(&mut verdict.subject));
    }
    all.extend(report.not_checked.iter_mut().flatten().map(|gap| &mut gap.reason));
    all.extend(report.backends.iter_mut().chain(&mut report.monitors).flat_map(|b| &mut b.reason));
    all.extend(report.warnings.iter_mut().map(|warning| &mut warning.message));
    for finding in &mut report.findings {
        all.extend(
            [&mut finding.subject, &mut finding.message].into_iter().chain(&mut finding.remedy),
        );
    }
    for result in &mut report.results {
        all.extend(result.warnings.iter_mut().map(|w| &mut w.message).chain(&mut result.reason));
        all.extend(result.rounds.iter_mut().flat_map(|round| &mut round.reason));
        all.extend(result.params.iter_mut().filter_map(|(name, value)| match value {
            Param::Text(text) if name != "peer" => Some(text),
            _ => None,
        }));
    }
    all.into_iter()
}
