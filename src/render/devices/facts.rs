//! The facts that `info` and a support ticket show about a device, one to a row.

use crate::device::{Cache, CpuInfo, DeviceInfo, DeviceKind, Health, Readings};
use crate::render::wording::words::{device_kind, or_unknown, percent};
use crate::units::{format_bytes, format_decimal};

/// The devices for which a row has a meaning. For the others it shows a dash.
#[derive(Clone, Copy)]
pub(crate) enum For {
    All,
    Processors,
    Accelerators,
    Gpus,
    Cpu,
    Disks,
    /// The devices that have a value for the row.
    Known,
}

/// A row's title, the devices that it applies to, and the function that reads its value.
pub(crate) type DeviceFact = (&'static str, For, fn(&DeviceInfo) -> Option<String>);

pub(crate) fn all() -> impl Iterator<Item = &'static DeviceFact> {
    ABILITIES.iter().chain(BOARD).chain(STATE).chain(HEALTH).chain(OTHERS)
}

const ABILITIES: &[DeviceFact] = &[
    ("Name", For::Processors, |d| d.name.clone()),
    ("Vendor", For::Processors, |d| d.vendor.clone()),
    ("Kind", For::All, |d| Some(device_kind(d))),
    ("Other routes", For::Known, |d| joined(&d.aliases)),
    ("Architecture", For::Processors, |d| d.architecture.clone()),
    ("Compute capability", For::Known, |d| d.compute_capability.clone()),
    ("Compute units", For::Processors, |d| d.compute_units.map(|units| units.to_string())),
    ("Cores", For::Cpu, |d| cpu(d)?.cores.map(|cores| cores.to_string())),
    ("Core classes", For::Known, |d| {
        joined(cpu(d)?.core_classes.iter().map(|c| format!("{} {}", c.threads, c.name)))
    }),
    ("CPU quota", For::Known, |d| cpu(d)?.quota_cores.map(|cores| format!("{cores} cores"))),
    ("NUMA nodes", For::Cpu, |d| cpu(d)?.numa_nodes.map(|nodes| nodes.to_string())),
    ("Vector extensions", For::Known, |d| joined(&cpu(d)?.vector_extensions)),
    ("Clock", For::Processors, |d| d.clock_hz.map(hertz)),
    (
        "Memory",
        For::Processors,
        |d| if d.disk.is_none() { bytes(d.memory.total_bytes) } else { None },
    ),
    ("Capacity", For::Disks, |d| if d.disk.is_some() { bytes(d.memory.total_bytes) } else { None }),
    ("Free", For::All, |d| bytes(d.memory.available_bytes)),
    ("Installed memory", For::Known, |d| {
        bytes(cpu(d)?.installed_bytes.filter(|all| Some(*all) != d.memory.total_bytes))
    }),
    ("Memory is the CPU's", For::Accelerators, |d| {
        if d.cpu.is_none() { d.memory.shared.map(yes_or_no) } else { None }
    }),
    ("Reserved for the card", For::Known, |d| bytes(d.memory.reserved_bytes)),
    ("Mappable CPU memory", For::Known, |d| bytes(d.memory.mappable_bytes)),
    ("Largest buffer", For::Known, |d| bytes(d.memory.max_buffer_bytes)),
    ("Memory clock", For::Gpus, |d| d.memory.clock_hz.map(hertz)),
    ("Memory bus", For::Gpus, |d| d.memory.bus_bits.map(|bits| format!("{bits} bits"))),
    ("Caches", For::Processors, |d| joined(d.caches.iter().map(cache))),
    ("Threads per group", For::Accelerators, |d| {
        d.max_threads_per_group.map(|threads| threads.to_string())
    }),
    ("Warp size", For::Accelerators, |d| d.warp_size.map(|threads| threads.to_string())),
    ("Shared memory", For::Accelerators, |d| bytes(d.shared_memory_bytes)),
    ("Tensor cores", For::Gpus, |d| d.tensor_cores.map(yes_or_no)),
    ("Unified memory", For::Accelerators, |d| d.unified_memory.map(yes_or_no)),
    ("Number types", For::Processors, |d| joined(d.number_types.as_ref()?)),
    ("Driver", For::Accelerators, |d| d.driver_version.clone()),
    ("UUID", For::Gpus, |d| d.uuid.clone()),
    ("PCI address", For::Gpus, |d| d.pci.clone()),
    ("NUMA node", For::Known, |d| d.numa_node.map(|node| node.to_string())),
    ("Peak bandwidth", For::Processors, |d| rate(d.peak.memory_bytes_per_s, "B/s")),
    ("Peak f32", For::Processors, |d| rate(d.peak.f32_ops_per_s, "FLOP/s")),
    ("Peak f64", For::Gpus, |d| rate(d.peak.f64_ops_per_s, "FLOP/s")),
    ("Peak f16", For::Known, |d| rate(d.peak.f16_ops_per_s, "FLOP/s")),
    ("Peak i32", For::Known, |d| rate(d.peak.i32_ops_per_s, "OP/s")),
    ("Peak f16 matrix", For::Known, |d| rate(d.peak.matrix_f16_ops_per_s, "FLOP/s")),
    ("Peak bf16 matrix", For::Known, |d| rate(d.peak.matrix_bf16_ops_per_s, "FLOP/s")),
    ("Peak tf32 matrix", For::Known, |d| rate(d.peak.matrix_tf32_ops_per_s, "FLOP/s")),
    ("Peak f8 matrix", For::Known, |d| rate(d.peak.matrix_f8_ops_per_s, "FLOP/s")),
    ("Peak i8 matrix", For::Known, |d| rate(d.peak.matrix_i8_ops_per_s, "OP/s")),
    ("Peak f64 matrix", For::Known, |d| rate(d.peak.matrix_f64_ops_per_s, "FLOP/s")),
];

