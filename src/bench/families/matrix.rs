//! Matrix products through the vendor's library, on random data: what frameworks really get.

use crate::bench::engine::data::BlockIo;
use crate::bench::engine::{
    Buffers, Context, Floor, Noise, Peak, RawResult, Rules, Sizes, Test, Trial, Unit,
    is_accelerator,
};
use crate::device::number::Number;
use crate::device::{Block, Compute, DeviceInfo, MatrixJob, MemoryKind, Timing};
use crate::error::{Error, Result};
use crate::report::Param;
use crate::statistics::hash;

pub(crate) const TESTS: &[Test] = &[F16, BF16, TF32, F8, I8, F64];

const F16: Test = Test {
    name: "compute.matrix-f16",
    unit: Unit::FloatOpsPerSecond,
    revision: 1,
    is_default: false,
    suits: is_accelerator,
    sizes: Sizes::Chosen(|device| ideal(device, Number::F16)),
    buffers: Buffers::on_device(3),
    axes: &[],
    sweep: None,
    rules: Rules::full_power,
    noise: Noise::between_runs(0.1, 0.1),
    floor,
    run: |context| run(context, Number::F16),
};
const BF16: Test =
    Test { name: "compute.matrix-bf16", run: |context| run(context, Number::Bf16), ..F16 };
const TF32: Test = Test {
    name: "compute.matrix-tf32",
    sizes: Sizes::Chosen(|device| ideal(device, Number::Tf32)),
    floor: |_| None,
    run: |context| run(context, Number::Tf32),
    ..F16
};
const F8: Test = Test {
    name: "compute.matrix-f8",
    sizes: Sizes::Chosen(|device| ideal(device, Number::F8)),
    // The product has two bytes to an element.
    buffers: Buffers::on_device(4),
    floor: |_| None,
    run: |context| run(context, Number::F8),
    ..F16
};
const I8: Test = Test {
    name: "compute.matrix-i8",
    unit: Unit::IntegerOpsPerSecond,
    sizes: Sizes::Chosen(|device| ideal(device, Number::I8)),
    // The product has four bytes to an element.
    buffers: Buffers::on_device(6),
    floor: |_| None,
    run: |context| run(context, Number::I8),
    ..F16
};
const F64: Test = Test {
    name: "compute.matrix-f64",
    sizes: Sizes::Chosen(|device| ideal(device, Number::F64)),
    floor: |_| None,
    run: |context| run(context, Number::F64),
    ..F16
};

/// Healthy cards with HBM reach two thirds of their peak or more. Small cards are held far lower by
/// their power limit, and have no published figure to go by.
fn floor(device: &DeviceInfo) -> Option<Floor> {
    device.peak.matrix_f16_ops_per_s?;
    device.memory.bus_bits.filter(|bits| *bits >= 1024)?;
    // Of AMD's cards only this one has a published result, at half of its peak.
    if device.vendor.as_deref() == Some("amd") && !device.is_model("MI300X") {
        return None;
    }
    Some(Floor {
        share: 0.35,
        // This is a matrix of 4,096 a side.
        from_bytes: 32 << 20,
        peak: |_, result| result.peak,
        is_of_a_library: true,
        cause: "a core clock that falls far under matrix work",
        remedy: "reset the clocks and the power limit, and check the power cables and the cooling",
    })
}

/// Tensor cores want their sides a multiple of this.
const ORDER_GRANULE: u64 = 16;
const SPOT_CHECKS: u64 = 64;

fn ideal(device: &DeviceInfo, number: Number) -> u64 {
    number.bytes() * largest_order(device, number, 8192).pow(2)
}

/// Returns the side of the largest matrix whose product should take no more than 30 ms.
pub(super) fn largest_order(device: &DeviceInfo, number: Number, max_order: u64) -> u64 {
    let plain = if number == Number::F64 {
        device.peak.f64_ops_per_s.unwrap_or(5e11)
    } else {
        device.peak.f32_ops_per_s.unwrap_or(1e13)
    };
    let speed_up =
        if device.tensor_cores == Some(true) && number != Number::F64 { 4.0 } else { 1.0 };
    let rate = device.peak.matrix(number).unwrap_or(plain * speed_up);
    for power in (8..=max_order.ilog2()).rev() {
        let order = 1u64 << power;
        if 2.0 * order.pow(3) as f64 <= rate * 0.03 {
            return order;
        }
    }
    256
}

/// Returns eight bytes of a matrix. Floats get a random sign and mantissa, and a magnitude from 1/8
/// to 2.
pub(super) fn random_elements(number: Number, matrix: u64, index: u64) -> u64 {
    let (random, set) = match number {
        Number::F64 => (0x803F_FFFF_FFFF_FFFF, 0x3FC0_0000_0000_0000),
        Number::F32 | Number::Tf32 => (0x81FF_E000_81FF_E000, 0x3E00_0000_3E00_0000),
        Number::F16 => (0x8FFF_8FFF_8FFF_8FFF, 0x3000_3000_3000_3000),
        Number::Bf16 => (0x81FF_81FF_81FF_81FF, 0x3E00_3E00_3E00_3E00),
        Number::F8 => (0x9F9F_9F9F_9F9F_9F9F, 0x2020_2020_2020_2020),
        Number::I32 | Number::I8 => (u64::MAX, 0),
    };
    hash(index << 1 | matrix) & random | set
}

fn element(number: Number, matrix: u64, index: u64) -> f64 {
    let offset = index * number.bytes();
    number.decode(random_elements(number, matrix, offset / 8) >> (8 * (offset % 8)))
}

