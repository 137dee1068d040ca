//! Reads the headers of every file that will be loaded, and builds descriptions from them.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::cache::KvCache;
use super::description::{Description, Origin, WeightFormat};
use super::gguf::{self, Metadata};
use super::layout::{self, ADAPTER_CONFIG, FileLayout};
use super::parallel::map_in_parallel;
use super::shape::{Input, ModelShape};
use super::shards::{self, ShardSet, directory_of};
use super::store::{CONFIG, Store, name_of, read_json, refuse};
use super::weights::Weights;
use super::{gguf_shape, inventory, safetensors, transformers};
use crate::error::{Error, Result};
use crate::report::Warning;
use crate::units::{format_bytes, format_count};

/// The number of headers that are read at once, which hides a network's delays.
const THREADS: usize = 8;

/// The files that Transformers loads where there is no safetensors file of the usual name.
const PICKLES: [&str; 2] = ["pytorch_model.bin", "pytorch_model.bin.index.json"];

/// Words in the name or the architecture of a model that drafts tokens for another.
const DRAFT_WORDS: [&str; 5] = ["draft", "eagle", "mtp", "dflash", "medusa"];

/// A function that reads an adapter's base model, given the name in the adapter's config.
pub(super) type FindBase<'a> = &'a (dyn Fn(&str) -> Result<Vec<Description>> + Sync);

pub(super) struct Reader<'a> {
    pub store: &'a dyn Store,
    /// The way to find a base model. It is `None` while a base model is read, because a base model
    /// may not be an adapter itself.
    pub find_base: Option<FindBase<'a>>,
}

/// A model that was read from GGUF, with the metadata that it came from.
struct GgufModel {
    model: Description,
    metadata: Metadata,
}

