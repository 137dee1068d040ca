//! Copies within a card's memory, beside its arithmetic. Kernels that stay on the chip leave the
//! memory and its controllers cold.

use std::cell::Cell;

use crate::bench::engine::data::BlockIo;
use crate::bench::engine::{Adder, Batch, Context, Load};
use crate::device::pattern::{sum, written_word};
use crate::device::{Block, Copier, DeviceKind, MemoryKind, Transfer};
use crate::error::{Error, Result};
use crate::units::MIB;

/// A buffer has this much for each compute unit. Two such buffers are far more than any card has of
/// cache.
const BYTES_PER_UNIT: u64 = 4 * MIB;

/// The copies would take this share of a round if they ran alone. Beside it they take longer.
const SHARE_OF_ROUND: f64 = 0.6;

/// More copies than this would fill the driver's queue, and hold up the arithmetic's launch.
const MAX_COPIES: u64 = 64;

pub(super) struct MemoryTraffic<'a> {
    copier: &'a dyn Copier,
    io: BlockIo<'a>,
    from: Box<dyn Block>,
    to: Box<dyn Block>,
    adder: Adder<'a>,
    checksum: u32,
    seconds_of_a_copy: f64,
}

impl<'a> MemoryTraffic<'a> {
    /// Prepares the copies. Returns `None` where the route cannot copy beside a kernel, or the card
    /// has no room.
    pub fn new(context: &'a Context<'_>) -> Result<Option<Self>> {
        let Ok(copier) = context.driver.copier() else { return Ok(None) };
        let info = context.info();
        let wanted = BYTES_PER_UNIT * u64::from(info.compute_units.unwrap_or(64));
        let room = (context.available_bytes)()?.unwrap_or(0) / 8;
        let bytes = wanted.min(room / MIB * MIB);
        if info.kind != DeviceKind::Gpu || !copier.can_copy_during() || bytes == 0 {
            return Ok(None);
        }
        let mut from = context.alloc(MemoryKind::Device, bytes)?;
        let mut to = context.alloc(MemoryKind::Device, bytes)?;
        let checksum = Cell::new(0u32);
        context.io.fill(&mut *from, bytes, &|first, words| {
            for (index, word) in (first as u32..).zip(words.iter_mut()) {
                *word = written_word(index, 1);
            }
            checksum.set(checksum.get().wrapping_add(sum(words)));
        })?;
        // The first copy may pay for mapping the pages.
        let mut copy = [Transfer { from: &*from, to: &mut *to, bytes }];
        copier.run(&mut copy, 1)?;
        let timing = copier.run(&mut copy, 1)?;
        Ok(Some(Self {
            copier,
            io: context.io,
            from,
            to,
            adder: Adder::new(&**context.driver, context.io, bytes)?,
            checksum: checksum.get(),
            seconds_of_a_copy: Batch { timing, work: 1.0 }.rate().recip(),
        }))
    }

    /// Runs one round of the load while the copies run, and checks what they wrote.
    fn beside(&mut self, load: &mut dyn Load, copies: u64) -> Result<Batch> {
        let bytes = self.from.len();
        self.io.poison(&mut *self.to, bytes)?;
        let mut batch = None;
        let copy = Transfer { from: &*self.from, to: &mut *self.to, bytes };
        self.copier.copy_during(copy, copies, &mut || {
            batch = Some(load.round()?);
            Ok(())
        })?;
        let checked = self.adder.check(&*self.to, self.checksum);
        checked.map_err(|error| error.because("in the copy beside the arithmetic"))?;
        batch.ok_or_else(|| Error::driver("the arithmetic did not run beside the copy"))
    }
}

/// A load with the traffic beside it, where there is any. Its rate is that of the load alone.
pub(super) struct WithTraffic<'a, 'b> {
    load: &'b mut dyn Load,
    traffic: Option<&'b mut MemoryTraffic<'a>>,
    /// The number of copies in a round. The first round has one, and shows how many fit.
    copies: Option<u64>,
}

impl<'a, 'b> WithTraffic<'a, 'b> {
    pub fn new(load: &'b mut dyn Load, traffic: Option<&'b mut MemoryTraffic<'a>>) -> Self {
        Self { load, traffic, copies: None }
    }
}

impl Load for WithTraffic<'_, '_> {
    fn round(&mut self) -> Result<Batch> {
        let Some(traffic) = &mut self.traffic else { return self.load.round() };
        let batch = traffic.beside(self.load, self.copies.unwrap_or(1))?;
        let fitting = SHARE_OF_ROUND * batch.work / batch.rate() / traffic.seconds_of_a_copy;
        if self.copies.is_none() {
            self.copies = Some((fitting as u64).clamp(1, MAX_COPIES));
        }
        Ok(batch)
    }
}
