//! The data that tests move. The host and the kernels make the same data, so either one
//! can check it.

use std::sync::LazyLock;

/// The number of words that are made and compared at a time. They fit in the first-level cache.
pub(crate) const PAGE_WORDS: usize = 4096;

/// The factor in `triad`. It is a power of two, so that fusing the multiply changes nothing.
pub(crate) const TRIAD_SCALE: f32 = 2.0;

/// The odd multiplier in [`written_word`]. Kernel sources repeat it.
pub(crate) const WRITE_MULTIPLIER: u32 = 0x9E37_79B1;

/// The bits of a [`Formula::Floats`] word that vary.
const FLOAT_RANDOM_BITS: u32 = 0x87FF_FFFF;

/// The bits of a [`Formula::Floats`] word that are always set.
const FLOAT_FIXED_BITS: u32 = 0x3800_0000;

/// A rule that gives a word from its index and a seed. Kernel sources repeat these rules, and refer
/// to them by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Formula {
    /// Words with 28 random bits, which as `f32` are finite and far from zero. Each page is one
    /// table XORed with the page's key, so the host makes them as fast as memory takes them.
    Floats = 0,
    /// The output of `triad`, whose inputs are the `Floats` of this seed and of the next.
    Triad = 1,
    /// The words that `write` stores.
    Written = 2,
    /// Words that are made like `Floats`, but with all 32 bits random. No two words of a page are
    /// equal, nor are two words at the same position in different pages.
    Bits = 3,
    /// The complement of `Bits`.
    InvertedBits = 4,
}

impl Formula {
    /// Returns how far a word may be off, in units of the last place. Vulkan leaves the direction
    /// of a rounding to the device.
    pub fn tolerance(self) -> u32 {
        match self {
            Formula::Triad => 1,
            Formula::Floats | Formula::Written | Formula::Bits | Formula::InvertedBits => 0,
        }
    }
}

/// The contents of a buffer, as a formula and its seed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Pattern {
    pub formula: Formula,
    pub seed: u32,
}

impl Pattern {
    pub const fn floats(seed: u32) -> Self {
        Self { formula: Formula::Floats, seed }
    }

    /// Fills at most a page, whose first word has the index `first`.
    pub fn page(self, first: u64, words: &mut [u32]) {
        let table = TABLE.iter();
        match self.formula {
            Formula::Floats => {
                let key = key(self.seed, first);
                for (word, entry) in words.iter_mut().zip(table) {
                    *word = float(entry ^ key);
                }
            }
            Formula::Bits | Formula::InvertedBits => {
                let key = key(self.seed, first);
                let key = if self.formula == Formula::Bits { key } else { !key };
                for (word, entry) in words.iter_mut().zip(table) {
                    *word = entry ^ key;
                }
            }
            Formula::Triad => {
                let first_key = key(self.seed, first);
                let second_key = key(self.seed.wrapping_add(1), first);
                for (word, entry) in words.iter_mut().zip(table) {
                    let first_term = f32::from_bits(float(entry ^ first_key));
                    let second_term = f32::from_bits(float(entry ^ second_key));
                    *word = (first_term + TRIAD_SCALE * second_term).to_bits();
                }
            }
            Formula::Written => {
                for (index, word) in words.iter_mut().enumerate() {
                    *word = written_word((first as u32).wrapping_add(index as u32), self.seed);
                }
            }
        }
    }
}

/// The result of comparing a block with its pattern. A quad is four words.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    pub quads_seen: u64,
    pub wrong_words: u64,
    pub first_wrong_quad: Option<u32>,
    /// The bits that were wrong in any word.
    pub wrong_bits: u32,
}

impl Tally {
    /// Compares at most a page, whose first word has the index `first`.
    pub fn compare(&mut self, pattern: Pattern, first: u64, found: &[u32]) {
        let wanted = &mut [0; PAGE_WORDS][..found.len()];
        pattern.page(first, wanted);
        self.quads_seen += found.len() as u64 / 4;
        if found == wanted {
            return;
        }
        for (index, (found, wanted)) in (first..).zip(found.iter().zip(&*wanted)) {
            if found.abs_diff(*wanted) > pattern.formula.tolerance() {
                self.add([0, 1, (index / 4) as u32, found ^ wanted]);
            }
        }
    }

