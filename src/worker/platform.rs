//! Each system's way to isolate, end and describe a process.

use std::fs::File;
use std::io;
use std::process::{Child, Command, ExitStatus};

pub(crate) use system::*;

/// glibc reserves 64 MiB of address space for each thread that allocates, which under
/// `ulimit -v` soon leaves none for buffers.
pub(crate) fn limit_allocator_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if crate::host::HostMemory::address_space_is_limited() {
        // SAFETY: this only sets a parameter of the allocator.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

#[cfg(unix)]
mod system {
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileTypeExt;
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    use super::*;

    /// A group of its own keeps Ctrl-C from the child, and lets its helpers be ended with it.
    pub fn isolate(command: &mut Command) {
        command.process_group(0);
    }

    pub fn kill_with_helpers(child: &mut Child) {
        // SAFETY: the group is the one that `isolate` made.
        unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    }

    /// Ends this worker and its helpers at once. Exit handlers could wait on a hung driver.
    pub fn die() -> ! {
        // SAFETY: neither call takes a pointer. The group is only signalled by its own leader.
        unsafe {
            libc::killpg(libc::getpid(), libc::SIGKILL);
            libc::_exit(1)
        }
    }

    /// Takes standard output for the protocol, and points descriptor 1 at standard error.
    pub fn take_stdout() -> io::Result<File> {
        let private = io::stdout().as_fd().try_clone_to_owned()?;
        // SAFETY: both descriptors are open, and stay so.
        match unsafe { libc::dup2(2, 1) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(private.into()),
        }
    }

    /// A job in the background would be stopped if it took the terminal.
    pub fn is_in_foreground() -> bool {
        // SAFETY: neither call takes a pointer.
        unsafe { libc::tcgetpgrp(1) == libc::getpgrp() }
    }

    /// As Ctrl-Z does. It returns when the job goes on.
    pub fn suspend() {
        // Another thread may take the group's signal, and this one would run on meanwhile. So it
        // holds a signal of its own, which is discarded if the job was stopped and continued first.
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
    }

    pub fn is_told_to_end(status: ExitStatus) -> bool {
        use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
        matches!(
            status.signal(),
            Some(SIGHUP | SIGINT | SIGQUIT | SIGTERM | SIGUSR1 | SIGUSR2 | SIGXCPU)
        )
    }

    pub fn describe_exit(status: ExitStatus) -> String {
        let names = [
            (libc::SIGSEGV, "SIGSEGV"),
            (libc::SIGABRT, "SIGABRT"),
            (libc::SIGBUS, "SIGBUS"),
            (libc::SIGILL, "SIGILL"),
            (libc::SIGFPE, "SIGFPE"),
        ];
        match (status.signal(), status.code()) {
            (Some(libc::SIGKILL), _) => {
                format!("{}, perhaps for want of memory", crate::report::KILLED)
            }
            (Some(signal), _) => match names.iter().find(|(number, _)| *number == signal) {
                Some((_, name)) => format!("crashed with {name}"),
                None => format!("crashed with signal {signal}"),
            },
            (_, code) => format!("ended with status {}", code.unwrap_or(-1)),
        }
    }

    pub fn max_open_files() -> Option<usize> {
        // SAFETY: the call takes no pointer.
        usize::try_from(unsafe { libc::sysconf(libc::_SC_OPEN_MAX) }).ok()
    }

    /// Raises the soft limit on open files to this many, as far as the hard limit allows.
    pub fn allow_open_files(count: usize) {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is valid for both calls. A refusal leaves the limit as it was.
        unsafe {
            if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
                limit.rlim_cur = limit.rlim_cur.max(count as libc::rlim_t).min(limit.rlim_max);
                libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
            }
        }
    }

    /// A device such as `/dev/full` refuses even an empty write.
    pub fn check_stdout() -> io::Result<()> {
        let mut stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        if stdout.metadata()?.file_type().is_char_device() && !io::IsTerminal::is_terminal(&stdout)
        {
            return io::Write::write(&mut stdout, &[]).map(drop);
        }
        Ok(())
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::io::{AsHandle, AsRawHandle};
    use std::os::windows::process::CommandExt;

    use windows_sys::Win32::System::Console::{STD_OUTPUT_HANDLE, SetStdHandle};
    use windows_sys::Win32::System::Threading::{
        CREATE_NEW_PROCESS_GROUP, GetCurrentProcess, TerminateProcess,
    };

    use super::*;

    /// A group of its own keeps Ctrl-C from the child.
    pub fn isolate(command: &mut Command) {
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    }

    pub fn is_in_foreground() -> bool {
        true
    }

    /// Windows has no jobs to stop.
    pub fn suspend() {}

    pub fn kill_with_helpers(child: &mut Child) {
        let _ = child.kill();
    }

    /// Ends this worker at once. Exit handlers could wait on a hung driver.
    pub fn die() -> ! {
        // SAFETY: the call takes the process's own pseudo-handle.
        unsafe { TerminateProcess(GetCurrentProcess(), 1) };
        std::process::abort()
    }

    /// Takes standard output for the protocol, and points both the C library's and Windows'
    /// own at standard error.
    pub fn take_stdout() -> io::Result<File> {
        let private = io::stdout().as_handle().try_clone_to_owned()?;
        // SAFETY: both streams are open, and stay so.
        unsafe {
            libc::dup2(2, 1);
            SetStdHandle(STD_OUTPUT_HANDLE, io::stderr().as_raw_handle());
        }
        Ok(private.into())
    }

    pub fn is_told_to_end(status: ExitStatus) -> bool {
        status.code() == Some(windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT)
    }

    pub fn describe_exit(status: ExitStatus) -> String {
        match status.code().unwrap_or(-1) as u32 {
            code @ 0xC000_0000.. => format!("crashed with exception {code:#x}"),
            code => format!("ended with status {code}"),
        }
    }

    pub fn max_open_files() -> Option<usize> {
        None
    }

    pub fn allow_open_files(_count: usize) {}

    pub fn check_stdout() -> io::Result<()> {
        Ok(())
    }
}
