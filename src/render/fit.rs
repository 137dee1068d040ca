//! What a model needs, how each device holds it, and the choice.

use crate::device::DeviceKind;
use crate::fit::{Candidate, Fit, FitStatus, Offload, Placement, Quantisation};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::words::{count, or_unknown};
use crate::units::{figure, format_bytes, format_count};

pub(crate) fn fit(fit: &Fit) -> Page {
    let mut page = Page::default();
    let count = fit.parameters.filter(|_| fit.architecture.is_some());
    let count = count.map(|count| format!("{} parameters", format_count(count)));
    let about: Vec<String> = fit.architecture.iter().cloned().chain(count).collect();
    if !fit.quantisations.is_empty() {
        page.table(quantisations(fit));
    }
    page.heading(format!("{}  {}", fit.model, about.join(", ")).trim_end());
    page.table(need(fit));
    fit.assumptions.iter().for_each(|assumption| page.labelled("- ", assumption));
    let figures = ["Memory", "Free", "Headroom", "Max context", "Share"].map(Column::Figure);
    let columns = [Column::Name("Device"), Column::Text("By itself")].into_iter().chain(figures);
    let rows =
        fit.candidates.iter().map(|candidate| row(candidate, fit.devices.len() > 1)).collect();
    page.table(Table { rows, ..Table::new(columns) }.without_empty_columns());
    conclude(&mut page, fit);
    page
}

fn quantisations(fit: &Fit) -> Table {
    let figures = ["Weights", "Need", "Max context", "Max tokens/s"].map(Column::Figure);
    let columns = [Column::Name("Quantisation")].into_iter().chain(figures);
    let row = |one: &Quantisation| {
        let place = match &one.devices[..] {
            [] if fit.is_undecided => "unknown".to_owned(),
            [] => "nothing".to_owned(),
            ids => ids.join(", "),
        };
        vec![
            one.name.clone(),
            format_bytes(one.weights_bytes),
            format_bytes(one.required_bytes),
            one.longest_context.map(|tokens| tokens.to_string()).unwrap_or_default(),
            one.tokens_per_s_ceiling.map(figure).unwrap_or_default(),
            place,
        ]
    };
    let rows = fit.quantisations.iter().map(row).collect();
    Table { rows, ..Table::new(columns.chain([Column::Text("Fits on")])) }.without_empty_columns()
}

fn need(fit: &Fit) -> Table {
    let mut table = Table::new([Column::Name("Need"), Column::Figure("Size"), Column::Text("")]);
    let mut add = |name: &str, bytes: Option<u64>, basis: &str| {
        let basis = bytes.map_or("", |_| basis).to_owned();
        table.rows.push(vec![name.to_owned(), or_unknown(bytes.map(format_bytes)), basis]);
    };
    add(
        "Weights",
        Some(fit.weights_bytes),
        if fit.weights_are_exact { "exact" } else { "estimate" },
    );
    if fit.gradients_bytes.is_some() {
        if fit.adapter_bytes.is_some() {
            add("Adapters", fit.adapter_bytes, "estimate");
        }
        add("Gradients", fit.gradients_bytes, "estimate");
        add("Optimiser", fit.optimizer_bytes, "estimate");
        add("Activations", fit.activations_bytes, "estimate");
    } else {
        add("KV cache", fit.kv_cache_bytes, "calculated");
    }
    add("Overhead", Some(fit.overhead_bytes), "estimate");
    add("Total", Some(fit.required_bytes), if fit.is_undecided { "at least" } else { "" });
    table
}

fn row(candidate: &Candidate, is_split: bool) -> Vec<String> {
    let status = match candidate.status {
        FitStatus::FitsNow => "fits now",
        FitStatus::FitsWhenEmpty => "fits when empty",
        FitStatus::DoesNotFit => "does not fit",
        FitStatus::Unknown => "unknown",
    };
    let signed = |bytes: i64| {
        format!("{}{}", if bytes < 0 { "-" } else { "" }, format_bytes(bytes.unsigned_abs()))
    };
    vec![
        candidate.id.clone(),
        status.to_owned(),
        or_unknown(candidate.total_bytes.map(format_bytes)),
        or_unknown(candidate.available_bytes.map(format_bytes)),
        or_unknown(candidate.headroom_bytes.map(signed)),
        candidate.longest_context.map(|tokens| tokens.to_string()).unwrap_or_default(),
        candidate.share_bytes.filter(|_| is_split).map(format_bytes).unwrap_or_default(),
    ]
}

fn conclude(page: &mut Page, fit: &Fit) {
    let (is_cpu, why) = (|ids| fit.names_cpu(ids), fit.reason.as_deref().unwrap_or_default());
    let chosen = fit.quantisations.iter().find(|one| one.model == fit.model);
    let it = chosen.map_or("It", |one| &one.name);
    let fits = match fit.kv_cache_bytes {
        None if chosen.is_none() => "The weights fit".to_owned(),
        _ => format!("{it} fits"),
    };
    page.heading(match &fit.devices[..] {
        [] if fit.is_undecided => format!("No answer: {why}"),
        [] => format!("{it} does not fit: {why}"),
        ids if is_cpu(ids) => format!("{fits} only on the CPU: {why}"),
        [only] => format!("{fits} on {only}"),
        several => format!("{fits} on {} together", several.join(", ")),
    });
    if fit.is_undecided && fit.gradients_bytes.is_none() {
        page.note("Name the model's files or hf:ORG/NAME, or leave out --context and --batch.");
    }
    if let (Some(cards), Some(sequences), Some(tokens)) =
        (fit.tensor_parallel_size, fit.max_sequences, fit.context)
    {
        let sequences = count(sequences as usize, "sequence");
        page.note(format!(
            "With --tensor-parallel-size {cards}, there is room for {sequences} of {tokens} tokens at once."
        ));
    }
    let when_empty = &fit.devices_when_empty;
    if !when_empty.is_empty() && (!fit.fits || is_cpu(&fit.devices) && !is_cpu(when_empty)) {
        page.note(format!("When empty, {} would hold it.", when_empty.join(" with ")));
    }
    if let Some(offload) = &fit.offload {
        advise(page, fit, offload);
    }
    if let Some(rate) = fit.tokens_per_s_ceiling {
        page.note(format!("Memory bandwidth allows at most {} tokens a second.", figure(rate)));
    }
}

fn advise(page: &mut Page, fit: &Fit, offload: &Offload) {
    let cpu = fit.candidates.iter().find(|one| one.kind == DeviceKind::Cpu);
    let (gpus, layers) = (offload.devices.join(" with "), offload.layers);
    for placement in offload.by_layers.iter().chain(&offload.by_experts) {
        let Placement { gpu_layers, cpu_expert_layers, cpu_bytes, .. } = *placement;
        let (what, flags) = match cpu_expert_layers {
            0 => (format!("{gpu_layers} of {layers} layers"), format!("-ngl {gpu_layers}")),
            count => (
                format!("all but the experts of {count} layers"),
                format!("-ngl {gpu_layers} --n-cpu-moe {count}"),
            ),
        };
        let flags = if offload.is_gguf { format!(" ({flags})") } else { String::new() };
        let is_short = cpu.and_then(|cpu| cpu.available_bytes).is_some_and(|free| free < cpu_bytes);
        let short = if is_short { ", more than it has free" } else { "" };
        page.note(format!(
            "{gpus} can take {what}{flags}, leaving {} to the CPU{short}.",
            format_bytes(cpu_bytes)
        ));
    }
}
