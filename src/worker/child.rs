//! A child process that can be waited for with a deadline, and that ends when it is dropped.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::lines::{read_lines, send_line};
use super::platform;
use crate::process::{Moment, interrupted};
use crate::report::NO_WORKER;
use crate::sync::lock;

/// The only argument of a worker. Its request comes on standard input.
pub(crate) const WORKER_ARGUMENT: &str = "__worker";

/// The longest sleep while waiting for output, and so how soon an interruption is noticed.
const TICK: Duration = Duration::from_millis(50);

/// The longest wait for a child to end. A process that is stuck in the kernel never ends.
const KILL_TIMEOUT: Duration = Duration::from_millis(500);

const MAX_QUEUED_LINES: usize = 64;
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_STDERR_LINE_BYTES: u64 = 400;
const MAX_STDERR_LINES: usize = 200;

/// The reason why no message came from a child.
pub(crate) enum NoMessage {
    Ended,
    TimedOut,
    Interrupted,
}

pub(crate) struct ChildProcess {
    child: Child,
    /// A thread that is writing in the background. It returns standard input when it is done.
    writer: Option<JoinHandle<Option<ChildStdin>>>,
    stdout_lines: Receiver<Vec<u8>>,
    /// The last lines of standard error.
    stderr_lines: Arc<Mutex<Vec<String>>>,
    stderr_reader: Option<JoinHandle<()>>,
    status: Option<ExitStatus>,
    /// The moment at which the child was first seen to have exited.
    exited_at: Option<Moment>,
    /// Whether the child survived being killed, so that nothing should wait for it again.
    is_given_up: bool,
}

/// Returns the path of the running program. If the file was replaced after this process started,
/// Linux still offers the old one.
pub(super) fn this_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(if path.exists() { path } else { "/proc/self/exe".into() })
}

/// Adds a line of standard error, and forgets the oldest line if there are too many.
fn keep_stderr_line(lines: &mut Vec<String>, line: &[u8]) {
    if lines.len() == MAX_STDERR_LINES {
        lines.remove(0);
    }
    lines.push(String::from_utf8_lossy(line.trim_ascii()).into_owned());
}

impl ChildProcess {
    pub fn start(program: impl AsRef<OsStr>, arguments: &[impl AsRef<OsStr>]) -> io::Result<Self> {
        Self::spawn(Command::new(program).args(arguments))
    }

    /// Starts this program as a worker, with more environment variables, and sends it a request.
    pub fn start_worker(
        request: &impl Serialize,
        variables: &[(&str, OsString)],
    ) -> Result<Self, String> {
        let started = this_program().and_then(|program| {
            Self::spawn(Command::new(program).arg(WORKER_ARGUMENT).envs(variables.iter().cloned()))
        });
        let mut process = started.map_err(|cause| format!("{NO_WORKER}: {cause}"))?;
        process.send(request);
        Ok(process)
    }

    fn spawn(command: &mut Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        platform::isolate(command);
        let (sender, stdout_lines) = mpsc::sync_channel(MAX_QUEUED_LINES);
        let mut process = Self {
            child: command.spawn()?,
            writer: None,
            stdout_lines,
            stderr_lines: Arc::default(),
            stderr_reader: None,
            status: None,
            exited_at: None,
            is_given_up: false,
        };
        let stdout = process.child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stderr = process.child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
        read_lines(stdout, MAX_MESSAGE_BYTES, move |line| sender.send(line).is_ok())?;
        let stderr_lines = process.stderr_lines.clone();
        let stderr_reader = read_lines(stderr, MAX_STDERR_LINE_BYTES, move |line| {
            keep_stderr_line(&mut lock(&stderr_lines), &line);
            true
        })?;
        process.stderr_reader = Some(stderr_reader);
        Ok(process)
    }

    /// Sends a message, and ignores a failure. A child that does not listen has ended, and
    /// [`receive`](Self::receive) will report that.
    pub fn send(&mut self, message: &impl Serialize) {
        if let Some(writer) = self.writer.take() {
            self.child.stdin = writer.join().ok().flatten();
        }
        if let Some(stdin) = &mut self.child.stdin {
            let _ = send_line(stdin, message);
        }
    }

    /// Sends more bytes than a pipe holds. A thread writes them, so that a child which does not
    /// read delays no deadline.
    pub fn send_in_background(&mut self, bytes: Arc<[u8]>) -> io::Result<()> {
        let stdin = self.child.stdin.take();
        let writer = thread::Builder::new().spawn(move || {
            let mut stdin = stdin?;
            stdin.write_all(&bytes).ok()?;
            Some(stdin)
        })?;
        self.writer = Some(writer);
        Ok(())
    }

