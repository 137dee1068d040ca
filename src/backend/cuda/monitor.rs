//! The monitor for NVIDIA's live readings. It uses NVML, which creates no context and ignores
//! CUDA's mask.

use std::collections::HashMap;
use std::time::Duration;

use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, EccCounter, MemoryError, TemperatureSensor};
use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings::{nvmlDevice_t, nvmlProcessInfo_v2_t, nvmlReturn_t};

use super::api::kernel_module;
use super::health::{self, POWER_NOW, degrees, ecc_errors, watts};
use super::query::{Queries, is_not_offered};
use super::{board, nvlink};
use crate::backend::facts::{MAX_MEMORY_BYTES, plausible, text};
use crate::device::{Board, Link, Monitor, Observation, Process, Readings, Wiring, normalise_pci};
use crate::error::{Error, Result};
use crate::host::process_name;

/// The file name of NVML. WSL has the library under no other name.
const LIBRARY: &str = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };

struct NvmlMonitor {
    nvml: Nvml,
    driver_version: Option<String>,
    /// The last observations of each index. They are kept because a lost card cannot say which card
    /// it is.
    last_seen: HashMap<u32, Vec<Observation>>,
    /// The lasting facts of each index.
    lasting: HashMap<u32, LastingFacts>,
}

/// The facts that are read only with a card's first health, because they are slow to read or never
/// change.
#[derive(Clone, Default)]
struct LastingFacts {
    name: Option<String>,
    board: Board,
    inforom_corrupt: Option<bool>,
}

pub(crate) fn open() -> Result<Box<dyn Monitor>> {
    let nvml = Nvml::builder().lib_path(LIBRARY.as_ref()).init().map_err(|error| match error {
        NvmlError::LibloadingError(_) => Error::unavailable(format!("{LIBRARY} not found")),
        NvmlError::DriverNotLoaded => Error::unavailable("NVIDIA's kernel module is not loaded"),
        NvmlError::LibRmVersionMismatch => Error::driver(format!(
            "{LIBRARY} does not match the kernel module ({}); reboot, or install matching versions",
            kernel_module().as_deref().unwrap_or("unknown")
        )),
        other => Error::driver(other.to_string()).during("nvmlInit"),
    })?;
    let driver_version = match nvml.sys_driver_version() {
        Ok(version) => text(&version),
        Err(error) if is_not_offered(&error) => None,
        Err(error) => {
            return Err(Error::driver(error.to_string()).during("nvmlSystemGetDriverVersion"));
        }
    };
    Ok(Box::new(NvmlMonitor {
        nvml,
        driver_version,
        last_seen: HashMap::new(),
        lasting: HashMap::new(),
    }))
}

impl Monitor for NvmlMonitor {
    fn read(&mut self, with_health: bool) -> Result<Vec<Observation>> {
        let count = self.nvml.device_count();
        let count =
            count.map_err(|cause| Error::driver(cause.to_string()).during("nvmlDeviceGetCount"))?;
        let mut observations = Vec::new();
        // A driver may stop counting a card that it has lost, so cards seen before are asked too.
        let known_count = self.last_seen.keys().max().map_or(0, |last| last + 1);
        let count = count.min(1024);
        let mut inforoms = Vec::new().into_iter();
        if with_health && self.lasting.is_empty() {
            inforoms = board::validate_inforoms(&self.nvml, count).into_iter();
        }
        for index in 0..count.max(known_count) {
            match self.observe(index, with_health, inforoms.next()) {
                Ok(seen) => {
                    observations.extend_from_slice(&seen);
                    self.last_seen.insert(index, seen);
                }
                // A job is refused the cards that it was not given.
                Err(NvmlError::NoPermission | NvmlError::OperatingSystem)
                    if !self.last_seen.contains_key(&index) => {}
                Err(cause) => observations.extend(self.lost_card(index, &cause)),
            }
        }
        Ok(observations)
    }
}

