//! Lets a shell stop and continue a process that must first restore the terminal.

use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use system::{catch_signals, is_in_foreground, suspend};

static WANTS_STOP: AtomicBool = AtomicBool::new(false);
static WAS_CONTINUED: AtomicBool = AtomicBool::new(false);

/// Returns whether a signal has asked for a stop since the last call.
pub(crate) fn wants_stop() -> bool {
    WANTS_STOP.swap(false, Ordering::Relaxed)
}

/// Returns whether the process was continued since the last call.
pub(crate) fn was_continued() -> bool {
    WAS_CONTINUED.swap(false, Ordering::Relaxed)
}

#[cfg(unix)]
mod system {
    use super::{Ordering, WANTS_STOP, WAS_CONTINUED};

    extern "C" fn handle(signal: libc::c_int) {
        let flag = if signal == libc::SIGTSTP { &WANTS_STOP } else { &WAS_CONTINUED };
        flag.store(true, Ordering::Relaxed);
    }

    pub fn catch_signals() {
        let handler = handle as *const () as libc::sighandler_t;
        // SAFETY: the handler only stores to an atomic.
        unsafe {
            libc::signal(libc::SIGTSTP, handler);
            libc::signal(libc::SIGCONT, handler);
            // These two would stop a background job again when it ends and restores the terminal.
            libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            libc::signal(libc::SIGTTIN, libc::SIG_IGN);
        }
    }

    /// Returns whether this job is in the foreground. A job in the background would be stopped if
    /// it took the terminal.
    pub fn is_in_foreground() -> bool {
        // SAFETY: neither call takes a pointer.
        unsafe { libc::tcgetpgrp(libc::STDOUT_FILENO) == libc::getpgrp() }
    }

    /// Stops the job as Ctrl-Z does, and returns when the job is continued.
    pub fn suspend() {
        // SAFETY: the default action installs no handler, and the call takes no pointer.
        unsafe { libc::signal(libc::SIGTSTP, libc::SIG_DFL) };
        // Another thread may take the group's signal, and this thread would run on meanwhile. So
        // this thread holds a blocked signal of its own. The system discards that signal if the
        // job was stopped and continued first.
        // SAFETY: the set is plain data, and is valid for each call.
        unsafe {
            let mut stop: libc::sigset_t = std::mem::zeroed();
            libc::sigemptyset(&mut stop);
            libc::sigaddset(&mut stop, libc::SIGTSTP);
            libc::pthread_sigmask(libc::SIG_BLOCK, &stop, std::ptr::null_mut());
            libc::raise(libc::SIGTSTP);
            libc::killpg(0, libc::SIGTSTP);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &stop, std::ptr::null_mut());
        }
        catch_signals();
    }
}

/// Windows has no jobs to stop.
#[cfg(windows)]
mod system {
    pub fn catch_signals() {}

    pub fn is_in_foreground() -> bool {
        true
    }

    pub fn suspend() {}
}
