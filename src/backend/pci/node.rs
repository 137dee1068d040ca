//! The machine around the cards: its identity, its memory's errors and the settings that slow it.

use std::path::{Path, PathBuf};

use super::bus::{BusCard, count_nvswitches};
use super::links::chain_of;
use super::xid::KernelLog;
use crate::device::{Node, RdmaPort};
use crate::host::sysroot::{self, entries, number, read};

pub(super) fn read_node(cards: &[BusCard], ports: Vec<RdmaPort>, log: Option<&KernelLog>) -> Node {
    let firmware = sysroot::path("sys/class/dmi/id");
    let words = ["sys_vendor", "product_name"].into_iter().filter_map(|f| read(firmware.join(f)));
    let model = words.collect::<Vec<_>>().join(" ").trim().to_owned();
    let uptime = read(sysroot::path("proc/uptime"));
    let has_nvidia = cards.iter().any(|card| card.vendor == "nvidia");
    let has_bus = sysroot::path("sys/bus/pci/devices").is_dir();
    let has_rdma = sysroot::path("sys/class/infiniband").is_dir();
    Node {
        server_model: (!model.is_empty()).then_some(model),
        server_serial: read(firmware.join("product_serial")).filter(|serial| !serial.is_empty()),
        is_virtual: is_virtual(),
        uptime_seconds: uptime.and_then(|text| text.split(' ').next()?.parse().ok()),
        nvswitches: has_bus.then(count_nvswitches),
        sxids: log.map(KernelLog::sxids),
        active_ports: has_rdma.then(|| ports.iter().filter(|port| port.is_active()).count() as u32),
        ports: has_rdma.then_some(ports),
        acs_bridges: acs_bridges(cards),
        gpudirect_rdma: if has_nvidia { has_gpudirect_rdma() } else { None },
        ..host_memory_errors()
    }
}

/// Returns the sums of the errors over the memory controllers that the kernel's EDAC drivers watch.
pub(crate) fn host_memory_errors() -> Node {
    let controllers = entries(sysroot::path("sys/devices/system/edac/mc"));
    Node {
        memory_corrected: sum_of_counts(&controllers, "ce_count"),
        memory_uncorrected: sum_of_counts(&controllers, "ue_count"),
        ..Node::default()
    }
}

fn sum_of_counts(controllers: &[PathBuf], file: &str) -> Option<u64> {
    let counts = controllers.iter().filter_map(|controller| number::<u64>(controller.join(file)));
    counts.reduce(u64::saturating_add)
}

/// Returns whether this is a virtual machine, for which only x86 has a flag. It reads only the
/// first processor's flags, since reading them all is slow.
fn is_virtual() -> Option<bool> {
    use std::io::{BufRead, BufReader};
    let file = BufReader::new(std::fs::File::open(sysroot::path("proc/cpuinfo")).ok()?);
    let flags =
        file.lines().map_while(Result::ok).take(64).find(|line| line.starts_with("flags"))?;
    Some(flags.split(' ').any(|flag| flag == "hypervisor"))
}

/// Returns whether a network port can reach a card's memory. A port reaches a card through NVIDIA's
/// peer memory module, or else through dma-buf, which only the open kernel module has.
fn has_gpudirect_rdma() -> Option<bool> {
    let modules = ["nvidia_peermem", "nv_peer_mem", "efa_nv_peermem"];
    if modules.iter().any(|name| sysroot::path("sys/module").join(name).exists()) {
        return Some(true);
    }
    Some(read(sysroot::path("proc/driver/nvidia/version"))?.contains("Open Kernel Module"))
}

/// Returns the switch ports above the cards that redirect traffic to the CPU. Returns `None` if a
/// switch's settings cannot be read.
fn acs_bridges(cards: &[BusCard]) -> Option<Vec<String>> {
    let mut bridges = Vec::new();
    for card in cards {
        let chain = chain_of(card);
        // Downstream ports alternate with upstream ones. The last is the CPU's own root port.
        for port in chain.iter().take(chain.len().saturating_sub(1)).skip(1).step_by(2) {
            if redirects_to_cpu(port)? {
                bridges.push(port.file_name()?.to_string_lossy().into_owned());
            }
        }
    }
    bridges.sort();
    bridges.dedup();
    Some(bridges)
}

/// Looks for the ACS capability in the extended part of a port's configuration space.
fn redirects_to_cpu(port: &Path) -> Option<bool> {
    const ACS: u32 = 0x000D;
    const REDIRECTS_REQUESTS_OR_COMPLETIONS: u32 = 0b1100;
    let config = std::fs::read(port.join("config")).ok()?;

    let mut at = 0x100;
    // The bound ends a list that a broken device has made into a circle.
    for _ in 0..1024 {
        let header = word_at(&config, at)?;
        if header & 0xFFFF == ACS {
            return Some(
                (word_at(&config, at + 4)? >> 16) & REDIRECTS_REQUESTS_OR_COMPLETIONS != 0,
            );
        }
        at = (header >> 20) as usize;
        if at < 0x100 {
            break;
        }
    }
    Some(false)
}

fn word_at(config: &[u8], offset: usize) -> Option<u32> {
    let bytes = config.get(offset..offset + 4)?;
    Some(u32::from_le_bytes(bytes.try_into().ok()?))
}