impl NvmlMonitor {
    /// Returns the last observations of a card that does not answer, with the error in place of
    /// their readings.
    fn lost_card(&self, index: u32, cause: &NvmlError) -> Vec<Observation> {
        let error = format!("NVML's card {index} does not answer: {cause}");
        let mut observations = match self.last_seen.get(&index) {
            Some(seen) => seen.clone(),
            None => vec![Observation::default()],
        };
        for observation in &mut observations {
            observation.readings = Readings { error: Some(error.clone()), ..Readings::default() };
        }
        observations
    }

    /// Returns an observation for each MIG slice of a card, followed by one for the card. It fails
    /// only for a card that is lost or refused.
    fn observe(
        &mut self,
        index: u32,
        with_health: bool,
        inforom: Option<Result<(), NvmlError>>,
    ) -> Result<Vec<Observation>, NvmlError> {
        let card = self.nvml.device_by_index(index)?;
        let queries = &mut Queries::new(&card);
        let mut readings = card_readings(queries);
        let mut wiring = Wiring::default();
        if with_health && !self.lasting.contains_key(&index) {
            wiring.fabric = nvlink::wiring(queries);
            let validated = inforom.and_then(|answer| queries.ask("inforom_corrupt", answer));
            let lasting = LastingFacts {
                name: queries.ask("name", card.name()).and_then(|name| text(&name)),
                board: board::read(queries),
                // `max` prefers "corrupt" to "valid", and either of them to "unknown".
                inforom_corrupt: validated.map(|()| false).max(queries.inforom_corrupt()),
            };
            self.lasting.insert(index, lasting);
        }
        let mut lasting = self.lasting.get(&index).cloned().unwrap_or_default();
        if with_health {
            let mut health = health::read(queries);
            health.inforom_corrupt = lasting.inforom_corrupt.max(queries.inforom_corrupt());
            readings.health = Some(health);
        }
        lasting.board.mig = queries.ask("mig", card.mig_mode()).map(|mode| mode.current == 1);
        let slices = if lasting.board.mig == Some(true) { slices(queries) } else { Vec::new() };
        let mut whole = Observation {
            wiring,
            uuid: queries.ask("uuid", card.uuid()).and_then(|uuid| text(&uuid)),
            pci: queries.ask("pci", card.pci_info()).and_then(|pci| normalise_pci(&pci.bus_id)),
            driver_version: self.driver_version.clone(),
            vendor: Some("nvidia".to_owned()),
            name: lasting.name,
            board: lasting.board,
            is_on_c2c: is_on_nvlink_c2c(queries),
            ..Observation::default()
        };
        whole.readings = with_memory_and_processes(queries, readings);
        if let Some(lost) = queries.lost.take() {
            return Err(lost);
        }
        let mut observations = Vec::new();
        for slice in &slices {
            let queries = &mut Queries::new(slice);
            observations.push(Observation {
                uuid: queries.ask("uuid", slice.uuid()),
                readings: with_memory_and_processes(queries, whole.readings.clone()),
                ..whole.clone()
            });
        }
        observations.push(whole);
        Ok(observations)
    }
}

fn slices<'a>(queries: &mut Queries<'a>) -> Vec<Device<'a>> {
    let card = queries.card;
    let count = queries.ask("mig", card.mig_device_count()).unwrap_or(0);
    let mut slices = Vec::new();
    for index in 0..count.min(64) {
        if let Some(slice) = queries.ask("mig", card.mig_device_by_index(index)) {
            slices.push(slice);
        }
    }
    slices
}

/// Adds the readings that a MIG slice has separately from its card, and the queries that have
/// failed.
fn with_memory_and_processes(queries: &mut Queries<'_>, mut readings: Readings) -> Readings {
    let memory = memory(queries).filter(NvmlMemory::is_plausible);
    readings.used_bytes = memory.map(|memory| memory.used);
    readings.available_bytes = memory.map(|memory| memory.free);
    readings.processes = processes(queries);
    readings.failed.append(&mut queries.failed);
    readings
}

