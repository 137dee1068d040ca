//! Collectives through NCCL or RCCL, which have the same calls. One thread drives every card.

use std::sync::Arc;

use super::allocation::Allocation;
use super::calls::Handle;
use super::session::Session;
use crate::backend::dynamic::{self, driver_calls};
use crate::device::Transfer;
use crate::device::{Collective, Communicator, Membership, Rendezvous, Timing};
use crate::error::{Error, ErrorKind, Result};

const FLOAT: i32 = 7;
const SUM: i32 = 0;

/// The library takes it by value.
#[derive(Clone, Copy)]
#[repr(C)]
struct UniqueId([u8; 128]);

driver_calls! {
    struct NcclCalls {
        "ncclGetVersion" => fn version(version: *mut i32);
        "ncclCommInitAll" => fn create(ranks: *mut Handle, count: i32, devices: *const i32);
        "ncclGetUniqueId" => fn make_id(id: *mut UniqueId);
        "ncclCommInitRank" => fn join(rank: *mut Handle, count: i32, id: UniqueId, number: i32);
        "ncclCommDestroy" => fn destroy(rank: Handle);
        "ncclGroupStart" => fn start_group();
        "ncclGroupEnd" => fn end_group();
        "ncclAllReduce" => fn all_reduce(from: u64, to: u64, count: usize, number: i32, operation: i32, rank: Handle, stream: Handle);
        "ncclSend" => fn send(from: u64, count: usize, number: i32, peer: i32, rank: Handle, stream: Handle);
        "ncclRecv" => fn receive(to: u64, count: usize, number: i32, peer: i32, rank: Handle, stream: Handle);
    }
}

fn explain(call: &'static str, code: i32) -> Error {
    let text = match code {
        1 => "a call into the GPU's runtime failed",
        2 => "a system call failed, as when /dev/shm is small or a host cannot be reached",
        6 => "another host failed, or the network between",
        _ => "the library failed",
    };
    Error::call(ErrorKind::Driver, call, code.into(), text)
        .because("NCCL_DEBUG=WARN with -v shows why")
}

pub(super) struct Nccl {
    calls: NcclCalls,
    name: &'static str,
    /// Each rank's card and communicator.
    ranks: Vec<(Arc<Session>, Handle)>,
    /// This is the number of the first of them in the whole group.
    first_rank: u32,
}

impl Nccl {
    pub fn open(cards: Vec<Arc<Session>>) -> Result<Self> {
        let first = cards.first().ok_or_else(|| Error::invalid("a collective needs a rank"))?;
        let name = first.card.vendor.pick("NCCL", "RCCL");
        let (files, remedy) = first.dialect.nccl_search();
        let devices: Vec<i32> = cards.iter().map(|session| session.card.device).collect();
        let start = |library| {
            let calls = NcclCalls::load(library, 0, Box::new(explain));
            let mut handles = vec![Handle::default(); devices.len()];
            // SAFETY: both lists are as long as the call is told.
            unsafe { calls.create(handles.as_mut_ptr(), devices.len() as i32, devices.as_ptr()) }?;
            Ok((calls, handles))
        };
        let (calls, handles) =
            dynamic::start_first(name, &files, start).map_err(|error| error.because(remedy))?;
        Ok(Self { calls, name, ranks: cards.into_iter().zip(handles).collect(), first_rank: 0 })
    }

    pub fn join(cards: Vec<Arc<Session>>, membership: Membership<'_>) -> Result<Self> {
        // A group of one card finds a library that starts here, so what fails later is the network.
        let mut nccl = Self::open(cards.iter().take(1).cloned().collect())?;
        nccl.leave();
        nccl.first_rank = membership.first_rank;
        let mut id = UniqueId([0; _]);
        match membership.rendezvous {
            Rendezvous::Found(publish) => {
                // SAFETY: `id` is valid for the call to write.
                unsafe { nccl.calls.make_id(&mut id) }?;
                publish(&id.0);
            }
            Rendezvous::Join(bytes) => {
                id.0 =
                    bytes.try_into().map_err(|_| Error::invalid("a group's id has 128 bytes"))?;
            }
        }
        let mut handles = vec![Handle::default(); cards.len()];
        let numbers = membership.first_rank as i32..;
        // SAFETY: each card is current for its call, and the handles outlive the group, whose end
        // may be when they are written.
        unsafe {
            nccl.calls.start_group()?;
            let mut own = cards.iter().zip(&mut handles).zip(numbers);
            let queued = own.try_for_each(|((card, handle), number)| {
                let _current = card.enter()?;
                nccl.calls.join(handle, membership.ranks as i32, id, number)
            });
            queued.and(nccl.calls.end_group())?;
        }
        nccl.ranks = cards.into_iter().zip(handles).collect();
        Ok(nccl)
    }

