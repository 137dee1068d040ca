//! Pinned threads that start together and are timed together.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::device::Timing;
use crate::error::{Error, Result};
use crate::host::{Core, pin_thread, thread_time};

/// The stacks are small, so that many threads fit under an address-space limit.
const STACK_BYTES: usize = 256 << 10;

/// Returns how many words of a buffer each thread owns. A share is whole cache lines, and the last
/// may be shorter.
pub(super) fn share_words(words: usize, threads: usize) -> usize {
    words.div_ceil(threads).next_multiple_of(16).max(16)
}

pub(super) struct TeamMember<'a> {
    pub index: usize,
    barrier: &'a Barrier,
}

impl TeamMember<'_> {
    /// Waits until every member has called this as often.
    pub fn meet(&self) {
        self.barrier.wait();
    }
}

/// A barrier that spins, since waking from a sleep takes longer than a short kernel does.
struct Barrier {
    members: usize,
    arrivals: AtomicUsize,
    /// Whether a member failed to start, and so will never arrive.
    abandoned: AtomicBool,
}

impl Barrier {
    /// Waits for all members. Returns `false` if one of them will never arrive.
    fn wait(&self) -> bool {
        let goal =
            (self.arrivals.fetch_add(1, Ordering::AcqRel) + 1).next_multiple_of(self.members);
        while self.arrivals.load(Ordering::Acquire) < goal {
            if self.abandoned.load(Ordering::Relaxed) {
                return false;
            }
            thread::yield_now();
        }
        true
    }
}

/// The times of one thread's part of a run.
struct ThreadTimes {
    start: Instant,
    end: Instant,
    /// The time that the thread spent on a core, if the system reports it.
    ran: Option<Duration>,
}

/// Runs one thread's work once all have started. Returns `None` if the run was abandoned.
fn run_member(
    member: TeamMember<'_>,
    core: Core,
    work: &impl Fn(TeamMember<'_>),
) -> Option<ThreadTimes> {
    pin_thread(&[core]);
    if !member.barrier.wait() {
        return None;
    }
    let ran_before = thread_time();
    let start = Instant::now();
    work(member);
    let end = Instant::now();
    let ran = match (thread_time(), ran_before) {
        (Some(after), Some(before)) => Some(after - before),
        _ => None,
    };
    Some(ThreadTimes { start, end, ran })
}

/// Runs `work` on every core, timed from the first start to the last finish.
pub(super) fn run(cores: &[Core], work: impl Fn(TeamMember<'_>) + Sync) -> Result<Timing> {
    let barrier =
        Barrier { members: cores.len(), arrivals: AtomicUsize::new(0), abandoned: false.into() };
    let work = &work;
    let spans = thread::scope(|scope| {
        let mut threads = Vec::new();
        for (index, &core) in cores.iter().enumerate() {
            let member = TeamMember { index, barrier: &barrier };
            let builder = thread::Builder::new().name("kernel".to_owned()).stack_size(STACK_BYTES);
            match builder.spawn_scoped(scope, move || run_member(member, core, work)) {
                Ok(thread) => threads.push(thread),
                Err(cause) => {
                    barrier.abandoned.store(true, Ordering::Relaxed);
                    let count = cores.len();
                    return Err(Error::unavailable(format!(
                        "cannot start {count} threads: {cause}"
                    )));
                }
            }
        }
        let spans: Option<Vec<_>> = threads.into_iter().map(|thread| thread.join().ok()?).collect();
        spans.ok_or_else(|| Error::driver("a measuring thread died"))
    })?;
    let start = spans.iter().map(|span| span.start).min().unwrap_or_else(Instant::now);
    let host_seconds =
        spans.iter().map(|span| (span.end - start).as_secs_f64()).fold(0.0, f64::max);
    // A thread that starts late was kept waiting too.
    let waits = spans.iter().filter_map(|span| (span.end - start).checked_sub(span.ran?));
    let waited_seconds = waits.max().unwrap_or_default().as_secs_f64();
    Ok(Timing { host_seconds, device_seconds: None, waited_seconds })
}
