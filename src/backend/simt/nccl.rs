//! Collectives through NCCL or RCCL, which have the same calls. One thread drives every card.

use std::sync::Arc;

use super::allocation::SimtAllocation;
use super::calls::Handle;
use super::session::SimtSession;
use crate::backend::dynamic::{self, driver_calls};
use crate::device::{Collective, Communicator, Membership, Rendezvous, Timing, Transfer};
use crate::error::{Error, ErrorKind, Result};

/// The value of `ncclFloat`.
const FLOAT: i32 = 7;
/// The value of `ncclSum`.
const SUM: i32 = 0;

/// The id of a group. It is a struct because the library takes it by value.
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
        "ncclAllReduce" =>
            fn all_reduce(from: u64, to: u64, count: usize, number: i32, operation: i32, rank: Handle, stream: Handle);
        "ncclSend" =>
            fn send(from: u64, count: usize, number: i32, peer: i32, rank: Handle, stream: Handle);
        "ncclRecv" =>
            fn receive(to: u64, count: usize, number: i32, peer: i32, rank: Handle, stream: Handle);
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

/// One card of this host, with its communicator.
struct NcclRank {
    session: Arc<SimtSession>,
    handle: Handle,
}

/// The device addresses of one rank's buffers.
struct RankAddresses {
    from: u64,
    to: u64,
}

/// This host's ranks of a group.
pub(super) struct Nccl {
    calls: NcclCalls,
    name: &'static str,
    ranks: Vec<NcclRank>,
    /// The number that this host's first rank has in the whole group.
    first_rank: u32,
}

fn pair_up(cards: Vec<Arc<SimtSession>>, handles: Vec<Handle>) -> Vec<NcclRank> {
    cards.into_iter().zip(handles).map(|(session, handle)| NcclRank { session, handle }).collect()
}

impl Nccl {
    /// Makes a group of cards that are all on this host.
    pub fn open(cards: Vec<Arc<SimtSession>>) -> Result<Self> {
        let first = cards.first().ok_or_else(|| Error::invalid("a collective needs a rank"))?;
        let name = first.card.vendor.pick("NCCL", "RCCL");
        let search = first.dialect.nccl_search();
        let devices: Vec<i32> = cards.iter().map(|session| session.card.device).collect();
        let started = dynamic::start_first(name, &search.files, |library| {
            let calls = NcclCalls::load(library, 0, Box::new(explain));
            let mut handles = vec![Handle::default(); devices.len()];
            // SAFETY: both lists are as long as the call is told.
            unsafe { calls.create(handles.as_mut_ptr(), devices.len() as i32, devices.as_ptr()) }?;
            Ok((calls, handles))
        });
        let (calls, handles) = started.map_err(|error| error.because(search.remedy))?;
        Ok(Self { calls, name, ranks: pair_up(cards, handles), first_rank: 0 })
    }

    /// Adds this host's cards to a group that spans several hosts.
    pub fn join(cards: Vec<Arc<SimtSession>>, membership: Membership<'_>) -> Result<Self> {
        // A group of one card is made first, to find a library that starts on this host. Any later
        // failure is then the network's.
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
        // SAFETY: the group is ended before `handles` is moved. The library may write the handles
        // as late as that.
        unsafe {
            nccl.calls.start_group()?;
            let queued = nccl.queue_joins(&cards, &mut handles, membership.ranks as i32, id);
            let ended = nccl.calls.end_group();
            queued.and(ended)?;
        }
        nccl.ranks = pair_up(cards, handles);
        Ok(nccl)
    }

    /// Asks for a communicator for each card, in a group of `rank_count` ranks.
    ///
    /// # Safety
    ///
    /// A group of calls must be open, and `handles` must stay in place until it has ended.
    unsafe fn queue_joins(
        &self,
        cards: &[Arc<SimtSession>],
        handles: &mut [Handle],
        rank_count: i32,
        id: UniqueId,
    ) -> Result<()> {
        for (index, (card, handle)) in cards.iter().zip(handles).enumerate() {
            let number = self.first_rank as i32 + index as i32;
            let _current = card.enter()?;
            // SAFETY: the card is current, and the caller keeps the handle in place.
            unsafe { self.calls.join(handle, rank_count, id, number) }?;
        }
        Ok(())
    }

