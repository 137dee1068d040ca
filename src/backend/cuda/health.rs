//! Reads a card's error counters and limits through NVML.

use nvml_wrapper::enum_wrappers::device::{
    EccCounter, MemoryError, RetirementCause, TemperatureThreshold,
};
use nvml_wrapper::error::nvml_try;
use nvml_wrapper_sys::bindings::{nvmlEccSramErrorStatus_v1_t, nvmlRepairStatus_v1_t};

use super::nvlink;
use super::query::{Queries, struct_version};
use crate::backend::facts::plausible;
use crate::device::{Health, Sensor};

// These are `NVML_FI_DEV_` fields of nvml.h.
const MEMORY_TEMPERATURE: u32 = 82;
pub(super) const POWER_NOW: u32 = 186;
const RECOVERY_ACTION: u32 = 230;

pub(super) fn read(queries: &mut Queries<'_>) -> Health {
    let card = queries.card;
    let rows = remapped_rows(queries);
    let ecc_mode = queries.ask("ecc_enabled", card.is_ecc_enabled());
    let memory_celsius = degrees(queries.field("memory_temperature", MEMORY_TEMPERATURE, 0));
    let memory_limit = threshold(queries, TemperatureThreshold::MemoryMax);
    let mut sensors = None;
    if let Some(celsius) = memory_celsius
        && let Some(limit_celsius) = memory_limit
    {
        sensors = Some(vec![Sensor { name: Sensor::MEMORY.to_owned(), celsius, limit_celsius }]);
    }
    let default_limit = queries.ask("default_power_limit", card.power_management_limit_default());
    Health {
        ecc_enabled: ecc_mode.map(|mode| mode.currently_enabled),
        ecc_lifetime_corrected: ecc_errors(queries, MemoryError::Corrected, EccCounter::Aggregate),
        ecc_lifetime_uncorrected: ecc_errors(
            queries,
            MemoryError::Uncorrected,
            EccCounter::Aggregate,
        ),
        remapped_rows: rows.map(|rows| u64::from(rows.corrected) + u64::from(rows.uncorrected)),
        rows_remapped_for_corrected: rows.map(|rows| rows.corrected.into()),
        rows_remapped_for_uncorrected: rows.map(|rows| rows.uncorrected.into()),
        remap_pending: rows.map(|rows| rows.pending != 0),
        remap_failed: rows.map(|rows| rows.failed != 0),
        retired_pages: retired_pages(queries),
        retirement_pending: queries.ask("retirement_pending", card.are_pages_pending_retired()),
        sram_threshold_exceeded: sram_threshold_exceeded(queries),
        unrepairable_memory: unrepairable_memory(queries),
        repair_pending: repair_pending(queries),
        recovery_action: queries.field("recovery_action", RECOVERY_ACTION, 0).map(recovery_action),
        pcie_replays: queries.ask("pcie_replays", card.pcie_replay_counter()).map(u64::from),
        memory_temperature_celsius: memory_celsius,
        sensors,
        slowdown_temperature_celsius: threshold(queries, TemperatureThreshold::Slowdown),
        default_power_limit_watts: watts(default_limit),
        ..nvlink::health(queries)
    }
}

pub(super) fn ecc_errors(
    queries: &mut Queries<'_>,
    kind: MemoryError,
    counter: EccCounter,
) -> Option<u64> {
    let count = queries.card.total_ecc_errors(kind, counter);
    queries.ask("ecc_errors", count).filter(|count| *count != u64::MAX)
}

/// Converts a reading in milliwatts to watts, unless it is implausible.
pub(super) fn watts(milliwatts: Option<impl TryInto<u64>>) -> Option<f64> {
    plausible::<u32>(milliwatts?, 10_000_000).map(|milliwatts| f64::from(milliwatts) / 1e3)
}

/// Returns a reading in degrees Celsius, unless it is implausible.
pub(super) fn degrees(value: Option<impl TryInto<u64>>) -> Option<f64> {
    plausible::<u32>(value?, 200).map(f64::from)
}

fn threshold(queries: &mut Queries<'_>, which: TemperatureThreshold) -> Option<f64> {
    let answer = queries.card.temperature_threshold(which);
    degrees(queries.ask("temperature_limit", answer))
}

/// NVML's answer about remapped memory rows. The first two fields are counts, and the last two are
/// flags.
#[derive(Clone, Copy, Default)]
struct RemappedRows {
    corrected: u32,
    uncorrected: u32,
    pending: u32,
    failed: u32,
}

fn remapped_rows(queries: &mut Queries<'_>) -> Option<RemappedRows> {
    let get = queries.library().nvmlDeviceGetRemappedRows.as_ref().ok()?;
    let mut rows = RemappedRows::default();
    let RemappedRows { corrected, uncorrected, pending, failed } = &mut rows;
    // SAFETY: each field is valid for the call to write, and the handle is this NVML's.
    let code = unsafe { get(queries.card.handle(), corrected, uncorrected, pending, failed) };
    queries.ask("remapped_rows", nvml_try(code))?;
    Some(rows)
}

fn retired_pages(queries: &mut Queries<'_>) -> Option<u64> {
    let mut count = 0;
    for cause in [RetirementCause::MultipleSingleBitEccErrors, RetirementCause::DoubleBitEccError] {
        let pages = queries.card.retired_pages(cause);
        count += queries.ask("retired_pages", pages)?.len() as u64;
    }
    Some(count)
}

fn sram_threshold_exceeded(queries: &mut Queries<'_>) -> Option<bool> {
    let get = queries.library().nvmlDeviceGetSramEccErrorStatus.as_ref().ok().copied();
    // SAFETY: the struct is plain numbers, and it is told its version.
    let status = unsafe {
        let mut status: nvmlEccSramErrorStatus_v1_t = std::mem::zeroed();
        status.version = struct_version::<nvmlEccSramErrorStatus_v1_t>(1);
        queries.fill("sram_threshold_exceeded", get, status)?
    };
    Some(status.bThresholdExceeded != 0)
}

fn repair_pending(queries: &mut Queries<'_>) -> Option<bool> {
    let get = queries.library().nvmlDeviceGetRepairStatus.as_ref().ok().copied();
    let status = nvmlRepairStatus_v1_t {
        version: struct_version::<nvmlRepairStatus_v1_t>(1),
        bChannelRepairPending: 0,
        bTpcRepairPending: 0,
    };
    // SAFETY: the function is this NVML's, and the struct is told its version.
    let status = unsafe { queries.fill("repair_pending", get, status)? };
    Some(status.bChannelRepairPending != 0 || status.bTpcRepairPending != 0)
}

fn unrepairable_memory(queries: &mut Queries<'_>) -> Option<bool> {
    // SAFETY: the bindings lack this call. In nvml.h it takes a handle and a struct of one integer.
    let flag: u32 = unsafe {
        let get = queries.library().__library.get(b"nvmlDeviceGetUnrepairableMemoryFlag_v1\0");
        queries.fill("unrepairable_memory", get.ok().map(|function| *function), 0)?
    };
    Some(flag != 0)
}

fn recovery_action(code: u64) -> String {
    match Health::RECOVERY_ACTIONS.get(code as usize) {
        Some(name) => (*name).to_owned(),
        None => format!("action {code}"),
    }
}
