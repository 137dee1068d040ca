//! `fit`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueHint;

use super::inputs::Inputs;
use super::machine::LONG_TIMEOUT;
use super::output::{Output, print, print_message, save};
use super::progress::Progress;
use crate::device::Name;
use crate::error::{Error, ErrorKind, Result};
use crate::fit::{FitOptions, HUB_TIMEOUT, Model, fit, is_hub_name};
use crate::render::{self, clean};
use crate::report::{Report, Saved, read_reports};
use crate::supervisor::{self, Exit};
use crate::units::{parse_count, parse_duration, parse_share, parse_size};
use crate::worker;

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
pub(super) struct Arguments {
    /// A size, a count of parameters, a GGUF or safetensors file, a model's directory,
    /// or hf:ORG/NAME[@REVISION][:QUANT] on the Hugging Face hub
    #[allow(rustdoc::broken_intra_doc_links, reason = "the brackets are for the help")]
    #[arg(value_name = "SIZE|MODEL", value_hint = ValueHint::AnyPath)]
    model: PathBuf,
    /// The weights' type, such as bf16, f8, q4_0, q4_k_m, awq or nf4; with it, 135M is a count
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
    overhead: Option<(u64, f64)>,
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
    /// Split every layer evenly over like GPUs, as vLLM does, and count the sequences that fit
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

fn parse_tokens(text: &str) -> Result<u64> {
    let is_count = text.trim_end_matches(['k', 'K', 'm', 'M']).parse::<u64>().is_ok();
    parse_size(text)
        .ok()
        .filter(|_| is_count)
        .ok_or_else(|| Error::invalid("a context looks like 8192 or 32k"))
}

fn parse_overhead(text: &str) -> Result<(u64, f64)> {
    match text.trim() {
        percent if percent.ends_with('%') => parse_share(percent).map(|share| (0, share)),
        zero if zero.trim_end_matches(char::is_alphabetic).trim() == "0" => Ok((0, 0.0)),
        bare if bare.parse::<f64>().is_ok() => {
            Err(Error::invalid("give a unit or a sign, as in 2GiB or 25%"))
        }
        size => parse_size(size).map(|bytes| (bytes, 0.0)),
    }
}

impl Arguments {
    /// A file wins over a name on the hub, and over a figure. `70B` is always a count, and `135M` one if a type is given.
    fn model(&self) -> Result<Model> {
        let is_missing = self.model.symlink_metadata().is_err();
        if let Some(name) = self.model.to_str().filter(|text| is_missing && is_hub_name(text)) {
            let is_bare = !name.contains(':') && name.matches('/').count() == 1;
            let found = Model::from_hub_within(name, self.timeout.unwrap_or(HUB_TIMEOUT));
            return found.map_err(|cause| match is_bare {
                true => {
                    Error::new(cause.kind(), format!("{name} is no file or directory, and {cause}"))
                }
                false => cause,
            });
        }
        let is_figure = |text: &&str| {
            let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
            text.starts_with(|c: char| c.is_ascii_digit())
                && !unit.contains(['.', '/', '-'])
                && !text.ends_with(".gguf")
                && !text.ends_with(".safetensors")
                && is_missing
        };
        let Some(text) = self.model.to_str().filter(is_figure) else {
            let model = Model::open(&self.model);
            if is_missing {
                return model.map_err(|cause| cause.because("for the hub, write hf:ORG/NAME"));
            }
            return model;
        };
        match (parse_count(text), parse_size(text)) {
            (Ok(count), _) if self.dtype.is_some() => Ok(Model::of_parameters(count)),
            (Ok(_), _) if text.ends_with(['b', 'B']) => Err(Error::invalid(format!(
                "'{text}' is a count of parameters, which needs --dtype, such as bf16 or q4_0"
            ))),
            (_, Ok(bytes)) => Ok(Model::of_size(bytes)),
            (_, Err(cause)) => Err(Error::invalid(format!("'{text}' is no file, and {cause}"))),
        }
    }

    fn options(&self) -> FitOptions {
        fn with<T>(
            options: FitOptions,
            value: Option<T>,
            set: fn(FitOptions, T) -> FitOptions,
        ) -> FitOptions {
            value.into_iter().fold(options, set)
        }
        let options = FitOptions::new().train(self.train).checkpointing(self.checkpointing);
        let options = with(options, self.dtype.as_deref(), FitOptions::dtype);
        let options = with(options, self.kv_dtype.as_deref(), FitOptions::kv_dtype);
        let options = with(options, self.context, FitOptions::context);
        let options = with(options, self.batch, FitOptions::batch);
        let options = with(options, self.lora, FitOptions::lora);
        let options = with(options, self.max_devices, FitOptions::max_devices);
        let options = with(options, self.overhead, |o, (bytes, share)| o.overhead(bytes, share));
        options.min_devices(self.min_devices).tensor_parallel(self.tensor_parallel)
    }
}

pub(super) fn run(arguments: &Arguments, output: &Output) -> Result<Exit> {
    if arguments.ids && output.json {
        return Err(Error::invalid("give --json or --ids, not both"));
    }
    let options = arguments.options();
    let model = match arguments.model() {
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
            worker::catch_signals();
            let (progress, timeout) = (Progress::new(output.verbose), arguments.timeout);
            let timeout = timeout.unwrap_or(LONG_TIMEOUT);
            supervisor::discover(&[Name::All], timeout, &mut |notice| progress.show(notice)).report
        }
    };
    let mut fit = fit(&model, &options, &machine)?;
    if arguments.on.is_some() {
        let host = machine.host.label().unwrap_or("the host");
        fit.assumptions.push(format!("Free memory is what {host} had at {}.", machine.created));
    }
    fit.warnings.iter().for_each(|warning| print_message("warning", &warning.message));
    if arguments.ids {
        print(&fit.devices.iter().map(|id| clean(id) + "\n").collect::<String>())?;
        save(file, &fit)?;
    } else {
        output.deliver(&fit, || render::fit(&fit), file.as_ref())?;
    }
    let is_on_cpu = fit.names_cpu(&fit.devices);
    Ok(match fit.fits {
        _ if worker::interrupted() => Exit::Interrupted,
        false if fit.is_undecided => Exit::NoAnswer,
        false => Exit::No,
        true if is_on_cpu && machine.missing_gpu_warnings().next().is_some() => Exit::NoAnswer,
        true => Exit::Done,
    })
}

fn saved_machine(path: &Path) -> Result<Saved> {
    let refuse = |cause: String| Error::in_file(path.display(), cause);
    match <[_; 1]>::try_from(read_reports(&[path.to_owned()])?) {
        Ok([saved]) if saved.report.devices.is_empty() => Err(refuse("it lists no device".into())),
        Ok([saved]) => Ok(saved),
        Err(all) => Err(refuse(format!("it holds {} reports, and --on takes one", all.len()))),
    }
}
