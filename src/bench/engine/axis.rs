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

/// A function that returns the part of a device that a case with these parameters may use.
type Narrowing = fn(Arc<dyn Driver>, &Params) -> Result<Arc<dyn Driver>>;

/// One way in which a test's cases differ. A test has a case for each combination of its axes'
/// values, and none if an axis has no value.
pub(crate) struct Axis {
    pub values: fn(&Scope<'_>) -> Vec<AxisValue>,
    pub layout: AxisLayout,
    /// A test's last axis narrows the device first.
    pub narrow: Narrowing,
}

impl Axis {
    /// Returns an axis whose cases all use the whole device.
    pub const fn new(values: fn(&Scope<'_>) -> Vec<AxisValue>, layout: AxisLayout) -> Self {
        Self { values, layout, narrow: |driver, _| Ok(driver) }
    }
}

/// How tables show the results along an axis.
pub(crate) enum AxisLayout {
    /// The results are told apart by the devices that take part.
    Devices,
    /// One value is a column of the table, and several are a curve.
    Curve(&'static Parameter),
    Matrix(&'static Matrix),
}

/// A number that tells cases apart.
pub(crate) struct Parameter {
    /// The parameter's name in `params` and in keys.
    pub name: &'static str,
    /// The heading of the parameter's column.
    pub title: &'static str,
    /// Formats a value for a cell in that column, such as `8`.
    pub cell: fn(u64) -> String,
    /// Formats a value to be read without a heading, such as `depth 8`.
    pub label: fn(u64) -> String,
    pub flag: Option<ParameterFlag>,
}

/// The flag of `bench` that takes a list of a parameter's values.
pub(crate) struct ParameterFlag {
    pub long: &'static str,
    pub value_name: &'static str,
    pub help: &'static str,
    pub parse: fn(&str) -> Result<u64>,
    /// The one API that the flag applies to. The flag is then refused unless such a device is named
    /// and some test would use the values.
    pub only_for: Option<Api>,
}

/// Two parameters that lead from one place to another.
pub(crate) struct Matrix {
    /// The name of the parameter that selects the row.
    pub rows: &'static str,
    /// The name of the parameter that selects the column.
    pub columns: &'static str,
    /// The word for a row or a column, such as `node`.
    pub noun: &'static str,
    /// The end of the heading, which says how to read a cell.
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
    /// Returns the user's values for a parameter. Without any, there is one case, and the test
    /// chooses.
    pub fn asked_values(&self, parameter: &Parameter) -> Vec<AxisValue> {
        match self.asked.get(parameter.name) {
            Some(values) => values.iter().map(|value| parameter.at(*value)).collect(),
            None => vec![AxisValue::default()],
        }
    }

    /// Returns the GPUs that work with the target, itself included: the named ones on its API. A
    /// GPU that was not named may be someone else's, so it joins only when one GPU is named and the
    /// test is asked for by its full name.
    pub fn gpu_group(&self) -> Vec<&Target> {
        let mut group: Vec<&Target> =
            self.named.iter().filter(|other| self.can_work_with(other)).collect();
        if group.len() < 2 && self.is_named_in_full {
            for gpu in self.gpus {
                if self.can_work_with(gpu) && gpu.info.id != self.target.info.id {
                    group.push(gpu);
                }
            }
        }
        group
    }

    /// Returns whether the target and this other device are both GPUs on the same API.
    fn can_work_with(&self, other: &Target) -> bool {
        self.target.info.kind == DeviceKind::Gpu
            && other.info.kind == DeviceKind::Gpu
            && other.route.api == self.target.route.api
    }
}

/// One step along an axis: the devices and the parameters that it adds to a case.
#[derive(Default)]
pub(crate) struct AxisValue {
    pub devices: Vec<Target>,
    pub params: Vec<(&'static str, Param)>,
}

impl Parameter {
    /// Returns the step along the axis that gives this parameter this value.
    pub fn at(&self, value: u64) -> AxisValue {
        AxisValue { params: vec![(self.name, Param::Integer(value))], ..AxisValue::default() }
    }

    /// Returns this parameter's value in a case, if the case has one.
    pub fn value_in(&self, params: &Params) -> Option<u64> {
        params.get(self.name)?.integer()
    }
}

impl Matrix {
    /// Returns the step along the axis that selects this cell.
    pub fn at(&self, row: u64, column: u64) -> AxisValue {
        let params = vec![(self.rows, Param::Integer(row)), (self.columns, Param::Integer(column))];
        AxisValue { params, ..AxisValue::default() }
    }

    /// Returns the row and the column of a case, if the case has them.
    pub fn place_in(&self, params: &Params) -> Option<(u64, u64)> {
        let row = params.get(self.rows)?.integer()?;
        let column = params.get(self.columns)?.integer()?;
        Some((row, column))
    }
}
