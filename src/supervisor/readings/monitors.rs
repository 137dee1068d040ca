//! Reads the monitors again and again. Each monitor has a worker that stays running.

use std::time::{Duration, Instant};

use crate::device::Name;
use crate::dispatch::{self, MonitorReply};
use crate::executor::{Cue, Event, Request};
use crate::report::BackendStatus;
use crate::supervisor::workers::{Update, Workers};

/// How long a monitor that failed is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(30);

struct MonitorState {
    name: &'static str,
    last_reply: Option<MonitorReply>,
    /// The time at which to start the monitor's worker. It is `None` if the worker is running, or
    /// the monitor is absent.
    start_at: Option<Instant>,
}

impl MonitorState {
    fn record(&mut self, reply: MonitorReply) {
        let has_failed = reply.monitor.status == BackendStatus::Failed && !is_working(&reply);
        self.start_at = if has_failed { Some(Instant::now() + RETRY_AFTER) } else { None };
        self.last_reply = Some(reply);
    }
}

/// Returns whether the monitor still gives readings. If one card fails, it still works for the
/// rest.
fn is_working(reply: &MonitorReply) -> bool {
    reply.monitor.status == BackendStatus::Ok || !reply.observations.is_empty()
}

pub(in crate::supervisor) struct MonitorWorkers {
    monitors: Vec<MonitorState>,
    workers: Workers,
}

impl MonitorWorkers {
    pub fn new(names: &[Name], timeout: Duration) -> Self {
        let mut monitors = Vec::new();
        for source in dispatch::sources(names) {
            monitors.push(MonitorState {
                name: source.name,
                last_reply: None,
                start_at: Some(Instant::now()),
            });
        }
        Self { monitors, workers: Workers::new(timeout) }
    }

    /// Returns the latest reply of each monitor. A monitor's first reply always includes health.
    pub fn read(&mut self, with_health: bool) -> Vec<MonitorReply> {
        for (id, monitor) in self.monitors.iter_mut().enumerate() {
            self.workers.cue(id, Cue::Read { with_health });
            if monitor.start_at.is_some_and(|due| due <= Instant::now()) {
                monitor.start_at = None;
                let request = Request::Watch { monitor: monitor.name.to_owned() };
                if let Err(reason) = self.workers.start(id, &request) {
                    monitor.record(MonitorReply::failed(monitor.name, reason));
                }
            }
        }
        while let Some(update) = self.workers.next(None) {
            let (id, reply) = match update {
                Update::Message(id, Event::Readings(reply)) => (id, reply),
                Update::Failed(id, failure) => {
                    let reason = format!("the driver {}", failure.reason);
                    (id, MonitorReply::failed(self.monitors[id].name, reason))
                }
                Update::Message(..) | Update::Closed(..) | Update::Due => continue,
                Update::Interrupted => break,
            };
            if is_working(&reply) {
                self.workers.pause(id);
            } else {
                self.workers.remove(id);
            }
            self.monitors[id].record(reply);
        }
        self.monitors.iter().filter_map(|monitor| monitor.last_reply.clone()).collect()
    }
}
