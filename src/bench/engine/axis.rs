//! The ways in which a test's cases differ, apart from their size.
//!
//! An axis is declared whole in one file of `families`. Its flag, its cases and its labels in tables
//! all follow from that, and the test reads its value from the `Context`.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::device::{Api, DeviceKind, Driver};
use crate::dispatch::Target;
use crate::error::Result;
use crate::report::Param;

/// A case's parameters, by name.
pub(crate) type Params = BTreeMap<String, Param>;

/// The user's values for each parameter, by its name.
pub(crate) type AskedValues = BTreeMap<String, Vec<u64>>;

/// Gives the part of a device that a case with these parameters may use.
type Narrowing = fn(Arc<dyn Driver>, &Params) -> Result<Arc<dyn Driver>>;

/// A test has a case for each combination of its axes' values, and none if an axis has no value.
pub(crate) struct Axis {
    pub values: fn(&Scope<'_>) -> Vec<AxisValue>,
    pub layout: Layout,
    /// A test's last axis narrows the device first.
    pub narrow: Narrowing,
}

impl Axis {
    /// An axis whose cases all use the whole device.
    pub const fn new(values: fn(&Scope<'_>) -> Vec<AxisValue>, layout: Layout) -> Self {
        Self { values, layout, narrow: |driver, _| Ok(driver) }
    }
}

/// How tables show the results along an axis.
pub(crate) enum Layout {
    /// The results are told apart by the devices that take part.
    Devices,
    /// One value is a column of the table, and several are a curve.
    Curve(&'static Parameter),
    Matrix(&'static Matrix),
}

/// A number that tells cases apart.
pub(crate) struct Parameter {
    /// This is its name in `params` and in keys.
    pub name: &'static str,
    /// This heads its column.
    pub title: &'static str,
    /// Gives a value as it stands under that title.
    pub cell: fn(u64) -> String,
    /// Gives a value as it reads by itself.
    pub label: fn(u64) -> String,
    pub flag: Option<Flag>,
}

/// The flag of `bench` that takes a list of a parameter's values.
pub(crate) struct Flag {
    pub long: &'static str,
    pub value_name: &'static str,
    pub help: &'static str,
    pub parse: fn(&str) -> Result<u64>,
    /// With this, the flag is refused unless such a device is named and some test would heed it.
    pub only_for: Option<Api>,
}

/// Two parameters that lead from one place to another.
pub(crate) struct Matrix {
    /// These are the parameters' names.
    pub rows: &'static str,
    pub columns: &'static str,
    /// This is what a row or a column is, such as `node`.
    pub noun: &'static str,
    /// This ends the heading, and says how to read a cell.
    pub caption: &'static str,
}

/// What a test's cases are planned from.
pub(crate) struct Scope<'a> {
    pub target: &'a Target,
    /// Every device that the user named.
    pub named: &'a [Target],
    /// Every GPU of the machine, named or not.
    pub gpus: &'a [Target],
    /// Whether the user asked for this test by its full name.
    pub is_named_in_full: bool,
    pub asked: &'a AskedValues,
    /// Whether all named devices run at the same time.
    pub is_together: bool,
}

impl Scope<'_> {
    /// The user's values for a parameter. Without any, there is one case, and the test chooses.
    pub fn asked_values(&self, parameter: &Parameter) -> Vec<AxisValue> {
        match self.asked.get(parameter.name) {
            Some(values) => values.iter().map(|value| parameter.at(*value)).collect(),
            None => vec![AxisValue::default()],
        }
    }

    /// The GPUs that work with the target, itself included: the named ones on its API. One that was
    /// not named may be someone else's, so it joins only when one GPU is named and the test is asked
    /// for by its full name.
    pub fn gpu_group(&self) -> Vec<&Target> {
        let this = self.target;
        let is_member = |other: &&Target| {
            [this, other].iter().all(|target| target.info.kind == DeviceKind::Gpu)
                && other.route.api == this.route.api
        };
        let mut group: Vec<&Target> = self.named.iter().filter(is_member).collect();
        if group.len() < 2 && self.is_named_in_full {
            group.extend(
                self.gpus.iter().filter(is_member).filter(|gpu| gpu.info.id != this.info.id),
            );
        }
        group
    }
}

/// One step along an axis: the devices and the parameters that it adds to a case.
#[derive(Default)]
pub(crate) struct AxisValue {
    pub devices: Vec<Target>,
    pub params: Vec<(&'static str, Param)>,
}

impl Parameter {
    pub fn at(&self, value: u64) -> AxisValue {
        AxisValue { params: vec![(self.name, Param::Integer(value))], ..AxisValue::default() }
    }

    /// Its value in a case, if the case has one.
    pub fn value_in(&self, params: &Params) -> Option<u64> {
        params.get(self.name)?.integer()
    }
}

impl Matrix {
    pub fn at(&self, row: u64, column: u64) -> AxisValue {
        let params = vec![(self.rows, Param::Integer(row)), (self.columns, Param::Integer(column))];
        AxisValue { params, ..AxisValue::default() }
    }

    /// The row and the column of a case, if the case has them.
    pub fn place_in(&self, params: &Params) -> Option<(u64, u64)> {
        params.get(self.rows)?.integer().zip(params.get(self.columns)?.integer())
    }
}
