//! Explains what a disk's figures mean for a training job. These are only notes, because what is
//! enough depends on the job.

use super::answers::Answers;
use super::evidence::{CardEvidence, HostEvidence};
use super::verdict::{RUN, Sign};
use crate::bench::{CHECKPOINT_TEST, READING_A_DISK};
use crate::report::Measurement;
use crate::units::{figure, format_decimal};

const CHECKPOINT_BYTES: f64 = 100e9;

/// A workload of the MLPerf Storage benchmark, from its configuration for an H100.
struct TrainingWorkload {
    name: &'static str,
    sample_bytes: f64,
    samples_per_step: f64,
    step_seconds: f64,
}

const WORKLOADS: [TrainingWorkload; 3] = [
    TrainingWorkload {
        name: "ResNet-50",
        sample_bytes: 114_660.0,
        samples_per_step: 400.0,
        step_seconds: 0.224,
    },
    TrainingWorkload {
        name: "CosmoFlow",
        sample_bytes: 2_828_486.0,
        samples_per_step: 1.0,
        step_seconds: 0.0035,
    },
    TrainingWorkload {
        name: "3D U-Net",
        sample_bytes: 146_600_628.0,
        samples_per_step: 7.0,
        step_seconds: 0.323,
    },
];

impl TrainingWorkload {
    fn describe(&self) -> String {
        let needed = self.sample_bytes * self.samples_per_step / self.step_seconds;
        format!("{} for {}", format_rate(needed), self.name)
    }
}

pub(super) fn add_notes(host: &HostEvidence<'_>, answers: &mut Answers) {
    for disk in &host.cards {
        if let Some((bytes_per_s, result)) = best_result(disk, READING_A_DISK) {
            let message = describe_reading(bytes_per_s, host.gpus().count()) + caveat(result);
            answers.add(Sign::note("disk-feed", message).on_card(disk.latest(), RUN));
        }
        if let Some((bytes_per_s, result)) = best_result(disk, CHECKPOINT_TEST) {
            let message = describe_checkpoint(bytes_per_s) + caveat(result);
            answers.add(Sign::note("disk-checkpoint", message).on_card(disk.latest(), RUN));
        }
    }
}

/// Returns the highest figure of a test, with its result. A job can choose its block size and its
/// threads, so the best point of a curve is the one that counts.
fn best_result<'a>(disk: &CardEvidence<'a>, test: &str) -> Option<(f64, &'a Measurement)> {
    let results = disk.outcomes.iter().map(|outcome| outcome.result);
    let of_test = results.filter(|result| result.test == test);
    let figures = of_test.filter_map(|result| Some((result.figure()?, result)));
    figures.max_by(|(a, _), (b, _)| a.total_cmp(b))
}

fn format_rate(bytes_per_s: f64) -> String {
    format_decimal(bytes_per_s, "B/s")
}

fn describe_reading(bytes_per_s: f64, gpu_count: usize) -> String {
    let share = match gpu_count {
        0 => String::new(),
        1 => " for its one GPU".to_owned(),
        _ => format!(
            ", or {} for each of {gpu_count} GPUs",
            format_rate(bytes_per_s / gpu_count as f64)
        ),
    };
    let needs = WORKLOADS.each_ref().map(TrainingWorkload::describe).join(", ");
    format!(
        "it reads {}{share}; in MLPerf Storage, one H100 reads {needs}",
        format_rate(bytes_per_s)
    )
}

fn describe_checkpoint(bytes_per_s: f64) -> String {
    let seconds = CHECKPOINT_BYTES / bytes_per_s;
    let time = if seconds < 120.0 {
        format!("{} s", figure(seconds))
    } else {
        format!("{} minutes", figure(seconds / 60.0))
    };
    let size = format_decimal(CHECKPOINT_BYTES, "B");
    format!("a {size} checkpoint would take {time}, at {}", format_rate(bytes_per_s))
}

fn caveat(result: &Measurement) -> &'static str {
    if result.flag("cached") { "; but this measured memory, not a disk" } else { "" }
}
