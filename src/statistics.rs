//! Statistics that one wild sample cannot move.

use indexmap::IndexMap;

/// The ratio of normal noise's standard deviation to its median absolute deviation.
pub(crate) const MAD_TO_SIGMA: f64 = 1.4826;

/// The ratio of the standard error of normal samples' median to that of their mean.
pub(crate) const MEDIAN_INEFFICIENCY: f64 = 1.2533;

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted
}

/// Returns the median, or NaN if there are no values.
pub(crate) fn median(values: &[f64]) -> f64 {
    if values.is_empty() {
        return f64::NAN;
    }
    let sorted = sorted(values);
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

/// Returns the median absolute deviation divided by the median.
pub(crate) fn spread(values: &[f64]) -> f64 {
    let middle = median(values);
    let deviations: Vec<f64> = values.iter().map(|value| (value - middle).abs()).collect();
    median(&deviations) / middle
}

/// Returns the standard error of the median of `count` samples, as a share of that median.
pub(crate) fn median_error(spread: f64, count: usize) -> f64 {
    MEDIAN_INEFFICIENCY * MAD_TO_SIGMA * spread / (count.max(1) as f64).sqrt()
}

/// Returns the smallest value that at least `percent` percent of the values do not exceed.
pub(crate) fn percentile(values: &[f64], percent: usize) -> Option<f64> {
    let rank = (values.len() * percent).div_ceil(100);
    let index = rank.checked_sub(1)?;
    sorted(values).get(index).copied()
}

/// Groups the items by key, in the order in which each key first appears.
pub(crate) fn grouped<T, K: Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let mut groups: IndexMap<K, Vec<T>> = IndexMap::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups.into_iter().collect()
}

/// Mixes a value with SplitMix64's finaliser. Every bit of the input affects every bit of the
/// output.
pub(crate) fn hash(value: u64) -> u64 {
    let mixed = value.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ (mixed >> 31)
}

/// Returns the number after `number` in a cycle that visits every number below `count`, with no
/// regular stride.
///
/// A congruential generator has its full period over a power of two. The numbers from `count` up to
/// that power are skipped.
pub(crate) fn next_in_cycle(mut number: u64, count: u64) -> u64 {
    loop {
        number = number.wrapping_mul(0x5851_F42D_4C95_7F2D).wrapping_add(0x1405_7B7E_F767_814F);
        number &= count.next_power_of_two() - 1;
        if number < count {
            return number;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wild_sample_moves_nothing() {
        let samples = [10.0, 11.0, 9.0, 10.0, 1e9];
        assert_eq!((median(&samples), spread(&samples)), (10.0, 0.1));
        assert_eq!(median(&[4.0, 1.0, 2.0, 3.0]), 2.5);
    }

    #[test]
    fn a_cycle_visits_every_number_once() {
        for count in [1, 2, 3, 64, 1000, 4097] {
            let all = std::iter::successors(Some(0), |number| Some(next_in_cycle(*number, count)));
            let mut visited: Vec<u64> = all.take(count as usize + 1).collect();
            assert_eq!(visited.pop(), Some(0));
            visited.sort_unstable();
            assert!(visited.into_iter().eq(0..count));
        }
    }

    #[test]
    fn percentiles_take_the_nearest_rank() {
        let values: Vec<f64> = (1..=200).map(f64::from).collect();
        assert_eq!(percentile(&values, 99), Some(198.0));
        assert_eq!(percentile(&values[..5], 99), Some(5.0));
        assert_eq!(percentile(&[], 99), None);
    }
}
