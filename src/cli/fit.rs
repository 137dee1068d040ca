//! The `fit` command, which says whether a model fits in memory.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueHint;

use super::flags::resolve_model;
use crate::error::{Error, ErrorKind, Result};
use crate::fit::{Fit, FitOptions, HUB_TIMEOUT, fit};
use crate::output::{Inputs, Output, print, print_message, save};
use crate::process::interrupted;
use crate::render::{self, clean};
use crate::report::{Report, Saved, read_reports};
use crate::runner;
use crate::supervisor::Exit;
use crate::units::{parse_duration, parse_share, parse_size};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  devtool fit 40GiB
  devtool fit 70B --dtype q4_0 --on report.json
  devtool fit model.gguf --context 32768 --kv-dtype q8_0
  devtool fit hf:HuggingFaceTB/SmolLM2-135M-Instruct --context 8k
  devtool fit model.gguf --tensor-parallel --context 8k
  devtool fit 1.5B --dtype bf16 --train --checkpointing
  devtool fit 8B --dtype nf4 --lora 16
  devtool fit model.gguf --ids")]
#[command(group = clap::ArgGroup::new("training").args(["train", "lora"]).multiple(true))]
pub(super) struct FitArguments {
    /// A size, a count of parameters, a GGUF or safetensors file, a model's directory,
    /// or hf:ORG/NAME[@REVISION][:QUANT] on the Hugging Face hub
    #[allow(rustdoc::broken_intra_doc_links, reason = "the brackets are for the help")]
    #[arg(value_name = "SIZE|MODEL", value_hint = ValueHint::AnyPath)]
    model: PathBuf,
    /// The weights' type, such as bf16, f8, q4_0, q4_k_m, awq or nf4; with it, 135M counts parameters
    #[arg(long, value_name = "TYPE")]
    dtype: Option<String>,
    /// Tokens in one sequence; 32k is 32768 [default: 4096, or fewer if the model has fewer]
    #[arg(long, value_name = "N", value_parser = parse_tokens)]
    context: Option<u64>,
    /// Sequences held at once [default: 1]
    #[arg(long, value_name = "N")]
    batch: Option<u64>,
    /// The KV cache's type [default: f16]
    #[arg(long, value_name = "TYPE", conflicts_with = "training")]
    kv_dtype: Option<String>,
    /// The allowance for the runtime: a size, or a percentage of the weights
    /// [default: 512MiB and 5%, or 25% if the KV cache is unknown]
    #[arg(long, value_name = "SIZE|PERCENT", value_parser = parse_overhead)]
    overhead: Option<OverheadArgument>,
    /// Add gradients, optimiser state and activations
    #[arg(long)]
    train: bool,
    /// Train only LoRA adapters of this rank, over weights that may be quantised
    #[arg(long, value_name = "RANK")]
    lora: Option<u64>,
    /// Train with activation checkpointing
    #[arg(long, requires = "training")]
    checkpointing: bool,
    /// Spread the model over at least this many GPUs
    #[arg(long, value_name = "N", default_value = "1")]
    min_devices: usize,
    /// Spread the model over at most this many GPUs
    #[arg(long, value_name = "N")]
    max_devices: Option<usize>,
    /// Split every layer evenly over GPUs of one model, as vLLM does, and count the sequences that fit
    #[arg(long, conflicts_with = "training")]
    tensor_parallel: bool,
    /// Answer for the machine of this saved report
    #[arg(long, value_name = "REPORT", value_hint = ValueHint::FilePath)]
    on: Option<PathBuf>,
    /// Print only the chosen devices, one to a line
    #[arg(long)]
    ids: bool,
    /// Give up on a driver call or a request to the hub after this long [default: 60s and 20s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

/// The value of `--overhead`. At most one of its parts is above zero.
#[derive(Clone, Copy)]
struct OverheadArgument {
    bytes: u64,
    share_of_weights: f64,
}

fn parse_tokens(text: &str) -> Result<u64> {
    let is_count = text.trim_end_matches(['k', 'K', 'm', 'M']).parse::<u64>().is_ok();
    match parse_size(text) {
        Ok(tokens) if is_count => Ok(tokens),
        _ => Err(Error::invalid("a context looks like 8192 or 32k")),
    }
}

fn parse_overhead(text: &str) -> Result<OverheadArgument> {
    let text = text.trim();
    if text.ends_with('%') {
        return Ok(OverheadArgument { bytes: 0, share_of_weights: parse_share(text)? });
    }
    let is_zero = text.trim_end_matches(char::is_alphabetic).trim() == "0";
    if is_zero {
        return Ok(OverheadArgument { bytes: 0, share_of_weights: 0.0 });
    }
    if text.parse::<f64>().is_ok() {
        return Err(Error::invalid("give a unit or a sign, as in 2GiB or 25%"));
    }
    Ok(OverheadArgument { bytes: parse_size(text)?, share_of_weights: 0.0 })
}

impl FitArguments {
    fn options(&self) -> FitOptions {
        let mut options = FitOptions::new().train(self.train).checkpointing(self.checkpointing);
        if let Some(name) = &self.dtype {
            options = options.dtype(name);
        }
        if let Some(name) = &self.kv_dtype {
            options = options.kv_dtype(name);
        }
        if let Some(tokens) = self.context {
            options = options.context(tokens);
        }
        if let Some(sequences) = self.batch {
            options = options.batch(sequences);
        }
        if let Some(rank) = self.lora {
            options = options.lora(rank);
        }
        if let Some(count) = self.max_devices {
            options = options.max_devices(count);
        }
        if let Some(overhead) = self.overhead {
            options = options.overhead(overhead.bytes, overhead.share_of_weights);
        }
        options.min_devices(self.min_devices).tensor_parallel(self.tensor_parallel)
    }
}

pub(super) fn run(arguments: &FitArguments, output: &Output) -> Result<Exit> {
    if arguments.ids && output.json {
        return Err(Error::invalid("give --json or --ids, not both"));
    }
    let options = arguments.options();
    let hub_timeout = arguments.timeout.unwrap_or(HUB_TIMEOUT);
    let model = match resolve_model(&arguments.model, arguments.dtype.is_some(), hub_timeout) {
        Err(cause) if cause.kind() == ErrorKind::Unavailable => {
            print_message("error", &cause.to_string());
            return Ok(Exit::NoAnswer);
        }
        model => model?,
    };
    let saved = arguments.on.as_deref().map(saved_machine).transpose()?;
    let inputs = Inputs::default().with(model.files()).with(saved.iter().map(Saved::path));
    let file = output.destination(&inputs)?;
    let machine = match saved {
        Some(saved) => saved.report,
        None => {
            // Bad options are refused before a slow driver is waited for.
            fit(&model, &options, &Report::new())?;
            runner::discover_here(arguments.timeout, output)
        }
    };
    let mut fit = fit(&model, &options, &machine)?;
    if arguments.on.is_some() {
        let host = machine.host.label().unwrap_or("the host");
        fit.assumptions.push(format!("Free memory is what {host} had at {}.", machine.created));
    }
    for warning in &fit.warnings {
        print_message("warning", &warning.message);
    }
    if arguments.ids {
        print(&fit.devices.iter().map(|id| clean(id) + "\n").collect::<String>())?;
        save(file, &fit)?;
    } else {
        output.deliver(&fit, || render::fit(&fit), file.as_ref())?;
    }
    Ok(exit_of(&fit, &machine))
}

fn exit_of(fit: &Fit, machine: &Report) -> Exit {
    if interrupted() {
        return Exit::Interrupted;
    }
    if !fit.fits {
        return if fit.is_undecided { Exit::NoAnswer } else { Exit::No };
    }
    // The CPU may have been chosen only because a broken driver hides a GPU.
    let may_lack_a_gpu = machine.missing_gpu_warnings().next().is_some();
    if fit.names_cpu(&fit.devices) && may_lack_a_gpu { Exit::NoAnswer } else { Exit::Done }
}

/// Reads the one report that `--on` names.
fn saved_machine(path: &Path) -> Result<Saved> {
    let mut reports = read_reports(&[path.to_owned()])?;
    if reports.len() != 1 {
        let cause = format!("it holds {} reports, and --on takes one", reports.len());
        return Err(Error::in_file(path.display(), cause));
    }
    let saved = reports.remove(0);
    if saved.report.devices.is_empty() {
        return Err(Error::in_file(path.display(), "it lists no device"));
    }
    Ok(saved)
}
