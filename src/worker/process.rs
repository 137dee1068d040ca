//! A child process that can be waited for with a deadline, and that ends with its handle.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::clock::Moment;
use super::interrupt::interrupted;
use super::platform;
use super::protocol::{self, Request, WORKER_ARGUMENT};
use crate::report::NO_WORKER;
use crate::sync::lock;

/// How soon an interruption is noticed.
const TICK: Duration = Duration::from_millis(50);

/// A process stuck in the kernel never ends, so nothing waits longer than this for it.
const KILL_TIMEOUT: Duration = Duration::from_millis(500);

const QUEUED_LINES: usize = 64;
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_STDERR_LINE_BYTES: u64 = 400;
const MAX_STDERR_LINES: usize = 200;

/// Why no message came.
pub(crate) enum NoMessage {
    Ended,
    TimedOut,
    Interrupted,
}

pub(crate) struct Process {
    child: Child,
    /// Holds standard input while it writes, and then gives it back.
    writer: Option<JoinHandle<Option<ChildStdin>>>,
    lines: Receiver<Vec<u8>>,
    /// The last lines of standard error.
    stderr_lines: Arc<Mutex<Vec<String>>>,
    stderr_reader: Option<JoinHandle<()>>,
    status: Option<ExitStatus>,
    /// When it was first seen to have exited.
    exited: Option<Moment>,
    /// Whether it outlived its killing, so that nothing should wait for it again.
    is_given_up: bool,
}

/// Wakes the calling thread after each line, and at the end.
fn read_lines(
    from: impl Read + Send + 'static,
    longest: u64,
    mut take: impl FnMut(Vec<u8>) -> bool + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let waiter = thread::current();
    thread::Builder::new().stack_size(128 << 10).spawn(move || {
        let mut reader = BufReader::new(from);
        loop {
            let mut line = Vec::new();
            let is_line =
                (&mut reader).take(longest).read_until(b'\n', &mut line).is_ok_and(|len| len > 0);
            if !is_line || (!line.trim_ascii().is_empty() && !take(line)) {
                break;
            }
            waiter.unpark();
        }
        drop(take);
        waiter.unpark();
    })
}

/// The file may have been replaced since this process started; Linux still has the old one.
pub(super) fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe().map(|path| if path.exists() { path } else { "/proc/self/exe".into() })
}

impl Process {
    pub fn start(program: impl AsRef<OsStr>, arguments: &[impl AsRef<OsStr>]) -> io::Result<Self> {
        Self::spawn(Command::new(program).args(arguments))
    }