    /// Tells the child to end. Its last messages can then be received despite an interruption.
    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// Returns the next line that parses as a `T`, or `None` if there is none yet. Other lines are
    /// noise, and are skipped.
    pub fn try_receive<T: DeserializeOwned>(
        &mut self,
        deadline: Moment,
    ) -> Option<Result<T, NoMessage>> {
        let is_input_open = self.child.stdin.is_some() || self.writer.is_some();
        if interrupted() && is_input_open {
            return Some(Err(NoMessage::Interrupted));
        }
        // The loop is bounded, so that endless noise cannot postpone the deadline.
        for _ in 0..MAX_QUEUED_LINES {
            let line = match self.stdout_lines.try_recv() {
                Ok(line) => line,
                Err(TryRecvError::Disconnected) => return Some(Err(NoMessage::Ended)),
                Err(TryRecvError::Empty) => return self.reason_to_stop_waiting(deadline).map(Err),
            };
            if let Ok(message) = serde_json::from_slice(&line) {
                return Some(Ok(message));
            }
        }
        if Moment::now() > deadline + KILL_TIMEOUT { Some(Err(NoMessage::TimedOut)) } else { None }
    }

    fn reason_to_stop_waiting(&mut self, deadline: Moment) -> Option<NoMessage> {
        self.wait_for_exit(Duration::ZERO);
        match self.exited_at {
            // A process that the child left behind can hold the pipe open.
            Some(exited_at) if exited_at.elapsed() >= KILL_TIMEOUT => Some(NoMessage::Ended),
            None if Moment::now() >= deadline => Some(NoMessage::TimedOut),
            _ => None,
        }
    }

    /// Sleeps until any child that this thread started has output, or for one tick at most.
    pub fn wait_for_any() {
        thread::park_timeout(TICK);
    }

    /// Waits for the next line that parses as a `T`.
    pub fn receive<T: DeserializeOwned>(&mut self, deadline: Moment) -> Result<T, NoMessage> {
        loop {
            match self.try_receive(deadline) {
                Some(received) => return received,
                None => Self::wait_for_any(),
            }
        }
    }

    /// Returns the child's exit status, or `None` if it still runs after `timeout`. When the child
    /// has exited, any process that it left behind is killed.
    pub fn wait_for_exit(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let start = Moment::now();
        let mut pause = Duration::from_micros(100);
        while self.status.is_none() {
            self.status = self.child.try_wait().ok().flatten();
            if self.status.is_some() {
                self.exited_at = Some(Moment::now());
                platform::kill_group(&mut self.child);
            } else if start.elapsed() >= timeout {
                break;
            } else {
                thread::sleep(pause);
                pause = (pause * 2).min(TICK / 10);
            }
        }
        self.status
    }

    /// Checks on the child without waiting, and kills it once the deadline has passed.
    pub fn has_ended_or_is_given_up(&mut self, deadline: Moment) -> bool {
        if Moment::now() >= deadline {
            self.kill();
        }
        self.is_given_up = Moment::now() > deadline + KILL_TIMEOUT;
        self.wait_for_exit(Duration::ZERO).is_some() || self.is_given_up
    }

    /// Returns whether the child ended by a signal with which a user, Slurm or systemd stops a job.
    pub fn was_told_to_end(&mut self) -> bool {
        self.wait_for_exit(KILL_TIMEOUT).is_some_and(platform::was_told_to_end)
    }

    pub fn kill(&mut self) {
        if self.status.is_none() {
            platform::kill_group(&mut self.child);
        }
    }

    /// Returns what the child has printed to standard error since the last call.
    pub fn take_stderr(&mut self) -> Vec<String> {
        let start = Moment::now();
        // The last lines of a child that has ended may still be in the pipe.
        while self.status.is_some() && self.is_reading_stderr() && start.elapsed() < KILL_TIMEOUT {
            thread::sleep(Duration::from_micros(200));
        }
        std::mem::take(&mut lock(&self.stderr_lines))
    }

    fn is_reading_stderr(&self) -> bool {
        self.stderr_reader.as_ref().is_some_and(|reader| !reader.is_finished())
    }

    /// Describes what became of the child, such as "crashed with SIGSEGV".
    pub fn exit_reason(&mut self, no_message: &NoMessage, waited: Duration) -> String {
        match no_message {
            NoMessage::Interrupted => "was interrupted".to_owned(),
            NoMessage::TimedOut => {
                format!("gave no answer within {}", humantime::format_duration(waited))
            }
            NoMessage::Ended => match self.wait_for_exit(KILL_TIMEOUT) {
                Some(status) => platform::describe_exit(status),
                None => "closed its output".to_owned(),
            },
        }
    }

    /// Describes what became of the child, and adds the last line that it printed.
    pub fn exit_reason_and_output(&mut self, no_message: &NoMessage, waited: Duration) -> String {
        let mut reason = self.exit_reason(no_message, waited);
        let stderr_lines = self.take_stderr();
        if let Some(line) = stderr_lines.last() {
            reason += &format!("; it last printed: {line}");
        }
        // The lines go back, since the caller may still want to show them all.
        *lock(&self.stderr_lines) = stderr_lines;
        reason
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        self.kill();
        if !self.is_given_up {
            self.wait_for_exit(KILL_TIMEOUT);
        }
    }
}
