//! Starts devtool on a host through `ssh` or another launcher, and explains why that failed.

use std::env::consts::{ARCH, OS};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::child::{ChildProcess, NoMessage, this_program};
use super::launcher::Launcher;
use crate::error::{Error, Result};
use crate::process::Moment;

/// The only argument of the remote devtool. Its order comes on standard input.
pub(crate) const SERVE_ARGUMENT: &str = "__serve";

const SSH_FAILED: i32 = 255;
const SHELL_CANNOT_RUN: i32 = 126;
const SHELL_FOUND_NOTHING: i32 = 127;

/// The beginnings of ssh's messages that say only that the connection ended, and not why.
const VAGUE_MESSAGES: [&str; 4] =
    ["Connection closed", "Disconnected from", "kex_exchange_identification", "stdio forwarding"];

/// Phrases in ssh's messages, each with the advice that is added to it.
const REMEDIES: [(&str, &str); 2] = [
    ("Permission denied", "devtool types no password, so use a key or an agent"),
    ("Host key verification failed", "log in once with ssh, and check the key"),
];

/// The way to start devtool on a host. The launcher is usually ssh, but may be any other.
pub(crate) struct Ssh {
    launcher: Launcher,
    /// The name of the remote program, as messages show it.
    program: String,
    /// The words that follow the launcher's. ssh gets one word, quoted for the remote user's shell.
    command: Vec<String>,
    /// The bytes of this program, if each host gets a copy.
    binary: Option<Arc<[u8]>>,
}

/// The first line from a host that is to get a copy.
#[derive(Deserialize)]
struct RemoteSystem {
    /// The output of `uname -sm` on the host.
    devtool_uname: String,
}

/// The script that receives a copy of devtool and runs it. It removes the copy when the run ends,
/// and the run ends when the connection closes. Any login shell passes the script on unchanged,
/// because it has no newline, single quote, backslash or exclamation mark.
const RECEIVER: &str = concat!(
    r#"d=$(mktemp -d "${TMPDIR:-/tmp}/devtool.XXXXXXXX") || exit 1; "#,
    r#"remove() { rm -rf "$d"; }; trap remove EXIT; trap exit HUP INT PIPE TERM; "#,
    r#"echo; printf "$1" "$(uname -sm)"; echo; "#,
    r#"head -c "$2" >"$d/devtool" && test $(wc -c <"$d/devtool") = "$2" && "#,
    r#"chmod 700 "$d/devtool" && "$d/devtool" "$3""#,
);

/// The timeout for sending a copy allows for a connection that is as slow as this.
const MIN_BYTES_PER_SECOND: u64 = 100_000;

impl Ssh {
    /// Prepares to run the devtool that is installed on each host.
    pub fn new(launcher: Launcher, remote_path: Option<&str>) -> Result<Self> {
        launcher.check()?;
        let local_path = std::env::current_exe().unwrap_or_default();
        // The nodes of a Slurm job share their files, as srun itself assumes.
        let default_path = if launcher == Launcher::Slurm { local_path.to_str() } else { None };
        let program = remote_path.or(default_path).unwrap_or("devtool");
        // The remote shell starts in the home directory, and must not take a name for an option.
        let path = match program.strip_prefix("~/") {
            Some(rest) => format!("./{rest}"),
            None if program.starts_with(['-', '+']) => format!("./{program}"),
            None => program.to_owned(),
        };
        let is_usable = !path.is_empty() && !path.contains(char::is_control);
        let quoted = match shlex::try_quote(&path) {
            Ok(quoted) if is_usable => quoted,
            _ => return Err(Error::invalid("--remote-path is not a usable path")),
        };
        let command = if launcher == Launcher::Ssh {
            vec![format!("{quoted} {SERVE_ARGUMENT}")]
        } else {
            vec![path.clone(), SERVE_ARGUMENT.to_owned()]
        };
        Ok(Self { launcher, program: program.to_owned(), command, binary: None })
    }

    /// Prepares to send a copy of this program to each host, and to run that.
    pub fn copying(launcher: Launcher) -> Result<Self> {
        launcher.check()?;
        let binary = this_program()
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

    /// Returns the name of the program that holds the connection, for use in messages.
    pub fn name(&self) -> &'static str {
        self.launcher.name()
    }

