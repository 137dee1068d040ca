//! A card's context and queues, and the waiting and timing done with them.

use std::ptr::with_exposed_provenance;
use std::sync::Mutex;

use super::api::{Handle, filled, list};
use super::discover::Card;
use super::structs::*;
use crate::device::Timing;
use crate::error::{Error, Result};
use crate::sync::lock;

const GROUP_COMPUTES: u32 = 1;
const GROUP_COPIES: u32 = 2;

/// A queue with the one list that feeds it.
#[derive(Clone, Copy)]
struct Engine {
    queue: Handle,
    list: Handle,
}

/// Blocks share this with the open card, so that it outlives them.
pub(super) struct Session {
    pub card: Card,
    pub context: Handle,
    /// All work goes to the first, except the second half of a duplex copy.
    engines: Mutex<Vec<Engine>>,
    /// Host memory for two timestamps.
    stamps: Handle,
}

impl Session {
    pub fn new(card: Card) -> Result<Self> {
        let Card { calls, driver, device } = card;
        // SAFETY: each description is that of its call, and `drop` destroys whatever was made.
        unsafe {
            let groups = list(QueueGroupProperties::new(), |count, to| {
                calls.queue_groups(device, count, to)
            })?;
            let main = groups.iter().position(|group| group.flags & GROUP_COMPUTES != 0);
            let main = main.ok_or_else(|| Error::driver("the card has no compute queue"))?;
            let side = groups
                .iter()
                .position(|group| group.flags & (GROUP_COMPUTES | GROUP_COPIES) == GROUP_COPIES);
            let context =
                filled(0, |to| calls.create_context(driver, &ContextDescription::new(), to))?;
            let mut session = Session { card, context, engines: Mutex::default(), stamps: 0 };
            session.stamps =
                filled(0, |to| calls.alloc_host(context, &HostAllocation::new(), 16, 8, to))?;
            for group in [main, side.unwrap_or(main)] {
                let (mut for_queue, mut for_list) =
                    (QueueDescription::new(), ListDescription::new());
                (for_queue.group, for_list.group) = (group as u32, group as u32);
                let mut engines = lock(&session.engines);
                let queue = filled(0, |to| calls.create_queue(context, device, &for_queue, to))?;
                // The queue is kept first, so that it is freed even if the list cannot be made.
                let place = engines.len();
                engines.push(Engine { queue, list: 0 });
                calls.create_list(context, device, &for_list, &mut engines[place].list)?;
            }
            Ok(session)
        }
    }

    /// Has `record` fill the lists of one engine or two, runs them together, and waits for all,
    /// also after an error. `record` gets each engine's number and list.
    pub fn run(
        &self,
        engines: usize,
        record: impl Fn(usize, Handle) -> Result<()>,
    ) -> Result<Timing> {
        let (calls, all) = (self.card.calls, lock(&self.engines));
        let engines = &all[..engines.min(all.len())];
        // SAFETY: the handles are this session's, and the lock keeps other threads off them.
        unsafe {
            let mut stamped = engines.len() == 1;
            for (nth, engine) in engines.iter().enumerate() {
                calls.reset_list(engine.list)?;
                stamped =
                    stamped && calls.append_timestamp(engine.list, self.stamps, 0, 0, 0).is_ok();
                record(nth, engine.list)?;
                calls.append_barrier(engine.list, 0, 0, 0)?;
                stamped = stamped
                    && calls.append_timestamp(engine.list, self.stamps + 8, 0, 0, 0).is_ok();
                calls.close_list(engine.list)?;
            }
            let timing = Timing::on_host(|| {
                let queued = engines
                    .iter()
                    .try_for_each(|engine| calls.execute(engine.queue, 1, &engine.list, 0));
                engines
                    .iter()
                    .map(|engine| calls.wait_for_queue(engine.queue, u64::MAX))
                    .fold(queued, Result::and)
            })?;
            Ok(Timing {
                device_seconds: stamped.then(|| self.stamped_seconds()).flatten(),
                ..timing
            })
        }
    }

    fn stamped_seconds(&self) -> Option<f64> {
        let about = self.card.properties().ok().filter(|about| about.timer_resolution > 0)?;
        // SAFETY: the memory is this session's, and the commands that wrote it have ended.
        let [start, end] =
            unsafe { with_exposed_provenance::<[u64; 2]>(self.stamps).read_volatile() };
        // The counter is narrower than 64 bits, and wraps.
        let mask = u64::MAX >> (64 - about.timestamp_bits.clamp(1, 64));
        Some((end.wrapping_sub(start) & mask) as f64 / about.timer_resolution as f64)
    }
}

impl Drop for Session {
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
