//! NCCL or RCCL between the cards of several hosts.
//!
//! Every rank must make the same calls. So the first host samples as usual, and tells the others
//! each step through a small all-reduce, which also makes them start it together.

use std::ffi::OsString;
use std::path::Path;

use crate::bench::engine::data::BlockIo;
use crate::bench::engine::{Batch, Context, RawResult, Rules, Samples, Sampling, Trial};
use crate::device::pattern::written_word;
use crate::device::{
    Block, Collective, Communicator, Membership, MemoryKind, Rendezvous, Timing, Transfer,
};
use crate::dispatch;
use crate::error::{Error, Result};
use crate::report::Param;

/// An `f32` holds the sum of this many ranks' words exactly.
const MAX_RANKS: u32 = 32_768;

/// A step is two `f32`: its kind, and its repeats.
const STEP_BYTES: u64 = 8;

/// The library's name for plain TCP.
pub(crate) const SOCKET_TRANSPORT: &str = "Socket";

/// Returns the variables that make the library log to this file. It names its transport nowhere
/// else.
pub(crate) fn log_settings(file: &Path) -> Vec<(&'static str, OsString)> {
    vec![
        ("NCCL_DEBUG", "INFO".into()),
        ("NCCL_DEBUG_SUBSYS", "INIT".into()),
        ("NCCL_DEBUG_FILE", file.into()),
    ]
}

/// Returns the transport that the library's log names, such as `IB` or `Socket`.
pub(crate) fn transport_in(log: &str) -> Option<String> {
    let (_, name) = log.lines().rev().find_map(|line| line.split_once(" INFO Using network "))?;
    Some(name.trim().to_owned())
}

/// Returns the lines of the library's log that are warnings.
pub(crate) fn warnings_in(log: &str) -> impl Iterator<Item = &str> {
    log.lines().filter(|line| line.contains(" WARN "))
}

/// Samples are long, so that the moment by which the hosts start apart does not count.
pub(super) fn rules(sampling: Sampling) -> Rules {
    let budget = sampling.budget_or(0.5);
    Rules { warm_up: budget / 5.0, min_samples: 5, ..Rules::in_samples(budget, 10.0) }
}

/// Returns the sum of the words at this index over `ranks` ranks, whose weights add up to `weight`.
fn sum_of(ranks: u32, weight: u32, index: u64) -> u32 {
    let random = written_word(index as u32, 1);
    ((ranks * (random >> 24) + weight * (1 + random % 32)) as f32).to_bits()
}

fn weight_of(rank: u32) -> u32 {
    1 + rank % 7
}

#[derive(Clone, Copy, PartialEq)]
enum Exchange {
    /// The second of two ranks sends its buffer to the first.
    OneWay,
    AllReduce,
}

#[derive(Clone, Copy)]
enum SamplingStep {
    Run = 1,
    Poison = 2,
    Check = 3,
}

/// One card's input and output.
struct Ends {
    from: Box<dyn Block>,
    to: Box<dyn Block>,
}

fn transfers(cards: &mut [Ends], bytes: u64) -> Vec<Transfer<'_>> {
    cards
        .iter_mut()
        .map(|Ends { from, to }| Transfer { from: &**from, to: &mut **to, bytes })
        .collect()
}

/// This host's ranks.
struct HostRanks<'a> {
    /// The communicator comes first, so that it is dropped before the buffers.
    communicator: Box<dyn Communicator>,
    exchange: Exchange,
    io: BlockIo<'a>,
    routes: Vec<String>,
    data: Vec<Ends>,
    steps: Vec<Ends>,
    bytes: u64,
    first_rank: u32,
    all_ranks: u32,
}

impl HostRanks<'_> {
    /// Returns the sum of all hosts' words. All but the first host give zeros.
    fn share(&mut self, words: [f32; 2]) -> Result<[f32; 2]> {
        self.steps[0].from.write(0, bytemuck::cast_slice(&words))?;
        let mut ranks = transfers(&mut self.steps, STEP_BYTES);
        self.communicator.run(Collective::AllReduce, &mut ranks, 1)?;
        let mut sums = [0.0; 2];
        self.steps[0].to.read(0, bytemuck::cast_slice_mut(&mut sums))?;
        Ok(sums)
    }

    fn announce(&mut self, step: SamplingStep, repeats: u64) -> Result<()> {
        self.share([f32::from(step as u8), repeats as f32])?;
        Ok(())
    }

    fn next_step(&mut self) -> Result<(SamplingStep, u64)> {
        let [kind, repeats] = self.share([0.0; 2])?;
        let mut known = [SamplingStep::Run, SamplingStep::Poison, SamplingStep::Check].into_iter();
        let step = known.find(|step| f32::from(*step as u8) == kind);
        let step = step.ok_or_else(|| Error::wrong_answer("a sum of two words arrived changed"))?;
        Ok((step, repeats as u64))
    }

    fn move_data(&mut self, repeats: u64) -> Result<Timing> {
        if self.exchange == Exchange::OneWay {
            let mut ranks = transfers(&mut self.data, self.bytes);
            return self.communicator.send_to_first(&mut ranks, repeats);
        }
        Timing::on_host(|| {
            let mut ranks = transfers(&mut self.data, self.bytes);
            self.communicator.run(Collective::AllReduce, &mut ranks, repeats)?;
            // A host is done while its last bytes are still on their way, so it waits for the others.
            self.share([0.0; 2])?;
            Ok(())
        })
    }

    fn poison_outputs(&mut self) -> Result<()> {
        for ends in &mut self.data {
            self.io.poison(&mut *ends.to, self.bytes)?;
        }
        Ok(())
    }

    fn check_outputs(&self) -> Result<()> {
        let senders = match self.exchange {
            Exchange::OneWay if self.first_rank > 0 => return Ok(()),
            Exchange::OneWay => 1..2,
            Exchange::AllReduce => 0..self.all_ranks,
        };
        let count = senders.len() as u32;
        let weight = senders.map(weight_of).sum();
        for (route, ends) in self.routes.iter().zip(&self.data) {
            let checked = self.io.check(&*ends.to, self.bytes, 0, &|first, words| {
                for (index, word) in (first..).zip(words) {
                    *word = sum_of(count, weight, index);
                }
            });
            checked.map_err(|error| error.because(format!("on {route}")))?;
        }
        Ok(())
    }

    /// Takes the first host's steps, and times them by this host's clock.
    fn follow(&mut self) -> Result<Samples> {
        let mut batches = Vec::new();
        loop {
            match self.next_step()? {
                (SamplingStep::Run, repeats) => {
                    let timing = self.move_data(repeats)?;
                    batches.push(Batch { timing, work: self.work(0) * repeats as f64 });
                }
                (SamplingStep::Poison, _) => {
                    batches.clear();
                    self.poison_outputs()?;
                }
                (SamplingStep::Check, _) => break,
            }
            (self.io.beat)();
        }
        self.check_outputs()?;
        Ok(Samples::from_batches(&batches, self.communicator.name()))
    }
}

