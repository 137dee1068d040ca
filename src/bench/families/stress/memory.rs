//! A test of most of a device's memory. Each round checks one block and at once refills it, so
//! nearly all of the memory always holds data that will be checked.

use crate::bench::engine::{Batch, Context, Load, Patterns, RawResult};
use crate::device::pattern::{Formula, PAGE_WORDS, Pattern, Tally};
use crate::device::{Block, MemoryKind, Timing};
use crate::error::{Error, ErrorKind, Result};
use crate::report::Warning;
use crate::statistics::hash;
use crate::units::{GIB, MIB, format_bytes};

/// Few blocks keep a large card busy, and small ones keep a slow card's launches short.
const BLOCKS: u64 = 16;
const BLOCK_BYTES: (u64, u64) = (16 * MIB, 4 * GIB);

struct Blocks<'a> {
    patterns: Patterns<'a>,
    blocks: Vec<Box<dyn Block>>,
    scratch: Option<Box<dyn Block>>,
    rounds: u64,
}

/// Every other sweep has the complement of the one before, so that every bit takes both values.
fn pattern(sweep: u64, block: usize) -> Pattern {
    let formula = if sweep.is_multiple_of(2) { Formula::Bits } else { Formula::InvertedBits };
    // Blocks of one sweep have different seeds for certain.
    Pattern { formula, seed: (hash(sweep / 2) as u32).wrapping_add(block as u32) }
}

pub(super) fn run(context: &mut Context<'_>) -> Result<RawResult> {
    let (patterns, wanted) = (context.patterns(), context.bytes);
    let largest = context.driver.info().memory.max_buffer_bytes.unwrap_or(u64::MAX).max(MIB);
    let each = (wanted / BLOCKS).clamp(BLOCK_BYTES.0, BLOCK_BYTES.1).min(largest) / MIB * MIB;
    let scratch = patterns.scratch(each, pattern(0, 0))?;
    let (mut blocks, mut warnings) = (Vec::new(), Vec::new());
    for offset in (0..wanted).step_by(each as usize) {
        let bytes = each.min(wanted - offset);
        // Some drivers find that they are full only at a block's first use.
        let filled = context.alloc(MemoryKind::Device, bytes).and_then(|mut block| {
            patterns.fill(&mut *block, bytes, pattern(0, blocks.len())).map(|_| block)
        });
        match filled {
            Err(error)
                if error.kind() == ErrorKind::OutOfMemory
                    && offset > 0
                    && !context.is_size_fixed =>
            {
                let (got, wanted) = (format_bytes(offset), format_bytes(wanted));
                warnings.push(Warning::new(
                    "shrunk",
                    format!("the driver gave only {got} of {wanted}"),
                ));
                break;
            }
            block => blocks.push(block?),
        }
    }
    let tested_bytes = Some(blocks.iter().map(|block| block.len()).sum());
    let variant = if scratch.is_some() { "checked on the device" } else { "checked on the host" };
    let mut load = Blocks { patterns, blocks, scratch, rounds: 0 };
    context.sustain(&mut load, variant.to_owned(), |samples| {
        let result = RawResult::new(samples, "every byte that is read or written");
        RawResult { warnings, tested_bytes, ..result.with_threads(context.driver.threads()) }
    })
}

impl Blocks<'_> {
    /// How many times a block has been checked and refilled.
    fn sweep_of(&self, block: usize) -> u64 {
        let count = self.blocks.len() as u64;
        (self.rounds + count - 1 - block as u64) / count
    }

    fn count_wrong(&mut self, block: usize) -> Result<(Tally, Timing)> {
        let pattern = pattern(self.sweep_of(block), block);
        self.patterns.count_wrong(&*self.blocks[block], self.scratch.as_deref_mut(), pattern)
    }

    /// Goes over the other blocks too, to tell all that is wrong.
    fn damage(&mut self, block: usize, found: Tally) -> Result<Error> {
        let (mut count, mut bits, mut first) = (0, 0, None);
        for nth in 0..self.blocks.len() {
            let tally = if nth == block { found } else { self.count_wrong(nth)?.0 };
            (count, bits) = (count + tally.wrong_words, bits | tally.wrong_bits);
            if let (None, Some(quad)) = (first, tally.first_wrong_quad) {
                first = Some(nth as u64 * self.blocks[0].len() + 4 * self.wrong_word(nth, quad)?);
            }
        }
        let bits: Vec<String> =
            (0..32).filter(|bit| bits >> bit & 1 == 1).map(|bit| bit.to_string()).collect();
        let bits = if bits.len() == 32 { "all".to_owned() } else { bits.join(", ") };
        Ok(Error::wrong_answer(format!(
            "in pass {}, wrong words: {count}; the first at offset {:#x}; wrong bits: {bits}",
            self.sweep_of(block) / 2 + 1,
            first.unwrap_or_default()
        )))
    }

    /// The index of a quad's wrong word, or of its first if all now read right.
    fn wrong_word(&self, block: usize, quad: u32) -> Result<u64> {
        let (index, mut found, mut page) = (4 * u64::from(quad), [0u32; 4], [0; PAGE_WORDS]);
        self.blocks[block].read(4 * index, bytemuck::cast_slice_mut(&mut found))?;
        let within = index as usize % PAGE_WORDS;
        pattern(self.sweep_of(block), block).page(index - within as u64, &mut page);
        let wrong = found.iter().zip(&page[within..]).position(|(found, wanted)| found != wanted);
        Ok(index + wrong.unwrap_or(0) as u64)
    }
}

impl Load for Blocks<'_> {
    fn round(&mut self) -> Result<Batch> {
        let count = self.blocks.len() as u64;
        let (nth, sweep) = ((self.rounds % count) as usize, self.rounds / count);
        let (tally, checking) = self.count_wrong(nth)?;
        if tally.wrong_words > 0 {
            return Err(self.damage(nth, tally)?);
        }
        let block = &mut *self.blocks[nth];
        let bytes = block.len();
        // Once in each sweep, the checker must find a word that was made wrong.
        if self.scratch.is_some() && nth == 0 {
            self.patterns.check(block, bytes, pattern(sweep, nth))?;
        }
        let filling = self.patterns.fill(block, bytes, pattern(sweep + 1, nth))?;
        self.rounds += 1;
        let on_device = checking.device_seconds.zip(filling.device_seconds);
        let timing = Timing {
            host_seconds: checking.host_seconds + filling.host_seconds,
            device_seconds: on_device.map(|(checking, filling)| checking + filling),
            waited_seconds: checking.waited_seconds + filling.waited_seconds,
        };
        Ok(Batch { timing, work: 2.0 * bytes as f64 })
    }

    /// A pattern and its complement, everywhere.
    fn has_enough(&self) -> bool {
        self.rounds >= 2 * self.blocks.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_bit_takes_both_values_and_no_address_line_repeats_a_word() {
        let word = |sweep, block, index: u64| {
            let mut page = [0; PAGE_WORDS];
            pattern(sweep, block).page(index - index % PAGE_WORDS as u64, &mut page);
            page[index as usize % PAGE_WORDS]
        };
        let mut seen = HashSet::new();
        for (pass, block) in [(0, 0), (0, 1), (1, 0), (1 << 33, 0)] {
            for index in (0..30).map(|line| 1 << line).chain([0]) {
                assert_eq!(word(2 * pass, block, index), !word(2 * pass + 1, block, index));
                assert!(seen.insert(word(2 * pass, block, index)));
            }
        }
    }
}
