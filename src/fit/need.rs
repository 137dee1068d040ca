//! Adds up the memory that a model needs for one way of using it.

use super::dtype::{Dtype, F16};
use super::encoding::Encoding;
use super::model::{Description, Input, KvCache, Origin, Parts, WeightFormat};
use super::options::{FitOptions, Overhead};
use super::training::{Dimensions, Trainer, TrainingNeed};
use crate::error::{Error, Result};
use crate::units::MIB;

const USUAL_CONTEXT: u64 = 4096;

/// The search for the longest context ends here if the model states no length.
const MAX_CONTEXT: u64 = 1 << 24;

/// The usual overhead, which covers the driver's context and the runtime's working buffers.
const RUNTIME: Overhead = Overhead { bytes: 512 * MIB, share_of_weights: 0.05 };

/// The overhead that must also cover something of unknown size: a KV cache, or a pipeline's
/// pictures.
const BLIND: Overhead = Overhead { bytes: 0, share_of_weights: 0.25 };

/// The smallest need that is refused as too large. Sums and products saturate at `u64::MAX`, so an
/// overflow is refused too.
const ABSURD_BYTES: u64 = 1 << 62;

/// The bytes that a workload needs, by purpose.
#[derive(Clone, Copy)]
pub(super) struct Need {
    pub weights: u64,
    pub kv_cache: Option<u64>,
    pub training: Option<TrainingNeed>,
    pub overhead: u64,
}

impl Need {
    pub fn total(&self) -> u64 {
        let training = self.training.map_or(0, |training| training.total());
        let parts = [self.weights, self.kv_cache.unwrap_or(0), training, self.overhead];
        parts.into_iter().fold(0, u64::saturating_add)
    }
}

/// A model's weights in the form in which they will be loaded.
struct LoadedWeights {
    /// The encoding that was assumed, or `None` if the weights load as they are stored.
    encoding: Option<Encoding>,
    parameters: Option<u64>,
    bytes: u64,
}

impl LoadedWeights {
    fn new(model: &Description, options: &FitOptions) -> Result<Self> {
        let requested = options.dtype.as_deref().map(Encoding::named).transpose()?;
        match (&model.origin, requested) {
            (Origin::Size(bytes), mut encoding) => {
                // Training needs a count of parameters, so it has to assume a type.
                if encoding.is_none() && options.trains() {
                    encoding = Some(Encoding::Uniform(F16));
                }
                let parameters = encoding.map(|encoding| encoding.numbers(*bytes));
                Ok(Self { encoding, parameters, bytes: *bytes })
            }
            (Origin::Count(_), None) => {
                Err(Error::invalid("a count of parameters needs a dtype, such as bf16 or q4_0"))
            }
            (Origin::Count(count), Some(encoding)) => {
                let guess = Dimensions::new(&model.shape, *count);
                let embedding = (guess.vocabulary * guess.width) as u64;
                let numbers =
                    Parts { all: *count, embedding, output: embedding, ..Parts::default() };
                Ok(Self::converted(encoding, numbers))
            }
            (Origin::Config { numbers, .. }, Some(encoding)) => {
                Ok(Self::converted(encoding, *numbers))
            }
            (Origin::Config { numbers, dtype }, None) => {
                let in_config = match dtype {
                    Ok(name) => Encoding::named(name),
                    Err(why) => Err(Error::invalid(why.clone())),
                };
                let encoding = in_config
                    .map_err(|cause| Error::in_file(&model.name, cause).because("give a dtype"))?;
                Ok(Self::converted(encoding, *numbers))
            }
            (Origin::Files { weights, .. }, None) => Ok(Self {
                encoding: None,
                parameters: weights.parameters(model.shape.packed_bits),
                bytes: weights.bytes.all,
            }),
            (Origin::Files { weights, .. }, Some(_)) if weights.is_packed() => {
                Err(Error::invalid("these weights are packed, so no other dtype can be worked out"))
            }
            (Origin::Files { weights, .. }, Some(encoding)) => {
                Ok(Self::converted(encoding, weights.numbers))
            }
        }
    }

