//! Kernels that no real card has run. When one of those crashes, or is wrong in the same way all
//! over the chip, devtool is as likely at fault as the card.
//!
//! The evidence is the reports in `tests/fixtures/h100`. `docs/devices.md` has the same list.

use super::catalogue::test_named;
use super::engine::{Test, WRONG_ALIKE};
use super::families::{cache, compute, tensor};
use crate::report::{Blame, Measurement, Report, Status, Warning};

const WARNING: &str = "unproven-kernel";

/// Returns whether no real device has run this test's kernel on this API. `api` is the part of a
/// route before its colon.
fn is_unproven(api: &str, test: &str) -> bool {
    let Some(test) = test_named(test) else { return false };
    // These number types have a variant that is newer than the card's run.
    let changed_since: &[&str] = match api {
        "disk" => return false,
        // No real CPU has run the kernels for AMX or for Arm.
        "cpu" => return is_in(tensor::TESTS, test),
        "cuda" | "rocm" => &["f64"],
        "opencl" => &["f64", "f16"],
        _ => &["f16"],
    };
    is_in(cache::TESTS, test)
        || is_in(tensor::TESTS, test)
        || (is_in(compute::TESTS, test) && changed_since.contains(&test.own_name()))
}

fn is_in(family: &[Test], test: &Test) -> bool {
    family.iter().any(|member| member.name == test.name)
}

/// Turns an unproven kernel's failure into a skipped result, with a warning that the judge reads.
pub(crate) fn excuse_unproven(result: &mut Measurement) {
    let reason = result.reason.clone().unwrap_or_default();
    let may_be_the_kernel = match result.blame() {
        Some(Blame::Device) => true,
        Some(Blame::WrongAnswer) => reason.contains(WRONG_ALIKE),
        Some(Blame::Software) | None => false,
    };
    if may_be_the_kernel && is_unproven(result.api(), &result.test) {
        result.status = Status::Skipped;
        result.warnings.push(Warning::new(
            WARNING,
            "no real card has run this kernel, so the fault may be devtool's",
        ));
    }
}

/// Takes the excuse back where another card of the model ran the kernel rightly in the same run.
pub(crate) fn withdraw_excuses(report: &mut Report) {
    let mut convicted = Vec::new();
    for (index, result) in report.results.iter().enumerate() {
        if result.warning(WARNING).is_some() && ran_on_a_twin(report, result) {
            convicted.push(index);
        }
    }
    for index in convicted {
        let result = &mut report.results[index];
        result.status = Status::Failed;
        result.warnings.retain(|warning| warning.code != WARNING);
    }
}

/// Returns whether another card of the same model has a figure for this result's test and API.
fn ran_on_a_twin(report: &Report, result: &Measurement) -> bool {
    let Some(model) = model_of(report, result) else { return false };
    report.results.iter().any(|other| {
        other.figure().is_some()
            && other.api() == result.api()
            && other.test == result.test
            && other.device != result.device
            && model_of(report, other) == Some(model)
    })
}

fn model_of<'a>(report: &'a Report, result: &Measurement) -> Option<&'a str> {
    report.device(&result.device)?.name.as_deref()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::catalogue::{ceiling_of, tests};

    #[test]
    fn every_kernel_that_counts_as_proven_gave_a_figure_on_the_h100() {
        for recorded in [
            include_str!("../../tests/fixtures/h100/cuda-all.json"),
            include_str!("../../tests/fixtures/h100/opencl-all.json"),
            include_str!("../../tests/fixtures/h100/vulkan-all.json"),
        ] {
            let results = serde_json::from_str::<Report>(recorded).unwrap().results;
            let api = results[0].api();
            for test in tests().filter(|test| !is_unproven(api, test.name)) {
                let ran = results.iter().any(|r| r.test == test.name && r.value.is_some());
                let is_our_kernel =
                    ceiling_of(test.name).is_some() && !test.name.contains("matrix");
                assert!(ran || !is_our_kernel, "{api} {}", test.name);
            }
        }
    }
}
