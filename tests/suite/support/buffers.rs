//! What buffers must do on every device, held against a simple model.

use devtool::{Buffer, Device, ErrorKind, MemoryKind};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub fn seeded(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

fn contents(buffer: &Buffer) -> Vec<u8> {
    let mut bytes = vec![0; buffer.len() as usize];
    buffer.read(0, &mut bytes).unwrap();
    bytes
}

/// Writes, fills and copies at any alignment, within and between the device's `kinds` of
/// memory and the CPU's. Other kinds must be refused.
pub fn behave_like_arrays(device: &Device, kinds: &[MemoryKind]) {
    const LEN: usize = 301;
    let mut buffers = vec![
        devtool::device("cpu").unwrap().alloc(LEN as u64).unwrap(),
        device.alloc(LEN as u64).unwrap(),
    ];
    for kind in [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed] {
        match device.alloc_in(kind, LEN as u64) {
            Ok(buffer) if kinds.contains(&kind) => buffers.push(buffer),
            other => assert_eq!(
                (kinds.contains(&kind), other.unwrap_err().kind()),
                (false, ErrorKind::Unsupported),
                "{kind:?}"
            ),
        }
    }
    assert!(buffers.iter().all(|buffer| buffer.raw().is_ok() && buffer.len() == LEN as u64));
    let place = (0..buffers.len(), prop_oneof![0..=LEN, (0..LEN / 4).prop_map(|words| words * 4)]);
    let steps = prop::collection::vec(
        (0..3, place.clone(), place, prop_oneof![0..160usize, Just(0), Just(64)], any::<u8>()),
        40,
    );
    let outcome = seeded(4).run(&steps, |steps| {
        let mut buffers = buffers.clone();
        for buffer in &mut buffers {
            buffer.fill(0, LEN as u64, 7).unwrap();
        }
        let mut model = vec![vec![7; LEN]; buffers.len()];
        for (operation, (target, to), (source, from), len, byte) in steps {
            let origin = buffers[source].clone();
            let counted = (0..len).map(|n| byte.wrapping_add(n as u8)).collect::<Vec<_>>();
            let (done, stored) = match operation {
                0 => (buffers[target].write(to as u64, &counted), Some(counted)),
                1 => (buffers[target].fill(to as u64, len as u64, byte), Some(vec![byte; len])),
                _ => (
                    buffers[target].copy_from(to as u64, &origin, from as u64, len as u64),
                    model[source].get(from..from + len).map(Vec::from),
                ),
            };
            match (model[target].get_mut(to..to + len).zip(stored), done) {
                (Some((range, stored)), Ok(())) => range.copy_from_slice(&stored),
                (None, Err(error)) => prop_assert_eq!(error.kind(), ErrorKind::InvalidInput),
                (_, done) => prop_assert!(false, "{done:?}"),
            }
            let mut tail = vec![0; LEN - from];
            buffers[target].read(from as u64, &mut tail).unwrap();
            prop_assert_eq!(&tail, &model[target][from..]);
        }
        prop_assert_eq!(buffers.iter().map(contents).collect::<Vec<_>>(), model);
        Ok(())
    });
    outcome.unwrap();
    device.synchronize().unwrap();
}

pub fn refuse_absurd_sizes(device: &Device) {
    let mut empty = device.alloc(0).unwrap();
    assert!(
        empty.is_empty()
            && empty.read(0, &mut []).is_ok()
            && empty.write(0, &[1]).is_err()
            && empty.raw().is_err()
    );
    for bytes in
        [u64::MAX, u64::MAX - 1, 1 << 63, device.info().memory.total_bytes.unwrap() + (1 << 33)]
    {
        let error = device.alloc(bytes).unwrap_err();
        assert_eq!(
            (error.kind(), error.device()),
            (ErrorKind::TooLarge, Some(&*device.name())),
            "{error}"
        );
    }
    let mut buffer = device.alloc(8).unwrap();
    assert!(buffer.read(u64::MAX, &mut [0]).is_err() && buffer.fill(1, u64::MAX, 0).is_err());
}

#[derive(Clone, Debug)]
enum Step {
    Allocate(u64),
    Clone(usize),
    Drop(usize),
    Trim,
}

/// One thread's steps. Returns its count of allocations, and the handles that it still holds,
/// each with the byte that fills it.
fn play(device: &Device, steps: &[Step], thread: usize) -> (u64, Vec<(Buffer, u8)>) {
    let mut allocations = 0;
    let mut held: Vec<(Buffer, u8)> = Vec::new();
    for step in steps {
        match *step {
            Step::Allocate(bytes) => {
                let mut buffer = device.alloc(bytes).unwrap();
                let byte = (thread as u8) << 6 | allocations as u8;
                buffer.fill(0, bytes, byte).unwrap();
                allocations += 1;
                held.push((buffer, byte));
            }
            Step::Trim => device.trim(),
            _ if held.is_empty() => {}
            Step::Clone(nth) => held.push(held[nth % held.len()].clone()),
            Step::Drop(nth) => {
                let (buffer, byte) = held.swap_remove(nth % held.len());
                assert!(contents(&buffer).iter().all(|found| *found == byte));
            }
        }
        assert!(device.stats().cached_bytes <= device.cache_limit());
    }
    (allocations, held)
}

/// Random allocating, cloning, dropping and trimming on four threads. Nothing else may be using
/// the device.
pub fn keep_their_books(device: &Device) {
    device.set_cache_limit(100_000);
    let step = prop_oneof![
        6 => prop_oneof![1..40_000u64, Just(4096), Just(150_000)].prop_map(Step::Allocate),
        2 => any::<usize>().prop_map(Step::Clone),
        7 => any::<usize>().prop_map(Step::Drop),
        1 => Just(Step::Trim),
    ];
    let outcome =
        seeded(12).run(&prop::collection::vec(prop::collection::vec(step, 0..60), 4), |scripts| {
            let before = device.stats();
            let played: Vec<_> = std::thread::scope(|scope| {
                let threads: Vec<_> = scripts
                    .iter()
                    .enumerate()
                    .map(|(nth, steps)| scope.spawn(move || play(device, steps, nth)))
                    .collect();
                threads.into_iter().map(|thread| thread.join().unwrap()).collect()
            });
            let allocations: u64 = played.iter().map(|(count, _)| count).sum();
            let held: Vec<_> = played.into_iter().flat_map(|(_, held)| held).collect();
            let alive: std::collections::BTreeMap<u8, u64> =
                held.iter().map(|(buffer, byte)| (*byte, buffer.len())).collect();
            let stats = device.stats();
            prop_assert_eq!(stats.allocations - before.allocations, allocations);
            prop_assert_eq!(stats.allocations, stats.hits + stats.misses);
            prop_assert_eq!(stats.allocations - stats.frees, alive.len() as u64);
            prop_assert_eq!(stats.live_bytes, alive.values().sum::<u64>());
            prop_assert!(stats.peak_bytes >= stats.live_bytes);
            prop_assert!(
                held.iter()
                    .all(|(buffer, byte)| contents(buffer).iter().all(|found| found == byte))
            );
            // Every thread holds every buffer, and they race to drop the last handle.
            let start = &std::sync::Barrier::new(4);
            std::thread::scope(|scope| {
                for handles in vec![held; 4] {
                    scope.spawn(move || (start.wait(), drop(handles)));
                }
            });
            prop_assert_eq!(
                (device.stats().live_bytes, device.stats().frees),
                (0, stats.allocations)
            );
            Ok(())
        });
    outcome.unwrap();
    assert!(device.stats().hits > 0 && device.stats().mean_driver_alloc_seconds.unwrap() > 0.0);
    device.trim();
    assert_eq!(device.stats().cached_bytes, 0);
}
