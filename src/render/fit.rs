//! The page of `fit`: what a model needs, how each device would hold it, and the answer.

use crate::device::DeviceKind;
use crate::fit::{Candidate, Fit, FitStatus, Offload, Placement, Quantisation};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::words::{count, or_blank, or_unknown};
use crate::units::{figure, format_bytes, format_count};

/// Returns the page that says whether a model fits, and where.
pub(crate) fn fit(fit: &Fit) -> Page {
    let mut page = Page::default();
    page.table(quantisation_table(fit));
    page.heading(model_heading(fit));
    page.table(need_table(fit));
    for assumption in &fit.assumptions {
        page.labelled("- ", assumption);
    }
    page.table(candidate_table(fit));
    page.heading(answer(fit));
    add_advice(&mut page, fit);
    page
}

fn model_heading(fit: &Fit) -> String {
    let mut heading = fit.model.clone();
    if let Some(architecture) = &fit.architecture {
        heading += &format!("  {architecture}");
        if let Some(parameters) = fit.parameters {
            heading += &format!(", {} parameters", format_count(parameters));
        }
    }
    heading.trim_end().to_owned()
}

fn quantisation_table(fit: &Fit) -> Table {
    let mut table = Table::new([
        Column::Name("Quantisation"),
        Column::Figure("Weights"),
        Column::Figure("Need"),
        Column::Figure("Max context"),
        Column::Figure("Max tokens/s"),
        Column::Text("Fits on"),
    ]);
    for quantisation in &fit.quantisations {
        table.rows.push(quantisation_row(fit, quantisation));
    }
    table.without_empty_columns()
}

fn quantisation_row(fit: &Fit, quantisation: &Quantisation) -> Vec<String> {
    let fits_on = match &quantisation.devices[..] {
        [] if fit.is_undecided => "unknown".to_owned(),
        [] => "nothing".to_owned(),
        ids => ids.join(", "),
    };
    vec![
        quantisation.name.clone(),
        format_bytes(quantisation.weights_bytes),
        format_bytes(quantisation.required_bytes),
        or_blank(quantisation.longest_context),
        or_blank(quantisation.tokens_per_s_ceiling.map(figure)),
        fits_on,
    ]
}

/// Returns a table of the parts that make up the memory which the model needs.
fn need_table(fit: &Fit) -> Table {
    let weights_basis = if fit.weights_are_exact { "exact" } else { "estimate" };
    let mut rows = vec![need_row("Weights", Some(fit.weights_bytes), weights_basis)];
    let is_training = fit.gradients_bytes.is_some();
    if is_training {
        if fit.adapter_bytes.is_some() {
            rows.push(need_row("Adapters", fit.adapter_bytes, "estimate"));
        }
        rows.push(need_row("Gradients", fit.gradients_bytes, "estimate"));
        rows.push(need_row("Optimiser", fit.optimizer_bytes, "estimate"));
        rows.push(need_row("Activations", fit.activations_bytes, "estimate"));
    } else {
        rows.push(need_row("KV cache", fit.kv_cache_bytes, "calculated"));
    }
    rows.push(need_row("Overhead", Some(fit.overhead_bytes), "estimate"));
    let total_basis = if fit.is_undecided { "at least" } else { "" };
    rows.push(need_row("Total", Some(fit.required_bytes), total_basis));
    Table { rows, ..Table::new([Column::Name("Need"), Column::Figure("Size"), Column::Text("")]) }
}

/// Returns the row for one part of the need. `basis` says how its size was found.
fn need_row(name: &str, bytes: Option<u64>, basis: &str) -> Vec<String> {
    match bytes {
        Some(bytes) => vec![name.to_owned(), format_bytes(bytes), basis.to_owned()],
        None => vec![name.to_owned(), "unknown".to_owned(), String::new()],
    }
}

fn candidate_table(fit: &Fit) -> Table {
    let mut table = Table::new([
        Column::Name("Device"),
        Column::Text("By itself"),
        Column::Figure("Memory"),
        Column::Figure("Free"),
        Column::Figure("Headroom"),
        Column::Figure("Max context"),
        Column::Figure("Share"),
    ]);
    for candidate in &fit.candidates {
        table.rows.push(candidate_row(fit, candidate));
    }
    table.without_empty_columns()
}

