//! Many hosts, a bounded number at a time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use super::interrupt::interrupted;
use super::platform;
use crate::error::{Error, Result};

/// Both ends of four pipes while an ssh starts, and what the host before it has yet to close.
const FILES_PER_HOST: usize = 10;
const FILES_OF_OUR_OWN: usize = 24;

/// Bounds the memory while nobody reads the output.
const QUEUED_EVENTS: usize = 256;

pub(crate) fn max_hosts_at_once() -> usize {
    platform::max_open_files()
        .map_or(usize::MAX, |files| files.saturating_sub(FILES_OF_OUR_OWN) / FILES_PER_HOST)
}

/// Makes sure that connections to so many hosts can be open at once.
pub(crate) fn make_room_for(hosts: usize) -> Result<()> {
    platform::allow_open_files(hosts * FILES_PER_HOST + FILES_OF_OUR_OWN);
    let most = max_hosts_at_once();
    if hosts > most {
        return Err(Error::invalid(format!(
            "the limit on open files allows {most} hosts at once; raise it with ulimit -n"
        )));
    }
    Ok(())
}

pub(crate) enum HostEvent<N, R> {
    Notice(N),
    Finished(R),
}

/// Calls `ask` for each host, and returns the results in the hosts' order: `None` for a host
/// whose turn had not come at an interruption. `on_event` is called on this thread.
pub(crate) fn for_each_host<N: Send, R: Send>(
    hosts: &[String],
    parallel: usize,
    ask: &(impl Fn(&str, &mut dyn FnMut(N)) -> R + Sync),
    on_event: &mut dyn FnMut(&str, HostEvent<N, &R>),
) -> Result<Vec<Option<R>>> {
    let mut results: Vec<Option<R>> = hosts.iter().map(|_| None).collect();
    let next = &AtomicUsize::new(0);
    std::thread::scope(|scope| {
        let (sender, events) = mpsc::sync_channel(QUEUED_EVENTS);
        let work = move || {
            loop {
                let nth = next.fetch_add(1, Ordering::Relaxed);
                let Some(host) = hosts.get(nth).filter(|_| !interrupted()) else { return };
                let send = |event| drop(sender.send((nth, event)));
                let result = ask(host, &mut |notice| send(HostEvent::Notice(notice)));
                send(HostEvent::Finished(result));
            }
        };
        let spawn = || std::thread::Builder::new().spawn_scoped(scope, work.clone());
        spawn().map_err(|cause| Error::io("starting a thread", &cause))?;
        // Where the system allows fewer threads or open files, the hosts only take longer.
        (1..parallel.min(hosts.len()).min(max_hosts_at_once())).for_each(|_| drop(spawn()));
        drop(work);
        for (nth, event) in events {
            let event = match event {
                HostEvent::Notice(notice) => HostEvent::Notice(notice),
                HostEvent::Finished(result) => HostEvent::Finished(&*results[nth].insert(result)),
            };
            on_event(&hosts[nth], event);
        }
        Ok::<_, Error>(())
    })?;
    Ok(results)
}
