//! An open device and its allocator.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::cache::{BlockCache, SizeClass};
use super::slot::SharedBlock;
use crate::device::{Block, DeviceInfo, DeviceKind, Driver, MemoryKind, Route};
use crate::error::{Error, ErrorKind, Result};
use crate::host::HostMemory;
use crate::report::Stats;
use crate::sync::lock;
use crate::units::{GIB, MIB, format_bytes};

/// A request of at least this size is compared with the free memory first. An operating system that
/// overcommits would grant it, and kill the process later.
const CHECKED_FROM_BYTES: u64 = 64 * MIB;

/// An open device. Clones are the same device, and any thread may use one.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    info: DeviceInfo,
    route: Route,
    allocator: Mutex<Allocator>,
    driver: Arc<dyn Driver>,
}

struct Allocator {
    cache: BlockCache<Arc<SharedBlock>>,
    stats: Stats,
    driver_seconds: f64,
}

impl Allocator {
    fn record_allocation(&mut self, bytes: u64) {
        self.stats.allocations += 1;
        self.stats.live_bytes += bytes;
        self.stats.peak_bytes = self.stats.peak_bytes.max(self.stats.live_bytes);
    }
}

impl Device {
    pub(crate) fn new(info: DeviceInfo, route: Route, driver: Arc<dyn Driver>) -> Self {
        let limit = match info.kind {
            DeviceKind::Disk => 0,
            _ => info.memory.total_bytes.map_or(GIB, |total| GIB.min(total / 4)),
        };
        let allocator = Allocator {
            cache: BlockCache::new(limit),
            stats: Stats::default(),
            driver_seconds: 0.0,
        };
        Self(Arc::new(Inner { info, route, allocator: Mutex::new(allocator), driver }))
    }

    pub(crate) fn driver(&self) -> &Arc<dyn Driver> {
        &self.0.driver
    }

    pub(crate) fn route(&self) -> &Route {
        &self.0.route
    }

    /// Returns the name of the route by which the device was opened, such as `cuda:0`.
    pub fn name(&self) -> String {
        self.0.route.to_string()
    }

    /// Returns the device's facts, as they were when it was opened.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Returns how much memory could be allocated now, if the driver reports it. Cached blocks
    /// count as used.
    pub fn available_bytes(&self) -> Result<Option<u64>> {
        let from_driver = self.0.driver.memory().available().map_err(|error| error.on(self))?;
        if !self.0.info.shares_host_memory() {
            return Ok(from_driver);
        }
        let shared = HostMemory::read().available_bytes.map(|host| self.0.info.room_beside(host));
        let limits = [from_driver, self.0.info.memory.total_bytes, shared];
        Ok(limits.into_iter().flatten().min())
    }

    /// Returns a block from the cache or the driver, or `None` for a size of 0.
    #[inline]
    pub(super) fn acquire(&self, kind: MemoryKind, bytes: u64) -> Result<Option<Arc<SharedBlock>>> {
        let class = if bytes > 0 { SizeClass::of(kind, bytes) } else { None };
        let mut allocator = lock(&self.0.allocator);
        let class = class.filter(|class| class.bytes <= allocator.cache.limit());
        match class.and_then(|class| allocator.cache.take(class)) {
            Some(slot) => {
                allocator.stats.hits += 1;
                allocator.record_allocation(bytes);
                Ok(Some(slot))
            }
            None => {
                drop(allocator);
                self.acquire_from_driver(kind, bytes, class).map_err(|error| error.on(self))
            }
        }
    }

