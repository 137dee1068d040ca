//! Reads that stay in one level of cache, or in a GPU's shared memory.

use super::bandwidth::sample_reads;
use super::threads::BY_THREADS;
use crate::bench::engine::{
    Buffers, Context, Noise, RawResult, Rules, Sizes, Test, Unit, computes, is_accelerator,
    sample_rereads,
};
use crate::device::kernel::{CacheLevel, SHARED_BYTES};
use crate::device::{Cache, DeviceInfo};
use crate::error::{Error, Result};
use crate::report::Param;
use crate::units::KIB;

pub(crate) const TESTS: &[Test] = &[L1, L2, L3, SHARED];

const L1: Test = Test {
    name: "cache.l1",
    unit: Unit::BytesPerSecond,
    revision: 1,
    is_default: false,
    suits: computes,
    // The cache decides the size, so `--size` does not apply.
    sizes: Sizes::None,
    buffers: Buffers::on_device(0),
    axes: &[BY_THREADS],
    sweep: None,
    rules: Rules::steady_load,
    noise: Noise::between_runs(0.05, 0.15),
    floor: |_| None,
    run: |context| in_level(context, 1),
};
const L2: Test = Test { name: "cache.l2", run: |context| in_level(context, 2), ..L1 };
const L3: Test = Test { name: "cache.l3", run: |context| in_level(context, 3), ..L1 };
const SHARED: Test = Test {
    name: "cache.shared",
    suits: is_accelerator,
    run: |context| reread(context, CacheLevel::Shared, SHARED_BYTES),
    ..L1
};

/// GPUs do not report their first level's size. This is half of the smallest that any has.
const GPU_L1_BYTES: u64 = 8 * KIB;

const COUNTS: &str = "every byte that is loaded";

fn in_level(context: &mut Context<'_>, level: u8) -> Result<RawResult> {
    let Some(threads) = context.driver.threads() else {
        return match level {
            1 => reread(context, CacheLevel::First, GPU_L1_BYTES),
            _ => reread(context, CacheLevel::Outer, accelerator_bytes(context.info(), level)?),
        };
    };
    let bytes = cpu_bytes(context.info(), level, threads)?;
    let result = RawResult::new(sample_reads(context, bytes)?, COUNTS);
    Ok(result.with("size_bytes", Param::Integer(bytes)).with_threads(Some(threads)))
}

fn reread(context: &mut Context<'_>, level: CacheLevel, bytes: u64) -> Result<RawResult> {
    let samples = sample_rereads(context, level, bytes)?
        .ok_or_else(|| Error::unsupported("no variant of this kernel fits the device's limits"))?;
    Ok(RawResult::new(samples, COUNTS).with("size_bytes", Param::Integer(bytes)))
}

fn caches_of(device: &DeviceInfo, level: u8) -> impl Iterator<Item = &Cache> {
    device.caches.iter().filter(move |cache| cache.level == Some(level))
}

/// Returns the number of caches at this level, and at least one.
fn cache_count(device: &DeviceInfo, level: u8) -> u32 {
    caches_of(device, level).map(|cache| cache.count).sum::<u32>().max(1)
}

fn smallest(device: &DeviceInfo, level: u8) -> Result<u64> {
    let sizes = caches_of(device, level).map(|cache| cache.size_bytes);
    sizes.min().ok_or_else(|| Error::unsupported(format!("this device reports no L{level} cache")))
}

/// Returns a buffer size under half of this cache, since a large GPU's two partitions each keep a
/// copy.
fn accelerator_bytes(device: &DeviceInfo, level: u8) -> Result<u64> {
    const TILE_BYTES: u64 = 16 * KIB;
    Ok((smallest(device, level)? / 8 * 3 / TILE_BYTES).max(1) * TILE_BYTES)
}

/// Returns the buffer size for all threads together. Each thread's part is well inside its share of
/// this level, and well beyond its share of the level before.
fn cpu_bytes(device: &DeviceInfo, level: u8, threads: u32) -> Result<u64> {
    let hardware_threads = device.compute_units.unwrap_or(threads);
    let max_sharers = hardware_threads.div_ceil(cache_count(device, level)).clamp(1, threads);
    let share = smallest(device, level)? / u64::from(max_sharers);
    let nearer_sharers = (threads / cache_count(device, level - 1)).max(1);
    let nearer_bytes = caches_of(device, level - 1).map(|cache| cache.size_bytes).max();
    let each = match nearer_bytes.map(|bytes| bytes / u64::from(nearer_sharers)) {
        None => share / 2,
        Some(nearer) if 2 * nearer <= share / 4 * 3 => (share / 2).clamp(2 * nearer, 8 * nearer),
        Some(_) => {
            return Err(Error::unavailable(format!(
                "a thread's part of L{level} is too near that of the level before; try fewer --threads"
            )));
        }
    };
    Ok((each / (4 * KIB)).max(1) * 4 * KIB * u64::from(threads))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the KiB that each thread reads at each level. `levels` has each level's size in KiB,
    /// and its number of caches.
    fn kibibytes_each(
        hardware_threads: u32,
        levels: [(u64, u32); 3],
        threads: u32,
    ) -> [Option<u64>; 3] {
        let mut caches = Vec::new();
        for (level, (size, count)) in (1..).zip(levels) {
            caches.push(Cache { level: Some(level), size_bytes: size * KIB, count });
        }
        let cpu =
            DeviceInfo { caches, compute_units: Some(hardware_threads), ..DeviceInfo::default() };
        [1, 2, 3]
            .map(|level| Some(cpu_bytes(&cpu, level, threads).ok()? / u64::from(threads) / KIB))
    }

    #[test]
    fn a_threads_part_lies_between_two_levels() {
        let epyc = [(32, 64), (512, 64), (32 << 10, 8)];
        assert_eq!(kibibytes_each(128, epyc, 1), [Some(16), Some(256), Some(4096)]);
        assert_eq!(kibibytes_each(128, epyc, 128), [Some(8), Some(128), Some(1024)]);
        // This L3 has less for each core than its L2.
        let xeon = [(48, 56), (2048, 56), (105 << 10, 1)];
        assert_eq!(kibibytes_each(112, xeon, 112), [Some(12), Some(192), None]);
        assert_eq!(kibibytes_each(112, xeon, 1)[2], Some(16 << 10));
    }
}
