//! The answer for one model on one machine.

use std::ops::RangeInclusive;

use super::answer::{Candidate, Fit, Quantisation};
use super::model::Description;
use super::need::Workload;
use super::options::FitOptions;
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
    let alone = Workload::new(model, options)?;
    let counts = options.device_counts()?;
    let is_unknown = alone.is_beyond_reckoning();
    let devices: Vec<&DeviceInfo> = machine.devices.iter().filter(|d| can_hold_models(d)).collect();
    let mut shares = choose(&alone, &devices, |device| device.memory.available_bytes, &counts);
    let mut when_empty = choose(&alone, &devices, |device| device.memory.total_bytes, &counts);
    let is_undecided = is_unknown && !shares.is_empty();
    if is_unknown {
        (shares, when_empty) = Default::default();
    }
    let cards = (options.is_tensor_parallel && !shares.is_empty()).then_some(shares.len() as u64);
    let workload = alone.on_cards(cards.unwrap_or(1));
    let need = workload.need();
    let reason = if !is_undecided {
        why_no_gpu(machine, &devices, &shares, &alone, &counts)
    } else if options.trains() {
        Some("its activations are of unknown size".to_owned())
    } else {
        Some("the KV cache that was asked for is of unknown size".to_owned())
    };
    let ids =
        |shares: &[selection::Share<'_>]| shares.iter().map(|s| s.device.id.clone()).collect();
    let candidate = |device: &&DeviceInfo| {
        let share = shares.iter().find(|share| share.device.id == device.id);
        Candidate::new(device, &alone, share.map(|share| share.bytes))
    };
    let mut assumptions = workload.assumptions();
    let rooms = shares.iter().filter_map(|share| share.device.memory.available_bytes);
    let mut room = rooms.fold(0, u64::saturating_add);
    if cards.is_some() {
        room = tensor_parallel::room(&shares);
        assumptions.push(tensor_parallel::ASSUMPTION.to_owned());
    } else if shares.len() > 1 {
        assumptions.push("The model splits by layers, in proportion to free memory.".to_owned());
    }
    let ceiling = speed::ceiling(&workload, &shares, machine);
    assumptions.extend(ceiling.map(|_| speed::ASSUMPTION.to_owned()));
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
        tensor_parallel_size: cards,
        max_sequences: cards.and_then(|_| workload.max_sequences(room)),
        offload: reason.as_ref().and_then(|_| offload::advise(&workload, &devices, *counts.end())),
        reason,
        devices_when_empty: ids(&when_empty),
        candidates: devices.iter().map(candidate).collect(),
        tokens_per_s_ceiling: ceiling,
        quantisations: Vec::new(),
        assumptions,
        warnings: workload
            .warnings()
            .into_iter()
            .chain(choice_warnings(machine, &shares))
            .collect(),
    };
    Ok((fit, row))
}

fn choose<'a>(
    workload: &Workload<'_>,
    devices: &[&'a DeviceInfo],
    room: selection::Room,
    counts: &RangeInclusive<usize>,
) -> Vec<selection::Share<'a>> {
    if workload.options.is_tensor_parallel {
        return tensor_parallel::choose(workload, devices, room, counts);
    }
    selection::choose(devices, room, workload.need().total(), counts.clone())
}

fn can_hold_models(device: &DeviceInfo) -> bool {
    !device.lost && (device.is_usable_gpu() || device.kind == DeviceKind::Cpu)
}

fn why_no_gpu(
    machine: &Report,
    devices: &[&DeviceInfo],
    shares: &[selection::Share<'_>],
    workload: &Workload<'_>,
    counts: &RangeInclusive<usize>,
) -> Option<String> {
    if shares.iter().any(|share| share.device.is_usable_gpu()) {
        return None;
    }
    let gpus: Vec<&DeviceInfo> = devices.iter().copied().filter(|d| d.is_usable_gpu()).collect();
    let required = workload.need().total();
    let needed = |room| selection::choose(&gpus, room, required, 1..=usize::MAX).len();
    let (now, when_empty) =
        (needed(|gpu| gpu.memory.available_bytes), needed(|gpu| gpu.memory.total_bytes));
    Some(if gpus.is_empty() {
        let has_failed = machine.failed_backends().next().is_some();
        if has_failed { "a GPU driver has failed" } else { "there is no GPU to use" }.to_owned()
    } else if workload.options.is_tensor_parallel && now > 0 {
        tensor_parallel::why_none(&workload.model.shape)
    } else if now > *counts.end() {
        format!("it needs {now} GPUs, and may have at most {}", counts.end())
    } else if now > 0 {
        format!("there are not {} GPUs to spread it over", counts.start())
    } else if gpus.iter().any(|gpu| gpu.memory.available_bytes.is_none()) {
        "a GPU does not tell how much of its memory is free".to_owned()
    } else if when_empty > 0 {
        "too little GPU memory is free".to_owned()
    } else {
        "it is larger than all GPU memory".to_owned()
    })
}

fn choice_warnings(machine: &Report, shares: &[selection::Share<'_>]) -> Vec<Warning> {
    let mut warnings: Vec<Warning> = machine.missing_gpu_warnings().collect();
    if shares.windows(2).any(|pair| pair[0].device.vendor != pair[1].device.vendor) {
        let message = "the chosen GPUs are of several vendors, which few runtimes can combine";
        warnings.push(Warning::new("mixed-vendors", message));
    }
    warnings
}