fn candidate_row(fit: &Fit, candidate: &Candidate) -> Vec<String> {
    let status = match candidate.status {
        FitStatus::FitsNow => "fits now",
        FitStatus::FitsWhenEmpty => "fits when empty",
        FitStatus::DoesNotFit => "does not fit",
        FitStatus::Unknown => "unknown",
    };
    let is_split = fit.devices.len() > 1;
    let share_bytes = if is_split { candidate.share_bytes } else { None };
    vec![
        candidate.id.clone(),
        status.to_owned(),
        or_unknown(candidate.total_bytes.map(format_bytes)),
        or_unknown(candidate.available_bytes.map(format_bytes)),
        or_unknown(candidate.headroom_bytes.map(format_signed_bytes)),
        or_blank(candidate.longest_context),
        or_blank(share_bytes.map(format_bytes)),
    ]
}

fn format_signed_bytes(bytes: i64) -> String {
    let sign = if bytes < 0 { "-" } else { "" };
    format!("{sign}{}", format_bytes(bytes.unsigned_abs()))
}

/// Returns the sentence that says where the model fits, or why it does not.
fn answer(fit: &Fit) -> String {
    let reason = fit.reason.as_deref().unwrap_or_default();
    let chosen = fit.quantisations.iter().find(|quantisation| quantisation.model == fit.model);
    let subject = chosen.map_or("It", |quantisation| &quantisation.name);
    let fits = if fit.kv_cache_bytes.is_none() && chosen.is_none() {
        "The weights fit".to_owned()
    } else {
        format!("{subject} fits")
    };
    match &fit.devices[..] {
        [] if fit.is_undecided => format!("No answer: {reason}"),
        [] => format!("{subject} does not fit: {reason}"),
        ids if fit.names_cpu(ids) => format!("{fits} only on the CPU: {reason}"),
        [only] => format!("{fits} on {only}"),
        several => format!("{fits} on {} together", several.join(", ")),
    }
}

/// Adds the notes that follow the answer.
fn add_advice(page: &mut Page, fit: &Fit) {
    if fit.is_undecided && fit.gradients_bytes.is_none() {
        page.note("Name the model's files or hf:ORG/NAME, or leave out --context and --batch.");
    }
    if let Some(cards) = fit.tensor_parallel_size
        && let Some(sequences) = fit.max_sequences
        && let Some(tokens) = fit.context
    {
        let sequences = count(sequences as usize, "sequence");
        page.note(format!(
            "With --tensor-parallel-size {cards}, there is room for {sequences} of {tokens} tokens at once."
        ));
    }
    if would_empty_devices_help(fit) {
        page.note(format!("When empty, {} would hold it.", fit.devices_when_empty.join(" with ")));
    }
    if let Some(offload) = &fit.offload {
        for placement in offload.by_layers.iter().chain(&offload.by_experts) {
            page.note(offload_advice(fit, offload, placement));
        }
    }
    if let Some(rate) = fit.tokens_per_s_ceiling {
        page.note(format!("Memory bandwidth allows at most {} tokens a second.", figure(rate)));
    }
}

/// Returns whether freeing memory would make the model fit, or would move it off the CPU.
fn would_empty_devices_help(fit: &Fit) -> bool {
    if fit.devices_when_empty.is_empty() {
        return false;
    }
    !fit.fits || (fit.names_cpu(&fit.devices) && !fit.names_cpu(&fit.devices_when_empty))
}

/// Describes one way to divide the model between the GPUs and the CPU.
fn offload_advice(fit: &Fit, offload: &Offload, placement: &Placement) -> String {
    let Placement { gpu_layers, cpu_expert_layers, cpu_bytes, .. } = *placement;
    let mut gpu_part = format!("{gpu_layers} of {} layers", offload.layers);
    let mut flags = format!("-ngl {gpu_layers}");
    if cpu_expert_layers > 0 {
        gpu_part = format!("all but the experts of {cpu_expert_layers} layers");
        flags += &format!(" --n-cpu-moe {cpu_expert_layers}");
    }
    if offload.is_gguf {
        gpu_part += &format!(" ({flags})");
    }

    let cpu = fit.candidates.iter().find(|candidate| candidate.kind == DeviceKind::Cpu);
    let is_cpu_short = cpu.and_then(|cpu| cpu.available_bytes).is_some_and(|free| free < cpu_bytes);
    let warning = if is_cpu_short { ", more than it has free" } else { "" };
    let gpus = offload.devices.join(" with ");
    format!("{gpus} can take {gpu_part}, leaving {} to the CPU{warning}.", format_bytes(cpu_bytes))
}
