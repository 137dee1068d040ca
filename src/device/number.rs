//! The number types that devices compute with.

use half::{bf16, f16};

/// The ratio of an f8 to an f16 with the same exponent field. Their exponent biases are 7 and 15.
const F8_OVER_F16: f64 = 256.0;

/// A number type. Match it without a wildcard, so that a new type fails to compile wherever it is
/// not handled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Number {
    F64,
    F32,
    /// An `f32` of which matrix units use only ten bits of mantissa.
    Tf32,
    F16,
    Bf16,
    /// An 8-bit float with four bits of exponent (E4M3).
    F8,
    I32,
    I8,
}

impl Number {
    /// Every type, in the order in which reports list them.
    pub const ALL: [Number; 8] =
        [Self::F64, Self::F32, Self::Tf32, Self::F16, Self::Bf16, Self::F8, Self::I32, Self::I8];

    pub fn name(self) -> &'static str {
        match self {
            Number::F64 => "f64",
            Number::F32 => "f32",
            Number::F16 => "f16",
            Number::Bf16 => "bf16",
            Number::Tf32 => "tf32",
            Number::F8 => "f8",
            Number::I32 => "i32",
            Number::I8 => "i8",
        }
    }

    pub fn bytes(self) -> u64 {
        match self {
            Number::F64 => 8,
            Number::F32 | Number::Tf32 | Number::I32 => 4,
            Number::F16 | Number::Bf16 => 2,
            Number::F8 | Number::I8 => 1,
        }
    }

    pub fn is_integer(self) -> bool {
        [Number::I32, Number::I8].contains(&self)
    }

    /// Returns the little-endian bytes of a value. The type must hold the value exactly, and a
    /// float must hold it as a normal number.
    pub fn encode(self, value: f64) -> Vec<u8> {
        match self {
            Number::F64 => value.to_le_bytes().into(),
            Number::F32 | Number::Tf32 => (value as f32).to_le_bytes().into(),
            Number::F16 => f16::from_f64(value).to_le_bytes().into(),
            Number::Bf16 => bf16::from_f64(value).to_le_bytes().into(),
            Number::F8 => {
                let bits = f16::from_f64(value / F8_OVER_F16).to_bits();
                let sign = (bits >> 8) & 0x80;
                let magnitude = (bits >> 7) & 0x7F;
                vec![(sign | magnitude) as u8]
            }
            Number::I32 => (value as i32).to_le_bytes().into(),
            Number::I8 => (value as i8).to_le_bytes().into(),
        }
    }

    /// Returns the value that is stored in the low bits of `bits`.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Number::F64 => f64::from_bits(bits),
            Number::F32 | Number::Tf32 => f32::from_bits(bits as u32).into(),
            Number::F16 => f16::from_bits(bits as u16).into(),
            Number::Bf16 => bf16::from_bits(bits as u16).into(),
            Number::F8 if bits & 0x7F == 0x7F => f64::NAN,
            Number::F8 => {
                let sign = (bits & 0x80) << 8;
                let magnitude = (bits & 0x7F) << 7;
                Number::F16.decode(sign | magnitude) * F8_OVER_F16
            }
            Number::I32 => (bits as i32).into(),
            Number::I8 => (bits as i8).into(),
        }
    }

    /// Returns the names of the types that a device has, as a report lists them.
    pub fn names(is_present: impl Fn(Number) -> bool) -> Vec<String> {
        let present = Self::ALL.into_iter().filter(|number| is_present(*number));
        present.map(|number| number.name().to_owned()).collect()
    }

    /// Returns the names of a portable API's types. It always has f32 and i32, and may have f64 and
    /// f16.
    pub fn portable_names(has_f64: bool, has_f16: bool) -> Vec<String> {
        Self::names(|number| match number {
            Number::F32 | Number::I32 => true,
            Number::F64 => has_f64,
            Number::F16 => has_f16,
            Number::Tf32 | Number::Bf16 | Number::F8 | Number::I8 => false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_integers_survive_every_type() {
        for (number, value) in
            Number::ALL.into_iter().flat_map(|n| [(n, -2.0), (n, 1.0), (n, 12.0)])
        {
            let mut bytes = number.encode(value);
            assert_eq!(bytes.len() as u64, number.bytes());
            bytes.resize(8, 0);
            assert_eq!(number.decode(u64::from_le_bytes(bytes.try_into().unwrap())), value);
        }
    }

    #[test]
    fn f8_has_the_values_of_its_specification() {
        let values = [0x38, 0xC0, 0x7E, 0x08, 0x01].map(|bits| Number::F8.decode(bits));
        assert_eq!(values, [1.0, -2.0, 448.0, 1.0 / 64.0, 1.0 / 512.0]);
    }
}
