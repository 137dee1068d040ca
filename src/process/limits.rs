//! This process's limits on address space and on open files.

/// Limits the allocator to one arena under `ulimit -v`. Otherwise glibc reserves 64 MiB of address
/// space for each thread that allocates, which soon leaves none for buffers.
pub(crate) fn limit_allocator_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if crate::host::HostMemory::address_space_is_limited() {
        // SAFETY: this only sets a parameter of the allocator.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Returns how many files this process may have open, or `None` if it has no limit.
#[cfg(unix)]
pub(crate) fn max_open_files() -> Option<usize> {
    // SAFETY: the call takes no pointer.
    let limit = unsafe { libc::sysconf(libc::_SC_OPEN_MAX) };
    usize::try_from(limit).ok()
}

/// Raises the soft limit on open files to `count`, as far as the hard limit allows.
#[cfg(unix)]
pub(crate) fn allow_open_files(count: usize) {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for both calls. A refusal leaves the limit as it was.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.max(count as libc::rlim_t).min(limit.rlim_max);
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

#[cfg(windows)]
pub(crate) fn max_open_files() -> Option<usize> {
    None
}

#[cfg(windows)]
pub(crate) fn allow_open_files(_count: usize) {}
