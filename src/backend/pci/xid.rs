//! NVIDIA's error reports in the kernel's log: Xids from cards, and SXids from NVSwitch chips.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::time::{Duration, UNIX_EPOCH};

use crate::device::{LogLine, Xid, normalise_pci};
use crate::host::sysroot;

/// No kernel's log buffer in common use is larger.
const MAX_LOG_BYTES: u64 = 256 << 20;

/// A card that is failing can repeat one report thousands of times.
const MAX_LINES_FOR_A_CODE: usize = 5;

/// The driver logs this Xid whenever the recovery that it asks for changes.
const RECOVERY_CHANGED: u32 = 154;

/// The reports since the driver was loaded.
#[derive(Default)]
pub(super) struct KernelLog {
    /// Each card's reports, by its PCI address.
    cards: BTreeMap<String, Vec<Xid>>,
    switches: Vec<Xid>,
    /// The time at which the machine started, in seconds since 1970.
    boot_time: Option<u64>,
}

impl KernelLog {
    /// Reads the log. Returns `None` where the log cannot be read, as for most users and
    /// containers.
    pub fn read() -> Option<Self> {
        let mut options = std::fs::File::options();
        // Without this, a read at the end waits for the next message.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        let file = options.read(true).open(sysroot::path("dev/kmsg")).ok()?;
        let statistics = sysroot::read(sysroot::path("proc/stat")).unwrap_or_default();
        let mut log = Self { boot_time: sysroot::field(&statistics, "btime"), ..Self::default() };
        for line in BufReader::new(file.take(MAX_LOG_BYTES)).split(b'\n') {
            match line.map_err(|cause| cause.kind()) {
                Ok(line) => log.add(&String::from_utf8_lossy(&line)),
                Err(ErrorKind::WouldBlock) => break,
                // The kernel overwrote the next message, and has moved on to its oldest.
                Err(ErrorKind::BrokenPipe) => {}
                Err(_) => return None,
            }
        }
        Some(log)
    }

    /// Takes in one line of the log, which reads `priority,number,microseconds,flags;text`.
    fn add(&mut self, raw_line: &str) {
        let (header, text) = raw_line.split_once(';').unwrap_or(("", raw_line));
        if text.contains("NVRM: loading NVIDIA") {
            self.cards.clear();
            self.switches.clear();
        } else if let Some((_, code, rest)) = parse(text, "SXid (") {
            // Further lines of one report, such as "Severity 1", have its code too.
            let cause = if rest.contains(", Fatal") { Xid::HARDWARE } else { Xid::OTHER };
            let line = self.line(header, text);
            record(&mut self.switches, code, cause, line);
        } else if let Some((address, code, rest)) = parse(text, "NVRM: Xid (") {
            let line = self.line(header, text);
            let xids = self.cards.entry(address).or_default();
            if code == RECOVERY_CHANGED && rest.contains("to 0x0 ") {
                for xid in xids {
                    xid.recovered = true;
                }
            } else {
                record(xids, code, cause(code, rest), line);
            }
        }
    }

    fn line(&self, header: &str, text: &str) -> LogLine {
        let microseconds = header.split(',').nth(2).and_then(|field| field.parse::<u64>().ok());
        let mut time = None;
        if let Some(boot_time) = self.boot_time
            && let Some(microseconds) = microseconds
        {
            // The formatter refuses years after 9999.
            let seconds = boot_time.saturating_add(microseconds / 1_000_000).min(253_402_300_799);
            let moment = UNIX_EPOCH + Duration::from_secs(seconds);
            time = Some(humantime::format_rfc3339_seconds(moment).to_string());
        }
        LogLine { time, text: text.chars().take(400).collect() }
    }

    pub fn xids_of(&self, card: &str) -> Vec<Xid> {
        let mut xids = self.cards.get(card).cloned().unwrap_or_default();
        xids.sort_by_key(|xid| xid.code);
        xids
    }

    pub fn sxids(&self) -> Vec<Xid> {
        self.switches.clone()
    }

    /// Returns the addresses of the cards that the log mentions.
    pub fn cards(&self) -> impl Iterator<Item = &String> {
        self.cards.keys()
    }
}

/// Adds a line to the entry that has its code and cause and has not recovered, or starts a new entry.
fn record(xids: &mut Vec<Xid>, code: u32, cause: &str, line: LogLine) {
    let same = xids.iter_mut().find(|xid| xid.code == code && xid.cause == cause && !xid.recovered);
    let Some(xid) = same else {
        let cause = cause.to_owned();
        xids.push(Xid { code, count: 1, cause, recovered: false, lines: vec![line] });
        return;
    };
    xid.count += 1;
    if xid.lines.len() == MAX_LINES_FOR_A_CODE {
        // The first line and the latest ones are kept.
        xid.lines.remove(1);
    }
    xid.lines.push(line);
}

/// Reads the address, the code and the rest from `Xid (PCI:0000:05:00): 79, ...`. Old drivers leave
/// `PCI:` out.
fn parse<'a>(text: &'a str, start: &str) -> Option<(String, u32, &'a str)> {
    let (address, rest) = text.split_once(start)?.1.split_once("): ")?;
    let address = address.trim_start_matches("PCI:").split([' ', '.']).next()?;
    let code = rest.split(',').next()?.trim().parse().ok()?;
    Some((normalise_pci(&format!("{address}.0"))?, code, rest))
}

/// Returns the kind of cause that an Xid has. It follows the immediate action in NVIDIA's Xid
/// catalogue.
fn cause(code: u32, text: &str) -> &'static str {
    match code {
        // These say to reset the card, restart the machine, or inspect the hardware.
        46 | 48 | 54 | 62 | 64 | 74 | 79 | 95 | 109 | 110 | 119 | 120 | 136 | 140 | 143 | 151
        | RECOVERY_CHANGED | 155 | 156 | 158 => Xid::HARDWARE,
        // NVLink 5 marks each report as fatal or not.
        144..=150 if text.contains(" Fatal") => Xid::HARDWARE,
        // These are a program's bad commands or addresses, and the clean-up after them.
        8 | 11 | 13 | 25 | 31 | 32 | 43 | 45 | 69 => Xid::APPLICATION,
        _ => Xid::OTHER,
    }
}
