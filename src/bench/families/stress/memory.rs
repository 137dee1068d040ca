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
const MIN_BLOCK_BYTES: u64 = 16 * MIB;
const MAX_BLOCK_BYTES: u64 = 4 * GIB;

struct Blocks<'a> {
    patterns: Patterns<'a>,
    blocks: Vec<Box<dyn Block>>,
    scratch: Option<Box<dyn Block>>,
    rounds: u64,
}

/// Returns a block's pattern in a sweep. Every other sweep has the complement of the one before, so
/// that every bit takes both values.
fn pattern(sweep: u64, block: usize) -> Pattern {
    let formula = if sweep.is_multiple_of(2) { Formula::Bits } else { Formula::InvertedBits };
    // Blocks of one sweep have different seeds for certain.
    Pattern { formula, seed: (hash(sweep / 2) as u32).wrapping_add(block as u32) }
}

pub(super) fn run(context: &mut Context<'_>) -> Result<RawResult> {
    let patterns = context.patterns();
    let wanted = context.bytes;
    let largest = context.driver.info().memory.max_buffer_bytes.unwrap_or(u64::MAX).max(MIB);
    let each = (wanted / BLOCKS).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES).min(largest) / MIB * MIB;
    let scratch = patterns.scratch(each, pattern(0, 0))?;
    let mut blocks = Vec::new();
    let mut warnings = Vec::new();
    for offset in (0..wanted).step_by(each as usize) {
        let bytes = each.min(wanted - offset);
        let may_stop_short = offset > 0 && !context.is_size_fixed;
        match filled_block(context, bytes, pattern(0, blocks.len())) {
            Ok(block) => blocks.push(block),
            Err(error) if may_stop_short && error.kind() == ErrorKind::OutOfMemory => {
                let message = format!(
                    "the driver gave only {} of {}",
                    format_bytes(offset),
                    format_bytes(wanted)
                );
                warnings.push(Warning::new("shrunk", message));
                break;
            }
            Err(error) => return Err(error),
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

/// Allocates a block and fills it. Some drivers find that they are full only at a block's first
/// use.
fn filled_block(context: &Context<'_>, bytes: u64, pattern: Pattern) -> Result<Box<dyn Block>> {
    let mut block = context.alloc(MemoryKind::Device, bytes)?;
    context.patterns().fill(&mut *block, bytes, pattern)?;
    Ok(block)
}

impl Blocks<'_> {
    /// Returns how many times a block has been checked and refilled.
    fn sweep_of(&self, block: usize) -> u64 {
        let count = self.blocks.len() as u64;
        (self.rounds + count - 1 - block as u64) / count
    }

    fn count_wrong(&mut self, block: usize) -> Result<(Tally, Timing)> {
        let pattern = pattern(self.sweep_of(block), block);
        self.patterns.count_wrong(&*self.blocks[block], self.scratch.as_deref_mut(), pattern)
    }

    /// Returns the error for a block with wrong words. It checks the other blocks too, to tell all
    /// that is wrong.
    fn damage(&mut self, block: usize, found: Tally) -> Result<Error> {
        let mut count = 0;
        let mut bits = 0;
        let mut first = None;
        for index in 0..self.blocks.len() {
            let tally = if index == block { found } else { self.count_wrong(index)?.0 };
            count += tally.wrong_words;
            bits |= tally.wrong_bits;
            if first.is_none()
                && let Some(quad) = tally.first_wrong_quad
            {
                first =
                    Some(index as u64 * self.blocks[0].len() + 4 * self.wrong_word(index, quad)?);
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

    /// Returns the index of a quad's wrong word, or of its first word if all now read right.
    fn wrong_word(&self, block: usize, quad: u32) -> Result<u64> {
        let index = 4 * u64::from(quad);
        let mut found = [0u32; 4];
        let mut page = [0; PAGE_WORDS];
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
        let index = (self.rounds % count) as usize;
        let sweep = self.rounds / count;
        let (tally, checking) = self.count_wrong(index)?;
        if tally.wrong_words > 0 {
            return Err(self.damage(index, tally)?);
        }
        let block = &mut *self.blocks[index];
        let bytes = block.len();
        // Once in each sweep, the checker must find a word that was made wrong.
        if self.scratch.is_some() && index == 0 {
            self.patterns.check(block, bytes, pattern(sweep, index))?;
        }
        let filling = self.patterns.fill(block, bytes, pattern(sweep + 1, index))?;
        self.rounds += 1;
        let device_seconds = match (checking.device_seconds, filling.device_seconds) {
            (Some(checking), Some(filling)) => Some(checking + filling),
            _ => None,
        };
        let timing = Timing {
            host_seconds: checking.host_seconds + filling.host_seconds,
            device_seconds,
            waited_seconds: checking.waited_seconds + filling.waited_seconds,
        };
        Ok(Batch { timing, work: 2.0 * bytes as f64 })
    }

    /// Returns whether every block has been checked with a pattern and with its complement.
    fn has_enough(&self) -> bool {
        self.rounds >= 2 * self.blocks.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn word(sweep: u64, block: usize, index: u64) -> u32 {
        let mut page = [0; PAGE_WORDS];
        pattern(sweep, block).page(index - index % PAGE_WORDS as u64, &mut page);
        page[index as usize % PAGE_WORDS]
    }

    #[test]
    fn every_bit_takes_both_values_and_no_address_line_repeats_a_word() {
        let mut seen = HashSet::new();
        for (pass, block) in [(0, 0), (0, 1), (1, 0), (1 << 33, 0)] {
            for index in (0..30).map(|line| 1 << line).chain([0]) {
                assert_eq!(word(2 * pass, block, index), !word(2 * pass + 1, block, index));
                assert!(seen.insert(word(2 * pass, block, index)));
            }
        }
    }
}
