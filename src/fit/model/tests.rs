//! Checks that the readers answer or refuse, whatever is done to a header. They must not panic,
//! nor report more weights than the file holds.

use std::io::Cursor;

use proptest::prelude::*;
use serde_json::json;

use super::weights::Weights;
use super::{
    Description, Model, ModelShape, Origin, WeightFormat, gguf, gguf_shape, safetensors,
    transformers,
};
use crate::fit::{FitOptions, fit};
use crate::report::Report;

const GGUF: &[u8] = include_bytes!("../../../tests/fixtures/tiny.gguf");
const SAFETENSORS: &[u8] = include_bytes!("../../../tests/fixtures/tiny.safetensors");

impl super::store::ByteSource for Cursor<&[u8]> {}

fn read_gguf(bytes: &[u8]) -> Result<(Weights, ModelShape), String> {
    let (weights, metadata) =
        gguf::read(&mut Cursor::new(bytes), bytes.len() as u64, &gguf::Metadata::new())?;
    Ok((weights, gguf_shape::shape(&metadata)))
}

fn read_safetensors(bytes: &[u8]) -> Result<Weights, String> {
    safetensors::read(&mut Cursor::new(bytes), bytes.len() as u64)
}

/// Returns whether every answer for this model needs at least its weights and its cache.
fn adds_up(origin: Origin, shape: ModelShape) -> bool {
    let model =
        Model { quantisations: vec![Description::new(String::new(), origin, shape, Vec::new())] };
    let plain = FitOptions::new();
    for options in [plain.clone().train(true), plain.clone().dtype("q4_k_m").lora(8), plain] {
        if let Ok(fit) = fit(&model, &options, &Report::new())
            && fit.required_bytes < fit.weights_bytes + fit.kv_cache_bytes.unwrap_or(0)
        {
            return false;
        }
    }
    true
}

/// Generates copies of a file with a few bytes overwritten.
fn damaged(intact: &'static [u8]) -> impl Strategy<Value = Vec<u8>> {
    let patch = prop_oneof![
        any::<u8>().prop_map(|byte| vec![byte]),
        (b'0'..=b'9').prop_map(|digit| vec![digit]),
        prop::sample::select(&[0, 1 << 31, 1 << 62, u64::MAX][..])
            .prop_map(|n| n.to_le_bytes().into()),
    ];
    prop::collection::vec((0..intact.len() - 8, patch), 1..4).prop_map(|patches| {
        let mut bytes = intact.to_vec();
        for (at, patch) in patches {
            bytes[at..at + patch.len()].copy_from_slice(&patch);
        }
        bytes
    })
}

#[test]
fn a_file_that_is_cut_anywhere_says_so() {
    assert!(read_gguf(GGUF).is_ok_and(|(_, shape)| shape.cache.is_ok()));
    assert!(read_safetensors(SAFETENSORS).is_ok());
    for length in 0..GGUF.len() {
        assert!(read_gguf(&GGUF[..length]).unwrap_err().contains("cut short"), "{length}");
    }
    for length in 0..SAFETENSORS.len() {
        assert!(read_safetensors(&SAFETENSORS[..length]).unwrap_err().contains("cut short"));
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded_cases(3000))]

    #[test]
    fn damaged_gguf_is_read_or_refused(bytes in damaged(GGUF)) {
        if let Ok((weights, shape)) = read_gguf(&bytes) {
            prop_assert!(weights.bytes.all < bytes.len() as u64);
            let origin = Origin::Files { weights, format: WeightFormat::Gguf };
            prop_assert!(adds_up(origin, shape));
        }
    }

    #[test]
    fn damaged_safetensors_is_read_or_refused(bytes in damaged(SAFETENSORS)) {
        prop_assert!(read_safetensors(&bytes).ok().is_none_or(|weights| weights.bytes.all < bytes.len() as u64));
    }

    #[test]
    fn any_config_gives_a_shape(
        kind in prop::sample::select(transformers::model_types()),
        fields in prop::collection::vec((prop::sample::select(transformers::all_keys()), prop::sample::select(vec![
            json!(0), json!(1), json!(64), json!(1 << 20), json!(1 << 20), json!(u64::MAX), json!(-1), json!(null), json!("8"), json!([]),
        ])), 0..40),
    ) {
        let fields = fields.into_iter().map(|(key, value)| (key.to_owned(), value));
        let config = fields.chain([("model_type".into(), kind.into())]).collect();
        let origin = match transformers::parameters(&config) {
            Ok(numbers) => Origin::Config { numbers, dtype: transformers::dtype(&config) },
            Err(_) => Origin::Size(1),
        };
        prop_assert!(adds_up(origin, transformers::shape(&config).0));
    }
}
