//! Looks up the users and command lines of the processes that hold devices.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::device::DeviceInfo;
use crate::executor::{Event, Request};
use crate::report::ProcessCommand;
use crate::supervisor::workers::{Update, Workers};

/// The time limit for each process. It is short, because the readings wait for the answers.
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct ProcessCommands {
    /// The answer for each process id. `None` marks a process that gave no answer, and is not
    /// asked again.
    known: BTreeMap<u32, Option<ProcessCommand>>,
}

impl ProcessCommands {
    /// Forgets every answer, so that each process is asked again. Some processes rename themselves.
    pub fn forget_answers(&mut self) {
        self.known.retain(|_, answer| answer.is_none());
    }

    /// Returns the commands of the devices' processes. Only new processes are asked.
    pub fn look_up(&mut self, devices: &[DeviceInfo]) -> Vec<ProcessCommand> {
        let lists =
            devices.iter().filter_map(|device| device.readings.as_ref()?.processes.as_ref());
        // If a process has no name, its id may belong to another process on this side.
        let named = lists.flatten().filter(|process| process.name.is_some());
        let pids: BTreeSet<u32> = named.map(|process| process.pid).collect();
        self.known.retain(|pid, _| pids.contains(pid));
        let new: Vec<u32> = pids.into_iter().filter(|pid| !self.known.contains_key(pid)).collect();
        if !new.is_empty() {
            self.ask_about(new);
        }
        self.known.values().flatten().cloned().collect()
    }

    fn ask_about(&mut self, pids: Vec<u32>) {
        let mut workers = Workers::new(TIMEOUT);
        if workers.start(0, &Request::Commands { pids: pids.clone() }).is_err() {
            return;
        }
        for pid in pids {
            let Some(Update::Message(_, Event::Command(command))) = workers.next(None) else {
                self.known.insert(pid, None);
                return;
            };
            self.known.insert(pid, Some(command));
        }
    }
}
