//! Reads the topology from sysctl. macOS cannot pin a thread; it takes a quality-of-service class.

use std::ffi::CString;

use super::topology::{Core, Topology};

fn sysctl(name: &str) -> Option<u64> {
    let name = CString::new(name).ok()?;
    // The machine is little-endian, so a 4-byte answer lands in the low half.
    let mut value = 0u64;
    let mut len = size_of::<u64>();
    // SAFETY: `len` is the size of `value`, and nothing is set.
    let status = unsafe {
        libc::sysctlbyname(
            name.as_ptr(),
            (&raw mut value).cast(),
            &mut len,
            std::ptr::null_mut(),
            0,
        )
    };
    (status == 0 && value > 0).then_some(value)
}

pub(super) fn topology() -> Topology {
    let mut topology = Topology {
        cache_line_bytes: sysctl("hw.cachelinesize").map(|bytes| bytes as u32),
        max_clock_hz: sysctl("hw.cpufrequency_max"),
        installed_threads: sysctl("hw.logicalcpu").map(|count| count as u32),
        installed_nodes: 1,
        ..Topology::default()
    };
    let prefixes = match sysctl("hw.nperflevels") {
        Some(levels) => (0..levels).map(|level| format!("hw.perflevel{level}")).collect(),
        None => vec!["hw".to_owned()],
    };
    for (class, prefix) in prefixes.iter().enumerate() {
        add_class(&mut topology, class as u8, prefix);
    }
    topology
}

/// Adds the cores and caches of one kind of core, whose sysctl names start with `prefix`.
fn add_class(topology: &mut Topology, class: u8, prefix: &str) {
    let Some(threads) = sysctl(&format!("{prefix}.logicalcpu")) else { return };
    let Some(physical) = sysctl(&format!("{prefix}.physicalcpu")) else { return };
    let first = topology.cores.len();
    for index in 0..threads as usize {
        topology.cores.push(Core {
            id: first + index,
            physical: first + index % physical as usize,
            node: 0,
            class,
        });
    }
    let l2_count = match sysctl(&format!("{prefix}.cpusperl2")) {
        Some(sharers) => threads.div_ceil(sharers),
        None => physical,
    };
    let l3_count = match sysctl(&format!("{prefix}.cpusperl3")) {
        Some(sharers) => threads.div_ceil(sharers),
        None => 1,
    };
    let caches =
        [(1, "l1dcachesize", physical), (2, "l2cachesize", l2_count), (3, "l3cachesize", l3_count)];
    for (level, size_name, count) in caches {
        if let Some(size_bytes) = sysctl(&format!("{prefix}.{size_name}")) {
            topology.add_caches(level, size_bytes, count as u32);
        }
    }
}

/// Asks for the fastest cores. It always returns `false`, since the thread may still move.
pub(crate) fn pin_thread(_cores: &[Core]) -> bool {
    // SAFETY: changes only the calling thread's scheduling class.
    unsafe {
        libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_USER_INTERACTIVE, 0)
    };
    false
}

pub(super) fn thread_cores() -> Option<Vec<Core>> {
    None
}