    fn leave(&mut self) {
        for (_, rank) in self.ranks.drain(..) {
            // SAFETY: no work is left queued. A failure leaves nothing to do.
            let _ = unsafe { self.calls.destroy(rank) };
        }
    }

    /// Checks the buffers, and times groups of calls. `queue` gets their addresses and words.
    fn time(
        &self,
        ranks: &mut [Transfer<'_>],
        repeats: u64,
        queue: impl Fn(&[[u64; 2]], usize) -> Result<()>,
    ) -> Result<Timing> {
        let bytes = ranks.first().map_or(0, |first| first.bytes);
        if ranks.len() != self.ranks.len() || ranks.iter().any(|rank| rank.bytes != bytes) {
            return Err(Error::invalid("every rank needs buffers of one size"));
        }
        let mut buffers = Vec::new();
        for (rank, (session, _)) in ranks.iter().zip(&self.ranks) {
            rank.check()?;
            buffers.push([
                Allocation::address_on(session, rank.from)?,
                Allocation::address_on(session, rank.to)?,
            ]);
        }
        // SAFETY: the buffers were checked, and are borrowed until every stream has been waited for.
        let once = |_| unsafe {
            self.calls.start_group()?;
            let queued = queue(&buffers, bytes as usize / 4);
            queued.and(self.calls.end_group())
        };
        // As nccl-tests does: by the host's clock, until the last rank has finished.
        Timing::on_host(|| {
            let queued = (0..repeats).try_for_each(once);
            let waits = self.ranks.iter().map(|(session, _)| session.complete(|_| Ok(())));
            waits.collect::<Vec<_>>().into_iter().fold(queued, Result::and)
        })
    }

    /// Must be inside a group, and each rank's addresses must hold `words` words on its card.
    unsafe fn queue(
        &self,
        collective: Collective,
        buffers: &[[u64; 2]],
        words: usize,
    ) -> Result<()> {
        let part = words / self.ranks.len();
        for ((session, rank), [from, to]) in self.ranks.iter().zip(buffers) {
            let (calls, stream) = (&self.calls, session.streams[0]);
            // SAFETY: as this function requires.
            unsafe {
                match collective {
                    Collective::AllReduce => {
                        calls.all_reduce(*from, *to, words, FLOAT, SUM, *rank, stream)?
                    }
                    Collective::AllToAll => {
                        for peer in 0..self.ranks.len() {
                            let offset = (4 * part * peer) as u64;
                            calls.send(from + offset, part, FLOAT, peer as i32, *rank, stream)?;
                            calls.receive(to + offset, part, FLOAT, peer as i32, *rank, stream)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

impl Communicator for Nccl {
    fn name(&self) -> String {
        let mut code = 0;
        // SAFETY: `code` is valid for the call to write.
        let known = unsafe { self.calls.version(&mut code) }.is_ok();
        // Before 2.9 the minor version had one digit.
        let major = if code < 10_000 { 1000 } else { 10_000 };
        let version =
            known.then(|| format!(" {}.{}.{}", code / major, code % major / 100, code % 100));
        format!("{}{}", self.name, version.unwrap_or_default())
    }

    fn run(
        &self,
        collective: Collective,
        ranks: &mut [Transfer<'_>],
        repeats: u64,
    ) -> Result<Timing> {
        // SAFETY: `time` has opened a group, and checked the buffers.
        self.time(ranks, repeats, |buffers, words| unsafe {
            self.queue(collective, buffers, words)
        })
    }

    fn send_to_first(&self, ranks: &mut [Transfer<'_>], repeats: u64) -> Result<Timing> {
        self.time(ranks, repeats, |buffers, words| {
            let own = self.ranks.iter().zip(buffers);
            for (number, ((session, rank), [from, to])) in (self.first_rank..).zip(own) {
                let stream = session.streams[0];
                // SAFETY: `time` has opened a group, and checked the buffers.
                unsafe {
                    if number == 0 {
                        self.calls.receive(*to, words, FLOAT, 1, *rank, stream)?;
                    } else {
                        self.calls.send(*from, words, FLOAT, 0, *rank, stream)?;
                    }
                }
            }
            Ok(())
        })
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        self.leave();
    }
}
