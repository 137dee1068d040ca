//! A connection to every host at once, for tests between them. A thread tends each one, so a host
//! that hangs holds up no other's signs of life.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, Thread};
use std::time::Duration;

use super::client::{ask_and_stay, empty_report, failed, why_lost};
use super::messages::{Ending, Instruction, KEEP_ALIVE_EVERY, Reply, Step};
use crate::error::{Error, Result};
use crate::supervisor::order::{Order, Response};
use crate::sync::lock;
use crate::worker::{Moment, NoMessage, Process, Ssh, interrupted};

/// A short `--timeout` is meant for drivers, and a host has a few signs of life to miss.
const MIN_SILENCE: Duration = Duration::from_secs(5);

/// This lets a host end its worker, and its launcher close in good order.
const CLOSING: Duration = Duration::from_secs(3);

pub(in crate::supervisor) enum Heard {
    /// Every host says this first. If it has failed, it says nothing more.
    Answered(Box<Response>),
    Invited(String),
    Ended(Box<Ending>),
    Stepped(Step),
    Lost {
        has_hung: bool,
        reason: String,
    },
}

/// Hosts go by their place in the list.
pub(in crate::supervisor) struct Links {
    outboxes: Vec<(Sender<Instruction>, Thread)>,
    heard: Receiver<(usize, Heard)>,
}

impl Links {
    /// A host that is gone has said so, or is about to.
    pub fn send(&self, host: usize, instruction: Instruction) {
        let (outbox, thread) = &self.outboxes[host];
        let _ = outbox.send(instruction);
        thread.unpark();
    }

    /// Waits for any host. It is `None` when all are gone.
    pub fn next(&self) -> Option<(usize, Heard)> {
        self.heard.recv().ok()
    }
}

/// Gives `order` to each host, with at most `logins` logging in at a time, and calls `work`. Every
/// connection has ended when this returns.
pub(in crate::supervisor) fn with_links<T>(
    ssh: &Ssh,
    hosts: &[&str],
    order: &Order,
    logins: usize,
    work: impl FnOnce(&Links) -> T,
) -> Result<T> {
    let (give_turn, turns) = mpsc::channel();
    (0..logins.min(hosts.len())).for_each(|_| give_turn.send(()).unwrap_or_default());
    let turns = Mutex::new(turns);
    let log_in = |host: &str| {
        let _ = lock(&turns).recv();
        let answer = if interrupted() {
            (failed(empty_report(order), host, "interrupted before its turn".to_owned()), None)
        } else {
            ask_and_stay(ssh, host, order, &mut |_| {})
        };
        let _ = give_turn.send(());
        answer
    };
    thread::scope(|scope| {
        let (tell, heard) = mpsc::channel();
        let mut links = Links { outboxes: Vec::new(), heard };
        for (place, host) in hosts.iter().enumerate() {
            let (outbox, instructions) = mpsc::channel();
            let tell = tell.clone();
            let started =
                thread::Builder::new().stack_size(512 << 10).spawn_scoped(scope, move || {
                    let say = |heard| drop(tell.send((place, heard)));
                    let (response, connection) = log_in(host);
                    say(Heard::Answered(response.into()));
                    if let Some(process) = connection {
                        tend(ssh, process, order.timeout.max(MIN_SILENCE), &instructions, &say);
                    }
                });
            let started = started.map_err(|cause| Error::io("starting a thread", &cause))?;
            links.outboxes.push((outbox, started.thread().clone()));
        }
        drop(tell);
        Ok(work(&links))
    })
}

fn tend(
    ssh: &Ssh,
    mut process: Process,
    silence: Duration,
    instructions: &Receiver<Instruction>,
    say: &dyn Fn(Heard),
) {
    if let Err(cause) = converse(&mut process, silence, instructions, say) {
        let has_hung = matches!(cause, NoMessage::TimedOut);
        say(Heard::Lost { has_hung, reason: why_lost(ssh, &mut process, &cause, silence) });
    }
    process.close_input();
    process.wait_for_exit(CLOSING);
}

/// Returns when no more instructions will come, or the host is lost.
fn converse(
    process: &mut Process,
    silence: Duration,
    instructions: &Receiver<Instruction>,
    say: &dyn Fn(Heard),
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
        let Some(reply) = process.try_receive(last_heard + silence) else {
            Process::wait_for_any();
            continue;
        };
        match reply? {
            Reply::Alive => {}
            Reply::Invited(invitation) => say(Heard::Invited(invitation)),
            Reply::Ended(ending) => say(Heard::Ended(ending)),
            Reply::Stepped(step) => say(Heard::Stepped(step)),
        }
        last_heard = Moment::now();
    }
}