pub(crate) const BOARD: &[DeviceFact] = &[
    ("Serial number", For::Known, |d| d.board.as_ref()?.serial.clone()),
    ("Part number", For::Known, |d| d.board.as_ref()?.part_number.clone()),
    ("VBIOS", For::Known, |d| d.board.as_ref()?.vbios.clone()),
    ("Slot", For::Known, |d| d.board.as_ref()?.slot.clone()),
    ("Module", For::Known, |d| d.board.as_ref()?.module_id.map(|id| id.to_string())),
];

const STATE: &[DeviceFact] = &[
    ("Link at best", For::Known, |d| {
        Some(format!("{}, {}", live(d)?.narrowest_link()?, rate(d.peak.link_bytes_per_s, "B/s")?))
    }),
    ("Link now", For::Known, |d| live(d)?.link.map(|link| link.to_string())),
    ("Links above it", For::Known, |d| {
        let above = live(d)?.pcie_hops.as_ref()?.iter().skip(1);
        joined(above.filter_map(|hop| Some(format!("{} of {}", hop.link?, hop.max_link?))))
    }),
    ("Clock now", For::Known, |d| live(d)?.clock_hz.map(hertz)),
    ("Load", For::Known, |d| live(d)?.load.map(percent)),
    ("Temperature", For::Known, |d| live(d)?.temperature_celsius.map(celsius)),
    ("Memory temperature", For::Known, |d| health(d)?.memory_temperature_celsius.map(celsius)),
    ("Slows down at", For::Known, |d| health(d)?.slowdown_temperature_celsius.map(celsius)),
    ("Power", For::Known, |d| power(live(d)?)),
    ("Default power limit", For::Known, |d| {
        health(d)?.default_power_limit_watts.map(|watts| format!("{watts:.0} W"))
    }),
];

pub(crate) const HEALTH: &[DeviceFact] = &[
    ("Throttled by", For::Known, |d| joined(live(d)?.throttle_reasons.as_ref()?)),
    ("ECC errors", For::Known, |d| errors(live(d)?.ecc_corrected, live(d)?.ecc_uncorrected)),
    ("ECC", For::Known, |d| {
        health(d)?.ecc_enabled.map(|on| if on { "on" } else { "off" }.to_owned())
    }),
    ("ECC errors, lifetime", For::Known, |d| {
        errors(health(d)?.ecc_lifetime_corrected, health(d)?.ecc_lifetime_uncorrected)
    }),
    ("Other errors", For::Known, |d| {
        errors(health(d)?.other_corrected, health(d)?.other_uncorrected)
    }),
    ("Remapped rows", For::Known, |d| {
        let health = health(d)?;
        repairs(health.remapped_rows, health.remap_pending, health.remap_failed)
    }),
    ("Rows by cause", For::Known, |d| {
        let health = health(d).filter(|health| health.remapped_rows > Some(0))?;
        errors(health.rows_remapped_for_corrected, health.rows_remapped_for_uncorrected)
    }),
    ("Retired pages", For::Known, |d| {
        let health = health(d)?;
        repairs(health.retired_pages, health.retirement_pending, health.retirement_failed)
    }),
    ("Recovery action", For::Known, |d| health(d)?.recovery_action.clone()),
    ("Xids", For::Known, |d| {
        let xids = health(d)?.xids.as_ref()?.iter();
        joined(xids.map(|xid| format!("{} x{} ({})", xid.code, xid.count, xid.cause)))
            .or(Some("none".to_owned()))
    }),
    ("PCIe replays", For::Known, |d| health(d)?.pcie_replays.map(|count| count.to_string())),
    ("NVLink", For::Known, |d| {
        Some(format!("{} up, {} down", health(d)?.nvlinks_up?, health(d)?.nvlinks_down?))
    }),
    ("NVLink errors", For::Known, |d| health(d)?.nvlink_errors.map(|count| count.to_string())),
    ("NVLink fabric", For::Known, |d| health(d)?.fabric.clone()),
    ("Failed readings", For::Known, |d| joined(live(d)?.failed.keys())),
    ("Not answering", For::Known, |d| live(d)?.error.clone()),
];

