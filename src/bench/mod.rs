//! The tests, each written once over the device traits, with one sampler and one tuner.

mod between_hosts;
mod catalogue;
mod diagnosis;
mod engine;
mod estimate;
mod families;
mod options;
mod plan;
mod proven;
#[cfg(test)]
mod tests;

pub(crate) use between_hosts::{PairSeries, series_of, shared_size};
pub(crate) use catalogue::{
    Ceiling, ceiling_of, check_test_name, loads, names_a_load, names_a_test_between_hosts,
    parameters, place_in_tables, test_named, test_names, tests, tests_between_hosts, unit_label,
    units_of,
};
pub(crate) use diagnosis::{SHORT_LOAD, plan_diagnosis};
pub(crate) use engine::{
    CacheUse, Case, Floor, Group, Matrix, Measurer, Parameter, Params, Progress, Seat, Signal,
    Test, summarise,
};
pub(crate) use estimate::{Estimate, Plan};
pub(crate) use families::bandwidth::READING_TESTS;
pub(crate) use families::disk::{CHECKPOINT_TEST, READING_A_DISK};
pub(crate) use families::network::{
    Participants, SOCKET_TRANSPORT, log_settings, participants_of, transport_in, warnings_in,
};
pub(crate) use families::threads::THREADS;
pub use options::BenchOptions;
pub(crate) use plan::{HOSTS, join, join_hosts, plan, plan_loads, share_host_memory};
pub(crate) use proven::{excuse_unproven, withdraw_excuses};

use crate::dispatch::Target;
use crate::error::{Error, Result};
use crate::memory::Device;
use crate::report::Measurement;

/// Measures a device in the calling process, as `devtool bench` does.
///
/// A test that cannot run or gives a wrong answer is no error: it is a [`Measurement`] with a
/// reason and no value. Tests that need several devices run only from the command line.
///
/// # Errors
///
/// [`InvalidInput`](crate::ErrorKind::InvalidInput) if the options make no sense.
pub fn bench(device: &Device, options: &BenchOptions) -> Result<Vec<Measurement>> {
    options.check()?;
    if let Some(name) = options.tests.iter().find(|name| names_a_test_between_hosts(name)) {
        return Err(Error::invalid(format!("{name} runs only in 'devtool bench --host'")));
    }
    let target = Target { info: device.info().clone(), route: device.route().clone() };
    let mut measurer = Measurer::new(device.clone(), options.time, true, &|| {});
    measurer.refresh_idle_readings();
    let mut results = Vec::new();
    for case in plan(&target, &[], &[], options) {
        let mut result = measurer.measure(&case);
        excuse_unproven(&mut result);
        results.push(result);
    }
    Ok(results)
}
