//! The buffers of a chase. That kernel reads where its buffers' contents lead it, so their sizes
//! alone cannot keep it inside them.

use super::job::{ClosedLinks, Job};
use super::kernel::Kernel;
use super::memory::Block;
use crate::error::{Error, Result};

/// The number of links that are made and written at a time.
const PIECE_WORDS: u64 = 1 << 20;

/// The two buffers of a chase. Each of the `words` holds the index of another, and so does
/// `position`. Nothing else can write to either buffer, so a chase stays inside them.
pub(crate) struct ChaseLinks {
    words: Box<dyn Block>,
    position: Box<dyn Block>,
}

impl ChaseLinks {
    /// Fills all of `words`, and sets the position to the first word. `make` is called to fill each
    /// piece, with the index of the piece's first word.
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
            let max_link = piece.iter().copied().max().unwrap_or(0);
            check_index(max_link, count)?;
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

    /// Calls `run` with a job that follows `hops` links from the current position.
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
