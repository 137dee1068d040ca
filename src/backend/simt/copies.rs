//! Timed copies: with the host, within a card, and between cards.

use std::sync::Arc;

use super::Gpu;
use super::allocation::{Allocation, queue_copy};
use super::nccl::Nccl;
use super::session::Session;
use crate::device::{Block, Communicator, Copier, Membership, Timing, Transfer};
use crate::error::{Error, Result};

impl Copier for Gpu {
    fn run(&self, transfers: &mut [Transfer<'_>], repeats: u64) -> Result<Timing> {
        let mut ends = Vec::new();
        for transfer in transfers.iter() {
            transfer.check()?;
            ends.push((
                transfer.to.own::<Allocation>()?,
                transfer.from.own::<Allocation>()?,
                transfer.bytes,
            ));
        }
        self.session.time(ends.len() > 1, || {
            for _ in 0..repeats {
                for ((to, from, bytes), stream) in
                    ends.iter().zip(self.session.streams.iter().cycle())
                {
                    // SAFETY: the ranges were checked, and the blocks are borrowed until the wait ends.
                    unsafe { queue_copy(&self.session, (to, 0), (from, 0), *bytes, *stream) }?;
                }
            }
            Ok(())
        })
    }

    fn can_copy_during(&self) -> bool {
        true
    }

    fn copy_during(
        &self,
        transfer: Transfer<'_>,
        repeats: u64,
        work: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        transfer.check()?;
        let to = transfer.to.own::<Allocation>()?;
        let from = transfer.from.own::<Allocation>()?;
        let _current = self.session.enter()?;
        let side = self.session.streams[1];
        let queued = (0..repeats).try_for_each(|_| {
            // SAFETY: the ranges were checked, and the blocks are borrowed until the wait ends.
            unsafe { queue_copy(&self.session, (to, 0), (from, 0), transfer.bytes, side) }
        });
        let worked = queued.and_then(|()| work());
        // SAFETY: the stream is this card's.
        worked.and(unsafe { self.session.card.calls.wait_for_stream(side) })
    }

    fn connect(&self, block: &dyn Block) -> Result<bool> {
        let (this, peer) = (&self.session, &block.own::<Allocation>()?.session);
        if this.card.vendor != peer.card.vendor {
            return Err(Error::unsupported("the two GPUs share no API"));
        }
        let mut can = 0;
        // SAFETY: `can` is valid for the call to write.
        unsafe { this.card.calls.can_access_peer(&mut can, this.card.device, peer.card.device) }?;
        if can != 1 {
            return Ok(false);
        }
        for (from, to) in [(this, peer), (peer, this)] {
            let _current = from.enter()?;
            from.dialect.enable_peer(to.dialect.peer_id()).or_else(|error| {
                const ALREADY_ENABLED: i64 = 704;
                if error.driver_code() == Some(ALREADY_ENABLED) { Ok(()) } else { Err(error) }
            })?;
        }
        Ok(true)
    }

    fn communicator(&self, ranks: &[&dyn Block]) -> Result<Box<dyn Communicator>> {
        Ok(Box::new(Nccl::open(cards_of(ranks)?)?))
    }

    fn join_hosts(
        &self,
        ranks: &[&dyn Block],
        membership: Membership<'_>,
    ) -> Result<Box<dyn Communicator>> {
        Ok(Box::new(Nccl::join(cards_of(ranks)?, membership)?))
    }
}

fn cards_of(blocks: &[&dyn Block]) -> Result<Vec<Arc<Session>>> {
    blocks.iter().map(|block| Ok(block.own::<Allocation>()?.session.clone())).collect()
}