/// One element of the product of the two matrices.
pub(super) struct ExactSum {
    pub value: f64,
    /// The typical size of such a sum.
    pub typical: f64,
}

impl ExactSum {
    /// Returns whether a device's answer is NaN, or further off than `tolerance` allows.
    pub fn rejects(&self, found: f64, tolerance: f64) -> bool {
        found.is_nan() || (found - self.value).abs() > (self.value.abs() + self.typical) * tolerance
    }
}

/// Computes one element of the product on the host.
pub(super) fn exact_sum(number: Number, depth: u64, row: u64, column: u64) -> ExactSum {
    let mut value = 0.0;
    let mut squares = 0.0;
    for index in 0..depth {
        let term =
            element(number, 0, row * depth + index) * element(number, 1, column * depth + index);
        value += term;
        squares += term * term;
    }
    ExactSum { value, typical: f64::sqrt(squares) }
}

/// Returns the allowed error, as a share of the exact sum plus its typical size. It is twice the
/// rounding of the result and of partial sums. Cards sum f8 with few bits.
fn tolerance(number: Number) -> f64 {
    match number {
        Number::F64 => 1e-12,
        Number::F32 | Number::Tf32 => 1.0 / 1024.0,
        Number::F16 | Number::Bf16 => 1.0 / 128.0,
        Number::F8 => 1.0 / 32.0,
        Number::I32 | Number::I8 => 0.0,
    }
}

pub(super) struct LibraryProducts<'a> {
    compute: &'a dyn Compute,
    io: BlockIo<'a>,
    library: String,
    number: Number,
    order: u64,
    /// The left factor, the right factor and the product.
    matrices: [Box<dyn Block>; 3],
}

impl<'a> LibraryProducts<'a> {
    pub fn new(context: &Context<'a>, number: Number, order: u64) -> Result<Self> {
        let compute = context.driver.compute()?;
        let library = compute.matrix_library(number)?;
        if order < ORDER_GRANULE {
            let min_bytes = number.bytes() * ORDER_GRANULE.pow(2);
            return Err(Error::unavailable(format!(
                "this test needs a size of at least {min_bytes} bytes"
            )));
        }
        let elements = order.pow(2);
        let matrices = [
            context.alloc(MemoryKind::Device, number.bytes() * elements)?,
            context.alloc(MemoryKind::Device, number.bytes() * elements)?,
            context.alloc(MemoryKind::Device, number.of_product().bytes() * elements)?,
        ];
        Ok(Self { compute, io: context.io, library, number, order, matrices })
    }

    pub fn product(&self) -> &dyn Block {
        &*self.matrices[2]
    }
}

impl Trial for LibraryProducts<'_> {
    fn variants(&self) -> Vec<String> {
        vec![self.library.clone()]
    }

    fn rehearse(&mut self, variant: usize) -> Result<()> {
        for (matrix, block) in (0..2).zip(&mut self.matrices) {
            self.io.fill(
                &mut **block,
                self.number.bytes() * self.order.pow(2),
                &|first, words| {
                    for (index, pair) in (first / 2..).zip(words.as_chunks_mut::<2>().0) {
                        *pair = bytemuck::cast(random_elements(self.number, matrix, index));
                    }
                },
            )?;
        }
        self.run(variant, 1).map(drop)
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        let [left, right, product] = &mut self.matrices;
        let job = MatrixJob {
            number: self.number,
            order: self.order as u32,
            left: &**left,
            right: &**right,
            product: &mut **product,
        };
        self.compute.multiply(job, repeats)
    }

    fn work(&self, _: usize) -> f64 {
        2.0 * (self.order as f64).powi(3)
    }

    fn poison(&mut self, _: usize) -> Result<()> {
        self.io.poison(&mut *self.matrices[2], self.number.of_product().bytes() * self.order.pow(2))
    }

    /// Checks some scattered elements, and the last one.
    fn check(&mut self, _: usize) -> Result<()> {
        let number = self.number;
        let stored_as = number.of_product();
        let order = self.order;
        let elements = order.pow(2);
        let scattered = (0..SPOT_CHECKS).map(|spot| hash(spot) % elements);
        for index in scattered.chain([elements - 1]) {
            let exact = exact_sum(number, order, index % order, index / order);
            let mut bits = [0; 8];
            self.matrices[2]
                .read(stored_as.bytes() * index, &mut bits[..stored_as.bytes() as usize])?;
            let found = stored_as.decode(u64::from_le_bytes(bits));
            if exact.rejects(found, tolerance(number)) {
                return Err(Error::wrong_answer(format!(
                    "element {index} of the product is {found}, not {:.3}",
                    exact.value
                )));
            }
        }
        Ok(())
    }
}

fn run(context: &mut Context<'_>, number: Number) -> Result<RawResult> {
    let order = (context.bytes / number.bytes()).isqrt() / ORDER_GRANULE * ORDER_GRANULE;
    let mut products = LibraryProducts::new(context, number, order)?;
    let samples = context.sample(&mut products)?;
    let counts = if number.is_integer() || number == Number::F64 {
        "twice the order cubed"
    } else {
        "twice the order cubed, summed in f32"
    };
    let peak = Peak::rated(context.info().peak.matrix(number));
    let result = RawResult { peak, ..RawResult::new(samples, counts) };
    Ok(result
        .with("order", Param::Integer(order))
        .with("size_bytes", Param::Integer(number.bytes() * order.pow(2))))
}
