//! What a hit in the allocation cache costs: `cargo bench --bench cache`.

#[expect(dead_code, reason = "this bench starts no process")]
mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::time::Instant;

use common::{compare, header};
use devtool::{BenchOptions, Device};

fn nanoseconds_each(mut work: impl FnMut()) -> Option<f64> {
    const ROUNDS: u32 = 1_000_000;
    let start = Instant::now();
    for _ in 0..ROUNDS {
        work();
    }
    Some(start.elapsed().as_secs_f64() * 1e9 / f64::from(ROUNDS))
}

fn hit(device: &Device, bytes: u64) -> Option<f64> {
    nanoseconds_each(|| drop(black_box(device.alloc(black_box(bytes)))))
}

fn malloc_and_free() -> Option<f64> {
    let layout = Layout::new::<[u8; 4096]>();
    // SAFETY: the block is freed with the layout that it was allocated with.
    nanoseconds_each(|| unsafe { System.dealloc(black_box(System.alloc(layout)), layout) })
}

fn hit_among(device: &Device, blocks: usize) -> Option<f64> {
    device.trim();
    drop((0..blocks).map(|index| device.alloc(4096 << (index % 3))).collect::<Vec<_>>());
    hit(device, 4096)
}

fn raw_alloc(device: &Device) -> Option<f64> {
    let options = BenchOptions::new().test("alloc.raw").size(256 << 20);
    let results = devtool::bench(device, &options).ok()?;
    Some(results[0].value? * 1e9)
}

fn main() -> devtool::Result<()> {
    let cpu = devtool::device("cpu")?;
    cpu.set_cache_limit(u64::MAX);
    header();
    compare("a hit, over malloc and free, 4 KiB", "ns", || hit(&cpu, 4096), malloc_and_free);
    compare("alloc.raw, over a hit, 256 MiB", "ns", || raw_alloc(&cpu), || hit(&cpu, 256 << 20));
    compare(
        "a hit among 100,000 blocks, over among 100",
        "ns",
        || hit_among(&cpu, 100_000),
        || hit_among(&cpu, 100),
    );
    Ok(())
}
