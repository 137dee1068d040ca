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

fn disk() {
    let directory = env!("CARGO_TARGET_TMPDIR");
    let fio = |command: &str, access: &str, field: &str| {
        let common = format!(
            "--name=peer --directory={directory} --size=1G --direct=1 --ioengine=libaio --time_based --runtime=2"
        );
        let answer: Value = serde_json::from_str(&output(
            "env",
            &format!("{command} {common} {access} --unlink=1 --output-format=json"),
        )?)
        .ok()?;
        answer["jobs"][0]["read"][field].as_f64()
    };
    let ours = |test: &str, scale| devtool(&format!("disk:{directory} --test disk.{test}"), scale);
    // devtool's buffers are on huge pages, so a large request stays in one piece. glibc can give
    // fio the same.
    let huge = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1 fio --iomem_align=2097152";
    for (name, command) in [("fio", "fio"), ("fio on huge pages", huge)] {
        compare(
            &format!("disk: read, {name}"),
            "MB/s",
            || ours("read", 1e6),
            || Some(fio(command, "--rw=read --bs=1M --iodepth=8", "bw_bytes")? / 1e6),
        );
    }
    let theirs = || Some(fio("fio", "--rw=randread --bs=4k --iodepth=32", "iops")? / 1e3);
    compare("disk: random read, fio", "kop/s", || ours("random-read", 1e3), theirs);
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
    disk();
    times();
}
