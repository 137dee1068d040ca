//! Filling and checking memory with the whole team.

use std::sync::Mutex;

use super::team;
use crate::device::Timing;
use crate::device::pattern::{PAGE_WORDS, Pattern, Tally};
use crate::error::Result;
use crate::host::Core;
use crate::sync::lock;

fn share_words(words: usize, cores: &[Core]) -> usize {
    team::share_words(words, cores.len()).next_multiple_of(PAGE_WORDS)
}

pub(super) fn fill(cores: &[Core], pattern: Pattern, words: &mut [u32]) -> Result<Timing> {
    let share = share_words(words.len(), cores);
    let shares: Vec<_> = words.chunks_mut(share).map(Mutex::new).collect();
    team::run(cores, |member| {
        let Some(thread_words) = shares.get(member.index) else { return };
        let page_starts = ((member.index * share) as u64..).step_by(PAGE_WORDS);
        for (start, page) in page_starts.zip(lock(thread_words).chunks_mut(PAGE_WORDS)) {
            pattern.page(start, page);
        }
    })
}

/// Compares `words` with the pattern, and leaves each thread's tally in `output`.
pub(super) fn check(
    cores: &[Core],
    pattern: Pattern,
    words: &[u32],
    output: &mut [u32],
) -> Result<Timing> {
    let share = share_words(words.len(), cores);
    let output = Mutex::new(output);
    team::run(cores, |member| {
        let thread_words = words.chunks(share).nth(member.index).unwrap_or_default();
        let mut tally = Tally::default();
        let page_starts = ((member.index * share) as u64..).step_by(PAGE_WORDS);
        for (start, page) in page_starts.zip(thread_words.chunks(PAGE_WORDS)) {
            tally.compare(pattern, start, page);
        }
        lock(&output)[4 * member.index..][..4].copy_from_slice(&tally.words());
    })
}
