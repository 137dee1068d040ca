//! The memory that a model needs for one way of using it.

use super::dtype::{Dtype, F16};
use super::encoding::Encoding;
use super::model::{Description, Format, Input, KvCache, Origin, Parts};
use super::options::{FitOptions, Overhead};
use super::training::{Dimensions, Trainer, Training};
use crate::error::{Error, Result};
use crate::units::MIB;

const USUAL_CONTEXT: u64 = 4096;

/// The search for the longest context ends here if the model states no length.
const MAX_CONTEXT: u64 = 1 << 24;

/// The driver's context and the runtime's working buffers.
const RUNTIME: Overhead = Overhead { bytes: 512 * MIB, share_of_weights: 0.05 };

/// The same, and a KV cache or a pipeline's pictures of unknown size.
const BLIND: Overhead = Overhead { bytes: 0, share_of_weights: 0.25 };

/// Sums and products stop at `u64::MAX`, and anything from here up is refused.
const ABSURD_BYTES: u64 = 1 << 62;

#[derive(Clone, Copy)]
pub(super) struct Need {
    pub weights: u64,
    pub kv_cache: Option<u64>,
    pub training: Option<Training>,
    pub overhead: u64,
}

impl Need {
    pub fn total(&self) -> u64 {
        let parts =
            |t: &Training| [t.adapters, Some(t.gradients), Some(t.optimizer), t.activations];
        (self.training.iter().flat_map(parts).flatten())
            .chain(self.kv_cache)
            .chain([self.weights, self.overhead])
            .fold(0, u64::saturating_add)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Workload<'a> {
    pub model: &'a Description,
    pub options: &'a FitOptions,
    pub parameters: Option<u64>,
    pub has_exact_weights: bool,
    weights: u64,
    /// How the weights are taken to be stored, where that is an assumption.
    pub encoding: Option<Encoding>,
    pub kv_dtype: Dtype,
    pub tokens: u64,
    pub batch: u64,
    /// The GPUs that share every layer. The need is that of all of them together.
    pub cards: u64,
}

impl<'a> Workload<'a> {
    pub fn new(model: &'a Description, options: &'a FitOptions) -> Result<Self> {
        options.check()?;
        let given = options.dtype.as_deref().map(Encoding::named).transpose()?;
        let converted = |encoding: Encoding, numbers: Parts| {
            (Some(encoding), Some(numbers.all), encoding.bytes(numbers))
        };
        let (encoding, parameters, weights) = match (&model.origin, given) {
            (Origin::Size(bytes), _) => {
                let encoding = given.or(options.trains().then_some(Encoding::Uniform(F16)));
                (encoding, encoding.map(|encoding| encoding.numbers(*bytes)), *bytes)
            }
            (Origin::Count(_), None) => {
                return Err(Error::invalid(
                    "a count of parameters needs a dtype, such as bf16 or q4_0",
                ));
            }
            (Origin::Count(count), Some(encoding)) => {
                let usual = Dimensions::new(&model.shape, *count);
                let embedding = (usual.vocabulary * usual.width) as u64;
                converted(
                    encoding,
                    Parts { all: *count, embedding, output: embedding, ..Parts::default() },
                )
            }
            (Origin::Config { numbers, .. }, Some(encoding)) => converted(encoding, *numbers),
            (Origin::Config { numbers, dtype }, None) => {
                let own =
                    dtype.clone().map_err(Error::invalid).and_then(|name| Encoding::named(&name));
                converted(
                    own.map_err(|cause| {
                        Error::in_file(&model.name, cause).because("give a dtype")
                    })?,
                    *numbers,
                )
            }
            (Origin::Files { weights, .. }, None) => {
                (None, weights.parameters(model.shape.packed_bits), weights.bytes.all)
            }
            (Origin::Files { weights, .. }, Some(_)) if weights.is_packed() => {
                return Err(Error::invalid(
                    "these weights are packed, so no other dtype can be worked out",
                ));
            }
            (Origin::Files { weights, .. }, Some(encoding)) => converted(encoding, weights.numbers),
        };
        let usual_tokens = match model.shape.input {
            Input::Patches(tokens) => tokens,
            _ => model.shape.trained_context.unwrap_or(USUAL_CONTEXT).min(USUAL_CONTEXT),
        };
        let workload = Self {
            model,
            options,
            parameters,
            has_exact_weights: encoding.is_none() || matches!(model.origin, Origin::Size(_)),
            weights,
            encoding,
            kv_dtype: options
                .kv_dtype
                .as_deref()
                .map_or(Ok(F16), |name| Dtype::named(name, &[]))?,
            tokens: options.context.unwrap_or(usual_tokens),
            batch: options.batch.unwrap_or(1),
            cards: 1,
        };
        workload.check().map(|()| workload)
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

    /// Packed weights that cannot be counted are taken to have four bits.
    fn parameters_or_guess(&self) -> u64 {
        self.parameters.unwrap_or(self.weights.saturating_mul(2)).max(1)
    }

    fn bytes_per_parameter(&self) -> f64 {
        self.weights as f64 / self.parameters_or_guess() as f64
    }

    /// Where the need depends on it.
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

    /// No allowance can stand in for activations, or for a cache whose size the user has chosen:
    /// the need is only a floor.
    pub fn is_beyond_reckoning(&self) -> bool {
        let is_sized = self.options.context.is_some() || self.batch > 1;
        self.has_unknown_activations() || self.has_unknown_cache() && is_sized
    }

    pub fn overhead(&self) -> Overhead {
        let is_blind = self.has_unknown_cache() || self.model.is_in(Format::Pipeline);
        let is_figure = matches!(self.model.origin, Origin::Size(_) | Origin::Count(_));
        let is_enough = is_figure || BLIND.of(self.weights) > RUNTIME.of(self.weights);
        let allows = is_blind && is_enough && !self.is_beyond_reckoning();
        self.options.overhead.unwrap_or(if allows { BLIND } else { RUNTIME })
    }

    pub fn need(&self) -> Need {
        self.need_at(self.tokens)
    }

    fn need_at(&self, tokens: u64) -> Need {
        let cache = self.cache();
        let trainer = self.trainer();
        let more_runtimes = self.overhead().bytes.saturating_mul(self.cards - 1);
        let for_more_cards = more_runtimes.saturating_add(self.repeated_weights());
        let in_batch = self.context().map(|_| tokens as f64 * self.batch as f64);
        Need {
            weights: self.weights,
            kv_cache: match trainer {
                Some(_) => Some(0),
                None => {
                    cache.map(|cache| cache.bytes(tokens, self.kv_dtype).saturating_mul(self.batch))
                }
            },
            training: trainer.map(|trainer| trainer.need(in_batch)),
            overhead: self.overhead().of(self.weights).saturating_add(for_more_cards),
        }
    }

    pub fn on_cards(&self, cards: u64) -> Self {
        Self { cards, ..*self }
    }

    pub fn cache(&self) -> Option<KvCache> {
        Some(self.model.shape.cache.as_ref().ok()?.on_cards(self.cards))
    }

    /// The bytes of the matrices that make the keys and values of repeated KV heads.
    pub fn repeated_weights(&self) -> u64 {
        let Ok(cache) = &self.model.shape.cache else { return 0 };
        let rows = cache.on_cards(self.cards).numbers_of_a_token() - cache.numbers_of_a_token();
        let width = self.model.shape.width.unwrap_or(0);
        (rows as f64 * width as f64 * self.bytes_per_parameter()) as u64
    }

    /// How many sequences of the context fit at once. `None` without a known cache to limit them.
    pub fn max_sequences(&self, room: u64) -> Option<u64> {
        let one = Self { batch: 1, ..*self }.need();
        let spare = room.checked_sub(one.total())?;
        Some(spare.checked_div(one.kv_cache?)? + 1)
    }

    pub fn trainer(&self) -> Option<Trainer> {
        self.options.trains().then(|| Trainer {
            dimensions: Dimensions::new(&self.model.shape, self.parameters_or_guess()),
            parameters: self.parameters_or_guess(),
            weights_bytes: self.weights,
            is_f32: self.bytes_per_parameter() > 3.0,
            checkpoints: self.options.checkpoints,
            lora_rank: self.options.lora_rank,
        })
    }

    /// `None` if no context fits, or if the need does not depend on it.
    pub fn longest_context(&self, room: u64) -> Option<u64> {
        if matches!(self.model.shape.input, Input::Patches(_)) {
            return None;
        }
        let trained = self.model.shape.trained_context.unwrap_or(MAX_CONTEXT);
        let (mut fitting, mut most) = (0, trained.max(self.context()?));
        while fitting < most {
            let middle = most - (most - fitting) / 2;
            match self.need_at(middle).total() <= room {
                true => fitting = middle,
                false => most = middle - 1,
            }
        }
        (fitting > 0).then_some(fitting)
    }
}
