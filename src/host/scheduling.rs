//! Whether this process had the CPU: pauses, its threads' own time, and others' use.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::sysroot::read;
use super::topology::Core;

static PAUSES: AtomicU64 = AtomicU64::new(0);

/// Starts to count this process's pauses. Only the program calls it, since a library must leave
/// signals alone.
#[cfg(feature = "cli")]
pub(crate) fn count_pauses() {
    #[cfg(unix)]
    {
        extern "C" fn count(_: libc::c_int) {
            PAUSES.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: the handler only adds to an atomic.
        unsafe { libc::signal(libc::SIGCONT, count as *const () as libc::sighandler_t) };
    }
}

/// Returns how often this process has been stopped and continued.
pub(crate) fn pauses() -> u64 {
    PAUSES.load(Ordering::Relaxed)
}

/// Returns the time that the calling thread has run.
#[cfg(unix)]
pub(crate) fn thread_time() -> Option<Duration> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the call to write.
    let is_known = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) } == 0;
    is_known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Returns `None`, since Windows counts a thread's time in ticks that are longer than a sample.
#[cfg(not(unix))]
pub(crate) fn thread_time() -> Option<Duration> {
    None
}

/// The time that some cores have spent so far, in Linux's ticks of 10 ms.
#[derive(Clone, Copy)]
pub(crate) struct CoreUse {
    all: f64,
    by_others: f64,
}

impl CoreUse {
    /// Fewer ticks than this tell too little.
    const MIN_TICKS: f64 = 20.0;

    pub fn read(cores: &[Core]) -> Option<Self> {
        // This very process's time is taken off, so neither is read under the sysroot.
        let machine = read("/proc/stat")?;
        let process = read("/proc/self/stat")?;
        // The user and system times are the 12th and 13th fields after the program's name.
        let (_, after_name) = process.rsplit_once(") ")?;
        let process_times = after_name.split(' ').skip(11).take(2);
        let process_ticks: f64 = process_times.flat_map(str::parse::<f64>).sum();
        let mut used = Self { all: 0.0, by_others: -process_ticks };
        for line in machine.lines() {
            let mut words = line.split(' ');
            let id = words.next()?.strip_prefix("cpu").and_then(|id| id.parse().ok());
            if cores.iter().any(|core| Some(core.id) == id) {
                // The fourth and fifth are idle time, and those after the eighth repeat others.
                let ticks: Vec<f64> = words.take(8).flat_map(str::parse).collect();
                let all: f64 = ticks.iter().sum();
                used.all += all;
                used.by_others += all - ticks.get(3..5)?.iter().sum::<f64>();
            }
        }
        Some(used)
    }

    /// Returns the share of the cores that other processes have taken since `before`.
    pub fn others_since(self, before: Self) -> Option<f64> {
        let ticks = self.all - before.all;
        (ticks >= Self::MIN_TICKS).then(|| (self.by_others - before.by_others) / ticks)
    }
}
