//! Ctrl-C and similar signals only set a flag, so that finished work can still be saved.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// How long a process with nothing left to save may take to end by itself.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// How often a sleeping thread checks for an interruption.
const CHECK_EVERY: Duration = Duration::from_millis(200);

/// Makes Ctrl-C, SIGTERM and SIGHUP set the flag that [`interrupted`] reads.
pub(crate) fn catch_signals() {
    catch_with(interrupt);
}

/// Catches the same signals as [`catch_signals`], and exits after a grace period. This ends a
/// process that is stuck writing to a reader who never reads.
pub(crate) fn catch_signals_and_end() {
    catch_with(|| {
        interrupt();
        // The handler has a thread of its own, so it may sleep.
        std::thread::sleep(GRACE_PERIOD);
        std::process::exit(130);
    });
}

fn catch_with(handler: fn()) {
    #[cfg(unix)]
    let is_under_nohup = reset_hangup_signal() == libc::SIG_IGN;
    // If this fails, the signal ends the process, and its workers with it.
    let _ = ctrlc::set_handler(handler);
    #[cfg(unix)]
    if is_under_nohup {
        // SAFETY: ignoring a signal installs no handler, and the call takes no pointer.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    }
}

/// Gives SIGHUP its default action, and returns the action that it had.
#[cfg(unix)]
fn reset_hangup_signal() -> libc::sighandler_t {
    // SAFETY: the default action installs no handler, and the call takes no pointer.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_DFL) }
}

/// Catches the other signals that end a process. A process needs this if it must restore the
/// terminal before it ends.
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

/// Sleeps until `due`, and returns `true`. An interruption ends the sleep, and makes it `false`.
pub(crate) fn sleep_until(due: Instant) -> bool {
    while !interrupted() {
        let Some(time_left) = due.checked_duration_since(Instant::now()) else { break };
        std::thread::sleep(time_left.min(CHECK_EVERY));
    }
    !interrupted()
}

/// Asks everything in this process to stop, as Ctrl-C does.
pub(crate) fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub(crate) fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}
