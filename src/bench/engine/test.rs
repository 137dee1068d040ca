//! What a test declares.

use super::axis::{Axis, AxisLayout, Matrix, Parameter};
use super::context::Context;
use super::raw_result::RawResult;
use super::rules::{Rules, Sampling};
use crate::device::{DeviceInfo, DeviceKind};
use crate::error::Result;
use crate::report::Measurement;

/// The declaration of one test: its cases, its needs, and the function that runs it.
pub(crate) struct Test {
    /// The family, a dot, and the test's own name.
    pub name: &'static str,
    pub unit: Unit,
    /// The version of the test's method. Raise it when figures from before a change no longer
    /// compare with those after.
    pub revision: u32,
    pub is_default: bool,
    /// Returns whether the test makes sense for such a device. If not, the test appears only when
    /// it is named.
    pub suits: fn(&DeviceInfo) -> bool,
    pub axes: &'static [Axis],
    pub sizes: Sizes,
    /// How `--sweep` treats the test, or `None` if the flag does not apply.
    pub sweep: Option<Sweep>,
    pub buffers: Buffers,
    pub rules: fn(Sampling) -> Rules,
    pub noise: Noise,
    /// Returns the minimum that such a device gives when healthy, or `None` if it has no peak to
    /// judge by.
    pub floor: fn(&DeviceInfo) -> Option<Floor>,
    pub run: fn(&mut Context<'_>) -> Result<RawResult>,
}

impl Test {
    /// Returns whether `name`, which is a full name, a family or `all`, stands for `test`.
    pub fn is_meant_by(test: &str, name: &str) -> bool {
        let family = test.split('.').next().unwrap_or(test);
        name == "all" || name == family || name == test
    }

    /// Returns the parameters along which the test's results can make a curve.
    pub fn parameters(&self) -> impl Iterator<Item = &'static Parameter> + use<> {
        self.axes.iter().filter_map(|axis| match axis.layout {
            AxisLayout::Curve(parameter) => Some(parameter),
            AxisLayout::Devices | AxisLayout::Matrix(_) => None,
        })
    }

    pub fn matrix(&self) -> Option<&'static Matrix> {
        self.axes.iter().find_map(|axis| match axis.layout {
            AxisLayout::Matrix(matrix) => Some(matrix),
            AxisLayout::Devices | AxisLayout::Curve(_) => None,
        })
    }

    /// Returns the test's name without its family.
    pub fn own_name(&self) -> &'static str {
        self.name.rsplit('.').next().unwrap_or(self.name)
    }

    pub fn family(&self) -> &'static str {
        self.name.split('.').next().unwrap_or(self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    BytesPerSecond,
    FloatOpsPerSecond,
    IntegerOpsPerSecond,
    RequestsPerSecond,
    Seconds,
}

impl Unit {
    /// Returns the unit as reports write it.
    pub fn symbol(self) -> &'static str {
        match self {
            Unit::BytesPerSecond => "B/s",
            Unit::FloatOpsPerSecond | Unit::IntegerOpsPerSecond | Unit::RequestsPerSecond => "op/s",
            Unit::Seconds => "s",
        }
    }

    /// Returns the unit as datasheets write it.
    pub fn label(self) -> &'static str {
        match self {
            Unit::FloatOpsPerSecond => "FLOP/s",
            Unit::IntegerOpsPerSecond => "OP/s",
            Unit::RequestsPerSecond => "IOPS",
            Unit::BytesPerSecond | Unit::Seconds => self.symbol(),
        }
    }
}

/// The sizes that a test runs at when the user gives none.
#[derive(Clone, Copy)]
pub(crate) enum Sizes {
    /// The test takes no size.
    None,
    /// The test runs at each of these sizes, and each gives a result.
    Each(&'static [u64]),
    /// The test runs at one size that suits the device, and shrinks to fit.
    Chosen(fn(&DeviceInfo) -> u64),
    /// The test takes most of the free memory, in as many buffers as that needs.
    MostOfFree,
}

#[derive(Clone, Copy)]
pub(crate) struct Sweep {
    /// Whether `--sweep` runs the test when no test is named.
    pub is_default: bool,
    pub caches: CacheUse,
}

/// Whose caches serve a test, which decides where its chart marks their ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CacheUse {
    None,
    OneCore,
    AllCores,
}

/// How many buffers of its size a test holds at once.
#[derive(Clone, Copy)]
pub(crate) struct Buffers {
    pub device: u64,
    pub host: u64,
}

impl Buffers {
    pub const fn on_device(count: u64) -> Self {
        Self { device: count, host: 0 }
    }
}

/// How much a test's figures move on healthy hardware, as shares.
#[derive(Clone, Copy)]
pub(crate) struct Noise {
    /// Samples that spread by more than this get a warning.
    pub within_run: f64,
    /// The change between runs on a GPU, with room for other cards of its model. It is `check`'s
    /// tolerance.
    pub on_gpu: f64,
    /// The change between runs on a CPU or a disk, which other programs share.
    pub on_others: f64,
}

impl Noise {
    pub const fn between_runs(on_gpu: f64, on_others: f64) -> Self {
        Self { within_run: 0.05, on_gpu, on_others }
    }
}

/// A share of the peak that is well under what healthy cards reach.
#[derive(Clone, Copy)]
pub(crate) struct Floor {
    pub share: f64,
    /// The smallest buffer that is judged. Smaller ones measure the launch as well.
    pub from_bytes: u64,
    /// Returns the peak that `share` applies to, or `None` for a result that cannot be expected to
    /// reach it.
    pub peak: fn(&DeviceInfo, &Measurement) -> Option<f64>,
    /// Whether the test needs a vendor's library, which a healthy machine may lack. Such a floor
    /// was taken from results at the power cap.
    pub is_of_a_library: bool,
    /// The usual reason why a card is below the floor, where its readings show nothing.
    pub cause: &'static str,
    pub remedy: &'static str,
}

pub(crate) fn computes(device: &DeviceInfo) -> bool {
    !matches!(device.kind, DeviceKind::Disk | DeviceKind::Net)
}

/// Returns whether the device computes, and the host reaches it through a driver.
pub(crate) fn is_accelerator(device: &DeviceInfo) -> bool {
    computes(device) && device.kind != DeviceKind::Cpu
}