    /// Adds the four words that one thread of a check kernel wrote.
    pub fn add(&mut self, [seen, wrong, first, bits]: [u32; 4]) {
        self.quads_seen += u64::from(seen);
        self.wrong_words += u64::from(wrong);
        self.wrong_bits |= bits;
        if wrong > 0 && self.first_wrong_quad.is_none_or(|known| first < known) {
            self.first_wrong_quad = Some(first);
        }
    }

    /// Returns the tally as the four words that a thread of a check kernel writes.
    pub fn words(self) -> [u32; 4] {
        let wrong = self.wrong_words.try_into().unwrap_or(u32::MAX);
        [self.quads_seen as u32, wrong, self.first_wrong_quad.unwrap_or(0), self.wrong_bits]
    }
}

/// Returns the wrapping sum of the first words of [`Pattern::floats`], without making them all.
pub(crate) fn sum_of_floats(seed: u32, words: u64) -> u32 {
    let page_words = PAGE_WORDS as u64;
    let whole_pages = words / page_words;
    let shares: Vec<[u32; 2]> = (0..32).map(|place| shares_of_bit(1 << place)).collect();

    let mut last_page = vec![0; (words % page_words) as usize];
    Pattern::floats(seed).page(whole_pages * page_words, &mut last_page);
    let mut total = sum(&last_page);
    for page in 0..whole_pages {
        let key = key(seed, page * page_words);
        for (place, share) in shares.iter().enumerate() {
            let key_bit = (key as usize >> place) & 1;
            total = total.wrapping_add(share[key_bit]);
        }
    }
    total
}

/// Returns what one bit adds to the sum of a page: first if the page's key leaves that bit as it
/// is, then if the key flips it.
fn shares_of_bit(bit: u32) -> [u32; 2] {
    [0, bit].map(|flip| {
        let bits = TABLE.iter().map(|entry| float(entry ^ flip) & bit);
        bits.fold(0, u32::wrapping_add)
    })
}

pub(crate) fn sum(words: &[u32]) -> u32 {
    words.iter().fold(0, |sum, word| sum.wrapping_add(*word))
}

/// Returns the word that `Write` stores at an index. It is cheap to make at full speed, yet not a
/// constant or a plain ramp.
#[inline(always)]
pub(crate) fn written_word(index: u32, seed: u32) -> u32 {
    let mixed = index.wrapping_add(seed).wrapping_mul(WRITE_MULTIPLIER);
    mixed ^ (mixed >> 15)
}

static TABLE: LazyLock<Vec<u32>> = LazyLock::new(|| (0..PAGE_WORDS as u32).map(scramble).collect());

/// Mixes a word so that every bit of the input affects every bit of the output. It uses only 32
/// bits, since WGSL has no wider integer.
fn scramble(word: u32) -> u32 {
    let word = (word ^ word >> 16).wrapping_mul(0x7FEB_352D);
    let word = (word ^ word >> 15).wrapping_mul(0x846C_A68B);
    word ^ word >> 16
}

/// Returns the key of the page that starts at the word `first`.
fn key(seed: u32, first: u64) -> u32 {
    scramble(scramble(seed) ^ (first / PAGE_WORDS as u64) as u32)
}

#[inline(always)]
fn float(bits: u32) -> u32 {
    (bits & FLOAT_RANDOM_BITS) | FLOAT_FIXED_BITS
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn floats_are_ordinary_and_no_two_pages_sum_alike() {
        let mut page = [0; PAGE_WORDS];
        let mut sums = HashSet::new();
        for index in 0..256 {
            Pattern::floats(1 + index % 2)
                .page(u64::from(index / 2) * PAGE_WORDS as u64, &mut page);
            assert!(page.iter().all(|word| (3e-5..2.0).contains(&f32::from_bits(*word).abs())));
            assert!(sums.insert(sum(&page)));
        }
    }

    #[test]
    fn the_quick_sum_equals_adding_the_words() {
        let mut words = vec![0; 5 * PAGE_WORDS + 48];
        for (first, page) in (0..).step_by(PAGE_WORDS).zip(words.chunks_mut(PAGE_WORDS)) {
            Pattern::floats(7).page(first, page);
        }
        for count in [0, 16, PAGE_WORDS, words.len()] {
            assert_eq!(sum_of_floats(7, count as u64), sum(&words[..count]));
        }
    }
}