    #[cold]
    fn acquire_from_driver(
        &self,
        kind: MemoryKind,
        bytes: u64,
        mut class: Option<SizeClass>,
    ) -> Result<Option<Arc<SharedBlock>>> {
        // This fails if the device has no memory of this kind, even for a size of 0.
        self.0.driver.memory().allocator(kind)?;
        if bytes == 0 {
            return Ok(None);
        }
        self.check_capacity(kind, bytes)?;
        let rounded_bytes = class.map_or(bytes, |class| class.bytes);
        let (block, seconds) = match self.ask_driver(kind, rounded_bytes) {
            Err(error) if matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::TooLarge) => {
                self.trim();
                // The second try is not rounded up, so its block can be cached only if it has
                // exactly the size of its class.
                if rounded_bytes != bytes {
                    class = None;
                }
                self.ask_driver(kind, bytes)?
            }
            outcome => outcome?,
        };
        let mut allocator = lock(&self.0.allocator);
        allocator.stats.misses += 1;
        allocator.driver_seconds += seconds;
        allocator.record_allocation(bytes);
        Ok(Some(Arc::new(SharedBlock::new(block, class))))
    }

    /// Fails if a buffer of this size could not fit even on an idle device.
    fn check_capacity(&self, kind: MemoryKind, bytes: u64) -> Result<()> {
        let memory = &self.0.driver.info().memory;
        let total = match kind {
            MemoryKind::Pinned => HostMemory::read().total_bytes,
            _ => memory.total_bytes,
        };
        let limits = [total, memory.max_buffer_bytes, Some(isize::MAX as u64)];
        if let Some(max) = limits.into_iter().flatten().min()
            && bytes > max
        {
            let message = format!(
                "{} can never fit: a buffer holds at most {}",
                format_bytes(bytes),
                format_bytes(max)
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        Ok(())
    }

    /// Allocates a block, and returns it with the seconds that the driver took.
    fn ask_driver(&self, kind: MemoryKind, bytes: u64) -> Result<(Box<dyn Block>, f64)> {
        let free = match kind {
            // More managed memory than is free can hang a card.
            MemoryKind::Managed => self.available_bytes()?,
            _ if bytes < CHECKED_FROM_BYTES => None,
            MemoryKind::Pinned => HostMemory::read().available_bytes,
            MemoryKind::Device => self.available_bytes()?,
        };
        if let Some(free) = free
            && bytes > free
        {
            let message =
                format!("{} does not fit now: {} is free", format_bytes(bytes), format_bytes(free));
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        let start = Instant::now();
        let block = self.0.driver.memory().alloc(kind, bytes)?;
        Ok((block, start.elapsed().as_secs_f64()))
    }

    /// Takes back the block of a buffer whose last handle was dropped.
    #[inline]
    pub(super) fn release(&self, slot: Arc<SharedBlock>, bytes: u64) {
        let mut allocator = lock(&self.0.allocator);
        allocator.stats.frees += 1;
        allocator.stats.live_bytes -= bytes;
        let evicted = match slot.class {
            Some(class) => allocator.cache.put(class, slot),
            None => vec![slot],
        };
        drop(allocator);
        drop(evicted);
    }

    /// Returns the statistics of what the allocator has done so far.
    pub fn stats(&self) -> Stats {
        let allocator = lock(&self.0.allocator);
        let misses = allocator.stats.misses;
        let mean_driver_alloc_seconds =
            if misses > 0 { Some(allocator.driver_seconds / misses as f64) } else { None };
        Stats {
            cached_bytes: allocator.cache.bytes(),
            mean_driver_alloc_seconds,
            ..allocator.stats
        }
    }

    /// Gives every cached block back to the driver.
    pub fn trim(&self) {
        let evicted = lock(&self.0.allocator).cache.shrink_to(0);
        drop(evicted);
    }

    /// Returns the maximum number of bytes that the cache keeps. The limit starts at 1 GiB, or at a
    /// quarter of the device's memory if that is less. A disk has no cache.
    pub fn cache_limit(&self) -> u64 {
        lock(&self.0.allocator).cache.limit()
    }

    /// Sets the [`cache_limit`](Self::cache_limit), and frees the least recently used blocks beyond
    /// it. A limit of 0 turns the cache off.
    pub fn set_cache_limit(&self, bytes: u64) {
        if self.0.info.kind != DeviceKind::Disk {
            let evicted = lock(&self.0.allocator).cache.set_limit(bytes);
            drop(evicted);
        }
    }

    /// Waits until the device is idle.
    ///
    /// This crate's own calls return only when their work is done. So this is needed only for
    /// work queued through [`Buffer::raw`](crate::Buffer::raw), before that buffer is read or
    /// dropped. CUDA and ROCm can wait for a whole device. On other routes, wait for your own queue
    /// too.
    pub fn synchronize(&self) -> Result<()> {
        self.0.driver.memory().synchronize().map_err(|error| error.on(self))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.route.fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
