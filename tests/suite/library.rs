//! The library's own promises. What buffers do on each backend is in `conformance`.

use devtool::{BenchOptions, Buffer, Device, DeviceKind, Error, ErrorKind, Status};

use crate::support::Sandbox;

#[test]
fn the_same_name_gives_the_same_device_on_every_thread() {
    fn is_shareable<T: Send + Sync + 'static>(_: Option<T>) {}
    is_shareable::<(Device, Buffer, Error)>(None);
    let threads = ["cpu", "HOST", "cpu:0", "cpu"]
        .map(|name| std::thread::spawn(move || devtool::device(name).unwrap()));
    let devices = threads.map(|thread| thread.join().unwrap());
    assert!(
        devices.iter().all(|device| *device == devices[0] && device.info().kind == DeviceKind::Cpu)
    );
    assert_eq!(devices[0].alloc(1).unwrap().device(), &devices[1]);
    assert!(
        devices[0].available_bytes().unwrap().unwrap() > 0
            && devices[0].readings().used_bytes.is_some()
    );
}

#[test]
fn bad_names_and_options_are_errors() {
    for (name, kind) in [
        ("cudaé", ErrorKind::InvalidInput),
        ("all", ErrorKind::InvalidInput),
        ("cpu:7", ErrorKind::Unavailable),
    ] {
        assert_eq!(devtool::device(name).unwrap_err().kind(), kind, "{name}");
    }
    let cpu = devtool::device("cpu").unwrap();
    for options in [
        BenchOptions::new().test("nonsense"),
        BenchOptions::new().size(0),
        BenchOptions::new().threads(0),
    ] {
        assert_eq!(devtool::bench(&cpu, &options).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn benchmarks_run_in_the_calling_process() {
    let options = BenchOptions::new()
        .test("bandwidth.copy")
        .size(4096)
        .size(u64::MAX)
        .time(std::time::Duration::from_millis(1));
    let results = devtool::bench(&devtool::device("cpu").unwrap(), &options).unwrap();
    assert_eq!(
        results.iter().map(|result| result.status).collect::<Vec<_>>(),
        [Status::Ok, Status::Skipped]
    );
    assert!(results[0].value.unwrap() > 0.0 && results[0].key == "bandwidth.copy,size_bytes=4096");
}

#[test]
fn overlapping_copies_larger_than_a_chunk_keep_their_bytes() {
    let bytes: Vec<u8> = (0..9_000_000u32).map(|n| (n % 251) as u8).collect();
    let mut buffer = devtool::device("cpu").unwrap().alloc(bytes.len() as u64).unwrap();
    for (to, from) in [(0, 1000), (1000, 0)] {
        buffer.write(0, &bytes).unwrap();
        buffer.copy_from(to as u64, &buffer.clone(), from as u64, 8_999_000).unwrap();
        let mut expected = bytes.clone();
        let mut found = vec![0; bytes.len()];
        expected.copy_within(from..from + 8_999_000, to);
        buffer.read(0, &mut found).unwrap();
        assert!(found == expected);
    }
}

#[test]
fn opposite_copies_neither_deadlock_nor_tear() {
    let cpu = devtool::device("cpu").unwrap();
    let [mut a, mut b] = [0; 2].map(|_| cpu.alloc(50_000).unwrap());
    a.fill(0, 50_000, 1).and(b.fill(0, 50_000, 2)).unwrap();
    std::thread::scope(|scope| {
        for (mut to, from) in [(a.clone(), &b), (b.clone(), &a)] {
            scope.spawn(move || {
                let mut seen = vec![0; 50_000];
                for round in 0..500u32 {
                    to.fill(0, 50_000, round as u8)
                        .and(to.copy_from(0, from, 0, 50_000))
                        .and(from.read(0, &mut seen))
                        .unwrap();
                    assert!(seen.iter().all(|byte| *byte == seen[0]));
                }
            });
        }
    });
}

#[test]
fn the_primary_device_follows_the_environment_until_it_is_set() {
    Sandbox::new().set("DEVTOOL_DEVICE", "disk:lib").run_inside(|| {
        assert_eq!(devtool::primary_device().unwrap().info().kind, DeviceKind::Disk);
        devtool::set_primary_device(&devtool::device("cpu").unwrap());
        assert_eq!(devtool::primary_device().unwrap().name(), "cpu");
        let disk = devtool::device("disk:./lib").unwrap();
        disk.set_cache_limit(1 << 20);
        drop(disk.alloc(4096).unwrap());
        assert_eq!((disk.stats().frees, disk.stats().cached_bytes), (1, 0));
    });
}

#[cfg(target_os = "linux")]
mod simulated {
    use devtool::{MemoryKind, RawHandle};

    use super::*;

    const MIB: u64 = 1 << 20;

    #[test]
    fn a_full_device_is_flushed_and_tried_once_more() {
        let sandbox = Sandbox::new().with_cuda();
        sandbox.run_inside(|| {
            let card = devtool::device("gpu:0").unwrap();
            assert_eq!(
                (&card, devtool::discover().devices[1].id.as_str()),
                (&devtool::device("cuda").unwrap(), "cuda:0")
            );
            let first = card.alloc(16 * MIB).unwrap().raw().unwrap();
            assert!(
                matches!(first, RawHandle::Device(_))
                    && first == card.alloc(16 * MIB - 1).unwrap().raw().unwrap()
            );
            assert_eq!(
                (card.stats().hits, card.stats().cached_bytes, card.available_bytes().unwrap()),
                (1, 16 * MIB, Some(48 * MIB))
            );
            let large = card.alloc(60 * MIB).unwrap();
            assert_eq!(card.stats().cached_bytes, 0);
            let full = card.alloc(8 * MIB).unwrap_err();
            assert_eq!(
                (full.kind(), full.operation(), full.driver_code()),
                (ErrorKind::OutOfMemory, Some("cuMemAlloc_v2"), Some(2))
            );
            assert_eq!(
                card.alloc_in(MemoryKind::Managed, 8 * MIB).unwrap_err().kind(),
                ErrorKind::OutOfMemory
            );
            assert_eq!(card.alloc(65 * MIB).unwrap_err().kind(), ErrorKind::TooLarge);
            drop(large);
        });
        assert_eq!([sandbox.logged("violation"), sandbox.logged("leak: memory")].concat(), [""; 0]);
    }

    #[test]
    fn buffers_copy_between_cards_and_apis() {
        let sandbox = Sandbox::new().with_cuda().with_hip(6).set("SIM_CARDS", "2");
        sandbox.run_inside(|| {
            let mut buffers = ["cuda:0", "cuda:1", "rocm:1", "rocm:0", "disk:.", "cuda:1"]
                .map(|name| devtool::device(name).unwrap().alloc(5 * MIB).unwrap());
            let bytes: Vec<u8> = (0..5 * MIB).map(|n| (n % 251) as u8).collect();
            let mut arrived = vec![0; 5 << 20];
            buffers[0].write(0, &bytes).unwrap();
            for nth in 1..buffers.len() {
                buffers[nth].clone().copy_from(0, &buffers[nth - 1], 0, 5 * MIB).unwrap();
            }
            buffers[5].read(0, &mut arrived).unwrap();
            assert!(arrived == bytes);
        });
        assert_eq!(sandbox.logged("violation"), [""; 0]);
    }

    #[test]
    fn a_slow_driver_holds_up_no_other_device() {
        Sandbox::new()
            .with_cuda()
            .with_hip(6)
            .set("SIM_FAULT", "cuDevicePrimaryCtxRetain:hang")
            .set("SIM_TRACE", "1")
            .run_inside(|| {
                let stuck = std::thread::spawn(|| devtool::device("cuda:0"));
                crate::support::eventually("the hang", || {
                    std::fs::read_to_string("sim.log").is_ok_and(|log| log.contains("CtxRetain"))
                });
                assert!(
                    devtool::device("cpu").is_ok()
                        && devtool::device("rocm:0").is_ok()
                        && !stuck.is_finished()
                );
            });
    }

    #[test]
    fn a_broken_driver_does_not_make_auto_the_cpu() {
        Sandbox::new().with_cuda().set("SIM_FAULT", "cuInit:803").run_inside(|| {
            let error = devtool::device("auto").unwrap_err();
            assert!(
                error.kind() == ErrorKind::Driver && error.to_string().contains("803"),
                "{error}"
            );
        });
    }
}
