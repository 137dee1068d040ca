//! Plans which results a run will give. Planning touches no device.

use super::catalogue::{is_default_for, loads, tests};
use super::engine::sizing::{self, Headroom};
use super::engine::{AskedValues, AxisValue, Case, Scope, Sizes, Test};
use super::options::BenchOptions;
use crate::dispatch::Target;
use crate::host::HostMemory;
use crate::report::Param;
use crate::statistics::grouped;

/// The parameter that tells how many hosts were to run a case at the same time.
pub(crate) const HOSTS: &str = "hosts";

const SWEEP_FROM_BYTES: u64 = 4096;

/// Returns the cases for a device, in the order of the catalogue. `named` are all the devices that
/// the user named, and `gpus` are all of the machine's GPUs.
pub(crate) fn plan(
    target: &Target,
    named: &[Target],
    gpus: &[Target],
    options: &BenchOptions,
) -> Vec<Case> {
    let scope = Scope {
        target,
        named,
        gpus,
        is_named_in_full: false,
        asked: &options.asked,
        is_together: options.together,
    };
    let mut offers = Vec::new();
    for test in tests() {
        let scope = Scope { is_named_in_full: options.names(test.name), ..scope };
        offers.push((test, cases(test, &scope, options)));
    }
    let possible: Vec<&Test> =
        offers.iter().filter(|(_, cases)| !cases.is_empty()).map(|(test, _)| *test).collect();

    let sweeps = options.sweep && possible.iter().any(|test| is_swept_by_default(test));
    let mut planned = Vec::new();
    for (test, cases) in offers.into_iter().filter(|(test, _)| !options.skips(test)) {
        let is_implied = if !options.tests.is_empty() {
            options.names("all") || options.names(test.family())
        } else if sweeps {
            is_swept_by_default(test)
        } else {
            is_default_for(test, target)
        };
        // A family with nothing for this device is shown, so that the user learns why.
        let family_has_nothing = possible.iter().all(|other| other.family() != test.family());
        let must_appear =
            options.names(test.name) || (options.names(test.family()) && family_has_nothing);
        if must_appear && cases.is_empty() && !is_peer_in_another_case(test, &scope, options) {
            planned.push(Case::new(test, target));
        } else if must_appear || is_implied {
            planned.extend(cases);
        }
    }
    planned
}

fn is_swept_by_default(test: &Test) -> bool {
    test.sweep.is_some_and(|sweep| sweep.is_default)
}

/// Returns whether the scope's target takes part in a named device's case of this test, as a peer.
fn is_peer_in_another_case(test: &'static Test, scope: &Scope<'_>, options: &BenchOptions) -> bool {
    let is_named_in_full = options.names(test.name);
    for other in scope.named {
        let other_scope = Scope { target: other, is_named_in_full, ..*scope };
        for case in cases(test, &other_scope, options) {
            if case.peers().iter().any(|peer| peer.route == scope.target.route) {
                return true;
            }
        }
    }
    false
}

/// Returns the cases of `stress` for a device. With no test named, that is all of them.
pub(crate) fn plan_loads(target: &Target, options: &BenchOptions) -> Vec<Case> {
    let scope = Scope {
        target,
        named: &[],
        gpus: &[],
        is_named_in_full: true,
        asked: &AskedValues::new(),
        is_together: false,
    };
    let wanted = loads().filter(|load| options.tests.is_empty() || options.names(load.name));
    wanted
        .map(|load| cases(load, &scope, options).pop().unwrap_or(Case::new(load, target)))
        .collect()
}

/// Makes the devices' cases run together: each with those of the same test, size and turn.
pub(crate) fn join<'a>(devices: impl Iterator<Item = &'a mut Vec<Case>>) {
    let mut all = Vec::new();
    for cases in devices {
        for ((test, size), same) in grouped(cases, |case| (case.test.name, case.size())) {
            for (turn, case) in same.into_iter().enumerate() {
                case.step = format!("{test} {size:?} {turn}");
                all.push(case);
            }
        }
    }
    for (_, cases) in grouped(all, |case| case.step.clone()) {
        let count = cases.iter().filter(|case| case.check_suits().is_ok()).count();
        let value = AxisValue {
            params: vec![("together", Param::Integer(count as u64))],
            ..AxisValue::default()
        };
        for case in cases.into_iter().filter(|case| case.check_suits().is_ok()) {
            *case = case.with(&value);
            case.sharers = count as u64;
        }
    }
}

/// Makes cases that are already joined run together with those of other hosts. `devices` counts
/// those of all hosts.
pub(crate) fn join_hosts<'a>(cases: impl Iterator<Item = &'a mut Case>, hosts: u64, devices: u64) {
    let params = vec![(HOSTS, Param::Integer(hosts)), ("together", Param::Integer(devices))];
    let value = AxisValue { params, ..AxisValue::default() };
    for case in cases.filter(|case| case.check_suits().is_ok()) {
        *case = case.with(&value);
        case.sharers = devices.max(1);
    }
}

/// Splits the host's free memory among the devices that run one test at the same time.
pub(crate) fn share_host_memory<'a>(cases: impl Iterator<Item = &'a mut Case>) {
    let free = HostMemory::read().available_bytes;
    for (_, cases) in grouped(cases.filter(|case| needs_host_memory(case)), |case| case.test.name) {
        let devices = grouped(&cases, |case| &case.target().info.id).len() as u64;
        for case in cases {
            case.host_bytes = free.map(|free| free / devices);
        }
    }
}

fn needs_host_memory(case: &Case) -> bool {
    case.test.buffers.host > 0 || case.target().info.uses_host_memory()
}

/// Returns a case for every combination of a test's axes and sizes.
fn cases(test: &'static Test, scope: &Scope<'_>, options: &BenchOptions) -> Vec<Case> {
    if !(test.suits)(&scope.target.info) {
        return Vec::new();
    }
    let mut first = Case::new(test, scope.target);
    first.in_sweep = options.sweep && test.sweep.is_some();
    let sizes = sizes(&first, options);
    let mut cases = vec![first];
    for axis in test.axes {
        cases = combine(&cases, &(axis.values)(scope));
    }
    combine(&cases, &sizes)
}

/// Returns each case with each of the values.
fn combine(cases: &[Case], values: &[AxisValue]) -> Vec<Case> {
    let mut combined = Vec::new();
    for case in cases {
        for value in values {
            combined.push(case.with(value));
        }
    }
    combined
}

/// Returns the sizes at which a case runs, as the values of one more axis.
fn sizes(case: &Case, options: &BenchOptions) -> Vec<AxisValue> {
    let device = &case.target().info;
    let sizes = match case.test.sizes {
        Sizes::None => return vec![AxisValue::default()],
        _ if !options.sizes.is_empty() => options.sizes.clone(),
        Sizes::Each(sizes) => sizes.to_vec(),
        Sizes::Chosen(_) if case.in_sweep => {
            let last = sizing::choose(case.test, None, device, &Headroom::of(device));
            let last = last.unwrap_or(sizing::MIN_CHOSEN_BYTES).next_power_of_two();
            (SWEEP_FROM_BYTES.ilog2()..=last.ilog2()).map(|power| 1 << power).collect()
        }
        Sizes::Chosen(_) | Sizes::MostOfFree => return vec![AxisValue::default()],
    };
    sizes.into_iter().map(size_value).collect()
}

fn size_value(bytes: u64) -> AxisValue {
    AxisValue { params: vec![("size_bytes", Param::Integer(bytes))], ..AxisValue::default() }
}