/// Returns whether the card is joined to a Grace CPU by NVLink-C2C. Its copies then do not cross
/// its PCIe link, so that link says nothing about them.
fn is_on_nvlink_c2c(queries: &mut Queries<'_>) -> bool {
    let get = queries.library().nvmlDeviceGetC2cModeInfoV.as_ref().ok().copied();
    // SAFETY: the function is this NVML's, and its struct is one integer.
    let mode = unsafe { queries.fill("c2c_mode", get, std::mem::zeroed()) };
    mode.is_some_and(|mode| mode.isC2cEnabled != 0)
}

/// The used, free and total bytes of a card or a MIG slice.
#[derive(Clone, Copy)]
struct NvmlMemory {
    used: u64,
    free: u64,
    total: u64,
}

impl NvmlMemory {
    fn is_plausible(&self) -> bool {
        (1..=MAX_MEMORY_BYTES).contains(&self.total)
            && self.used <= self.total
            && self.free <= self.total
    }
}

fn memory(queries: &mut Queries<'_>) -> Option<NvmlMemory> {
    match queries.card.memory_info() {
        // The wrapper knows only the second version of the call, which came with driver 510.
        Err(NvmlError::FailedToLoadSymbol(_)) => {
            let get = queries.library().nvmlDeviceGetMemoryInfo.as_ref().ok().copied();
            // SAFETY: the function is this NVML's, and its struct is three integers.
            let memory = unsafe { queries.fill("memory", get, std::mem::zeroed())? };
            Some(NvmlMemory { used: memory.used, free: memory.free, total: memory.total })
        }
        answer => {
            let memory = queries.ask("memory", answer)?;
            Some(NvmlMemory { used: memory.used, free: memory.free, total: memory.total })
        }
    }
}

fn card_readings(queries: &mut Queries<'_>) -> Readings {
    let card = queries.card;
    let temperature = queries.ask("temperature", card.temperature(TemperatureSensor::Gpu));
    let throttling = lasting_throttle_reasons(queries);
    let percent = queries.ask("load", card.utilization_rates()).map(|rates| rates.gpu);
    // The plain call averages over a second on recent cards.
    let power_watts = watts(queries.field("power", POWER_NOW, 0))
        .or_else(|| watts(queries.ask("power", card.power_usage())));
    let max_link = link(queries, card.max_pcie_link_gen(), card.max_pcie_link_width());
    Readings {
        load: percent.filter(|percent| *percent <= 100).map(|percent| f64::from(percent) / 100.0),
        temperature_celsius: degrees(temperature),
        power_watts,
        power_limit_watts: watts(queries.ask("power_limit", card.enforced_power_limit())),
        clock_hz: hertz(queries, Clock::SM),
        memory_clock_hz: hertz(queries, Clock::Memory),
        throttle_reasons: throttling.map(throttle_reasons),
        hardware_slowdown: throttling.map(|active| active.intersects(BY_HARDWARE)),
        link: link(queries, card.current_pcie_link_gen(), card.current_pcie_link_width()),
        max_link,
        card_link: max_link.and_then(|link| card_link(queries, link.width)),
        ecc_corrected: ecc_errors(queries, MemoryError::Corrected, EccCounter::Volatile),
        ecc_uncorrected: ecc_errors(queries, MemoryError::Uncorrected, EccCounter::Volatile),
        ..Readings::default()
    }
}

fn hertz(queries: &mut Queries<'_>, clock: Clock) -> Option<u64> {
    let answer = queries.card.clock_info(clock);
    let megahertz: u64 = plausible(queries.ask("clock", answer)?, 50_000)?;
    Some(megahertz * 1_000_000)
}

fn link(
    queries: &mut Queries<'_>,
    generation: Result<u32, NvmlError>,
    width: Result<u32, NvmlError>,
) -> Option<Link> {
    Link::new(queries.ask("link", generation)?, queries.ask("link", width)?)
}