    fn spawn(command: &mut Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        platform::isolate(command);
        let (sender, lines) = mpsc::sync_channel(QUEUED_LINES);
        let mut process = Self {
            child: command.spawn()?,
            writer: None,
            lines,
            stderr_lines: Arc::default(),
            stderr_reader: None,
            status: None,
            exited: None,
            is_given_up: false,
        };
        let pipes = process.child.stdout.take().zip(process.child.stderr.take());
        let (stdout, stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        read_lines(stdout, MAX_MESSAGE_BYTES, move |line| sender.send(line).is_ok())?;
        let stderr_lines = process.stderr_lines.clone();
        process.stderr_reader = Some(read_lines(stderr, MAX_STDERR_LINE_BYTES, move |line| {
            let mut stderr_lines = lock(&stderr_lines);
            if stderr_lines.len() == MAX_STDERR_LINES {
                stderr_lines.remove(0);
            }
            stderr_lines.push(String::from_utf8_lossy(line.trim_ascii()).into_owned());
            true
        })?);
        Ok(process)
    }

    /// A copy of this program, with a request on its way.
    pub fn worker(request: &Request, variables: &[(&str, OsString)]) -> Result<Self, String> {
        let started = own_program().and_then(|program| {
            Self::spawn(Command::new(program).arg(WORKER_ARGUMENT).envs(variables.iter().cloned()))
        });
        let mut process = started.map_err(|cause| format!("{NO_WORKER}: {cause}"))?;
        process.send(request);
        Ok(process)
    }

    /// A child that does not listen has ended, which `receive` will tell.
    pub fn send(&mut self, message: &impl Serialize) {
        if let Some(writer) = self.writer.take() {
            self.child.stdin = writer.join().ok().flatten();
        }
        let _ = self.child.stdin.as_mut().map(|stdin| protocol::send(stdin, message));
    }

    /// For more than a pipe holds, so that a child which does not read delays no deadline.
    pub fn send_in_background(&mut self, bytes: Arc<[u8]>) -> io::Result<()> {
        let stdin = self.child.stdin.take();
        let write = move || stdin.filter(|mut stdin| stdin.write_all(&bytes).is_ok());
        self.writer = Some(thread::Builder::new().spawn(write)?);
        Ok(())
    }

    /// Tells the child to end. Its last messages can then be received despite an interruption.
    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// The next line that is a `T`, or `None` if there is none yet. Other lines are noise.
    pub fn try_receive<T: DeserializeOwned>(
        &mut self,
        deadline: Moment,
    ) -> Option<Result<T, NoMessage>> {
        if interrupted() && (self.child.stdin.is_some() || self.writer.is_some()) {
            return Some(Err(NoMessage::Interrupted));
        }
        // Bounded, since endless noise must not put the deadline off.
        for _ in 0..QUEUED_LINES {
            match self.lines.try_recv().map(|line| serde_json::from_slice(&line)) {
                Ok(Ok(message)) => return Some(Ok(message)),
                Ok(Err(_)) => {}
                Err(TryRecvError::Disconnected) => return Some(Err(NoMessage::Ended)),
                Err(TryRecvError::Empty) => return self.why_no_line(deadline).map(Err),
            }
        }
        (Moment::now() > deadline + KILL_TIMEOUT).then_some(Err(NoMessage::TimedOut))
    }

    fn why_no_line(&mut self, deadline: Moment) -> Option<NoMessage> {
        self.wait_for_exit(Duration::ZERO);
        match self.exited {
            // A helper that the child left behind can hold the pipe open.
            Some(exited) => (exited.elapsed() >= KILL_TIMEOUT).then_some(NoMessage::Ended),
            None => (Moment::now() >= deadline).then_some(NoMessage::TimedOut),
        }
    }

    /// Sleeps until any process that this thread started has output, and briefly at most.
    pub fn wait_for_any() {
        thread::park_timeout(TICK);
    }

    /// As [`try_receive`](Self::try_receive), waiting for the answer.
    pub fn receive<T: DeserializeOwned>(&mut self, deadline: Moment) -> Result<T, NoMessage> {
        loop {
            match self.try_receive(deadline) {
                Some(received) => return received,
                None => Self::wait_for_any(),
            }
        }
    }

    pub fn wait_for_exit(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let (start, mut pause) = (Moment::now(), Duration::from_micros(100));
        while self.status.is_none() {
            self.status = self.child.try_wait().ok().flatten();
            if self.status.is_some() {
                self.exited = Some(Moment::now());
                platform::kill_with_helpers(&mut self.child);
            } else if start.elapsed() >= timeout {
                break;
            } else {
                thread::sleep(pause);
                pause = (pause * 2).min(TICK / 10);
            }
        }
        self.status
    }

    /// Looks without waiting, and kills the child once the deadline has passed.
    pub fn has_ended_or_is_given_up(&mut self, deadline: Moment) -> bool {
        if Moment::now() >= deadline {
            self.kill();
        }
        self.is_given_up = Moment::now() > deadline + KILL_TIMEOUT;
        self.wait_for_exit(Duration::ZERO).is_some() || self.is_given_up
    }

    /// Whether it has ended by a signal that a user, Slurm or systemd sends to stop a job.
    pub fn was_told_to_end(&mut self) -> bool {
        self.wait_for_exit(KILL_TIMEOUT).is_some_and(platform::is_told_to_end)
    }

    pub fn kill(&mut self) {
        if self.status.is_none() {
            platform::kill_with_helpers(&mut self.child);
        }
    }

    /// What the child has printed to standard error since this was last called.
    pub fn take_stderr(&mut self) -> Vec<String> {
        let start = Moment::now();
        // The last lines of a child that has ended may still be in the pipe.
        while self.status.is_some()
            && self.stderr_reader.as_ref().is_some_and(|r| !r.is_finished())
            && start.elapsed() < KILL_TIMEOUT
        {
            thread::sleep(Duration::from_micros(200));
        }
        std::mem::take(&mut lock(&self.stderr_lines))
    }

    /// What became of the child, such as "crashed with SIGSEGV".
    pub fn exit_reason(&mut self, no_message: &NoMessage, waited: Duration) -> String {
        match no_message {
            NoMessage::Interrupted => "was interrupted".to_owned(),
            NoMessage::TimedOut => {
                format!("gave no answer within {}", humantime::format_duration(waited))
            }
            NoMessage::Ended => self
                .wait_for_exit(KILL_TIMEOUT)
                .map_or("closed its output".to_owned(), platform::describe_exit),
        }
    }

    /// As [`exit_reason`](Self::exit_reason), with the last thing that it printed.
    pub fn exit_reason_and_output(&mut self, no_message: &NoMessage, waited: Duration) -> String {
        let (exit_reason, stderr_lines) =
            (self.exit_reason(no_message, waited), self.take_stderr());
        let last_output = stderr_lines
            .last()
            .map(|line| format!("; it last printed: {line}"))
            .unwrap_or_default();
        *lock(&self.stderr_lines) = stderr_lines;
        exit_reason + &last_output
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if !self.is_given_up {
            self.wait_for_exit(KILL_TIMEOUT);
        }
    }
}
