//! Moves words between the host and a block, and checks what comes back.

use crate::device::pattern::{PAGE_WORDS, sum};
use crate::device::{Block, CHUNK_BYTES, chunks};
use crate::error::{Error, Result};

/// The byte that spoils an output before a run. Four of them are a NaN, which no pattern of floats
/// holds.
pub(crate) const POISON: u8 = 0xFF;

/// A function that fills at most a page with the words that start at an index.
pub(crate) type WordSource<'a> = &'a dyn Fn(u64, &mut [u32]);

/// Moves words in and out of blocks, with a sign of life after each chunk.
#[derive(Clone, Copy)]
pub(crate) struct BlockIo<'a> {
    pub beat: &'a dyn Fn(),
}

impl BlockIo<'_> {
    /// Fills the first `bytes` of a block.
    pub fn fill(self, block: &mut dyn Block, bytes: u64, source: WordSource<'_>) -> Result<()> {
        let mut staging = Vec::new();

        for (offset, len) in chunks(bytes) {
            let in_place =
                block.host_mut().and_then(|host| host.get_mut(offset as usize..)?.get_mut(..len));
            if let Some(Ok(words)) = in_place.map(bytemuck::try_cast_slice_mut) {
                fill_pages(source, offset, words);
            } else {
                staging.resize(len / 4, 0);
                fill_pages(source, offset, &mut staging);
                block.write(offset, bytemuck::cast_slice(&staging))?;
            }
            (self.beat)();
        }
        Ok(())
    }

    /// Overwrites the first `bytes` of a block with [`POISON`].
    pub fn poison(self, block: &mut dyn Block, bytes: u64) -> Result<()> {
        const STEP: u64 = 64 * CHUNK_BYTES;
        for offset in (0..bytes).step_by(STEP as usize) {
            block.fill(offset, STEP.min(bytes - offset), POISON)?;
            (self.beat)();
        }
        Ok(())
    }

    /// Hands the first `bytes` of a block to `visit`, a page at a time with its first index.
    pub fn visit(
        self,
        block: &dyn Block,
        bytes: u64,
        mut visit: impl FnMut(u64, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let mut staging: Vec<u32> = Vec::new();
        for (offset, len) in chunks(bytes) {
            let in_place = block.host().and_then(|host| host.get(offset as usize..)?.get(..len));
            let words = if let Some(Ok(words)) = in_place.map(bytemuck::try_cast_slice) {
                words
            } else {
                // Cleared, so that a read that does nothing cannot pass on the last chunk's words.
                staging.clear();
                staging.resize(len / 4, 0);
                block.read(offset, bytemuck::cast_slice_mut(&mut staging))?;
                &staging[..]
            };
            for (first, page) in page_starts(offset).zip(words.chunks(PAGE_WORDS)) {
                visit(first, page)?;
            }
            (self.beat)();
        }
        Ok(())
    }

    /// Checks every word. `tolerance` is in units of the last place.
    pub fn check(
        self,
        block: &dyn Block,
        bytes: u64,
        tolerance: u32,
        expected: WordSource<'_>,
    ) -> Result<()> {
        let mut page = [0; PAGE_WORDS];
        self.visit(block, bytes, |first, found| {
            let wanted = &mut page[..found.len()];
            expected(first, wanted);
            compare(first, found, wanted, tolerance)
        })
    }

    /// Checks that the first `lanes` words repeat `answers`.
    pub fn check_lanes(self, block: &dyn Block, lanes: u64, answers: &[u32]) -> Result<()> {
        self.check(block, 4 * lanes, 0, &|first, words| {
            for (lane, word) in (first as usize..).zip(words) {
                *word = answers[lane % answers.len()];
            }
        })
    }

    /// Checks the wrapping sum of the first words.
    pub fn check_sum(self, block: &dyn Block, words: u64, expected: u32) -> Result<()> {
        let mut found = 0u32;
        self.visit(block, 4 * words, |_, page| {
            found = found.wrapping_add(sum(page));
            Ok(())
        })?;
        if found == expected {
            return Ok(());
        }
        Err(Error::wrong_answer(format!("the checksum is {found:#010x}, not {expected:#010x}")))
    }
}

/// Returns the index of each page's first word, from this byte offset on.
fn page_starts(offset: u64) -> impl Iterator<Item = u64> {
    (offset / 4..).step_by(PAGE_WORDS)
}

/// Fills `words`, a page at a time, with what belongs at this byte offset.
fn fill_pages(source: WordSource<'_>, offset: u64, words: &mut [u32]) {
    for (first, page) in page_starts(offset).zip(words.chunks_mut(PAGE_WORDS)) {
        source(first, page);
    }
}

/// Fails at the first word that differs by more than `tolerance`. `first` is the index in the block
/// of `found[0]`.
pub(super) fn compare(first: u64, found: &[u32], wanted: &[u32], tolerance: u32) -> Result<()> {
    if found == wanted {
        return Ok(());
    }
    for (index, (found, wanted)) in (first..).zip(found.iter().zip(wanted)) {
        if found.abs_diff(*wanted) > tolerance {
            let message = format!("word {index} is {found:#010x}, not {wanted:#010x}");
            return Err(Error::wrong_answer(message));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::pattern::Pattern;
    use crate::host::Region;

    fn source(first: u64, words: &mut [u32]) {
        Pattern::floats(1).page(first, words);
    }

    #[test]
    fn one_wrong_bit_in_the_last_word_is_found() {
        let io = BlockIo { beat: &|| {} };
        let bytes = CHUNK_BYTES + 64;
        let mut block = Region::new(bytes).unwrap();
        io.fill(&mut block, bytes, &source).unwrap();
        io.check(&block, bytes, 0, &source).unwrap();
        block[bytes as usize - 4] ^= 1;
        let error = io.check(&block, bytes, 0, &source).unwrap_err();
        assert!(error.to_string().contains(&format!("word {}", bytes / 4 - 1)), "{error}");
    }
}
