//! devtool beside each installed peer: `cargo bench --bench peers [FILTER...]`.
//! Run it with nothing else running.

mod common;

use common::{DEVTOOL, compare, header, is_wanted, median, output, seconds};
use serde_json::Value;

/// One result, over `scale`.
fn devtool(arguments: &str, scale: f64) -> Option<f64> {
    let report: Value =
        serde_json::from_str(&output(DEVTOOL, &format!("bench {arguments} --json"))?).ok()?;
    Some(report["results"][0]["value"].as_f64()? / scale)
}

/// In GB/s, or for `peakflops` in Gop/s. `size` is that of all arrays of all threads.
fn likwid(kernel: &str, size: &str, threads: usize, iterations: u64) -> Option<f64> {
    let text =
        output("likwid-bench", &format!("-t {kernel} -W N:{size}:{threads} -i {iterations}"))?;
    let label = if kernel.starts_with("peakflops") { "MFlops/s:" } else { "MByte/s:" };
    Some(text.lines().find_map(|line| line.strip_prefix(label))?.trim().parse::<f64>().ok()? / 1e3)
}

fn cpu(threads: usize, label: &str) {
    let ours = |test: &str| devtool(&format!("cpu --test {test} --threads {threads}"), 1e9);
    let memory = [
        ("read", "load_avx"),
        ("read", "ddot_avx"),
        ("write", "store_mem_avx"),
        ("copy", "copy_mem_avx"),
        ("triad", "stream_mem_avx_fma"),
    ];
    for (test, kernel) in memory {
        let name = format!("cpu, {label}: {test}, likwid {kernel}");
        compare(
            &name,
            "GB/s",
            || ours(&format!("bandwidth.{test}")),
            || likwid(kernel, "1GB", threads, 10),
        );
    }
    // devtool takes the widest vectors that the CPU has, so where those are wider than AVX the
    // even match is shown too.
    let has_avx512 = output(DEVTOOL, "info cpu --json").is_some_and(|info| info.contains("avx512"));
    for vectors in ["avx", "avx512"].into_iter().take(1 + usize::from(has_avx512)) {
        for (test, precision) in [("f32", "_sp"), ("f64", "")] {
            let kernel = format!("peakflops{precision}_{vectors}_fma");
            let theirs = || likwid(&kernel, &format!("{}kB", 16 * threads), threads, 250_000);
            compare(
                &format!("cpu, {label}: {test}, likwid {kernel}"),
                "Gop/s",
                || ours(&format!("compute.{test}")),
                theirs,
            );
        }
        for (cache, test, kilobytes) in [("L1", "cache.l1", 16), ("L2", "cache.l2", 256)] {
            let size = format!("{}kB", kilobytes * threads);
            let theirs = || {
                likwid(&format!("load_{vectors}"), &size, threads, 20_000_000 / kilobytes as u64)
            };
            let name = format!("cpu, {label}: {cache} read, likwid load_{vectors}");
            compare(&name, "GB/s", || ours(test), theirs);
        }
    }
}

/// The best of PyTorch's products, in Gop/s. `TORCH_PYTHON` names an interpreter that has it.
fn torch(number: &str, threads: usize) -> Option<f64> {
    let python = std::env::var("TORCH_PYTHON").unwrap_or("python3".to_owned());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/torch_product.py");
    Some(
        output(&python, &format!("{script} {number} {threads}"))?.trim().parse::<f64>().ok()? / 1e9,
    )
}

fn products(threads: usize, label: &str) {
    for number in ["bf16", "i8"] {
        compare(
            &format!("cpu, {label}: tensor.{number}, PyTorch"),
            "Gop/s",
            || devtool(&format!("cpu --test tensor.{number} --threads {threads}"), 1e9),
            || torch(number, threads),
        );
    }
}

/// The best of clpeak's vector widths on the first device.
fn clpeak(test: &str) -> Option<f64> {
    let text = output("clpeak", &format!("-p 0 -d 0 --{test}"))?;
    let figures = text.lines().filter(|line| line.trim().starts_with("float"));
    figures.filter_map(|line| line.split(':').nth(1)?.trim().parse().ok()).reduce(f64::max)
}

fn portable(threads: usize) {
    compare(
        "opencl: f32, clpeak",
        "Gop/s",
        || devtool("opencl:0 --test compute.f32", 1e9),
        || clpeak("compute-sp"),
    );
    compare(
        "opencl: read, clpeak",
        "GB/s",
        || devtool("opencl:0 --test bandwidth.read", 1e9),
        || clpeak("global-bandwidth"),
    );
    let flops = || likwid("peakflops_sp_avx_fma", &format!("{}kB", 16 * threads), threads, 250_000);
    compare(
        "vulkan: f32, likwid on all threads",
        "Gop/s",
        || devtool("vulkan:0 --test compute.f32", 1e9),
        flops,
    );
    let read = || likwid("load_avx", "1GB", threads, 10);
    compare(
        "vulkan: read, likwid on all threads",
        "GB/s",
        || devtool("vulkan:0 --test bandwidth.read", 1e9),
        read,
    );
}

/// In ns, between the first two cores. For this too a ratio below 1 is better.
fn cores() {
    let ours = || {
        let report: Value =
            serde_json::from_str(&output(DEVTOOL, "bench cpu --test latency.cores --json")?)
                .ok()?;
        Some(report["results"][0].clone())
    };
    let name = "cpu: latency.cores, core-to-core-latency";
    let Some(first) = is_wanted(name).then(ours).flatten() else { return };
    let pair = format!("{},{}", first["params"]["other_core"], first["params"]["core"]);
    let theirs = || {
        let table = output("core-to-core-latency", &format!("--csv --cores {pair}"))?;
        table.lines().last()?.split(',').next()?.parse().ok()
    };
    compare(name, "ns", || Some(ours()?["value"].as_f64()? * 1e9), theirs);
}

/// For these a ratio below 1 is better.
fn times() {
    let milliseconds = |program, arguments| Some(seconds(|| output(program, arguments))? * 1e3);
    let both = || Some(milliseconds("clinfo", "-l")? + milliseconds("vulkaninfo", "--summary")?);
    compare(
        "time: list, clinfo -l plus vulkaninfo --summary",
        "ms",
        || milliseconds(DEVTOOL, "list"),
        both,
    );
    compare(
        "time: info cpu, lstopo",
        "ms",
        || milliseconds(DEVTOOL, "info cpu"),
        || milliseconds("lstopo-no-graphics", "-"),
    );
    for arguments in
        ["bench cpu", "bench cpu --test all", "bench wgpu", "bench opencl:0", "bench disk:."]
    {
        if is_wanted(&format!("time: {arguments}")) {
            let runs: Option<Vec<f64>> =
                (0..5).map(|_| seconds(|| output(DEVTOOL, arguments))).collect();
            println!(
                "| time: {arguments} | {} | | | |",
                runs.map_or("not run".to_owned(), |runs| format!("{:.1} s", median(runs)))
            );
        }
    }
}

fn main() {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    header();
    cpu(1, "1 thread");
    cpu(threads, "all threads");
    products(1, "1 thread");
    products(threads, "all threads");
    portable(threads);
    cores();
    times();
}
