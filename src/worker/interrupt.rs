//! Ctrl-C and its kin set a flag, so that what was finished can still be written.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// How long a process with nothing left to save may take to end by itself.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) fn catch_signals() {
    catch_with(interrupt);
}

/// Catches the same signals, and ends a process that is stuck writing to a reader who never reads.
pub(crate) fn catch_signals_and_end() {
    catch_with(|| {
        interrupt();
        // The handler has a thread of its own.
        std::thread::sleep(GRACE);
        std::process::exit(130);
    });
}

fn catch_with(handler: fn()) {
    // SAFETY: only dispositions are swapped.
    #[cfg(unix)]
    let under_nohup = unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) } == libc::SIG_IGN;
    // Without a handler the signal ends the process, and the workers with it.
    let _ = ctrlc::set_handler(handler);
    #[cfg(unix)]
    if under_nohup {
        // SAFETY: as above.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    }
}

/// The others by which a process is told to end, for one that has a terminal to give back.
pub(crate) fn catch_rare_signals() {
    #[cfg(unix)]
    for signal in [
        libc::SIGQUIT,
        libc::SIGUSR1,
        libc::SIGUSR2,
        libc::SIGALRM,
        libc::SIGVTALRM,
        libc::SIGPROF,
        libc::SIGXCPU,
    ] {
        extern "C" fn handle(_: libc::c_int) {
            interrupt();
        }
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::signal(signal, handle as *const () as libc::sighandler_t) };
    }
}

/// `false` if it was interrupted.
pub(crate) fn sleep_until(due: Instant) -> bool {
    while let Some(left) = due.checked_duration_since(Instant::now()).filter(|_| !interrupted()) {
        std::thread::sleep(left.min(Duration::from_millis(200)));
    }
    !interrupted()
}

pub(crate) fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub(crate) fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}
