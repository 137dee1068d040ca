//! Starting `ssh` or another launcher, and reading why it gave up.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::clock::Moment;
use super::launcher::Launcher;
use super::process::{NoMessage, Process, own_program};
use crate::error::{Error, Result};

/// The only argument of the remote devtool. Its order comes on standard input.
pub(crate) const SERVE_ARGUMENT: &str = "__serve";

const SSH_FAILED: i32 = 255;
const SHELL_CANNOT_RUN: i32 = 126;
const SHELL_FOUND_NOTHING: i32 = 127;

const VAGUE_ENDINGS: [&str; 4] =
    ["Connection closed", "Disconnected from", "kex_exchange_identification", "stdio forwarding"];

const REMEDIES: [(&str, &str); 2] = [
    ("Permission denied", "devtool types no password, so use a key or an agent"),
    ("Host key verification failed", "log in once with ssh, and check the key"),
];

pub(crate) struct Ssh {
    launcher: Launcher,
    /// The remote binary, as typed.
    program: String,
    /// These words follow the launcher's. ssh gets one, quoted for the remote user's shell.
    command: Vec<String>,
    /// This program, where each host gets a copy.
    binary: Option<Arc<[u8]>>,
}

/// The first line from a host that is to get a copy.
#[derive(Deserialize)]
struct System {
    devtool_uname: String,
}

/// Any login shell passes this on: it has no newline, single quote, backslash or exclamation mark.
/// The copy is removed when the run ends, as that does when the connection closes.
const RECEIVER: &str = concat!(
    r#"d=$(mktemp -d "${TMPDIR:-/tmp}/devtool.XXXXXXXX") || exit 1; "#,
    r#"remove() { rm -rf "$d"; }; trap remove EXIT; trap exit HUP INT PIPE TERM; "#,
    r#"echo; printf "$1" "$(uname -sm)"; echo; "#,
    r#"head -c "$2" >"$d/devtool" && test $(wc -c <"$d/devtool") = "$2" && "#,
    r#"chmod 700 "$d/devtool" && "$d/devtool" "$3""#,
);

/// The slowest connection that a copy is waited for.
const MIN_BYTES_PER_SECOND: u64 = 100_000;

impl Ssh {
    pub fn new(launcher: Launcher, remote_path: Option<&str>) -> Result<Self> {
        launcher.check()?;
        // The nodes of a job share their files, as srun itself assumes.
        let own = std::env::current_exe().unwrap_or_default();
        let usual = if launcher == Launcher::Slurm { own.to_str() } else { None };
        let program = remote_path.or(usual).unwrap_or("devtool");
        // The remote shell starts in the home directory, and must not take a name for an option.
        let path = match program.strip_prefix("~/") {
            Some(rest) => format!("./{rest}"),
            None if program.starts_with(['-', '+']) => format!("./{program}"),
            None => program.to_owned(),
        };
        let is_sound = !path.is_empty() && !path.contains(char::is_control);
        let quoted = shlex::try_quote(&path).ok().filter(|_| is_sound);
        let quoted = quoted.ok_or_else(|| Error::invalid("--remote-path is no usable path"))?;
        let command = if launcher == Launcher::Ssh {
            vec![format!("{quoted} {SERVE_ARGUMENT}")]
        } else {
            vec![path.clone(), SERVE_ARGUMENT.to_owned()]
        };
        Ok(Self { launcher, program: program.to_owned(), command, binary: None })
    }

    pub fn copying(launcher: Launcher) -> Result<Self> {
        launcher.check()?;
        let binary = own_program()
            .and_then(std::fs::read)
            .map_err(|cause| Error::io("reading devtool's own file", &cause))?;
        let format = r#"{"devtool_uname":"%s"}"#;
        let len = binary.len().to_string();
        let command = if launcher == Launcher::Ssh {
            vec![format!("sh -c '{RECEIVER}' sh '{format}' {len} {SERVE_ARGUMENT}")]
        } else {
            ["sh", "-c", RECEIVER, "sh", format, &len, SERVE_ARGUMENT].map(str::to_owned).to_vec()
        };
        Ok(Self {
            launcher,
            program: "the copy of devtool".to_owned(),
            command,
            binary: Some(binary.into()),
        })
    }

