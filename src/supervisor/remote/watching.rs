//! Runs `watch --host`, with a connection to every host at once for as long as it takes.

use std::time::{Duration, Instant};

use super::client::ask;
use super::logins::LoginTurns;
use crate::error::{Error, Result};
use crate::process::{interrupted, sleep_until};
use crate::report::{Report, Snapshot};
use crate::supervisor::order::{Exit, Notice, Order, Task};
use crate::worker::{HostEvent, Ssh, for_each_host, max_hosts_at_once};

const RETRY_AFTER: Duration = Duration::from_secs(30);

/// Watches all hosts, of which at most `logins` log in at a time. A host's failure comes as a
/// snapshot without devices.
pub(crate) fn watch_all(
    ssh: &Ssh,
    hosts: &[String],
    order: &Order,
    logins: usize,
    notify: &mut dyn FnMut(&str, Notice),
) -> Result<Exit> {
    let max_hosts = max_hosts_at_once();
    if hosts.len() > max_hosts {
        return Err(Error::invalid(format!(
            "the limit on open files allows watching {max_hosts} hosts; raise it with ulimit -n"
        )));
    }
    let turns = LoginTurns::new(logins.min(hosts.len()));
    let exits = for_each_host(
        hosts,
        hosts.len(),
        &|host, notify| watch_host(ssh, host, order, &turns, notify),
        &mut |host, event| {
            if let HostEvent::Notice(notice) = event {
                notify(host, notice);
            }
        },
    )?;
    Ok(exits.into_iter().flatten().max().unwrap_or(Exit::Done))
}

/// Watches one host. A watch without an end connects again when the host is lost.
fn watch_host(
    ssh: &Ssh,
    host: &str,
    order: &Order,
    turns: &LoginTurns,
    notify: &mut dyn FnMut(Notice),
) -> Exit {
    let is_endless = matches!(&order.task, Task::Watch(options) if options.count.is_none());
    let mut has_sampled = false;
    loop {
        let mut turn = Some(turns.wait_for_turn());
        if interrupted() {
            return Exit::Interrupted;
        }
        let response = ask(ssh, host, order, &mut |notice| {
            // The first notice shows that the login is over.
            drop(turn.take());
            has_sampled |= matches!(notice, Notice::Sampled(_));
            notify(notice);
        });
        drop(turn);
        if interrupted() || !response.report.host.has_failed() {
            return response.exit;
        }
        let report = Report { host: response.report.host, ..Report::new() };
        notify(Notice::Sampled(Snapshot::now(report, Vec::new()).into()));
        // A host that once answered may be rebooting. Any other is more likely a mistake.
        if !is_endless || !has_sampled {
            return response.exit;
        }
        let has_waited = sleep_until(Instant::now() + RETRY_AFTER);
        if !has_waited {
            return response.exit;
        }
    }
}