    fn converted(encoding: Encoding, numbers: Parts) -> Self {
        Self {
            encoding: Some(encoding),
            parameters: Some(numbers.all),
            bytes: encoding.bytes(numbers),
        }
    }
}

/// A model together with one way of using it, with every default filled in.
#[derive(Clone, Copy)]
pub(super) struct FitWorkload<'a> {
    pub model: &'a Description,
    pub options: &'a FitOptions,
    pub parameters: Option<u64>,
    pub has_exact_weights: bool,
    /// The bytes of the weights as they are loaded.
    weights: u64,
    /// The encoding that was assumed for the weights, if one had to be.
    pub encoding: Option<Encoding>,
    pub kv_dtype: Dtype,
    /// The number of tokens in one sequence.
    pub tokens: u64,
    pub batch: u64,
    /// The number of GPUs that share every layer. The need is that of all of them together.
    pub cards: u64,
}

impl<'a> FitWorkload<'a> {
    pub fn new(model: &'a Description, options: &'a FitOptions) -> Result<Self> {
        options.check()?;
        let weights = LoadedWeights::new(model, options)?;
        let kv_dtype = match &options.kv_dtype {
            Some(name) => Dtype::named(name, &[])?,
            None => F16,
        };
        let default_tokens = match model.shape.input {
            Input::Patches(tokens) => tokens,
            _ => model.shape.trained_context.unwrap_or(USUAL_CONTEXT).min(USUAL_CONTEXT),
        };
        let workload = Self {
            model,
            options,
            parameters: weights.parameters,
            has_exact_weights: weights.encoding.is_none()
                || matches!(model.origin, Origin::Size(_)),
            weights: weights.bytes,
            encoding: weights.encoding,
            kv_dtype,
            tokens: options.context.unwrap_or(default_tokens),
            batch: options.batch.unwrap_or(1),
            cards: 1,
        };
        workload.check()?;
        Ok(workload)
    }

    fn check(&self) -> Result<()> {
        let is_packed = self.model.weights().is_some_and(|weights| weights.is_packed());
        let trains_all = self.options.trains() && self.options.lora_rank.is_none();
        if self.weights == 0 {
            Err(Error::invalid("a model must have some weights"))
        } else if trains_all && (is_packed || self.bytes_per_parameter() < 1.9) {
            Err(Error::invalid(
                "training needs weights of 16 bits or more; give a dtype such as bf16, or a LoRA rank",
            ))
        } else if self.need().total() >= ABSURD_BYTES {
            Err(Error::invalid("the memory that this needs is too large to represent"))
        } else {
            Ok(())
        }
    }

    /// Returns the count of parameters. Packed weights that cannot be counted are taken to have
    /// four bits each.
    fn parameters_or_guess(&self) -> u64 {
        self.parameters.unwrap_or(self.weights.saturating_mul(2)).max(1)
    }

    fn bytes_per_parameter(&self) -> f64 {
        self.weights as f64 / self.parameters_or_guess() as f64
    }

    /// Returns the tokens in one sequence, or `None` if the need does not depend on them.
    pub fn context(&self) -> Option<u64> {
        let grows = self.model.shape.cache.as_ref().is_ok_and(|cache| !cache.is_empty());
        let depends = if self.options.trains() { !self.has_unknown_activations() } else { grows };
        depends.then_some(self.tokens)
    }

    pub fn has_unknown_activations(&self) -> bool {
        self.options.trains() && self.model.shape.input == Input::Other
    }

    pub fn has_unknown_cache(&self) -> bool {
        !self.options.trains() && self.model.shape.cache.is_err()
    }

    /// Returns whether the need leaves out something that no overhead can stand in for: unknown
    /// activations, or an unknown cache whose size the user has chosen.
    pub fn need_is_lower_bound(&self) -> bool {
        let user_sized_cache = self.options.context.is_some() || self.batch > 1;
        self.has_unknown_activations() || (self.has_unknown_cache() && user_sized_cache)
    }

