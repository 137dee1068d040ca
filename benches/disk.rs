//! A disk's figures beside fio's: `cargo bench --bench disk [FILTER...]`.
//! `DISK` names a directory. Run it with nothing else running.

#[allow(dead_code, reason = "it serves all benches")]
mod common;

use common::{DEVTOOL, compare, header, is_wanted, output};
use serde_json::Value;

/// The time for each figure, on both sides.
const MILLISECONDS: u32 = 1250;

/// devtool flushes after each sample, which lasts about this long.
const SAMPLE_SECONDS: f64 = 0.115;

/// devtool's blocks are on huge pages, so a large request stays in one piece. glibc can give fio the
/// same.
const FIO: &str = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1 fio --iomem_align=2097152 --name=peer";

fn devtool(directory: &str, test: &str) -> Option<f64> {
    let arguments = format!("bench disk:{directory} --test disk.{test} --time {MILLISECONDS}ms");
    let report: Value = serde_json::from_str(&output(DEVTOOL, &(arguments + " --json"))?).ok()?;
    report["results"][0]["value"].as_f64()
}

/// Runs fio, and returns its requests per second.
fn fio(directory: &str, arguments: &str) -> Option<f64> {
    let command = format!("{FIO} --directory={directory} {arguments} --output-format=json");
    let answer: Value = serde_json::from_str(&output("env", &command)?).ok()?;
    let job = &answer["jobs"][0];
    Some(job["read"]["iops"].as_f64()? + job["write"]["iops"].as_f64()?)
}

/// Both sides use a new file of 1 GiB that has been written, direct I/O and the kernel's AIO.
fn blocks(directory: &str, test: &str, access: &str, block_bytes: u32, depth: u32) {
    let name = format!("disk: {test}, fio");
    if !is_wanted(&name) {
        return;
    }
    let is_random = test.starts_with("random");
    let each = if is_random { 1.0 } else { f64::from(block_bytes) };
    let (unit, scale) = if is_random { ("kIOPS", 1e3) } else { ("MB/s", 1e6) };
    let mut arguments = format!(
        "--size=1G --overwrite=1 --unlink=1 --direct=1 --ioengine=libaio --rw={access} \
         --bs={block_bytes} --iodepth={depth} --time_based --runtime={MILLISECONDS}ms"
    );
    if test.ends_with("write") {
        // fio flushes after as many writes as devtool does.
        let writes = devtool(directory, test).unwrap_or(0.0) / each * SAMPLE_SECONDS;
        arguments += &format!(" --fdatasync={} --end_fsync=1", writes.ceil());
    }
    compare(
        &name,
        unit,
        || Some(devtool(directory, test)? / scale),
        || Some(fio(directory, &arguments)? * each / scale),
    );
}

/// fio takes files through one step at a time, so its four rates make one. Its `filecreate` engine
/// writes nothing, so the files are made by the plain engine.
fn small_files_by_fio(directory: &str) -> Option<f64> {
    let files = "--nrfiles=4000 --filesize=4k --bs=4k --openfiles=1 --file_service_type=sequential";
    let steps = [
        "--ioengine=psync --direct=1 --rw=write --create_on_open=1 --fallocate=none",
        "--ioengine=filestat",
        "--ioengine=psync --direct=1 --rw=read",
        "--ioengine=filedelete",
    ];
    let mut seconds = 0.0;
    for step in steps {
        seconds += fio(directory, &format!("{files} --invalidate=0 {step}"))?.recip();
    }
    Some(steps.len() as f64 / seconds)
}

fn checkpoint_by_fio(directory: &str) -> Option<f64> {
    let arguments = "--ioengine=psync --rw=write --bs=1M --size=512M --create_on_open=1 \
                     --fallocate=none --end_fsync=1 --unlink=1";
    Some(fio(directory, arguments)? * f64::from(1 << 20))
}

fn main() {
    let parent = std::env::var("DISK").unwrap_or(env!("CARGO_TARGET_TMPDIR").to_owned());
    let scratch = tempfile::tempdir_in(parent).expect("DISK is a writable directory");
    let directory = &scratch.path().display().to_string();
    header();
    blocks(directory, "read", "read", 1 << 20, 8);
    blocks(directory, "write", "write", 1 << 20, 8);
    blocks(directory, "random-read", "randread", 4096, 32);
    blocks(directory, "random-write", "randwrite", 4096, 32);
    compare(
        "disk: files, fio",
        "kop/s",
        || Some(devtool(directory, "files")? / 1e3),
        || Some(small_files_by_fio(directory)? / 1e3),
    );
    compare(
        "disk: checkpoint, fio",
        "MB/s",
        || Some(devtool(directory, "checkpoint")? / 1e6),
        || Some(checkpoint_by_fio(directory)? / 1e6),
    );
}
