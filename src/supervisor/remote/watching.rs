//! `watch --host`: a connection to every host at once, for as long as it takes.

use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use super::client::ask;
use crate::error::{Error, Result};
use crate::report::{Report, Snapshot};
use crate::supervisor::order::{Exit, Notice, Order, Task};
use crate::sync::lock;
use crate::worker::{HostEvent, Ssh, for_each_host, interrupted, max_hosts_at_once, sleep_until};

const RETRY_AFTER: Duration = Duration::from_secs(30);

/// At most `logins` hosts log in at a time. A host's failure comes as a snapshot without devices.
pub(crate) fn watch_all(
    ssh: &Ssh,
    hosts: &[String],
    order: &Order,
    logins: usize,
    notify: &mut dyn FnMut(&str, Notice),
) -> Result<Exit> {
    let most = max_hosts_at_once();
    if hosts.len() > most {
        return Err(Error::invalid(format!(
            "the limit on open files allows watching {most} hosts; raise it with ulimit -n"
        )));
    }
    let (give_turn, turns) = mpsc::channel();
    (0..logins.min(hosts.len())).for_each(|_| give_turn.send(()).unwrap_or_default());
    let turns = Mutex::new(turns);
    let is_endless = matches!(&order.task, Task::Watch(options) if options.count.is_none());
    let watch = |host: &str, notify: &mut dyn FnMut(Notice)| {
        let mut has_sampled = false;
        loop {
            let mut turn = lock(&turns).recv().ok();
            if interrupted() {
                turn.map(|turn| give_turn.send(turn));
                return Exit::Interrupted;
            }
            let response = ask(ssh, host, order, &mut |notice| {
                turn.take().map(|turn| give_turn.send(turn));
                has_sampled |= matches!(notice, Notice::Sampled(_));
                notify(notice);
            });
            turn.map(|turn| give_turn.send(turn));
            if interrupted() || !response.report.host.has_failed() {
                return response.exit;
            }
            let report = Report { host: response.report.host, ..Report::new() };
            notify(Notice::Sampled(Snapshot::now(report, Vec::new()).into()));
            // A host that once answered may be rebooting. Any other is likelier a mistake.
            if !(is_endless && has_sampled && sleep_until(Instant::now() + RETRY_AFTER)) {
                return response.exit;
            }
        }
    };
    let exits = for_each_host(hosts, hosts.len(), &watch, &mut |host, event| {
        if let HostEvent::Notice(notice) = event {
            notify(host, notice);
        }
    })?;
    Ok(exits.into_iter().flatten().fold(Exit::Done, Exit::max))
}
