//! Builds the answer for one quantisation of a model on one machine.

use std::ops::RangeInclusive;

use super::answer::{Candidate, Fit, Quantisation};
use super::model::Description;
use super::need::FitWorkload;
use super::options::FitOptions;
use super::selection::{DeviceShare, RoomFn};
use super::{offload, selection, speed, tensor_parallel};
use crate::device::{DeviceInfo, DeviceKind};
use crate::error::Result;
use crate::report::{Report, SCHEMA_VERSION, Warning};

/// Fits one quantisation, and returns the answer with its summary row.
pub(super) fn judge(
    model: &Description,
    options: &FitOptions,
    machine: &Report,
) -> Result<(Fit, Quantisation)> {
    let unsplit = FitWorkload::new(model, options)?;
    let counts = options.device_counts()?;
    let devices: Vec<&DeviceInfo> =
        machine.devices.iter().filter(|device| can_hold_models(device)).collect();
    let mut shares = choose(&unsplit, &devices, free_bytes, &counts);
    let mut shares_when_empty = choose(&unsplit, &devices, total_bytes, &counts);
    let mut is_undecided = false;
    if unsplit.need_is_lower_bound() {
        // A lower bound can show that a model does not fit, but never that it does.
        is_undecided = !shares.is_empty();
        shares.clear();
        shares_when_empty.clear();
    }
    let is_split = options.is_tensor_parallel && !shares.is_empty();
    let tensor_parallel_size = if is_split { Some(shares.len() as u64) } else { None };
    let workload = unsplit.on_cards(tensor_parallel_size.unwrap_or(1));
    let need = workload.need();
    let room = if is_split { tensor_parallel::room(&shares) } else { free_bytes_of_all(&shares) };

    let reason = if is_undecided {
        Some(why_undecided(options).to_owned())
    } else {
        why_no_gpu(machine, &devices, &shares, &unsplit, &counts)
    };
    let offload =
        if reason.is_some() { offload::advise(&workload, &devices, *counts.end()) } else { None };
    let ceiling = speed::ceiling(&workload, &shares, machine);

    let mut assumptions = workload.assumptions();
    if is_split {
        assumptions.push(tensor_parallel::ASSUMPTION.to_owned());
    } else if shares.len() > 1 {
        assumptions.push("The model splits by layers, in proportion to free memory.".to_owned());
    }
    if ceiling.is_some() {
        assumptions.push(speed::ASSUMPTION.to_owned());
    }
    let mut warnings = workload.warnings();
    warnings.extend(choice_warnings(machine, &shares));

    let row = Quantisation {
        name: model.label.clone(),
        model: model.name.clone(),
        weights_bytes: need.weights,
        required_bytes: need.total(),
        devices: ids(&shares),
        longest_context: workload.longest_context(room),
        tokens_per_s_ceiling: ceiling,
    };
    let fit = Fit {
        kind: "fit".to_owned(),
        schema_version: SCHEMA_VERSION,
        model: model.name.clone(),
        architecture: model.shape.architecture.clone(),
        parameters: workload.parameters,
        context: workload.context(),
        required_bytes: need.total(),
        weights_bytes: need.weights,
        weights_are_exact: workload.has_exact_weights,
        kv_cache_bytes: need.kv_cache,
        adapter_bytes: need.training.and_then(|training| training.adapters),
        gradients_bytes: need.training.map(|training| training.gradients),
        optimizer_bytes: need.training.map(|training| training.optimizer),
        activations_bytes: need.training.and_then(|training| training.activations),
        overhead_bytes: need.overhead,
        fits: !shares.is_empty(),
        is_undecided,
        devices: ids(&shares),
        tensor_parallel_size,
        max_sequences: if is_split { workload.max_sequences(room) } else { None },
        offload,
        reason,
        devices_when_empty: ids(&shares_when_empty),
        candidates: candidates(&devices, &unsplit, &shares),
        tokens_per_s_ceiling: ceiling,
        quantisations: Vec::new(),
        assumptions,
        warnings,
    };
    Ok((fit, row))
}

fn free_bytes(device: &DeviceInfo) -> Option<u64> {
    device.memory.available_bytes
}