    /// Returns the overhead that the user gave, or else the default for this workload.
    pub fn overhead(&self) -> Overhead {
        if let Some(given) = self.options.overhead {
            return given;
        }
        let has_unknown_part = self.has_unknown_cache() || self.model.is_in(WeightFormat::Pipeline);
        if !has_unknown_part || self.need_is_lower_bound() {
            return RUNTIME;
        }
        let blind_is_larger = BLIND.of(self.weights) > RUNTIME.of(self.weights);
        if self.model.is_only_a_figure() || blind_is_larger { BLIND } else { RUNTIME }
    }

    pub fn need(&self) -> Need {
        self.need_at(self.tokens)
    }

    /// Returns the need for sequences of `tokens`.
    fn need_at(&self, tokens: u64) -> Need {
        let overhead = self.overhead();
        let other_runtimes = overhead.bytes.saturating_mul(self.cards - 1);
        let for_other_cards = other_runtimes.saturating_add(self.repeated_weights());
        let mut need = Need {
            weights: self.weights,
            kv_cache: None,
            training: None,
            overhead: overhead.of(self.weights).saturating_add(for_other_cards),
        };
        if let Some(trainer) = self.trainer() {
            let batch_tokens = if self.has_unknown_activations() {
                None
            } else {
                Some(tokens as f64 * self.batch as f64)
            };
            need.training = Some(trainer.need(batch_tokens));
            // Training keeps no KV cache.
            need.kv_cache = Some(0);
        } else if let Some(cache) = self.cache() {
            need.kv_cache = Some(cache.bytes(tokens, self.kv_dtype).saturating_mul(self.batch));
        }
        need
    }

    /// Returns this workload with every layer split over so many cards.
    pub fn on_cards(&self, cards: u64) -> Self {
        Self { cards, ..*self }
    }

    /// Returns the cache of all cards together, if it is known.
    pub fn cache(&self) -> Option<KvCache> {
        Some(self.model.shape.cache.as_ref().ok()?.on_cards(self.cards))
    }

    /// Returns the bytes of the matrices that make the keys and values of repeated KV heads.
    pub fn repeated_weights(&self) -> u64 {
        let Ok(cache) = &self.model.shape.cache else { return 0 };
        let rows = cache.on_cards(self.cards).numbers_of_a_token() - cache.numbers_of_a_token();
        let width = self.model.shape.width.unwrap_or(0);
        (rows as f64 * width as f64 * self.bytes_per_parameter()) as u64
    }

    /// Returns how many sequences fit in `room` bytes at once. Returns `None` if not even one fits,
    /// or if no known cache limits them.
    pub fn max_sequences(&self, room: u64) -> Option<u64> {
        let need_of_one = Self { batch: 1, ..*self }.need();
        let spare_bytes = room.checked_sub(need_of_one.total())?;
        let further_sequences = spare_bytes.checked_div(need_of_one.kv_cache?)?;
        Some(further_sequences + 1)
    }

    pub fn trainer(&self) -> Option<Trainer> {
        if !self.options.trains() {
            return None;
        }
        Some(Trainer {
            dimensions: Dimensions::new(&self.model.shape, self.parameters_or_guess()),
            parameters: self.parameters_or_guess(),
            weights_bytes: self.weights,
            is_f32: self.bytes_per_parameter() > 3.0,
            checkpoints: self.options.checkpoints,
            lora_rank: self.options.lora_rank,
        })
    }

    /// Returns the longest context that fits in `room` bytes. Returns `None` if none fits, or if
    /// the need does not depend on the context.
    pub fn longest_context(&self, room: u64) -> Option<u64> {
        if matches!(self.model.shape.input, Input::Patches(_)) {
            return None;
        }
        let trained = self.model.shape.trained_context.unwrap_or(MAX_CONTEXT);
        // This is a binary search: `low` tokens fit, and more than `high` tokens do not.
        let mut low = 0;
        let mut high = trained.max(self.context()?);
        while low < high {
            let middle = high - (high - low) / 2;
            if self.need_at(middle).total() <= room {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        (low > 0).then_some(low)
    }
}
