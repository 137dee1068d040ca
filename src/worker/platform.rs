//! Each operating system's way to isolate a child process, to end it, and to describe its end.

use std::fs::File;
use std::io;
use std::process::{Child, Command, ExitStatus};

pub(crate) use system::*;

#[cfg(unix)]
mod system {
    use std::os::fd::AsFd;
    use std::os::unix::process::{CommandExt, ExitStatusExt};

    use super::*;

    /// Gives the child a process group of its own. Ctrl-C then does not reach it, and the processes
    /// that it starts can be killed with it.
    pub fn isolate(command: &mut Command) {
        command.process_group(0);
    }

    /// Kills the child and the processes that it started.
    pub fn kill_group(child: &mut Child) {
        // SAFETY: the call takes no pointer, and the group is the one that `isolate` made.
        unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    }

    /// Ends this process and the group that it leads, at once. Exit handlers do not run, since they
    /// could wait on a hung driver.
    pub fn die() -> ! {
        // SAFETY: no call takes a pointer. A group is signalled only if this process leads it.
        unsafe {
            libc::killpg(libc::getpid(), libc::SIGKILL);
            libc::_exit(1)
        }
    }

    /// Returns standard output as a private file for messages. Whatever a driver prints to
    /// descriptor 1 then goes to standard error.
    pub fn take_stdout() -> io::Result<File> {
        let private = io::stdout().as_fd().try_clone_to_owned()?;
        // SAFETY: both descriptors are open, and they stay open.
        let outcome = unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
        if outcome == -1 {
            return Err(io::Error::last_os_error());
        }
        Ok(private.into())
    }

    pub fn was_told_to_end(status: ExitStatus) -> bool {
        use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
        matches!(
            status.signal(),
            Some(SIGHUP | SIGINT | SIGQUIT | SIGTERM | SIGUSR1 | SIGUSR2 | SIGXCPU)
        )
    }

    pub fn describe_exit(status: ExitStatus) -> String {
        let Some(signal) = status.signal() else {
            return format!("ended with status {}", status.code().unwrap_or(-1));
        };
        if signal == libc::SIGKILL {
            return format!("{}, perhaps because memory ran out", crate::report::KILLED);
        }
        let name = match signal {
            libc::SIGSEGV => "SIGSEGV",
            libc::SIGABRT => "SIGABRT",
            libc::SIGBUS => "SIGBUS",
            libc::SIGILL => "SIGILL",
            libc::SIGFPE => "SIGFPE",
            _ => return format!("crashed with signal {signal}"),
        };
        format!("crashed with {name}")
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

    /// Gives the child a process group of its own, so that Ctrl-C does not reach it.
    pub fn isolate(command: &mut Command) {
        command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    }

    /// Kills the child. On Windows this does not reach the processes that it started.
    pub fn kill_group(child: &mut Child) {
        let _ = child.kill();
    }

    /// Ends this process at once. Exit handlers do not run, since they could wait on a hung driver.
    pub fn die() -> ! {
        // SAFETY: the call takes the process's own pseudo-handle.
        unsafe { TerminateProcess(GetCurrentProcess(), 1) };
        std::process::abort()
    }

    /// Returns standard output as a private file for messages. Whatever a driver prints through
    /// the C library or through Windows then goes to standard error.
    pub fn take_stdout() -> io::Result<File> {
        let private = io::stdout().as_handle().try_clone_to_owned()?;
        // SAFETY: both streams are open, and they stay open.
        unsafe {
            libc::dup2(2, 1);
            SetStdHandle(STD_OUTPUT_HANDLE, io::stderr().as_raw_handle());
        }
        Ok(private.into())
    }

    pub fn was_told_to_end(status: ExitStatus) -> bool {
        status.code() == Some(windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT)
    }

    pub fn describe_exit(status: ExitStatus) -> String {
        match status.code().unwrap_or(-1) as u32 {
            code @ 0xC000_0000.. => format!("crashed with exception {code:#x}"),
            code => format!("ended with status {code}"),
        }
    }
}
