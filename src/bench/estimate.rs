//! What a run would take, for `--dry-run`.

use serde::Serialize;

use super::engine::sizing::{self, Headroom};
use super::engine::{Case, Params};
use super::options::BenchOptions;
use crate::report::{SCHEMA_VERSION, Warning};
use crate::statistics::grouped;

/// What a run would do: the document of `bench --dry-run`.
#[derive(Serialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
pub(crate) struct Plan {
    /// The kind of document, which is always `plan`.
    kind: &'static str,
    schema_version: u32,
    pub cases: Vec<Estimate>,
    /// The largest number of bytes held in buffers at one time, on the devices and the host
    /// together.
    pub peak_bytes: u64,
    pub seconds: f64,
    warnings: Vec<Warning>,
}

impl Plan {
    pub fn new(cases: Vec<Estimate>, warnings: Vec<Warning>) -> Self {
        let mut peak_bytes = 0;
        let mut seconds = 0.0;
        // Cases of one step run at once: their buffers add, and the slowest sets the time.
        // A case without a step runs alone, so its index is its key.
        let steps =
            grouped(cases.iter().enumerate(), |(index, case)| case.step.as_ref().ok_or(*index));
        for (_, step) in steps {
            let bytes = step.iter().map(|(_, case)| case.device_bytes + case.host_bytes);
            peak_bytes = bytes.fold(0, u64::saturating_add).max(peak_bytes);
            seconds += step.iter().map(|(_, case)| case.seconds).fold(0.0, f64::max);
        }
        Self { kind: "plan", schema_version: SCHEMA_VERSION, cases, peak_bytes, seconds, warnings }
    }
}

/// What a case will take, for `--dry-run`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
pub(crate) struct Estimate {
    pub device: String,
    pub route: String,
    pub test: String,
    pub key: String,
    /// The size of one buffer.
    pub size_bytes: Option<u64>,
    /// The total size of the case's buffers on the device.
    pub device_bytes: u64,
    /// The total size of the case's buffers in host memory.
    pub host_bytes: u64,
    /// The time for warm-up, tuning and sampling, in all rounds. Filling buffers adds to it, and a
    /// steady result ends sooner.
    pub seconds: f64,
    /// The reason why the case will give no figure, where that is already known.
    pub reason: Option<String>,
    /// The host that sends, in a test between hosts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The case's round, in a test between hosts. The pairs of a round run at once, each way in
    /// turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<usize>,
    /// The parameters in the case's key.
    #[serde(skip)]
    pub params: Params,
    /// The name that cases which start together share, or `None` for a case that runs alone.
    #[serde(skip)]
    step: Option<String>,
}

impl Estimate {
    pub fn of(case: &Case, options: &BenchOptions) -> Self {
        let test = case.test;
        let device = &case.target().info;
        let rules = case.rules(options.time);
        let size = case.check_suits().and_then(|()| {
            sizing::choose(test, case.size(), device, &case.share_of(Headroom::of(device)))
        });
        let rounds = f64::from(options.repeat.unwrap_or(1));
        let bytes = size.as_ref().map_or(0, |bytes| *bytes);
        Self {
            device: device.id.clone(),
            route: case.target().route.to_string(),
            test: test.name.to_owned(),
            key: case.key(),
            size_bytes: if bytes > 0 { Some(bytes) } else { case.size() },
            device_bytes: test.buffers.device * bytes,
            host_bytes: test.buffers.host * bytes,
            seconds: if size.is_ok() { rounds * (rules.budget + rules.warm_up) } else { 0.0 },
            reason: size.err().map(|error| error.reason()),
            host: None,
            round: None,
            params: case.params().clone(),
            step: if options.together { Some(case.step.clone()) } else { None },
        }
    }

    /// Returns this estimate for one direction between two hosts. `way` tells a round's two
    /// directions apart.
    pub fn between(&self, sender: &str, receiver: &str, round: usize, way: usize) -> Self {
        Self {
            key: format!("{},peer={receiver}", self.key),
            host: Some(sender.to_owned()),
            round: Some(round),
            step: Some(format!("{} {round} {way}", self.test)),
            ..self.clone()
        }
    }
}
