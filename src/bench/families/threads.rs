//! The axis of `--threads`, which several families share.

use std::sync::Arc;

use crate::bench::engine::{Axis, AxisLayout, AxisValue, Parameter, ParameterFlag, Params, Scope};
use crate::device::{DeviceKind, Driver};
use crate::error::{Error, Result};

pub(crate) const THREADS: Parameter = Parameter {
    name: "threads",
    title: "Threads",
    cell: |threads| threads.to_string(),
    label: |threads| format!("{threads} thread{}", if threads == 1 { "" } else { "s" }),
    flag: Some(ParameterFlag {
        long: "threads",
        value_name: "N",
        help: "Threads on the CPU or a disk; several, such as 1,2,4, give a curve \
               [default: all that affinity and quota allow; 1 on a disk]",
        parse,
        only_for: None,
    }),
};

pub(super) const BY_THREADS: Axis = Axis { values, layout: AxisLayout::Curve(&THREADS), narrow };

fn parse(text: &str) -> Result<u64> {
    match text.parse::<u32>() {
        Ok(threads @ 1..) => Ok(threads.into()),
        _ => Err(Error::invalid("a number of threads is a whole number from 1 on")),
    }
}

fn values(scope: &Scope<'_>) -> Vec<AxisValue> {
    match scope.target.info.kind {
        DeviceKind::Cpu | DeviceKind::Disk => scope.asked_values(&THREADS),
        _ => vec![AxisValue::default()],
    }
}

/// A CPU's driver has a team of threads. The disk tests start their own.
fn narrow(driver: Arc<dyn Driver>, params: &Params) -> Result<Arc<dyn Driver>> {
    match THREADS.value_in(params) {
        Some(threads) if driver.threads().is_some() => {
            driver.with_threads(threads.try_into().unwrap_or(u32::MAX))
        }
        _ => Ok(driver),
    }
}