/// Returns the best link that the card itself supports. NVML gives the card's own generation, but
/// only a width that the system may already have lowered.
fn card_link(queries: &mut Queries<'_>, width: u32) -> Option<Link> {
    let get = queries.library().nvmlDeviceGetGpuMaxPcieLinkGeneration.as_ref().ok().copied();
    // SAFETY: the function is this NVML's, and writes one integer.
    let generation = unsafe { queries.fill("link", get, 0)? };
    Link::new(generation, width)
}

/// Reads the throttle reasons. The plain slowdown bit is also set while the clock changes, so it
/// counts only if it lasts.
fn lasting_throttle_reasons(queries: &mut Queries<'_>) -> Option<ThrottleReasons> {
    let card = queries.card;
    let mut active = queries.ask("throttle_reasons", card.current_throttle_reasons())?;
    for _ in 0..3 {
        if active.intersection(BY_HARDWARE) != ThrottleReasons::HW_SLOWDOWN {
            break;
        }
        std::thread::sleep(Duration::from_millis(30));
        active = queries.ask("throttle_reasons", card.current_throttle_reasons())?;
    }
    Some(active)
}

const BY_HARDWARE: ThrottleReasons = ThrottleReasons::HW_SLOWDOWN
    .union(ThrottleReasons::HW_THERMAL_SLOWDOWN)
    .union(ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN);

/// Returns the names of the active reasons. Being idle does not count as a reason.
fn throttle_reasons(active: ThrottleReasons) -> Vec<String> {
    let reasons = [
        ("power", ThrottleReasons::SW_POWER_CAP | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN),
        ("thermal", ThrottleReasons::SW_THERMAL_SLOWDOWN | ThrottleReasons::HW_THERMAL_SLOWDOWN),
        ("hardware", ThrottleReasons::HW_SLOWDOWN | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN),
        ("clock-setting", ThrottleReasons::APPLICATIONS_CLOCKS_SETTING),
    ];
    let mut names = Vec::new();
    for (name, bits) in reasons {
        if active.intersects(bits) {
            names.push(name.to_owned());
        }
    }
    names
}

type ListProcesses =
    unsafe extern "C" fn(nvmlDevice_t, *mut u32, *mut nvmlProcessInfo_v2_t) -> nvmlReturn_t;

fn list_processes<E>(
    queries: &mut Queries<'_>,
    get: &Result<ListProcesses, E>,
) -> Option<Vec<nvmlProcessInfo_v2_t>> {
    const MAX_PROCESSES: u32 = 1024;
    let get = get.as_ref().ok()?;
    let mut count = MAX_PROCESSES;
    // SAFETY: the struct is plain numbers, and the list is as long as the call is told.
    unsafe {
        let mut listed = vec![std::mem::zeroed(); count as usize];
        let code = get(queries.card.handle(), &mut count, listed.as_mut_ptr());
        queries.ask("processes", nvml_try(code))?;
        listed.truncate(count as usize);
        Some(listed)
    }
}

fn processes(queries: &mut Queries<'_>) -> Option<Vec<Process>> {
    // Driver 470 lacks the third version of these calls, and early 535s changed its struct.
    let nvml = queries.library();
    let mut listed = list_processes(queries, &nvml.nvmlDeviceGetComputeRunningProcesses_v2)?;
    // Under MPS the first list has only the server.
    for get in [
        &nvml.nvmlDeviceGetGraphicsRunningProcesses_v2,
        &nvml.nvmlDeviceGetMPSComputeRunningProcesses_v2,
    ] {
        listed.extend(list_processes(queries, get).unwrap_or_default());
    }
    listed.sort_by_key(|process| process.pid);
    listed.dedup_by_key(|process| process.pid);
    let processes = listed.into_iter().map(|process| Process {
        pid: process.pid,
        name: process_name(process.pid, "/dev/nvidia"),
        used_bytes: Some(process.usedGpuMemory).filter(|bytes| *bytes != u64::MAX),
    });
    Some(processes.collect())
}