impl Reader<'_> {
    /// Reads the model at `path`, and returns one description for each of its quantisations.
    /// `variant` chooses one of them, as `Q4_K_M` or `fp16` does.
    pub fn read(&self, path: &Path, variant: Option<&str>) -> Result<Vec<Description>> {
        let Some(directory) = layout::directory_meant(self.store, path) else {
            let mut models = self.load(path, layout::of_file(self.store, path)?, variant)?;
            if models[0].is_in(WeightFormat::Gguf) {
                models[0].assumptions.extend(self.projector_beside(path));
            }
            return Ok(models);
        };
        let layout = layout::in_directory(self.store, &directory, variant)?;
        let ggufs = match &layout {
            FileLayout::Gguf(files) => files.clone(),
            _ => Vec::new(),
        };
        let mut models = self.load(path, layout, variant)?;
        if let Some(stated) = inventory::missing_model(self.store, &directory, &models[0]) {
            if !PICKLES.iter().any(|name| self.store.has(&directory.join(name))) {
                let cause = format!(
                    "config.json describes {} parameters, and {} is only a small part of that; name the file that you mean, or give a count",
                    format_count(stated),
                    name_of(&models[0].files[0])
                );
                return Err(refuse(path, cause));
            }
            models = self.load(path, FileLayout::Config(directory.join(CONFIG)), variant)?;
        }
        inventory::account(self.store, &directory, &ggufs, &mut models)?;
        Ok(models)
    }

    fn load(
        &self,
        path: &Path,
        layout: FileLayout,
        variant: Option<&str>,
    ) -> Result<Vec<Description>> {
        let mut model = match layout {
            FileLayout::Gguf(files) => match &files[..] {
                [only] => self.gguf(only, &Metadata::new(), THREADS)?.model,
                _ => return self.quantisations(path, &files),
            },
            FileLayout::Safetensors(set) => self.safetensors(path, set)?,
            FileLayout::Pipeline { config, parts } => self.pipeline(path, config, parts)?,
            FileLayout::Config(file) => self.config_alone(file)?,
        };
        let suffix = variant.map(|variant| format!(":{variant}")).unwrap_or_default();
        model.name = format!("{}{suffix}", path.display());
        Ok(vec![model])
    }

    /// Reads one GGUF file with all its shards. `sibling` is the metadata of another quantisation,
    /// or empty.
    fn gguf(&self, file: &Path, sibling: &Metadata, threads: usize) -> Result<GgufModel> {
        let shards = shards::by_name(self.store, file)?;
        let (weights, metadata) = gguf::read_set(self.store, &shards, sibling, threads)?;
        let part = match gguf::text(&metadata, "general.type") {
            Some("adapter") => Some("an adapter"),
            Some("imatrix") => Some("an importance matrix"),
            _ if gguf::text(&metadata, "general.architecture") == Some("clip") => {
                Some("a projector")
            }
            _ => None,
        };
        if let Some(part) = part {
            return Err(refuse(
                file,
                format!("it is only {part}; name the model that it belongs to"),
            ));
        }
        let model = describe_files(
            file,
            weights,
            WeightFormat::Gguf,
            gguf_shape::shape(&metadata),
            shards,
        )?;
        Ok(GgufModel { model, metadata })
    }

    /// Returns a note on the projector that lies beside `file`, if there is one.
    fn projector_beside(&self, file: &Path) -> Option<String> {
        let beside = self.store.list(directory_of(file)).ok()?.files;
        let projector = beside.iter().find(|name| name.contains("mmproj"))?;
        let (_, bytes) = self.store.source(&file.with_file_name(projector)).ok()?;
        Some(format!(
            "The projector {projector} is not counted; pictures or sound need its {} too.",
            format_bytes(bytes)
        ))
    }

    /// Reads several GGUF files as quantisations of one model. Drafts and unreadable files are left
    /// out, each with a warning. Any other model among them is an error.
    fn quantisations(&self, directory: &Path, files: &[PathBuf]) -> Result<Vec<Description>> {
        let (first, sibling) = match self.gguf(&files[0], &Metadata::new(), THREADS) {
            Ok(GgufModel { model, metadata }) => (Ok(model), metadata),
            Err(cause) => (Err(cause), Metadata::new()),
        };
        let rest =
            map_in_parallel(&files[1..], THREADS, |file| Ok(self.gguf(file, &sibling, 1)?.model));
        let mut models = Vec::new();
        let mut failures = Vec::new();
        for result in [first].into_iter().chain(rest) {
            match result {
                Ok(model) => models.push(model),
                Err(cause) => failures.push(cause),
            }
        }
        let Some(largest) = models.iter().max_by_key(|model| model.parameters()).cloned() else {
            return Err(failures.swap_remove(0));
        };
        if is_draft(&largest) && !failures.is_empty() {
            return Err(failures.swap_remove(0));
        }
        let mut left_out: Vec<String> = failures.iter().map(ToString::to_string).collect();
        let mut chosen = Vec::new();
        for model in models {
            if is_same_model(&model, &largest) {
                chosen.push(model);
            } else if is_draft(&model) && !is_draft(&largest) {
                left_out.push(format!("{}: it is a draft for a larger model", model.name));
            } else {
                let largest_name = name_of(&largest.files[0]);
                let other_name = name_of(&model.files[0]);
                return Err(layout::several_models(directory, &largest_name, &other_name));
            }
        }
        let warnings: Vec<_> =
            left_out.into_iter().map(|why| Warning::new("file-left-out", why)).collect();
        let files: Vec<PathBuf> = chosen.iter().map(|model| model.files[0].clone()).collect();
        for (model, label) in chosen.iter_mut().zip(layout::labels(&files)) {
            model.label = label;
            model.warnings = warnings.clone();
        }
        Ok(chosen)
    }

    fn safetensors(&self, path: &Path, set: ShardSet) -> Result<Description> {
        let weights = safetensors::read_set(self.store, &set, THREADS)?;
        let Some(first) = set.index.as_ref().or(set.shards.first()).cloned() else {
            return Err(refuse(path, "it holds no weights"));
        };
        let files: Vec<PathBuf> = set.shards.into_iter().chain(set.index).collect();
        if name_of(&first).starts_with("adapter_model")
            || weights.adapter_tensors * 2 > weights.tensors
        {
            return self.with_base(&first, weights, files);
        }
        let config_file = first.with_file_name(CONFIG);
        if !self.store.has(&config_file) {
            let input = if weights.bytes.embedding > 0 { Input::Text } else { Input::Other };
            let shape =
                ModelShape { input, ..ModelShape::unknown("no config.json is beside the weights") };
            return describe_files(path, weights, WeightFormat::Safetensors, shape, files);
        }
        let config = read_json(self.store, &config_file)?;
        let (shape, assumption) = transformers::shape(&config);
        let found = weights.layers.len() as u64;
        let wanted = shape.layers.unwrap_or(0);
        let is_partial = (1..wanted).contains(&found)
            && shape.cache.as_ref().is_ok_and(|cache| !cache.is_empty());
        let mut model = describe_files(path, weights, WeightFormat::Safetensors, shape, files)?;
        model.files.push(config_file);
        model.assumptions.extend(assumption);
        if is_partial {
            let message = format!(
                "the files hold only {found} of the {wanted} layers in config.json; the rest is not counted"
            );
            model.warnings.push(Warning::new("partial-weights", message));
        }
        Ok(model)
    }

    /// Reads an adapter's base model, and adds the adapter's weights to it.
    fn with_base(&self, file: &Path, adapter: Weights, files: Vec<PathBuf>) -> Result<Description> {
        let config = file.with_file_name(ADAPTER_CONFIG);
        let no_base = "it is only an adapter; name its base model";
        let name = self.base_name(&config)?.ok_or_else(|| refuse(file, no_base))?;
        let find_base = self.find_base.ok_or_else(|| refuse(file, no_base))?;
        let about = format!("{}: it is an adapter, and its base model '{name}'", file.display());
        // The kind is kept, since a hub that is down is no fault of the adapter.
        let found = find_base(&name).map_err(|cause| {
            Error::new(cause.kind(), format!("{about} cannot be read: {cause}"))
        })?;
        let Ok([mut model]) = <[Description; 1]>::try_from(found) else {
            return Err(Error::invalid(format!(
                "{about} has several quantisations; name one of those"
            )));
        };
        let size = format_bytes(adapter.bytes.all);
        let Origin::Files { weights, .. } = &mut model.origin else {
            return Err(Error::invalid(format!("{about} has no weights that can be read")));
        };
        weights.merge(adapter);
        model.files.extend(files.into_iter().chain([config]));
        model
            .assumptions
            .push(format!("An adapter of {size} is loaded with its base model, {name}."));
        Ok(model)
    }

    /// Returns the name that an adapter's config gives to its base model, if there is one.
    fn base_name(&self, config: &Path) -> Result<Option<String>> {
        if !self.store.has(config) {
            return Ok(None);
        }
        let fields: Map<String, Value> = read_json(self.store, config)?;
        let name = fields.get("base_model_name_or_path").and_then(Value::as_str);
        Ok(name.filter(|name| !name.is_empty()).map(str::to_owned))
    }

    fn pipeline(
        &self,
        path: &Path,
        config: PathBuf,
        parts: Vec<(String, ShardSet)>,
    ) -> Result<Description> {
        let mut weights = Weights::default();
        let mut files = vec![config];
        let mut sizes = Vec::new();
        for (name, set) in parts {
            let part = safetensors::read_set(self.store, &set, THREADS)?;
            sizes.push(format!("{name} ({})", format_bytes(part.bytes.all)));
            weights.merge(part);
            files.extend(set.shards.into_iter().chain(set.index));
        }
        let shape = ModelShape {
            input: Input::Other,
            cache: Ok(KvCache::default()),
            ..ModelShape::unknown("")
        };
        let mut model = describe_files(path, weights, WeightFormat::Pipeline, shape, files)?;
        model.assumptions.push(format!("All parts are loaded at once: {}.", sizes.join(", ")));
        Ok(model)
    }

    fn config_alone(&self, file: PathBuf) -> Result<Description> {
        let config = read_json(self.store, &file)?;
        let numbers = transformers::parameters(&config).map_err(|why| {
            let cause = format!(
                "it holds no GGUF or safetensors file, and {why}; give a count of parameters"
            );
            refuse(directory_of(&file), cause)
        })?;
        let origin = Origin::Config { numbers, dtype: transformers::dtype(&config) };
        let (shape, assumption) = transformers::shape(&config);
        let mut model = Description::new(String::new(), origin, shape, vec![file]);
        model.assumptions.push(
            "No readable file holds the weights, so they are counted from config.json.".to_owned(),
        );
        model.assumptions.extend(assumption);
        Ok(model)
    }
}

/// Returns whether both are quantisations of one model. A draft head may have the metadata of its
/// model, so sizes are compared too. They need not be equal, since only some quantisations store a
/// tied output layer.
fn is_same_model(model: &Description, largest: &Description) -> bool {
    model.shape.architecture == largest.shape.architecture
        && model.shape.layers == largest.shape.layers
        && model.shape.width == largest.shape.width
        && model.parameters() > largest.parameters().map(|count| count / 2)
}

fn is_draft(model: &Description) -> bool {
    let architecture = model.shape.architecture.as_deref().unwrap_or_default();
    let words = format!("{} {architecture}", name_of(&model.files[0])).to_lowercase();
    DRAFT_WORDS.iter().any(|word| words.contains(word))
}

fn describe_files(
    path: &Path,
    weights: Weights,
    format: WeightFormat,
    shape: ModelShape,
    files: Vec<PathBuf>,
) -> Result<Description> {
    if weights.bytes.all == 0 {
        return Err(refuse(path, "it holds no weights"));
    }
    let origin = Origin::Files { weights, format };
    Ok(Description::new(path.display().to_string(), origin, shape, files))
}
