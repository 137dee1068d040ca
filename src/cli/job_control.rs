//! Being stopped and continued by a shell, for a process that has a terminal to give back.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::worker::platform;

static WANTS_STOP: AtomicBool = AtomicBool::new(false);
static WAS_CONTINUED: AtomicBool = AtomicBool::new(false);

pub(super) fn catch_signals() {
    #[cfg(unix)]
    {
        extern "C" fn handle(signal: libc::c_int) {
            let flag = if signal == libc::SIGTSTP { &WANTS_STOP } else { &WAS_CONTINUED };
            flag.store(true, Ordering::Relaxed);
        }
        let handler = handle as *const () as libc::sighandler_t;
        // SAFETY: the handler only stores to an atomic.
        unsafe {
            libc::signal(libc::SIGTSTP, handler);
            libc::signal(libc::SIGCONT, handler);
            // These would stop a job in the background again, as it ends and gives the terminal back.
            libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            libc::signal(libc::SIGTTIN, libc::SIG_IGN);
        }
    }
}

/// Whether a signal has asked for a stop since the last call.
pub(super) fn wants_stop() -> bool {
    WANTS_STOP.swap(false, Ordering::Relaxed)
}

/// Whether the process was continued since the last call.
pub(super) fn was_continued() -> bool {
    WAS_CONTINUED.swap(false, Ordering::Relaxed)
}

/// Returns when the job goes on.
pub(super) fn stop() {
    // SAFETY: only a disposition is swapped.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGTSTP, libc::SIG_DFL);
    }
    platform::suspend();
    catch_signals();
}
