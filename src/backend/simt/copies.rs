//! Timed copies between a card and the host, within a card, and between cards.

use std::sync::Arc;

use super::SimtGpu;
use super::allocation::{SimtAllocation, queue_copy};
use super::nccl::Nccl;
use super::session::{SimtSession, TimedStreams};
use crate::device::{Block, Communicator, Copier, Membership, Timing, Transfer};
use crate::error::{Error, Result};

/// The code with which both APIs answer that peer access is already enabled.
const ALREADY_ENABLED: i64 = 704;

/// A transfer whose ranges have been checked.
struct SimtTransfer<'a> {
    to: &'a SimtAllocation,
    from: &'a SimtAllocation,
    bytes: u64,
}

impl Copier for SimtGpu {
    fn run(&self, transfers: &mut [Transfer<'_>], repeats: u64) -> Result<Timing> {
        let mut copies = Vec::new();
        for transfer in transfers.iter() {
            transfer.check()?;
            copies.push(SimtTransfer {
                to: transfer.to.own()?,
                from: transfer.from.own()?,
                bytes: transfer.bytes,
            });
        }
        let streams = if copies.len() > 1 { TimedStreams::Both } else { TimedStreams::Main };
        self.session.time(streams, || {
            for _ in 0..repeats {
                for (copy, stream) in copies.iter().zip(self.session.streams.iter().cycle()) {
                    // SAFETY: the ranges were checked, and the blocks are borrowed until the wait
                    // ends.
                    unsafe {
                        queue_copy(&self.session, (copy.to, 0), (copy.from, 0), copy.bytes, *stream)
                    }?;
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
        let to = transfer.to.own::<SimtAllocation>()?;
        let from = transfer.from.own::<SimtAllocation>()?;
        let _current = self.session.enter()?;
        let side = self.session.streams[1];
        let queued = (0..repeats).try_for_each(|_| {
            // SAFETY: the ranges were checked, and the blocks are borrowed until the wait ends.
            unsafe { queue_copy(&self.session, (to, 0), (from, 0), transfer.bytes, side) }
        });
        let worked = queued.and_then(|()| work());
        // SAFETY: the stream is this card's.
        let waited = unsafe { self.session.card.calls.wait_for_stream(side) };
        worked.and(waited)
    }

    fn connect(&self, block: &dyn Block) -> Result<bool> {
        let this = &self.session;
        let peer = &block.own::<SimtAllocation>()?.session;
        if this.card.vendor != peer.card.vendor {
            return Err(Error::unsupported("the two GPUs share no API"));
        }
        let mut can_access = 0;
        // SAFETY: `can_access` is valid for the call to write.
        unsafe {
            this.card.calls.can_access_peer(&mut can_access, this.card.device, peer.card.device)
        }?;
        if can_access != 1 {
            return Ok(false);
        }
        enable_peer(this, peer)?;
        enable_peer(peer, this)?;
        Ok(true)
    }

    fn communicator(&self, ranks: &[&dyn Block]) -> Result<Box<dyn Communicator>> {
        Ok(Box::new(Nccl::open(sessions_of(ranks)?)?))
    }

    fn join_hosts(
        &self,
        ranks: &[&dyn Block],
        membership: Membership<'_>,
    ) -> Result<Box<dyn Communicator>> {
        Ok(Box::new(Nccl::join(sessions_of(ranks)?, membership)?))
    }
}

/// Lets the card of `from` reach the memory of the card of `to`.
fn enable_peer(from: &SimtSession, to: &SimtSession) -> Result<()> {
    let _current = from.enter()?;
    match from.dialect.enable_peer(to.dialect.peer_id()) {
        Err(error) if error.driver_code() == Some(ALREADY_ENABLED) => Ok(()),
        outcome => outcome,
    }
}

fn sessions_of(blocks: &[&dyn Block]) -> Result<Vec<Arc<SimtSession>>> {
    let mut sessions = Vec::new();
    for block in blocks {
        sessions.push(block.own::<SimtAllocation>()?.session.clone());
    }
    Ok(sessions)
}