const OTHERS: &[DeviceFact] = &[
    ("Processes", For::Known, |d| Some(live(d)?.processes.as_ref()?.len().to_string())),
    ("xGMI peers", For::Known, |d| health(d)?.xgmi_peers.filter(|n| *n > 0).map(|n| n.to_string())),
    ("File system", For::Disks, |d| d.disk.as_ref()?.file_system.clone()),
    ("Device", For::Disks, |d| d.disk.as_ref()?.device.clone()),
    ("Mount point", For::Disks, |d| d.disk.as_ref()?.mount_point.clone()),
    ("Read-only", For::Disks, |d| Some(yes_or_no(d.disk.as_ref()?.read_only))),
    ("Address", For::Known, |d| d.net.as_ref()?.address.clone()),
    ("MTU", For::Known, |d| Some(d.net.as_ref()?.mtu_bytes?.to_string())),
    ("Stated rate", For::Known, |d| Some(format_decimal(d.net.as_ref()?.bytes_per_s?, "B/s"))),
];

fn cpu(device: &DeviceInfo) -> Option<&CpuInfo> {
    device.cpu.as_ref()
}

fn live(device: &DeviceInfo) -> Option<&Readings> {
    device.readings.as_ref()
}

fn health(device: &DeviceInfo) -> Option<&Health> {
    live(device)?.health.as_ref()
}

fn errors(corrected: Option<u64>, uncorrected: Option<u64>) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(count) = corrected {
        parts.push(format!("{count} corrected"));
    }
    if let Some(count) = uncorrected {
        parts.push(format!("{count} not corrected"));
    }
    joined(parts)
}

fn repairs(count: Option<u64>, pending: Option<bool>, failed: Option<bool>) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(count) = count {
        parts.push(count.to_string());
    }
    if pending == Some(true) {
        parts.push("some pending".to_owned());
    }
    if failed == Some(true) {
        parts.push("some failed".to_owned());
    }
    joined(parts)
}

fn celsius(degrees: f64) -> String {
    format!("{degrees:.0} °C")
}

fn bytes(bytes: Option<u64>) -> Option<String> {
    bytes.map(format_bytes)
}

fn rate(rate: Option<f64>, unit: &str) -> Option<String> {
    rate.map(|rate| format_decimal(rate, unit))
}

fn hertz(hertz: u64) -> String {
    format_decimal(hertz as f64, "Hz")
}

fn yes_or_no(flag: bool) -> String {
    if flag { "yes" } else { "no" }.to_owned()
}

/// Joins the items with commas. Returns `None` if that gives no text.
fn joined(items: impl IntoIterator<Item = impl Into<String>>) -> Option<String> {
    let items: Vec<String> = items.into_iter().map(Into::into).collect();
    let text = items.join(", ");
    if text.is_empty() { None } else { Some(text) }
}

pub(crate) fn power(readings: &Readings) -> Option<String> {
    let limit = readings.power_limit_watts.map(|watts| format!("/{watts:.0}")).unwrap_or_default();
    Some(format!("{:.0}{limit} W", readings.power_watts?))
}

pub(crate) fn cache_name(cache: &Cache) -> String {
    match cache.level {
        Some(level) => format!("L{level}"),
        None => "last level".to_owned(),
    }
}

fn cache(cache: &Cache) -> String {
    let times = if cache.count > 1 { format!(" x{}", cache.count) } else { String::new() };
    format!("{} {}{times}", cache_name(cache), format_bytes(cache.size_bytes))
}

/// Returns a fact's text for a device, or `None` if the fact has no meaning for that device.
pub(crate) fn cell((_, applies_to, value): &DeviceFact, device: &DeviceInfo) -> Option<String> {
    let applies = match applies_to {
        For::All => true,
        For::Processors => !matches!(device.kind, DeviceKind::Disk | DeviceKind::Net),
        For::Accelerators => {
            !matches!(device.kind, DeviceKind::Disk | DeviceKind::Net | DeviceKind::Cpu)
        }
        For::Gpus => device.kind == DeviceKind::Gpu,
        For::Cpu => device.kind == DeviceKind::Cpu,
        For::Disks => device.kind == DeviceKind::Disk,
        For::Known => return value(device),
    };
    if applies { Some(or_unknown(value(device))) } else { None }
}
