//! Reading the monitors again and again, each in a worker that stays.

use std::time::{Duration, Instant};

use super::workers::{Update, Workers};
use crate::device::Name;
use crate::dispatch::{self, MonitorReply};
use crate::report::BackendStatus;
use crate::worker::protocol::{Cue, Event, Request};

/// How long a monitor that failed is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(30);

struct Monitor {
    name: &'static str,
    last_reply: Option<MonitorReply>,
    /// When to start its worker. `None` if that is running, or the monitor is absent.
    start_at: Option<Instant>,
}

impl Monitor {
    fn record(&mut self, reply: MonitorReply) {
        let has_failed = reply.monitor.status == BackendStatus::Failed && !is_working(&reply);
        self.start_at = has_failed.then(|| Instant::now() + RETRY_AFTER);
        self.last_reply = Some(reply);
    }
}

/// One card that fails leaves the monitor working for the rest.
fn is_working(reply: &MonitorReply) -> bool {
    reply.monitor.status == BackendStatus::Ok || !reply.observations.is_empty()
}

pub(crate) struct MonitorWorkers {
    monitors: Vec<Monitor>,
    workers: Workers,
}

impl MonitorWorkers {
    pub fn new(names: &[Name], timeout: Duration) -> Self {
        let monitor = |name| Monitor { name, last_reply: None, start_at: Some(Instant::now()) };
        let monitors = dispatch::sources(names).iter().map(|source| monitor(source.name)).collect();
        Self { monitors, workers: Workers::new(timeout) }
    }

    /// A monitor's first answer always has health.
    pub fn read(&mut self, with_health: bool) -> Vec<MonitorReply> {
        for (id, monitor) in self.monitors.iter_mut().enumerate() {
            self.workers.cue(id, Cue::Read { with_health });
            let request = Request::Watch { monitor: monitor.name.to_owned() };
            if monitor.start_at.take_if(|due| *due <= Instant::now()).is_some()
                && let Err(reason) = self.workers.start(id, &request)
            {
                monitor.record(MonitorReply::failed(monitor.name, reason));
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
            match is_working(&reply) {
                true => self.workers.pause(id),
                false => drop(self.workers.remove(id)),
            }
            self.monitors[id].record(reply);
        }
        self.monitors.iter().filter_map(|monitor| monitor.last_reply.clone()).collect()
    }
}