    /// What a message calls the program that holds the connection.
    pub fn name(&self) -> &'static str {
        self.launcher.name()
    }

    /// Logs in, and returns the far devtool with its first line.
    pub(crate) fn start<T: DeserializeOwned>(
        &self,
        host: &str,
        mut timeout: Duration,
    ) -> Result<(Process, T), String> {
        let words = [self.launcher.words(host), self.command.clone()].concat();
        let what = if self.launcher == Launcher::Ssh { ", OpenSSH's client" } else { "" };
        let mut ssh = Process::start(&words[0], &words[1..])
            .map_err(|cause| format!("cannot start {}{what}: {cause}", words[0]))?;
        if let Some(binary) = &self.binary {
            let System { devtool_uname: system } = self.first_line(&mut ssh, timeout)?;
            if !runs_on(&system) {
                // It removes its directory.
                ssh.close_input();
                ssh.wait_for_exit(Duration::from_secs(2));
                let (os, arch) = (std::env::consts::OS, std::env::consts::ARCH);
                return Err(format!(
                    "it is {system}, and this devtool is for {os} on {arch}; install one that is built for it"
                ));
            }
            timeout = timeout
                .saturating_add(Duration::from_secs(binary.len() as u64 / MIN_BYTES_PER_SECOND));
            ssh.send_in_background(binary.clone())
                .map_err(|cause| format!("cannot start a thread: {cause}"))?;
        }
        let hello = self.first_line(&mut ssh, timeout)?;
        Ok((ssh, hello))
    }

    fn first_line<T: DeserializeOwned>(
        &self,
        ssh: &mut Process,
        timeout: Duration,
    ) -> Result<T, String> {
        ssh.receive(Moment::now() + timeout)
            .map_err(|no_message| self.why_no_hello(ssh, &no_message, timeout))
    }

    fn why_no_hello(&self, ssh: &mut Process, no_message: &NoMessage, waited: Duration) -> String {
        let (exit_reason, program) = (ssh.exit_reason(no_message, waited), &self.program);
        let code = ssh.wait_for_exit(Duration::ZERO).and_then(|status| status.code());
        let last_output = last_output(ssh.take_stderr());
        let aside = last_output.as_ref().map(|line| format!(" ({line})")).unwrap_or_default();
        match (no_message, code) {
            (NoMessage::Interrupted, _) => "interrupted".to_owned(),
            (NoMessage::TimedOut, _) => format!("it {exit_reason}{aside}"),
            (_, Some(SSH_FAILED) | None) => {
                let cause = last_output.unwrap_or(format!("{} {exit_reason}", self.name()));
                match REMEDIES.iter().find(|(sign, _)| cause.contains(sign)) {
                    Some((_, remedy)) => format!("{}; {remedy}", cause.trim_end_matches('.')),
                    None => cause,
                }
            }
            (_, Some(SHELL_CANNOT_RUN)) if self.binary.is_some() => format!(
                "{program} cannot be run there{aside}; if its temporary directory is mounted noexec, set TMPDIR there"
            ),
            (_, Some(code))
                if self.binary.is_some()
                    && (code == SHELL_FOUND_NOTHING || aside.contains("GLIBC")) =>
            {
                format!(
                    "{program} needs a C library that the host lacks{aside}; copy a release archive's, which needs only glibc 2.28"
                )
            }
            (_, Some(SHELL_FOUND_NOTHING)) => {
                format!(
                    "{program} was not found there; install it, name it with --remote-path, or use --copy{aside}"
                )
            }
            (_, Some(SHELL_CANNOT_RUN)) => format!("{program} cannot be run there{aside}"),
            _ if self.launcher != Launcher::Ssh => {
                format!("{} did not start {program} there: it {exit_reason}{aside}", self.name())
            }
            _ => format!("{program} did not answer as devtool does: it {exit_reason}{aside}"),
        }
    }
}

/// `system` is as `uname -sm` gives it.
fn runs_on(system: &str) -> bool {
    let system = system
        .to_lowercase()
        .replace("darwin", "macos")
        .replace("arm64", "aarch64")
        .replace("amd64", "x86_64");
    system.replace("ppc64le", "powerpc64")
        == format!("{} {}", std::env::consts::OS, std::env::consts::ARCH)
}

/// The last line, and where that only says that the connection ended, the cause before it.
fn last_output(mut lines: Vec<String>) -> Option<String> {
    let last = lines.pop()?;
    let is_vague = |line: &&String| VAGUE_ENDINGS.iter().any(|start| line.starts_with(start));
    let cause = lines.iter().rev().find(|line| !is_vague(line)).filter(|_| is_vague(&&last));
    Some(cause.map_or(last.clone(), |cause| format!("{cause}; {last}")))
}
