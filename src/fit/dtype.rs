//! Lists the number types, and the memory that they take.

use crate::error::{Error, Result, suggestion};

/// A number type. Numbers are stored in blocks, and a plain type's block holds one number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Dtype {
    pub name: &'static str,
    pub block_numbers: u64,
    block_bytes: u64,
}

const fn dtype(name: &'static str, block_numbers: u64, block_bytes: u64) -> Dtype {
    Dtype { name, block_numbers, block_bytes }
}

pub(super) const F32: Dtype = dtype("f32", 1, 4);
pub(super) const F16: Dtype = dtype("f16", 1, 2);

/// The types that GGUF has, each with the number that stands for it in a file.
const GGUF_TYPES: [(u32, Dtype); 36] = [
    (0, F32),
    (1, F16),
    (2, dtype("q4_0", 32, 18)),
    (3, dtype("q4_1", 32, 20)),
    (6, dtype("q5_0", 32, 22)),
    (7, dtype("q5_1", 32, 24)),
    (8, dtype("q8_0", 32, 34)),
    // This is the size that the `gguf` package writes. ggml has 36 bytes, but keeps this type out of files.
    (9, dtype("q8_1", 32, 40)),
    (10, dtype("q2_k", 256, 84)),
    (11, dtype("q3_k", 256, 110)),
    (12, dtype("q4_k", 256, 144)),
    (13, dtype("q5_k", 256, 176)),
    (14, dtype("q6_k", 256, 210)),
    (15, dtype("q8_k", 256, 292)),
    (16, dtype("iq2_xxs", 256, 66)),
    (17, dtype("iq2_xs", 256, 74)),
    (18, dtype("iq3_xxs", 256, 98)),
    (19, dtype("iq1_s", 256, 50)),
    (20, dtype("iq4_nl", 32, 18)),
    (21, dtype("iq3_s", 256, 110)),
    (22, dtype("iq2_s", 256, 82)),
    (23, dtype("iq4_xs", 256, 136)),
    (24, dtype("i8", 1, 1)),
    (25, dtype("i16", 1, 2)),
    (26, dtype("i32", 1, 4)),
    (27, dtype("i64", 1, 8)),
    (28, dtype("f64", 1, 8)),
    (29, dtype("iq1_m", 256, 56)),
    (30, dtype("bf16", 1, 2)),
    (34, dtype("tq1_0", 256, 54)),
    (35, dtype("tq2_0", 256, 66)),
    (39, dtype("mxfp4", 32, 17)),
    (40, dtype("nvfp4", 64, 36)),
    (41, dtype("q1_0", 128, 18)),
    (42, dtype("q2_0", 64, 18)),
    (43, dtype("f8", 1, 1)),
];

const OTHER_TYPES: [Dtype; 1] = [dtype("i4", 2, 1)];

fn all_types() -> impl Iterator<Item = Dtype> {
    GGUF_TYPES.iter().map(|(_, dtype)| *dtype).chain(OTHER_TYPES)
}

fn find_type(name: &str) -> Option<Dtype> {
    all_types().find(|dtype| dtype.name == name)
}

/// Turns another spelling of a type's name into the one that the tables use.
fn normalise(typed: &str) -> String {
    let mut name = typed.trim().to_ascii_lowercase().replace("float", "f").replace("int", "i");
    if let Some(bits) = name.strip_prefix("fp") {
        name = format!("f{bits}");
    }
    if name.starts_with("f8_e") { "f8".to_owned() } else { name }
}

impl Dtype {
    pub fn of_gguf(number: u32) -> Option<Self> {
        GGUF_TYPES.iter().find(|(known, _)| *known == number).map(|(_, dtype)| *dtype)
    }

    /// Finds the type that the user named, also in spellings such as `fp16`, `float16`, `bfloat16`,
    /// `fp8_e4m3` and `int8`. The error suggests a similar name, which may be one of `other_names`.
    pub fn named(typed: &str, other_names: &[&'static str]) -> Result<Self> {
        let name = normalise(typed);
        if let Some(dtype) = find_type(&name) {
            return Ok(dtype);
        }
        // Someone who types `q4` most likely means `q4_0`.
        let meant = match find_type(&format!("{name}_0")) {
            Some(dtype) => dtype.name,
            None => name.as_str(),
        };
        let known_names = all_types().map(|dtype| dtype.name).chain(other_names.iter().copied());
        let hint = suggestion(meant, known_names);
        Err(Error::invalid(format!(
            "'{typed}' is not a number type such as bf16, f8 or q4_0{hint}"
        )))
    }

    /// Returns the bytes that so many numbers take, or `u64::MAX` if that overflows.
    pub fn bytes(self, numbers: u64) -> u64 {
        numbers.div_ceil(self.block_numbers).saturating_mul(self.block_bytes)
    }

    /// Returns how many numbers fit in `bytes`.
    pub fn numbers(self, bytes: u64) -> u64 {
        (bytes / self.block_bytes).saturating_mul(self.block_numbers)
    }

    /// Returns the bits per number, including its share of the block's scales.
    pub fn bits(self) -> f64 {
        (8 * self.block_bytes) as f64 / self.block_numbers as f64
    }
}
