//! Arithmetic: independent chains of multiply-adds, held in registers.

use super::threads::BY_THREADS;
use crate::bench::engine::data::BlockIo;
use crate::bench::engine::{
    Buffers, Context, Floor, Loop, Noise, Peak, RawResult, Rules, Sizes, Steps, Test, Unit,
    computes,
};
use crate::device::kernel::{Kernel, STEP_GRANULE, Variant, arithmetic_answer};
use crate::device::number::Number;
use crate::device::{Block, DeviceInfo};
use crate::error::Result;

pub(crate) const TESTS: &[Test] = &[F64, F32, F16, I32];

const F32: Test = Test {
    name: "compute.f32",
    unit: Unit::FloatOpsPerSecond,
    revision: 1,
    is_default: true,
    suits: computes,
    sizes: Sizes::None,
    buffers: Buffers::on_device(0),
    axes: &[BY_THREADS],
    sweep: None,
    rules: Rules::steady_load,
    noise: Noise::between_runs(0.04, 0.1),
    floor: |device| floor(device, device.peak.f32_ops_per_s),
    run: |context| run(context, Number::F32),
};
const F64: Test = Test {
    name: "compute.f64",
    is_default: false,
    // Cards made for export have their f64 units held back by an amount that no driver tells.
    floor: |device| {
        let is_held_back = device.is_model("H800") || device.is_model("H20");
        if is_held_back { None } else { floor(device, device.peak.f64_ops_per_s) }
    },
    run: |context| run(context, Number::F64),
    ..F32
};
const F16: Test =
    Test { name: "compute.f16", floor: |_| None, run: |context| run(context, Number::F16), ..F64 };
const I32: Test = Test {
    name: "compute.i32",
    unit: Unit::IntegerOpsPerSecond,
    floor: |_| None,
    run: |context| run(context, Number::I32),
    ..F64
};

fn floor(device: &DeviceInfo, peak: Option<f64>) -> Option<Floor> {
    // AMD's peaks need packed or paired instructions, and healthy cards are published at half.
    if device.vendor.as_deref() == Some("amd") {
        return None;
    }
    peak?;
    Some(Floor {
        share: 0.55,
        from_bytes: 0,
        peak: |_, result| result.peak,
        is_of_a_library: false,
        cause: "a core clock far below the rated one",
        remedy: "reset the clocks and the power limit, and check the power cables",
    })
}

/// The arithmetic kernel for one number type.
pub(super) struct Chains(pub Number);

impl Loop for Chains {
    fn kernel(&self) -> Kernel {
        Kernel::Arithmetic(self.0)
    }

    fn inputs(&self) -> (Vec<&dyn Block>, u64) {
        (Vec::new(), 0)
    }

    fn steps(&self, _: &Variant) -> Steps {
        Steps { first: STEP_GRANULE, factor: 2, max: self.0.max_steps() }
    }

    fn work(&self, variant: &Variant) -> f64 {
        2.0 * variant.lanes as f64 * f64::from(variant.chains)
    }

    fn check(
        &self,
        io: BlockIo<'_>,
        output: &dyn Block,
        variant: &Variant,
        steps: u32,
    ) -> Result<()> {
        let answers: Vec<u32> =
            (0..64).map(|lane| arithmetic_answer(self.0, lane, variant.chains, steps)).collect();
        io.check_lanes(output, variant.lanes, &answers)
    }
}

fn run(context: &mut Context<'_>, number: Number) -> Result<RawResult> {
    let variants = context.driver.compute()?.variants(Kernel::Arithmetic(number), 0)?;
    let samples = context.sample_loop(&Chains(number), &variants)?;
    let result = RawResult::new(samples, "a multiply-add as two operations");
    let peak = Peak::rated(context.info().peak.arithmetic(number));
    Ok(RawResult { peak, ..result.with_threads(context.driver.threads()) })
}