impl Trial for HostRanks<'_> {
    fn variants(&self) -> Vec<String> {
        vec![self.communicator.name()]
    }

    /// The library connects the cards at its first use.
    fn rehearse(&mut self, variant: usize) -> Result<()> {
        self.run(variant, 1).map(drop)
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        self.announce(SamplingStep::Run, repeats)?;
        self.move_data(repeats)
    }

    /// Counts bytes as nccl-tests does for its bus bandwidth.
    fn work(&self, _: usize) -> f64 {
        let ranks = f64::from(self.all_ranks);
        match self.exchange {
            Exchange::OneWay => self.bytes as f64,
            Exchange::AllReduce => self.bytes as f64 * 2.0 * (ranks - 1.0) / ranks,
        }
    }

    fn poison(&mut self, _: usize) -> Result<()> {
        self.announce(SamplingStep::Poison, 0)?;
        self.poison_outputs()
    }

    fn check(&mut self, _: usize) -> Result<()> {
        self.announce(SamplingStep::Check, 0)?;
        self.check_outputs()
    }
}

pub(super) fn rail(context: &mut Context<'_>) -> Result<RawResult> {
    Ok(RawResult::new(measure(context, Exchange::OneWay)?, "the buffer, once"))
}

pub(super) fn all_reduce(context: &mut Context<'_>) -> Result<RawResult> {
    let samples = measure(context, Exchange::AllReduce)?;
    let result = RawResult::new(samples, "bus bandwidth: the buffer times 2 (n - 1) / n");
    Ok(result.with("ranks", Param::Integer(context.seat()?.ranks.into())))
}

fn measure(context: &mut Context<'_>, exchange: Exchange) -> Result<Samples> {
    let seat = context.seat()?;
    if seat.ranks > MAX_RANKS {
        return Err(Error::unsupported(format!("this test takes at most {MAX_RANKS} cards")));
    }
    let io = context.io;
    let bytes = context.bytes;
    let mut routes = Vec::new();
    let mut data = Vec::new();
    let mut steps = Vec::new();
    let targets = std::iter::once(context.target).chain(context.peers);
    for (rank, target) in (seat.first_rank..).zip(targets) {
        let device = dispatch::open(target)?;
        let memory = device.driver().memory();
        let mut from = memory.alloc(MemoryKind::Device, bytes)?;
        io.fill(&mut *from, bytes, &|first, words| {
            let weight = weight_of(rank);
            for (index, word) in (first..).zip(words) {
                *word = sum_of(1, weight, index);
            }
        })?;
        data.push(Ends { from, to: memory.alloc(MemoryKind::Device, bytes)? });
        let mut zeros = memory.alloc(MemoryKind::Device, STEP_BYTES)?;
        zeros.fill(0, STEP_BYTES, 0)?;
        steps.push(Ends { from: zeros, to: memory.alloc(MemoryKind::Device, STEP_BYTES)? });
        routes.push(target.route.to_string());
    }
    let publish = |id: &[u8]| (context.invite)(serde_json::Value::from(id).to_string());
    let rendezvous = match &seat.invitation {
        Some(invitation) => Rendezvous::Join(
            serde_json::from_str(invitation)
                .map_err(|cause| Error::driver(format!("the group's id is unreadable: {cause}")))?,
        ),
        None => Rendezvous::Found(&publish),
    };
    let inputs: Vec<&dyn Block> = data.iter().map(|ends| &*ends.from).collect();
    let membership = Membership { first_rank: seat.first_rank, ranks: seat.ranks, rendezvous };
    let mut ranks = HostRanks {
        communicator: context.driver.copier()?.join_hosts(&inputs, membership)?,
        exchange,
        io,
        routes,
        data,
        steps,
        bytes,
        first_rank: seat.first_rank,
        all_ranks: seat.ranks,
    };
    if seat.leads() { context.sample(&mut ranks) } else { ranks.follow() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_group_still_sums_exactly() {
        for index in 0..64 {
            let words =
                (0..MAX_RANKS).map(|rank| f32::from_bits(sum_of(1, weight_of(rank), index)));
            let weight = (0..MAX_RANKS).map(weight_of).sum();
            assert_eq!(words.sum::<f32>().to_bits(), sum_of(MAX_RANKS, weight, index));
        }
    }
}