fn total_bytes(device: &DeviceInfo) -> Option<u64> {
    device.memory.total_bytes
}

fn free_bytes_of_all(shares: &[DeviceShare<'_>]) -> u64 {
    shares.iter().filter_map(|share| free_bytes(share.device)).fold(0, u64::saturating_add)
}

fn ids(shares: &[DeviceShare<'_>]) -> Vec<String> {
    shares.iter().map(|share| share.device.id.clone()).collect()
}

/// Describes how the whole model would fit on each device by itself.
fn candidates(
    devices: &[&DeviceInfo],
    workload: &FitWorkload<'_>,
    shares: &[DeviceShare<'_>],
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for device in devices {
        let share = shares.iter().find(|share| share.device.id == device.id);
        candidates.push(Candidate::new(device, workload, share.map(|share| share.bytes)));
    }
    candidates
}

/// Chooses devices in the way that the options ask for. The list is empty if none hold the model.
fn choose<'a>(
    workload: &FitWorkload<'_>,
    devices: &[&'a DeviceInfo],
    room: RoomFn,
    counts: &RangeInclusive<usize>,
) -> Vec<DeviceShare<'a>> {
    if workload.options.is_tensor_parallel {
        return tensor_parallel::choose(workload, devices, room, counts);
    }
    selection::choose(devices, room, workload.need().total(), counts.clone())
}

fn can_hold_models(device: &DeviceInfo) -> bool {
    !device.lost && (device.is_usable_gpu() || device.kind == DeviceKind::Cpu)
}

fn why_undecided(options: &FitOptions) -> &'static str {
    if options.trains() {
        "its activations are of unknown size"
    } else {
        "the KV cache that was asked for is of unknown size"
    }
}

/// Explains why no GPU was chosen, or returns `None` if one was.
fn why_no_gpu(
    machine: &Report,
    devices: &[&DeviceInfo],
    shares: &[DeviceShare<'_>],
    workload: &FitWorkload<'_>,
    counts: &RangeInclusive<usize>,
) -> Option<String> {
    if shares.iter().any(|share| share.device.is_usable_gpu()) {
        return None;
    }
    let gpus: Vec<&DeviceInfo> =
        devices.iter().copied().filter(|device| device.is_usable_gpu()).collect();
    if gpus.is_empty() {
        let has_failed = machine.failed_backends().next().is_some();
        let reason = if has_failed { "a GPU driver has failed" } else { "there is no GPU to use" };
        return Some(reason.to_owned());
    }
    // These choices ignore the limits on the count, to show whether those limits are the cause.
    let required = workload.need().total();
    let chosen_now = selection::choose(&gpus, free_bytes, required, 1..=usize::MAX);
    let chosen_when_empty = selection::choose(&gpus, total_bytes, required, 1..=usize::MAX);
    let fits_now = !chosen_now.is_empty();
    let fits_when_empty = !chosen_when_empty.is_empty();
    let reason = if workload.options.is_tensor_parallel && fits_now {
        tensor_parallel::why_none(&workload.model.shape)
    } else if chosen_now.len() > *counts.end() {
        format!("it needs {} GPUs, and may have at most {}", chosen_now.len(), counts.end())
    } else if fits_now {
        format!("there are not {} GPUs to spread it over", counts.start())
    } else if gpus.iter().any(|gpu| free_bytes(gpu).is_none()) {
        "a GPU does not tell how much of its memory is free".to_owned()
    } else if fits_when_empty {
        "too little GPU memory is free".to_owned()
    } else {
        "it is larger than all GPU memory".to_owned()
    };
    Some(reason)
}

fn choice_warnings(machine: &Report, shares: &[DeviceShare<'_>]) -> Vec<Warning> {
    let mut warnings: Vec<Warning> = machine.missing_gpu_warnings().collect();
    if shares.windows(2).any(|pair| pair[0].device.vendor != pair[1].device.vendor) {
        let message = "the chosen GPUs are of several vendors, which few runtimes can combine";
        warnings.push(Warning::new("mixed-vendors", message));
    }
    warnings
}
