//! The buffers of a chase. That kernel reads where its buffers' contents lead it, so their sizes
//! alone cannot keep it inside them.

use super::job::{ClosedLinks, Job};
use super::kernel::Kernel;
use super::memory::Block;
use crate::error::{Error, Result};

/// The links are made and written in pieces of this many words.
const PIECE_WORDS: u64 = 1 << 20;

/// Words that each hold the index of one of them, and a position that does too. Nothing else can
/// write to either, so a chase stays inside them.
pub(crate) struct ChaseLinks {
    words: Box<dyn Block>,
    position: Box<dyn Block>,
}

impl ChaseLinks {
    /// Fills all of `words`, and starts at the first. `make` gets each piece with its first index.
    pub fn new(
        mut words: Box<dyn Block>,
        position: Box<dyn Block>,
        mut make: impl FnMut(u64, &mut [u32]),
    ) -> Result<Self> {
        let count = words.len() / 4;
        let mut piece = Vec::new();
        for first in (0..count).step_by(PIECE_WORDS as usize) {
            piece.resize(PIECE_WORDS.min(count - first) as usize, 0);
            make(first, &mut piece);
            check_index(piece.iter().copied().max().unwrap_or(0), count)?;
            words.write(4 * first, bytemuck::cast_slice(&piece))?;
        }
        let mut links = Self { words, position };
        links.set_position(0)?;
        Ok(links)
    }

    pub fn words(&self) -> &dyn Block {
        &*self.words
    }

    pub fn position(&self) -> &dyn Block {
        &*self.position
    }

    pub fn set_position(&mut self, index: u32) -> Result<()> {
        check_index(index, self.words.len() / 4)?;
        self.position.write(0, &index.to_ne_bytes())
    }

    /// Calls `run` with the job that follows so many links from the position on.
    pub fn with_job<T>(&mut self, hops: u32, run: impl FnOnce(Job<'_>) -> T) -> T {
        run(Job {
            kernel: Kernel::Chase,
            inputs: &[&*self.words],
            output: &mut *self.position,
            bytes: self.words.len(),
            argument: hops,
            closed_links: Some(ClosedLinks(())),
        })
    }
}

fn check_index(index: u32, count: u64) -> Result<()> {
    if u64::from(index) >= count {
        return Err(Error::invalid(format!("link {index} leads outside {count} words")));
    }
    Ok(())
}
