//! What a disk's figures mean for a training job. These are notes: what is enough depends on the job.

use super::answers::Answers;
use super::evidence::{Card, Host};
use super::verdict::{RUN, Sign};
use crate::bench::{CHECKPOINT_TEST, READING_A_DISK};
use crate::report::Measurement;
use crate::units::{figure, format_decimal};

const CHECKPOINT_BYTES: f64 = 100e9;

/// A workload of the MLPerf Storage benchmark, from its configuration for an H100.
struct Workload {
    name: &'static str,
    sample_bytes: f64,
    batch: f64,
    step_seconds: f64,
}

const WORKLOADS: [Workload; 3] = [
    Workload { name: "ResNet-50", sample_bytes: 114_660.0, batch: 400.0, step_seconds: 0.224 },
    Workload { name: "CosmoFlow", sample_bytes: 2_828_486.0, batch: 1.0, step_seconds: 0.0035 },
    Workload { name: "3D U-Net", sample_bytes: 146_600_628.0, batch: 7.0, step_seconds: 0.323 },
];

impl Workload {
    fn describe(&self) -> String {
        let needed = self.sample_bytes * self.batch / self.step_seconds;
        format!("{} for {}", rate(needed), self.name)
    }
}

pub(super) fn add_notes(host: &Host<'_>, answers: &mut Answers) {
    for disk in &host.cards {
        if let Some((bytes_per_s, result)) = best(disk, READING_A_DISK) {
            let message = feed(bytes_per_s, host.gpus().count()) + caveat(result);
            answers.add(Sign::note("disk-feed", message).on_card(disk.latest(), RUN));
        }
        if let Some((bytes_per_s, result)) = best(disk, CHECKPOINT_TEST) {
            let message = checkpoint(bytes_per_s) + caveat(result);
            answers.add(Sign::note("disk-checkpoint", message).on_card(disk.latest(), RUN));
        }
    }
}

/// A job can choose its blocks and threads, so the best of a curve counts.
fn best<'a>(disk: &Card<'a>, test: &str) -> Option<(f64, &'a Measurement)> {
    let results = disk.outcomes.iter().map(|outcome| outcome.result);
    let of_test = results.filter(|result| result.test == test);
    of_test.filter_map(|result| Some((result.figure()?, result))).max_by(|a, b| a.0.total_cmp(&b.0))
}

fn rate(bytes_per_s: f64) -> String {
    format_decimal(bytes_per_s, "B/s")
}

fn feed(bytes_per_s: f64, gpus: usize) -> String {
    let share = match gpus {
        0 => String::new(),
        1 => " for its one GPU".to_owned(),
        _ => format!(", or {} for each of {gpus} GPUs", rate(bytes_per_s / gpus as f64)),
    };
    let needs = WORKLOADS.each_ref().map(Workload::describe).join(", ");
    format!("it reads {}{share}; in MLPerf Storage, one H100 reads {needs}", rate(bytes_per_s))
}

fn checkpoint(bytes_per_s: f64) -> String {
    let seconds = CHECKPOINT_BYTES / bytes_per_s;
    let time = if seconds < 120.0 {
        format!("{} s", figure(seconds))
    } else {
        format!("{} minutes", figure(seconds / 60.0))
    };
    let size = format_decimal(CHECKPOINT_BYTES, "B");
    format!("a {size} checkpoint would take {time}, at {}", rate(bytes_per_s))
}

fn caveat(result: &Measurement) -> &'static str {
    if result.flag("cached") { "; but memory answered, and not a disk" } else { "" }
}
