//! Reads the topology from `GetLogicalProcessorInformationEx`, and gets and sets threads' affinity.

use std::mem::offset_of;
use std::ptr::null_mut;

use windows_sys::Win32::System::SystemInformation::{
    CacheInstruction, GROUP_AFFINITY, GetLogicalProcessorInformationEx,
    LOGICAL_PROCESSOR_RELATIONSHIP, NUMA_NODE_RELATIONSHIP, RelationAll, RelationCache,
    RelationNumaNode, RelationProcessorCore, SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX as Record,
};
use windows_sys::Win32::System::Threading::{
    GetCurrentProcess, GetCurrentThread, GetProcessAffinityMask, GetThreadGroupAffinity,
    SetThreadGroupAffinity,
};

use super::topology::{Core, Topology};

const GROUP_CPUS: usize = usize::BITS as usize;

/// Returns each record with the masks that follow it. Only a NUMA node's masks mean anything, and
/// `Record` has room for only the first of them.
fn records() -> Vec<(Record, Vec<GROUP_AFFINITY>)> {
    let mut len = 0u32;
    // SAFETY: a null buffer only asks for the length.
    unsafe { GetLogicalProcessorInformationEx(RelationAll, null_mut(), &mut len) };
    // Records vary in length, so the last may be shorter than the type that it is read as.
    let mut buffer = vec![0u64; (len as usize + size_of::<Record>()).div_ceil(8)];
    // SAFETY: the buffer is aligned and holds at least `len` bytes.
    let status = unsafe {
        GetLogicalProcessorInformationEx(RelationAll, buffer.as_mut_ptr().cast(), &mut len)
    };
    if status == 0 {
        return Vec::new();
    }
    let mut records = Vec::new();
    let mut offset = 0;
    while offset < len as usize {
        // SAFETY: a whole `Record`, which is plain data, fits after any offset below `len`.
        let record = unsafe { buffer.as_ptr().byte_add(offset).cast::<Record>().read_unaligned() };
        let end = offset + (record.Size as usize).max(8);
        let first =
            offset + offset_of!(Record, Anonymous) + offset_of!(NUMA_NODE_RELATIONSHIP, Anonymous);
        let mut masks = Vec::new();
        for at in (first..end.min(len as usize)).step_by(size_of::<GROUP_AFFINITY>()) {
            // SAFETY: a mask is plain data and smaller than a `Record`, so it fits after any offset
            // below `len`.
            let mask =
                unsafe { buffer.as_ptr().byte_add(at).cast::<GROUP_AFFINITY>().read_unaligned() };
            masks.push(mask);
        }
        records.push((record, masks));
        offset = end;
    }
    records
}

fn cpus(affinity: GROUP_AFFINITY) -> impl Iterator<Item = usize> {
    let bits = (0..GROUP_CPUS).filter(move |bit| affinity.Mask >> bit & 1 == 1);
    bits.map(move |bit| usize::from(affinity.Group) * GROUP_CPUS + bit)
}

/// Returns the process's mask, if it was narrowed. A narrowed process lives in one group.
fn narrowed_mask() -> Option<usize> {
    let mut process = 0;
    let mut system = 0;
    // SAFETY: both masks are valid for the call to write.
    let known = unsafe { GetProcessAffinityMask(GetCurrentProcess(), &mut process, &mut system) };
    (known != 0 && process != 0 && process != system).then_some(process)
}

fn with_relation(
    records: &[(Record, Vec<GROUP_AFFINITY>)],
    relation: LOGICAL_PROCESSOR_RELATIONSHIP,
) -> impl Iterator<Item = &(Record, Vec<GROUP_AFFINITY>)> {
    records.iter().filter(move |(record, _)| record.Relationship == relation)
}

pub(super) fn topology() -> Topology {
    let records = records();

    let mut topology = Topology::default();
    for (physical, (record, _)) in with_relation(&records, RelationProcessorCore).enumerate() {
        // SAFETY: the relationship names the union's live member.
        let core = unsafe { record.Anonymous.Processor };
        // Windows gives the fastest cores the highest class.
        let class = u8::MAX - core.EfficiencyClass;
        topology.cores.extend(cpus(core.GroupMask[0]).map(|id| Core {
            id,
            physical,
            node: 0,
            class,
        }));
    }
    topology.installed_threads = Some(topology.cores.len() as u32).filter(|count| *count > 0);
    if let Some(mask) = narrowed_mask() {
        topology.cores.retain(|core| core.id < GROUP_CPUS && mask >> core.id & 1 == 1);
    }
    for (record, masks) in with_relation(&records, RelationNumaNode) {
        // SAFETY: the relationship names the union's live member.
        let node = unsafe { record.Anonymous.NumaNode.NodeNumber };
        let members: Vec<usize> = masks.iter().copied().flat_map(cpus).collect();
        topology.installed_nodes += 1;
        for core in topology.cores.iter_mut().filter(|core| members.contains(&core.id)) {
            core.node = node;
        }
    }
    for (record, _) in with_relation(&records, RelationCache) {
        // SAFETY: the relationship names the union's live member.
        let cache = unsafe { record.Anonymous.Cache };
        // SAFETY: both members of this union start with a mask, which is plain data.
        let mask = unsafe { cache.Anonymous.GroupMask };
        let usable = cpus(mask).any(|id| topology.cores.iter().any(|core| core.id == id));
        if usable && cache.Type != CacheInstruction {
            topology.add_caches(cache.Level, cache.CacheSize.into(), 1);
            topology.cache_line_bytes.get_or_insert(cache.LineSize.into());
        }
    }
    topology
}

/// Restricts the calling thread to those of the cores that are in the first one's group.
pub(crate) fn pin_thread(cores: &[Core]) -> bool {
    let Some(group) = cores.first().map(|core| core.id / GROUP_CPUS) else { return false };
    let in_group = cores.iter().filter(|core| core.id / GROUP_CPUS == group);
    let affinity = GROUP_AFFINITY {
        Mask: in_group.fold(0, |mask, core| mask | 1 << (core.id % GROUP_CPUS)),
        Group: group as u16,
        Reserved: [0; 3],
    };
    // SAFETY: `affinity` is valid, and the previous one is not asked for.
    unsafe { SetThreadGroupAffinity(GetCurrentThread(), &affinity, null_mut()) != 0 }
}

/// Returns the cores on which the calling thread may run.
pub(super) fn thread_cores() -> Option<Vec<Core>> {
    let mut affinity = GROUP_AFFINITY { Mask: 0, Group: 0, Reserved: [0; 3] };
    // SAFETY: `affinity` is valid for the call to write.
    let is_known = unsafe { GetThreadGroupAffinity(GetCurrentThread(), &mut affinity) } != 0;
    if !is_known {
        return None;
    }
    Some(cpus(affinity).map(|id| Core { id, ..Core::default() }).collect())
}
