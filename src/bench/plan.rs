//! Which results a run will give. Planning touches no device.

use super::catalogue::{is_default_for, loads, tests};
use super::engine::sizing::{self, Room};
use super::engine::{AskedValues, AxisValue, Case, Scope, Sizes, Test};
use super::options::BenchOptions;
use crate::dispatch::Target;
use crate::host::HostMemory;
use crate::report::Param;
use crate::statistics::grouped;

/// The parameter that tells how many hosts were to run a case at the same time.
pub(crate) const HOSTS: &str = "hosts";

const SWEEP_FROM_BYTES: u64 = 4096;

/// The cases for a device, in the order of the catalogue. `named` are all the devices that the
/// user named, and `gpus` all of the machine's.
pub(crate) fn plan(
    target: &Target,
    named: &[Target],
    gpus: &[Target],
    options: &BenchOptions,
) -> Vec<Case> {
    let cases_on = |target: &Target, test: &'static Test| {
        let (is_named_in_full, is_together) = (options.names(test.name), options.together);
        let scope =
            Scope { target, named, gpus, is_named_in_full, asked: &options.asked, is_together };
        cases(test, &scope, options)
    };
    let takes_part_in_anothers = |test: &'static Test| {
        let mut others = named.iter().flat_map(|other| cases_on(other, test));
        others.any(|case| case.peers().iter().any(|peer| peer.route == target.route))
    };
    let offers: Vec<_> = tests().map(|test| (test, cases_on(target, test))).collect();
    let possible: Vec<&Test> =
        offers.iter().filter(|(_, cases)| !cases.is_empty()).map(|(test, _)| *test).collect();
    let is_swept_by_default = |test: &Test| test.sweep.is_some_and(|sweep| sweep.is_default);
    let sweeps = options.sweep && possible.iter().any(|test| is_swept_by_default(test));
    let mut planned = Vec::new();
    for (test, cases) in offers.into_iter().filter(|(test, _)| !options.skips(test)) {
        let is_implied = match options.tests.is_empty() {
            true if sweeps => is_swept_by_default(test),
            true => is_default_for(test, target),
            false => options.names("all") || options.names(test.family()),
        };
        // A family with nothing for this device is shown, so that the user learns why.
        let family_has_nothing = possible.iter().all(|other| other.family() != test.family());
        let must_appear =
            options.names(test.name) || (options.names(test.family()) && family_has_nothing);
        if must_appear && cases.is_empty() && !takes_part_in_anothers(test) {
            planned.push(Case::new(test, target));
        } else if must_appear || is_implied {
            planned.extend(cases);
        }
    }
    planned
}

/// The cases of `stress` for a device. With no test named, that is all of them.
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

/// For cases that run at the same time on different devices: those of one test split the host's memory.
pub(crate) fn share_host_memory<'a>(cases: impl Iterator<Item = &'a mut Case>) {
    let free = HostMemory::read().available_bytes;
    let needs_host =
        |case: &&mut Case| case.test.buffers.host > 0 || case.target().info.uses_host_memory();
    for (_, cases) in grouped(cases.filter(needs_host), |case| case.test.name) {
        let devices = grouped(&cases, |case| &case.target().info.id).len() as u64;
        cases.into_iter().for_each(|case| case.host_bytes = free.map(|free| free / devices));
    }
}

/// Every combination of a test's axes and sizes.
fn cases(test: &'static Test, scope: &Scope<'_>, options: &BenchOptions) -> Vec<Case> {
    if !(test.suits)(&scope.target.info) {
        return Vec::new();
    }
    let mut first = Case::new(test, scope.target);
    first.in_sweep = options.sweep && test.sweep.is_some();
    let sizes = sizes(&first, options);
    let mut cases = vec![first];
    for values in test.axes.iter().map(|axis| (axis.values)(scope)).chain([sizes]) {
        cases = cases.iter().flat_map(|case| values.iter().map(|value| case.with(value))).collect();
    }
    cases
}

fn sizes(case: &Case, options: &BenchOptions) -> Vec<AxisValue> {
    let device = &case.target().info;
    let sizes = match case.test.sizes {
        Sizes::None => return vec![AxisValue::default()],
        _ if !options.sizes.is_empty() => options.sizes.clone(),
        Sizes::Each(sizes) => sizes.to_vec(),
        Sizes::Chosen(_) if case.in_sweep => {
            let last = sizing::choose(case.test, None, device, &Room::of(device));
            let last = last.unwrap_or(sizing::MIN_CHOSEN_BYTES).next_power_of_two();
            (SWEEP_FROM_BYTES.ilog2()..=last.ilog2()).map(|power| 1 << power).collect()
        }
        Sizes::Chosen(_) | Sizes::MostOfFree => return vec![AxisValue::default()],
    };
    let value = |bytes| AxisValue {
        params: vec![("size_bytes", Param::Integer(bytes))],
        ..AxisValue::default()
    };
    sizes.into_iter().map(value).collect()
}
