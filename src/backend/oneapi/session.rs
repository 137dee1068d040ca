//! A card's context and queues, and the waiting and timing done with them.

use std::ptr::with_exposed_provenance;
use std::sync::Mutex;

use super::api::{ZeHandle, filled, list};
use super::discover::LevelZeroCard;
use super::structs::*;
use crate::device::Timing;
use crate::error::{Error, Result};
use crate::sync::lock;

const GROUP_COMPUTES: u32 = 1;
const GROUP_COPIES: u32 = 2;

fn can_compute(group: &QueueGroupProperties) -> bool {
    group.flags & GROUP_COMPUTES != 0
}

fn only_copies(group: &QueueGroupProperties) -> bool {
    group.flags & GROUP_COPIES != 0 && !can_compute(group)
}

/// A queue with the one list that feeds it.
#[derive(Clone, Copy)]
struct Engine {
    queue: ZeHandle,
    list: ZeHandle,
}

/// The driver's objects for one open card. Blocks share the session with the card, so that it
/// outlives them.
pub(super) struct LevelZeroSession {
    pub card: LevelZeroCard,
    pub context: ZeHandle,
    /// The two engines. All work goes to the first, except the second half of a duplex copy.
    engines: Mutex<Vec<Engine>>,
    /// The address of host memory for two timestamps.
    stamps: ZeHandle,
}

impl LevelZeroSession {
    pub fn new(card: LevelZeroCard) -> Result<Self> {
        let LevelZeroCard { calls, driver, device } = card;
        // SAFETY: each description is that of its call, and `drop` destroys whatever was made.
        unsafe {
            let groups = list(QueueGroupProperties::new(), |count, to| {
                calls.queue_groups(device, count, to)
            })?;
            let main = groups.iter().position(can_compute);
            let main = main.ok_or_else(|| Error::driver("the card has no compute queue"))?;
            let side = groups.iter().position(only_copies);
            let context =
                filled(0, |to| calls.create_context(driver, &ContextDescription::new(), to))?;
            let mut session =
                LevelZeroSession { card, context, engines: Mutex::default(), stamps: 0 };
            session.stamps =
                filled(0, |to| calls.alloc_host(context, &HostAllocation::new(), 16, 8, to))?;
            for group in [main, side.unwrap_or(main)] {
                let mut for_queue = QueueDescription::new();
                for_queue.group = group as u32;
                let mut for_list = ListDescription::new();
                for_list.group = group as u32;
                let mut engines = lock(&session.engines);
                let queue = filled(0, |to| calls.create_queue(context, device, &for_queue, to))?;
                // The queue is kept first, so that it is freed even if the list cannot be made.
                let index = engines.len();
                engines.push(Engine { queue, list: 0 });
                calls.create_list(context, device, &for_list, &mut engines[index].list)?;
            }
            Ok(session)
        }
    }

    /// Lets `record` fill the lists of one or two engines, runs the lists together, and waits for
    /// all of them, even after an error. `record` gets each engine's index and list.
    pub fn run(
        &self,
        engine_count: usize,
        record: impl Fn(usize, ZeHandle) -> Result<()>,
    ) -> Result<Timing> {
        let calls = self.card.calls;
        let all_engines = lock(&self.engines);
        let engines = &all_engines[..engine_count.min(all_engines.len())];
        // Only the work of a single engine is timed on the card.
        let mut is_stamped = engines.len() == 1;
        for (index, engine) in engines.iter().enumerate() {
            // SAFETY: the handles are this session's, and the lock keeps other threads off them.
            // `stamps` has room for two timestamps.
            unsafe {
                calls.reset_list(engine.list)?;
                if is_stamped {
                    is_stamped = calls.append_timestamp(engine.list, self.stamps, 0, 0, 0).is_ok();
                }
                record(index, engine.list)?;
                calls.append_barrier(engine.list, 0, 0, 0)?;
                if is_stamped {
                    is_stamped =
                        calls.append_timestamp(engine.list, self.stamps + 8, 0, 0, 0).is_ok();
                }
                calls.close_list(engine.list)?;
            }
        }
        // SAFETY: the handles are this session's, the lock is still held, and each list is closed.
        let timing = Timing::on_host(|| unsafe {
            let mut outcome = engines
                .iter()
                .try_for_each(|engine| calls.execute(engine.queue, 1, &engine.list, 0));
            for engine in engines {
                let waited = calls.wait_for_queue(engine.queue, u64::MAX);
                outcome = outcome.and(waited);
            }
            outcome
        })?;
        let device_seconds = if is_stamped { self.stamped_seconds() } else { None };
        Ok(Timing { device_seconds, ..timing })
    }

    /// Returns the time between the two timestamps of the last run.
    fn stamped_seconds(&self) -> Option<f64> {
        let about = self.card.properties().ok()?;
        if about.timer_resolution == 0 {
            return None;
        }
        // SAFETY: the memory is this session's, and the commands that wrote it have ended.
        let [start, end] =
            unsafe { with_exposed_provenance::<[u64; 2]>(self.stamps).read_volatile() };
        // The counter is narrower than 64 bits, and wraps.
        let mask = u64::MAX >> (64 - about.timestamp_bits.clamp(1, 64));
        let ticks = end.wrapping_sub(start) & mask;
        Some(ticks as f64 / about.timer_resolution as f64)
    }
}

impl Drop for LevelZeroSession {
    fn drop(&mut self) {
        let calls = self.card.calls;
        // SAFETY: no block is left, so nothing uses these. A failure leaves nothing to do.
        unsafe {
            for engine in lock(&self.engines).iter() {
                if engine.list != 0 {
                    let _ = calls.destroy_list(engine.list);
                }
                let _ = calls.destroy_queue(engine.queue);
            }
            if self.stamps != 0 {
                let _ = calls.free(self.context, self.stamps);
            }
            let _ = calls.destroy_context(self.context);
        }
    }
}
