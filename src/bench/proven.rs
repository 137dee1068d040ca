//! Which tests rest on code that no real card has run. When one of those crashes or is wrong in the
//! same way everywhere, devtool is as likely at fault as the card.
//!
//! The evidence is the reports in `tests/fixtures/h100`. `docs/devices.md` has the same list.

use super::catalogue::test_named;
use super::engine::Test;
use super::families::{bandwidth, cache, collective, compute, latency, matrix, stress, tensor};

/// `route` and `test` are as a result has them, such as `cuda:0` and `tensor.bf16`. The CPU, disks,
/// tests that launch no kernel and tests that this version does not know are never unproven.
#[cfg_attr(not(test), allow(dead_code, reason = "the judge does not ask yet"))]
pub(crate) fn is_unproven(route: &str, test: &str) -> bool {
    let api = route.split(':').next().unwrap_or(route);
    let Some(test) = test_named(test) else { return false };
    let is_in = |family: &[Test]| family.iter().any(|member| member.name == test.name);
    let has_kernels_that_ran =
        [bandwidth::TESTS, latency::TESTS, compute::TESTS, stress::TESTS].into_iter().any(is_in);
    let has_new_kernels =
        [cache::TESTS, tensor::TESTS, matrix::TESTS, collective::TESTS].into_iter().any(is_in);
    // These tests have a kernel or a variant that is newer than the card's run. `stress.compute`
    // is not among them, since it falls back to a kernel that ran.
    let changed_since: &[&str] = match api {
        "cpu" | "disk" => return false,
        "cuda" => &["f64"],
        "opencl" => &["f64", "f16"],
        "vulkan" => &["f16"],
        _ => return has_kernels_that_ran || has_new_kernels,
    };
    has_new_kernels
        || (is_in(compute::TESTS) && changed_since.contains(&test.own_name()))
        || (is_in(stress::TESTS) && test.own_name() == "memory")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::catalogue::tests;
    use crate::report::Report;

    #[test]
    fn every_kernel_that_counts_as_proven_gave_a_figure_on_the_h100() {
        for recorded in [
            include_str!("../../tests/fixtures/h100/cuda-all.json"),
            include_str!("../../tests/fixtures/h100/opencl-all.json"),
            include_str!("../../tests/fixtures/h100/vulkan-all.json"),
        ] {
            let results = serde_json::from_str::<Report>(recorded).unwrap().results;
            let route = &results[0].route;
            for test in tests().filter(|test| !is_unproven(route, test.name)) {
                let ran = results.iter().any(|r| r.test == test.name && r.value.is_some());
                let has_no_gpu_kernel =
                    ["alloc", "transfer", "numa", "disk"].contains(&test.family());
                assert!(ran || has_no_gpu_kernel, "{route} {}", test.name);
            }
        }
    }

    #[test]
    fn it_depends_on_the_route() {
        for (route, test, expected) in [
            ("cuda:0", "tensor.bf16", true),
            ("cuda:0", "bandwidth.read", false),
            ("cuda:0", "compute.f16", false),
            ("cuda:0", "stress.compute", false),
            ("cuda:0", "stress.memory", true),
            ("vulkan:1", "compute.f16", true),
            ("rocm:0", "bandwidth.read", true),
            ("rocm:0", "transfer.upload", false),
            ("cpu", "cache.l1", false),
            ("cuda:0", "future.test", false),
        ] {
            assert_eq!(is_unproven(route, test), expected, "{route} {test}");
        }
    }
}
