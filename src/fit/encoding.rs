//! Describes how weights are stored: all in one number type, or by a named mix of types.

use super::dtype::Dtype;
use super::model::Parts;
use crate::error::Result;

/// The bits per weight in each part of a model, including its share of the scales.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mix {
    name: &'static str,
    layers: f64,
    experts: f64,
    embedding: f64,
    output: f64,
}

const fn mix(name: &'static str, layers: f64, embedding: f64, output: f64) -> Mix {
    Mix { name, layers, experts: layers, embedding, output }
}

/// The known mixes. The figures for llama.cpp's mixes are what its quantiser makes of Llama 3 8B,
/// and `tests/models/llama_cpp.py` checks them. The other mixes leave the embedding and the output
/// layer at 16 bits.
const MIXES: [Mix; 16] = [
    mix("q2_k_s", 2.724, 2.625, 6.563),
    mix("q3_k_s", 3.438, 3.437, 6.563),
    mix("q3_k_m", 3.844, 3.437, 6.563),
    mix("q3_k_l", 4.191, 3.437, 6.563),
    mix("q4_k_s", 4.536, 4.5, 6.563),
    mix("q4_k_m", 4.797, 4.5, 6.563),
    mix("q5_k_s", 5.5, 5.5, 6.563),
    mix("q5_k_m", 5.653, 5.5, 6.563),
    mix("iq2_m", 2.697, 3.437, 5.5),
    mix("iq3_xs", 3.27, 3.437, 6.563),
    mix("iq3_m", 3.575, 3.437, 6.563),
    // These have groups of 128 with an f16 scale and a 4-bit zero point; GPTQ adds an index of rows.
    mix("awq", 4.156, 16.0, 16.0),
    mix("gptq", 4.163, 16.0, 16.0),
    // By default, bitsandbytes has groups of 64 with an f32 scale.
    mix("nf4", 4.5, 16.0, 16.0),
    mix("w8a16", 8.0, 16.0, 16.0),
    // gpt-oss is published in this mix.
    Mix { experts: 4.25, ..mix("mxfp4_moe", 16.0, 16.0, 16.0) },
];

#[derive(Clone, Copy, Debug)]
pub(super) enum Encoding {
    Uniform(Dtype),
    Mixed(Mix),
}

impl Encoding {
    /// Finds the mix or the number type that the user named.
    pub fn named(typed: &str) -> Result<Self> {
        let name = typed.trim().to_ascii_lowercase().replace('-', "_");
        match MIXES.iter().find(|mix| mix.name == name) {
            Some(mix) => Ok(Self::Mixed(*mix)),
            None => Dtype::named(typed, &MIXES.map(|mix| mix.name)).map(Self::Uniform),
        }
    }

    /// Returns the bytes that these weights take.
    pub fn bytes(self, numbers: Parts) -> u64 {
        let mix = match self {
            Self::Uniform(dtype) => return dtype.bytes(numbers.all),
            Self::Mixed(mix) => mix,
        };
        let embedding = numbers.embedding as f64;
        let output = numbers.output as f64;
        let experts = numbers.experts as f64;
        let idle = numbers.idle as f64;
        let layers = numbers.all as f64 - embedding - output - experts - idle;
        // An embedding that is also the output layer is stored as an output layer.
        let embedding_bits = if output > 0.0 { mix.embedding } else { mix.output };
        let bits = layers * mix.layers
            + experts * mix.experts
            + embedding * embedding_bits
            + output * mix.output
            + idle * mix.embedding;
        (bits / 8.0).ceil() as u64
    }

    /// Estimates how many weights fit in `bytes`.
    pub fn numbers(self, bytes: u64) -> u64 {
        match self {
            Self::Uniform(dtype) => dtype.numbers(bytes),
            Self::Mixed(mix) => (bytes as f64 * 8.0 / mix.experts) as u64,
        }
    }

    pub fn describe(self) -> String {
        match self {
            Self::Uniform(dtype) => {
                format!("Every weight is {}, at {} bits.", dtype.name, dtype.bits())
            }
            Self::Mixed(Mix { name, layers, experts, embedding, output }) => {
                let experts = if experts == layers {
                    String::new()
                } else {
                    format!(", {experts} in experts")
                };
                format!(
                    "{name} is estimated at {layers} bits in the layers{experts}, {embedding} in the embedding and {output} in the output layer."
                )
            }
        }
    }
}
