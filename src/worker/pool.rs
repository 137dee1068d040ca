//! Does some work for many hosts, on a limited number of them at a time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use crate::error::{Error, Result};
use crate::process::{allow_open_files, interrupted, max_open_files};

/// The open files that one host can need: both ends of four pipes while its ssh starts, and the
/// files that the previous host has not yet closed.
const FILES_PER_HOST: usize = 10;

/// The open files that are kept free for everything else.
const RESERVED_FILES: usize = 24;

/// This limit bounds the memory that is used while nobody reads the output.
const MAX_QUEUED_EVENTS: usize = 256;

/// Returns how many connections the limit on open files allows.
pub(crate) fn max_hosts_at_once() -> usize {
    match max_open_files() {
        Some(files) => files.saturating_sub(RESERVED_FILES) / FILES_PER_HOST,
        None => usize::MAX,
    }
}

/// Raises the limit on open files for `host_count` connections, or fails if that is not possible.
pub(crate) fn make_room_for(host_count: usize) -> Result<()> {
    allow_open_files(host_count * FILES_PER_HOST + RESERVED_FILES);
    let max_hosts = max_hosts_at_once();
    if host_count > max_hosts {
        return Err(Error::invalid(format!(
            "the limit on open files allows {max_hosts} hosts at once; raise it with ulimit -n"
        )));
    }
    Ok(())
}

/// News from one host: a notice `N` of its progress, or its result `R`.
pub(crate) enum HostEvent<N, R> {
    Notice(N),
    Finished(R),
}

/// Calls `ask` for each host, and returns the results in the order of the hosts. A host has no
/// result if an interruption came before its turn. `on_event` is called on this thread.
pub(crate) fn for_each_host<N: Send, R: Send>(
    hosts: &[String],
    parallel: usize,
    ask: &(impl Fn(&str, &mut dyn FnMut(N)) -> R + Sync),
    on_event: &mut dyn FnMut(&str, HostEvent<N, &R>),
) -> Result<Vec<Option<R>>> {
    let next_index = &AtomicUsize::new(0);
    let thread_count = parallel.min(hosts.len()).min(max_hosts_at_once()).max(1);
    thread::scope(|scope| {
        let (sender, events) = mpsc::sync_channel(MAX_QUEUED_EVENTS);
        for thread_index in 0..thread_count {
            let sender = sender.clone();
            let started = thread::Builder::new()
                .spawn_scoped(scope, move || ask_in_turn(hosts, next_index, ask, &sender));
            // Only one thread is needed. If the system refuses more, the hosts just take longer.
            if thread_index == 0 {
                started.map_err(|cause| Error::io("starting a thread", &cause))?;
            }
        }
        drop(sender);
        let mut results: Vec<Option<R>> = hosts.iter().map(|_| None).collect();
        for (index, event) in events {
            match event {
                HostEvent::Notice(notice) => on_event(&hosts[index], HostEvent::Notice(notice)),
                HostEvent::Finished(result) => {
                    on_event(&hosts[index], HostEvent::Finished(&result));
                    results[index] = Some(result);
                }
            }
        }
        Ok(results)
    })
}

/// Takes the next host and asks it, until none is left. Each event is sent with its host's index.
fn ask_in_turn<N, R>(
    hosts: &[String],
    next_index: &AtomicUsize,
    ask: &impl Fn(&str, &mut dyn FnMut(N)) -> R,
    events: &SyncSender<(usize, HostEvent<N, R>)>,
) {
    loop {
        let index = next_index.fetch_add(1, Ordering::Relaxed);
        if index >= hosts.len() || interrupted() {
            return;
        }
        let result = ask(&hosts[index], &mut |notice| {
            let _ = events.send((index, HostEvent::Notice(notice)));
        });
        let _ = events.send((index, HostEvent::Finished(result)));
    }
}
