//! What `diag` takes on a node of eight scripted H100s.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::scripted_card::{Clock, HOST_BYTES_PER_S, ScriptedCard};
use crate::bench::engine::Case;
use crate::bench::{BenchOptions, Estimate, Measurer, SHORT_LOAD, plan_diagnosis};
use crate::device::{Api, Health, Route};
use crate::dispatch::Target;
use crate::memory::Device;
use crate::report::Report;
use crate::sync::lock;
use crate::testing::Random;

const CARDS: u32 = 8;

// These were measured on the real card.
const DISCOVERY_SECONDS: f64 = 0.24;
const INIT_SECONDS: f64 = 0.10;
const CONTEXT_SECONDS: f64 = 0.12;

/// This takes the worst case, in which the driver starts the cards' workers one after another.
fn start_seconds(workers: usize) -> f64 {
    workers as f64 * (INIT_SECONDS + CONTEXT_SECONDS)
}

fn recorded(text: &str) -> Report {
    serde_json::from_str(text).unwrap()
}

fn h100() -> Report {
    recorded(include_str!("../../../tests/fixtures/h100/cuda-default.json"))
}

fn node() -> Vec<Target> {
    let mut doctor = recorded(include_str!("../../../tests/fixtures/h100/doctor.json"));
    let mut targets =
        vec![Target { info: doctor.devices.remove(0), route: Route::new(Api("cpu"), 0) }];
    for index in 0..CARDS {
        let mut info = h100().devices.remove(0);
        info.id = format!("cuda:{index}");
        info.uuid = Some(format!("GPU-{index}"));
        info.pci = Some(format!("0000:1{index}:00.0"));
        let health = Health { on_nvswitch: Some(true), ..Health::default() };
        info.readings.as_mut().unwrap().health = Some(health);
        targets.push(Target { info, route: Route::new(Api("cuda"), index) });
    }
    targets
}

/// The real card was timed only by itself, and without the vendor's libraries.
fn is_scripted(case: &Case) -> bool {
    case.target().info.id != "cpu" && case.peers().is_empty() && !case.test.name.contains("matrix")
}

fn scripted_seconds(cases: &[&Case], time: Option<Duration>) -> f64 {
    let Some(first) = cases.first() else { return 0.0 };
    let clock = Clock {
        now: 0.0,
        random: Random(1 << 32),
        ramp_seconds: 0.1,
        worked: 0.0,
        min_spread: 0.0,
    };
    let clock = Arc::new(Mutex::new(clock));
    let card = Arc::new(ScriptedCard { real: h100(), clock: clock.clone() });
    let target = first.target();
    let device = Device::new(target.info.clone(), target.route.clone(), card);
    let mut measurer = Measurer::new(device, time, false, &|| {});
    for case in cases {
        assert_eq!(measurer.measure(case).reason, None, "{}", case.key());
    }
    lock(&clock).now
}

/// Returns the time for a case that is not scripted: its whole budget, a context on each further
/// card, and the time in which the host fills and verifies every buffer.
fn budgeted_seconds(case: &Case, time: Option<Duration>) -> f64 {
    let estimate = Estimate::of(case, &BenchOptions { time, ..BenchOptions::new() });
    assert_eq!(estimate.reason, None, "{}", case.key());
    let peers = case.peers().len() as f64;
    let bytes = (peers + 1.0) * (estimate.device_bytes + estimate.host_bytes) as f64;
    estimate.seconds + peers * CONTEXT_SECONDS + 2.0 * bytes / HOST_BYTES_PER_S
}

/// Returns the time until the last result, and the names of the tests that ran.
fn measuring_seconds(is_quick: bool) -> (f64, Vec<&'static str>) {
    let mut seconds = DISCOVERY_SECONDS;
    let mut all_tests = Vec::new();
    let mut known = HashMap::new();
    for round in plan_diagnosis(&node(), is_quick) {
        // The cards of one round are alike, and run at once.
        let (scripted, others): (Vec<&Case>, Vec<&Case>) =
            round.cases[0].iter().partition(|case| is_scripted(case));
        let tests: Vec<&str> = scripted.iter().map(|case| case.test.name).collect();
        seconds += start_seconds(round.cases.len());
        seconds += *known.entry(tests).or_insert_with(|| scripted_seconds(&scripted, round.time));
        seconds += others.iter().map(|case| budgeted_seconds(case, round.time)).sum::<f64>();
        all_tests.extend(round.cases.iter().flatten().map(|case| case.test.name));
    }
    (seconds, all_tests)
}

#[test]
fn the_quick_level_takes_under_five_seconds() {
    let (seconds, tests) = measuring_seconds(true);
    println!("{seconds:.1} s");
    assert_eq!(tests, ["compute.f32"; CARDS as usize]);
    assert!(seconds <= 5.0, "{seconds} s");
}

#[test]
fn the_standard_level_takes_under_a_minute() {
    let (measuring, tests) = measuring_seconds(false);
    let seconds = measuring + start_seconds(CARDS as usize) + SHORT_LOAD.as_secs_f64();
    println!("{seconds:.1} s");
    for (test, count) in [("tensor.bf16", 8), ("transfer.peer", 8), ("collective.all-reduce", 1)] {
        assert_eq!(tests.iter().filter(|name| **name == test).count(), count, "{test}");
    }
    assert!(seconds <= 60.0, "{seconds} s");
}