    fn leave(&mut self) {
        for rank in self.ranks.drain(..) {
            // SAFETY: no work is left queued. A failure leaves nothing to do.
            let _ = unsafe { self.calls.destroy(rank.handle) };
        }
    }

    /// Checks the buffers, and times `repeats` groups of calls. `queue` makes the calls of one
    /// group. It gets each rank's addresses, and the number of words in a buffer.
    fn time(
        &self,
        transfers: &mut [Transfer<'_>],
        repeats: u64,
        queue: impl Fn(&[RankAddresses], usize) -> Result<()>,
    ) -> Result<Timing> {
        let bytes = transfers.first().map_or(0, |first| first.bytes);
        let sizes_differ = transfers.iter().any(|transfer| transfer.bytes != bytes);
        if transfers.len() != self.ranks.len() || sizes_differ {
            return Err(Error::invalid("every rank needs buffers of one size"));
        }
        let mut buffers = Vec::new();
        for (transfer, rank) in transfers.iter().zip(&self.ranks) {
            transfer.check()?;
            buffers.push(RankAddresses {
                from: SimtAllocation::address_on(&rank.session, transfer.from)?,
                to: SimtAllocation::address_on(&rank.session, transfer.to)?,
            });
        }
        let words = bytes as usize / 4;
        // Like nccl-tests, this times by the host's clock, until the last rank has finished.
        Timing::on_host(|| {
            let mut outcome = (0..repeats).try_for_each(|_| {
                // SAFETY: the buffers were checked, and are borrowed until every stream has been
                // waited for.
                unsafe {
                    self.calls.start_group()?;
                    let queued = queue(&buffers, words);
                    let ended = self.calls.end_group();
                    queued.and(ended)
                }
            });
            // Every rank is waited for, even after an error.
            for rank in &self.ranks {
                let waited = rank.session.complete(|_| Ok(()));
                outcome = outcome.and(waited);
            }
            outcome
        })
    }

    /// Queues one collective on every rank.
    ///
    /// # Safety
    ///
    /// A group of calls must be open, and each rank's addresses must hold `words` words on its
    /// card.
    unsafe fn queue(
        &self,
        collective: Collective,
        buffers: &[RankAddresses],
        words: usize,
    ) -> Result<()> {
        let calls = &self.calls;
        let words_per_peer = words / self.ranks.len();
        for (rank, &RankAddresses { from, to }) in self.ranks.iter().zip(buffers) {
            let handle = rank.handle;
            let stream = rank.session.streams[0];
            // SAFETY: the caller has opened a group, and every range lies within `words` words.
            unsafe {
                match collective {
                    Collective::AllReduce => {
                        calls.all_reduce(from, to, words, FLOAT, SUM, handle, stream)?;
                    }
                    Collective::AllToAll => {
                        for peer in 0..self.ranks.len() {
                            let offset = (4 * words_per_peer * peer) as u64;
                            let peer = peer as i32;
                            calls.send(
                                from + offset,
                                words_per_peer,
                                FLOAT,
                                peer,
                                handle,
                                stream,
                            )?;
                            calls.receive(
                                to + offset,
                                words_per_peer,
                                FLOAT,
                                peer,
                                handle,
                                stream,
                            )?;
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
        if unsafe { self.calls.version(&mut code) }.is_err() {
            return self.name.to_owned();
        }
        // Before 2.9 the minor version had one digit.
        let major_step = if code < 10_000 { 1000 } else { 10_000 };
        let major = code / major_step;
        let minor = code % major_step / 100;
        let patch = code % 100;
        format!("{} {major}.{minor}.{patch}", self.name)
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
            for (index, (rank, addresses)) in self.ranks.iter().zip(buffers).enumerate() {
                let is_first_of_group = self.first_rank == 0 && index == 0;
                let stream = rank.session.streams[0];
                // SAFETY: `time` has opened a group, and checked the buffers.
                unsafe {
                    if is_first_of_group {
                        self.calls.receive(addresses.to, words, FLOAT, 1, rank.handle, stream)?;
                    } else {
                        self.calls.send(addresses.from, words, FLOAT, 0, rank.handle, stream)?;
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
