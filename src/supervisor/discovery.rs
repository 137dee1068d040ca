//! Discovery, with one worker for each backend and monitor, all at once.

use std::collections::BTreeMap;
use std::time::Duration;

use super::order::Notice;
use super::workers::{Update, Workers};
use crate::device::Name;
use crate::dispatch::{self, BackendReply, Environment, Machine, MonitorReply};
use crate::worker::Moment;
use crate::worker::protocol::{Event, Request};

const SLOW_AFTER: Duration = Duration::from_secs(2);
const BORROWING_TIMEOUT: Duration = Duration::from_secs(10);

/// Asks the backends that the names need. If interrupted, the report says that it is incomplete.
pub(crate) fn discover(
    names: &[Name],
    timeout: Duration,
    notify: &mut dyn FnMut(Notice),
) -> Machine {
    let requests = requests(names);
    let (mut workers, mut replies) = (Workers::new(timeout), BTreeMap::new());
    let mut slow_at = (SLOW_AFTER < timeout).then(|| Moment::now() + SLOW_AFTER);
    for (id, (_, request)) in requests.iter().enumerate() {
        if let Err(reason) = workers.start(id, request) {
            replies.insert(id, Err(reason));
        }
    }
    let environment = Environment::read();
    let mut killed = Vec::new();
    while let Some(update) = workers.next(slow_at) {
        let (id, reply) = match update {
            Update::Message(id, event) => (id, Ok(event)),
            Update::Failed(id, failure) => (id, Err(format!("the driver {}", failure.reason))),
            Update::Due => {
                workers.pending().for_each(|id| notify(Notice::Slow(requests[id].0.to_owned())));
                slow_at = None;
                continue;
            }
            Update::Closed(..) => continue,
            Update::Interrupted => break,
        };
        replies.insert(id, reply);
        if let Some(mut process) = workers.remove(id) {
            // Killed now and waited for later, so that they all end at once.
            process.kill();
            for line in process.take_stderr() {
                notify(Notice::Printed(requests[id].0.to_owned(), line));
            }
            killed.push(process);
        }
    }
    let (mut backends, mut monitors) = (Vec::new(), Vec::new());
    for (id, reply) in replies {
        match (reply, &requests[id]) {
            (Ok(Event::Discovered(reply)), _) => backends.push(reply),
            (Ok(Event::Readings(reply)), _) => monitors.push(reply),
            (Ok(_), _) => {}
            (Err(reason), (name, Request::Discover { .. })) => {
                backends.push(BackendReply::failed(name, reason))
            }
            (Err(reason), (name, _)) => monitors.push(MonitorReply::failed(name, reason)),
        }
    }
    if backends.len() + monitors.len() == requests.len() {
        borrow_facts(&mut backends, timeout.min(BORROWING_TIMEOUT));
    }
    let mut machine = Machine::assemble(&backends, &monitors, &environment);
    machine.report.complete = backends.len() + monitors.len() == requests.len();
    machine
}

/// A card has the same peaks by every route, though only its vendor's own API tells them.
fn borrow_facts(replies: &mut [BackendReply], timeout: Duration) {
    let mut workers = Workers::new(timeout);
    for (id, backend) in dispatch::backends_with_peaks(replies).into_iter().enumerate() {
        // The user did not ask for this backend, so its failure costs only the peaks.
        let _ = workers.start(
            id,
            &Request::Discover { backend: backend.name().to_owned(), named: Vec::new() },
        );
    }
    while let Some(update) = workers.next(None) {
        let id = match update {
            Update::Message(id, Event::Discovered(reply)) => {
                dispatch::borrow_facts(replies, &reply.found);
                id
            }
            Update::Message(id, _) | Update::Failed(id, _) | Update::Closed(id, _) => id,
            Update::Due | Update::Interrupted => break,
        };
        workers.remove(id).iter_mut().for_each(|process| process.kill());
    }
}

/// Each with the name of its backend or monitor.
fn requests(names: &[Name]) -> Vec<(&'static str, Request)> {
    let mut requests = Vec::new();
    for name in dispatch::backends_for(names).iter().map(|backend| backend.name()) {
        let named = dispatch::routes_in(names);
        requests.push((name, Request::Discover { backend: name.to_owned(), named }));
    }
    for source in dispatch::sources(names) {
        requests.push((source.name, Request::Watch { monitor: source.name.to_owned() }));
    }
    requests
}
