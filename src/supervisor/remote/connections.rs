//! Keeps a connection to every host at once, for tests between them. Each connection has a thread,
//! so a host that hangs delays no other host's signs of life.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, Thread};
use std::time::Duration;

use super::client::{ask_and_stay, explain_loss, not_asked};
use super::logins::LoginTurns;
use super::messages::{Ending, Instruction, KEEP_ALIVE_EVERY, Reply, Step};
use crate::error::{Error, Result};
use crate::process::{Moment, interrupted};
use crate::supervisor::order::{Order, Response};
use crate::worker::{ChildProcess, NoMessage, Ssh};

/// A host may always be silent for this long, so that it can miss a few signs of life. A short
/// `--timeout` is meant for drivers.
const MIN_SILENCE_LIMIT: Duration = Duration::from_secs(5);

/// The time that a host gets to end its worker, and its launcher to close properly.
const CLOSING_TIME: Duration = Duration::from_secs(3);

pub(in crate::supervisor) enum HostNews {
    /// The host's response, which is always its first news. A host that has failed sends nothing
    /// more.
    Answered(Box<Response>),
    Invited(String),
    Ended(Box<Ending>),
    Stepped(Step),
    Lost {
        has_hung: bool,
        reason: String,
    },
}

/// The open connections. A host is named by its index in the list of hosts.
pub(in crate::supervisor) struct Connections {
    /// Each host's queue of instructions, with the thread that sends them.
    outboxes: Vec<(Sender<Instruction>, Thread)>,
    news: Receiver<(usize, HostNews)>,
}

impl Connections {
    /// Sends an instruction, and ignores a failure. The loss of a host comes as news of its own.
    pub fn send(&self, host: usize, instruction: Instruction) {
        let (outbox, thread) = &self.outboxes[host];
        let _ = outbox.send(instruction);
        thread.unpark();
    }

    /// Waits for news from any host, and returns it with the host's index. Returns `None` when all
    /// hosts are gone.
    pub fn next(&self) -> Option<(usize, HostNews)> {
        self.news.recv().ok()
    }
}

/// Gives `order` to each host, with at most `logins` logging in at a time, and calls `work`. Every
/// connection has ended when this returns.
pub(in crate::supervisor) fn with_connections<T>(
    ssh: &Ssh,
    hosts: &[&str],
    order: &Order,
    logins: usize,
    work: impl FnOnce(&Connections) -> T,
) -> Result<T> {
    let turns = &LoginTurns::new(logins.min(hosts.len()));
    let max_silence = order.timeout.max(MIN_SILENCE_LIMIT);
    thread::scope(|scope| {
        let (sender, news) = mpsc::channel();
        let mut connections = Connections { outboxes: Vec::new(), news };
        for (index, host) in hosts.iter().enumerate() {
            let (outbox, instructions) = mpsc::channel();
            let sender = sender.clone();
            let builder = thread::Builder::new().stack_size(512 << 10);
            let started = builder.spawn_scoped(scope, move || {
                let (response, connection) = log_in(ssh, host, order, turns);
                let _ = sender.send((index, HostNews::Answered(response.into())));
                if let Some(process) = connection {
                    run_connection(ssh, process, max_silence, &instructions, &|news| {
                        let _ = sender.send((index, news));
                    });
                }
            });
            let started = started.map_err(|cause| Error::io("starting a thread", &cause))?;
            connections.outboxes.push((outbox, started.thread().clone()));
        }
        drop(sender);
        Ok(work(&connections))
    })
}

fn log_in(
    ssh: &Ssh,
    host: &str,
    order: &Order,
    turns: &LoginTurns,
) -> (Response, Option<ChildProcess>) {
    let _turn = turns.wait_for_turn();
    if interrupted() {
        return (not_asked(order, host), None);
    }
    ask_and_stay(ssh, host, order, &mut |_| {})
}

/// Passes messages both ways for as long as they are needed, and then closes the connection.
fn run_connection(
    ssh: &Ssh,
    mut process: ChildProcess,
    max_silence: Duration,
    instructions: &Receiver<Instruction>,
    pass_on: &dyn Fn(HostNews),
) {
    if let Err(cause) = exchange_messages(&mut process, max_silence, instructions, pass_on) {
        let has_hung = matches!(cause, NoMessage::TimedOut);
        pass_on(HostNews::Lost {
            has_hung,
            reason: explain_loss(ssh, &mut process, &cause, max_silence),
        });
    }
    process.close_input();
    process.wait_for_exit(CLOSING_TIME);
}

/// Returns when no more instructions will come, or the host is lost.
fn exchange_messages(
    process: &mut ChildProcess,
    max_silence: Duration,
    instructions: &Receiver<Instruction>,
    pass_on: &dyn Fn(HostNews),
) -> Result<(), NoMessage> {
    let mut last_heard = Moment::now();
    let mut last_sent = Moment::now();
    loop {
        match instructions.try_recv() {
            Ok(instruction) => {
                process.send(&instruction);
                continue;
            }
            Err(TryRecvError::Disconnected) => return Ok(()),
            Err(TryRecvError::Empty) => {}
        }
        if last_sent.elapsed() >= KEEP_ALIVE_EVERY {
            process.send(&());
            last_sent = Moment::now();
        }
        let Some(reply) = process.try_receive(last_heard + max_silence) else {
            ChildProcess::wait_for_any();
            continue;
        };
        match reply? {
            Reply::Alive => {}
            Reply::Invited(invitation) => pass_on(HostNews::Invited(invitation)),
            Reply::Ended(ending) => pass_on(HostNews::Ended(ending)),
            Reply::Stepped(step) => pass_on(HostNews::Stepped(step)),
        }
        last_heard = Moment::now();
    }
}
