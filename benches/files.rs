//! Commands that read large files: `cargo bench --bench files`. The model is made up, and the
//! reports are copies of the real H100's.

#[expect(dead_code, reason = "this bench has no peer")]
mod common;
#[expect(dead_code, reason = "the suite uses the rest")]
#[path = "../tests/suite/support/reports.rs"]
mod reports;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use common::{DEVTOOL, median};
use serde_json::Value;

/// Returns the document, and the median time of five runs.
fn timed(directory: &Path, arguments: &str) -> (Value, f64) {
    let mut stdout = Vec::new();
    let mut times = Vec::new();
    for _ in 0..5 {
        let mut command = Command::new(DEVTOOL);
        let start = Instant::now();
        stdout = command.current_dir(directory).args(arguments.split(' ')).output().unwrap().stdout;
        times.push(start.elapsed().as_secs_f64());
    }
    let seconds = median(times);
    (serde_json::from_slice(&stdout).unwrap(), seconds)
}

fn gguf_string(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

/// Writes 400 GB of f16 tensors, of which only the header is on the disk.
fn write_sparse_model(path: &Path) -> u64 {
    const TENSORS: u64 = 1500;
    const SIDES: [u64; 2] = [16_384, 8192];
    let mut header =
        [&b"GGUF"[..], &3u32.to_le_bytes(), &TENSORS.to_le_bytes(), &2u64.to_le_bytes()].concat();
    for key in ["tokenizer.ggml.tokens", "tokenizer.ggml.merges"] {
        header.extend(
            [
                &gguf_string(key)[..],
                &9u32.to_le_bytes(),
                &8u32.to_le_bytes(),
                &250_000u64.to_le_bytes(),
            ]
            .concat(),
        );
        header.extend((0..250_000).flat_map(|index| gguf_string(&format!("token {index}"))));
    }
    let each = SIDES[0] * SIDES[1] * 2;
    for index in 0..TENSORS {
        header.extend(gguf_string(&format!("blk.{index}.weight")));
        header.extend(
            2u32.to_le_bytes().into_iter().chain(SIDES.into_iter().flat_map(u64::to_le_bytes)),
        );
        header.extend(1u32.to_le_bytes().into_iter().chain((index * each).to_le_bytes()));
    }
    std::fs::write(path, &header).unwrap();
    let file = std::fs::File::options().write(true).open(path).unwrap();
    file.set_len((header.len() as u64).next_multiple_of(32) + TENSORS * each).unwrap();
    TENSORS * each
}

/// What the child processes that have ended used between them.
#[cfg(target_os = "linux")]
pub fn children_usage() -> libc::rusage {
    // SAFETY: the struct is plain data, and valid for the call to write.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    }
}

fn fit(directory: &Path) {
    let bytes = write_sparse_model(&directory.join("large.gguf"));
    std::fs::write(directory.join("node.json"), reports::machine("node", &[1.0; 8]).to_string())
        .unwrap();
    let (fit, seconds) = timed(directory, "fit large.gguf --on node.json --json");
    assert_eq!(fit["weights_bytes"], bytes);
    println!("fit, {} GB and 250,000 tokens: {seconds:.3} s", bytes / 1_000_000_000);
    #[cfg(target_os = "linux")]
    println!("  at most {} MB resident", children_usage().ru_maxrss * 1024 / 1_000_000);
}

fn assert_finds_the_planted_card(check: &Value) {
    let failed =
        check["verdicts"].as_array().unwrap().iter().filter(|verdict| verdict["status"] != "pass");
    assert_eq!(failed.map(|verdict| &verdict["uuid"]).collect::<Vec<_>>(), ["GPU-n77-5"]);
}

fn outliers(directory: &Path, hosts: usize) {
    let reports = directory.join(hosts.to_string());
    std::fs::create_dir(&reports).unwrap();
    for host in 0..hosts {
        let mut report = reports::node(&format!("n{host}"), 8);
        for result in report["results"].as_array_mut().unwrap() {
            let is_planted =
                host == 77 && result["device"] == "cuda:5" && result["test"] == "bandwidth.triad";
            reports::scale(
                result,
                if is_planted { 0.83 } else { 1.0 + (host * 31 % 101) as f64 * 1e-4 },
            );
        }
        std::fs::write(reports.join(format!("{host}.json")), format!("{report:#}")).unwrap();
    }
    let (check, seconds) = timed(directory, &format!("check {hosts} --outliers --json"));
    assert_finds_the_planted_card(&check);
    println!("check --outliers, {hosts} reports of 8 GPUs: {seconds:.2} s");
}

/// The reports of [`outliers`] against a baseline as large, of the same hosts or of others.
fn baseline(directory: &Path, hosts: usize, prefix: &str) {
    let earlier = format!("{prefix}-{hosts}");
    std::fs::create_dir(directory.join(&earlier)).unwrap();
    for host in 0..hosts {
        let report = reports::node(&format!("{prefix}{host}"), 8);
        std::fs::write(directory.join(format!("{earlier}/{host}.json")), format!("{report:#}"))
            .unwrap();
    }
    let (check, seconds) = timed(directory, &format!("check {hosts} --baseline {earlier} --json"));
    assert_finds_the_planted_card(&check);
    let whose = if prefix == "n" { "the same" } else { "other" };
    println!("check --baseline of {whose} hosts, {hosts} reports of 8 GPUs: {seconds:.2} s");
}

fn main() {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fit(directory.path());
    for hosts in [250, 500, 1000] {
        outliers(directory.path(), hosts);
        baseline(directory.path(), hosts, "n");
        baseline(directory.path(), hosts, "other");
    }
}
