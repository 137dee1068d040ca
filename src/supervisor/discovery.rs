//! Finds the machine's devices. Each backend and monitor gets a worker, and all run at once.

use std::collections::BTreeMap;
use std::time::Duration;

use super::order::Notice;
use super::workers::{Update, Workers};
use crate::device::Name;
use crate::dispatch::{self, BackendReply, Environment, Machine, MonitorReply};
use crate::executor::{Event, Request};
use crate::process::Moment;

/// The user is told of a driver that takes longer than this.
const SLOW_AFTER: Duration = Duration::from_secs(2);
const BORROWING_TIMEOUT: Duration = Duration::from_secs(10);

/// A request for one backend or monitor.
struct DriverQuery {
    name: &'static str,
    request: Request,
}

/// Asks the backends that the names need. After an interruption, the report is marked incomplete.
pub(crate) fn discover(
    names: &[Name],
    timeout: Duration,
    notify: &mut dyn FnMut(Notice),
) -> Machine {
    let queries = queries_for(names);
    let mut workers = Workers::new(timeout);
    let mut replies = BTreeMap::new();
    let mut slow_at = if SLOW_AFTER < timeout { Some(Moment::now() + SLOW_AFTER) } else { None };
    for (id, query) in queries.iter().enumerate() {
        if let Err(reason) = workers.start(id, &query.request) {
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
                for id in workers.pending() {
                    notify(Notice::Slow(queries[id].name.to_owned()));
                }
                slow_at = None;
                continue;
            }
            Update::Closed(..) => continue,
            Update::Interrupted => break,
        };
        replies.insert(id, reply);
        if let Some(mut process) = workers.remove(id) {
            // Each is killed now and waited for later, so that they all end at once.
            process.kill();
            for line in process.take_stderr() {
                notify(Notice::Printed(queries[id].name.to_owned(), line));
            }
            killed.push(process);
        }
    }
    let mut backends = Vec::new();
    let mut monitors = Vec::new();
    for (id, reply) in replies {
        let DriverQuery { name, request } = &queries[id];
        match reply {
            Ok(Event::Discovered(reply)) => backends.push(reply),
            Ok(Event::Readings(reply)) => monitors.push(reply),
            Ok(_) => {}
            Err(reason) if matches!(request, Request::Discover { .. }) => {
                backends.push(BackendReply::failed(name, reason));
            }
            Err(reason) => monitors.push(MonitorReply::failed(name, reason)),
        }
    }
    let is_complete = backends.len() + monitors.len() == queries.len();
    if is_complete {
        borrow_facts(&mut backends, timeout.min(BORROWING_TIMEOUT));
    }
    let mut machine = Machine::assemble(&backends, &monitors, &environment);
    machine.report.complete = is_complete;
    machine
}

/// Fills in the peaks of cards that were found through another API than their vendor's. A card has
/// the same peaks by every route, but only its vendor's API reports them.
fn borrow_facts(replies: &mut [BackendReply], timeout: Duration) {
    let mut workers = Workers::new(timeout);
    for (id, backend) in dispatch::backends_with_peaks(replies).into_iter().enumerate() {
        let request = Request::Discover { backend: backend.name().to_owned(), named: Vec::new() };
        // The user did not ask for this backend, so its failure costs only the peaks.
        let _ = workers.start(id, &request);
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
        if let Some(mut process) = workers.remove(id) {
            process.kill();
        }
    }
}

fn queries_for(names: &[Name]) -> Vec<DriverQuery> {
    let mut queries = Vec::new();
    for backend in dispatch::backends_for(names) {
        let name = backend.name();
        let named = dispatch::routes_in(names);
        let request = Request::Discover { backend: name.to_owned(), named };
        queries.push(DriverQuery { name, request });
    }
    for source in dispatch::sources(names) {
        let request = Request::Watch { monitor: source.name.to_owned() };
        queries.push(DriverQuery { name: source.name, request });
    }
    queries
}