    /// Logs in, and returns the connection with the first line from the remote devtool.
    pub fn start<T: DeserializeOwned>(
        &self,
        host: &str,
        mut timeout: Duration,
    ) -> Result<(ChildProcess, T), String> {
        let words = [self.launcher.words(host), self.command.clone()].concat();
        let hint = if self.launcher == Launcher::Ssh { ", OpenSSH's client" } else { "" };
        let mut ssh = ChildProcess::start(&words[0], &words[1..])
            .map_err(|cause| format!("cannot start {}{hint}: {cause}", words[0]))?;
        if let Some(binary) = &self.binary {
            self.check_remote_system(&mut ssh, timeout)?;
            let time_to_copy = Duration::from_secs(binary.len() as u64 / MIN_BYTES_PER_SECOND);
            timeout = timeout.saturating_add(time_to_copy);
            ssh.send_in_background(binary.clone())
                .map_err(|cause| format!("cannot start a thread: {cause}"))?;
        }
        let hello = self.next_line(&mut ssh, timeout)?;
        Ok((ssh, hello))
    }

    /// Fails if a copy of this program would not run on the host.
    fn check_remote_system(&self, ssh: &mut ChildProcess, timeout: Duration) -> Result<(), String> {
        let RemoteSystem { devtool_uname: system } = self.next_line(ssh, timeout)?;
        if can_run_on(&system) {
            return Ok(());
        }
        // The script removes its directory when its input closes.
        ssh.close_input();
        ssh.wait_for_exit(Duration::from_secs(2));
        Err(format!(
            "it is {system}, and this devtool is for {OS} on {ARCH}; install one that is built for it"
        ))
    }

    fn next_line<T: DeserializeOwned>(
        &self,
        ssh: &mut ChildProcess,
        timeout: Duration,
    ) -> Result<T, String> {
        ssh.receive(Moment::now() + timeout)
            .map_err(|no_message| self.explain_failure(ssh, &no_message, timeout))
    }

    /// Explains why devtool did not start on the host, with a remedy if one is known.
    fn explain_failure(
        &self,
        ssh: &mut ChildProcess,
        no_message: &NoMessage,
        waited: Duration,
    ) -> String {
        let exit_reason = ssh.exit_reason(no_message, waited);
        let code = ssh.wait_for_exit(Duration::ZERO).and_then(|status| status.code());
        let last_output = last_output(ssh.take_stderr());
        let detail = match &last_output {
            Some(line) => format!(" ({line})"),
            None => String::new(),
        };
        match no_message {
            NoMessage::Interrupted => return "interrupted".to_owned(),
            NoMessage::TimedOut => return format!("it {exit_reason}{detail}"),
            NoMessage::Ended => {}
        }
        let program = &self.program;
        let is_copy = self.binary.is_some();
        match code {
            Some(SSH_FAILED) | None => {
                with_remedy(last_output.unwrap_or(format!("{} {exit_reason}", self.name())))
            }
            Some(SHELL_CANNOT_RUN) if is_copy => format!(
                "{program} cannot be run there{detail}; if its temporary directory is mounted noexec, set TMPDIR there"
            ),
            Some(code) if is_copy && (code == SHELL_FOUND_NOTHING || detail.contains("GLIBC")) => {
                format!(
                    "{program} needs a C library that the host lacks{detail}; copy a release archive's, which needs only glibc 2.28"
                )
            }
            Some(SHELL_FOUND_NOTHING) => format!(
                "{program} was not found there; install it, name it with --remote-path, or use --copy{detail}"
            ),
            Some(SHELL_CANNOT_RUN) => format!("{program} cannot be run there{detail}"),
            Some(_) if self.launcher == Launcher::Ssh => {
                format!("{program} did not answer as devtool does: it {exit_reason}{detail}")
            }
            Some(_) => {
                format!("{} did not start {program} there: it {exit_reason}{detail}", self.name())
            }
        }
    }
}

fn with_remedy(cause: String) -> String {
    for (phrase, remedy) in REMEDIES {
        if cause.contains(phrase) {
            return format!("{}; {remedy}", cause.trim_end_matches('.'));
        }
    }
    cause
}

/// Returns whether this program is built for the system whose `uname -sm` prints `uname`.
fn can_run_on(uname: &str) -> bool {
    let in_rust_terms = uname
        .to_lowercase()
        .replace("darwin", "macos")
        .replace("arm64", "aarch64")
        .replace("amd64", "x86_64")
        .replace("ppc64le", "powerpc64");
    in_rust_terms == format!("{OS} {ARCH}")
}

/// Returns the last line. If that says only that the connection ended, the cause is put before it.
fn last_output(mut lines: Vec<String>) -> Option<String> {
    let last = lines.pop()?;
    if is_vague(&last)
        && let Some(cause) = lines.iter().rfind(|line| !is_vague(line))
    {
        return Some(format!("{cause}; {last}"));
    }
    Some(last)
}

fn is_vague(line: &str) -> bool {
    VAGUE_MESSAGES.iter().any(|start| line.starts_with(start))
}
