//! Decides which hosts meet in which round.

use crate::statistics::hash;

/// Three partners are enough to tell a bad host from a bad path, however many hosts there are.
const DEFAULT_ROUNDS: usize = 3;

const SEED: u64 = 0x6465_7674_6f6f_6c00;

/// Returns rounds of pairs. No host is in two pairs of a round, and no pair comes twice. The hosts
/// are shuffled, since neighbours in a list share a switch. The shuffle is the same in every run,
/// so that runs can be compared.
pub(super) fn rounds(hosts: &[usize], all_pairs: bool) -> Vec<Vec<[usize; 2]>> {
    let mut shuffled = hosts.to_vec();
    shuffled.sort_by_key(|host| hash(SEED ^ *host as u64));
    // As in a tournament, one seat stays and the others rotate. A host that faces an empty seat
    // rests.
    let mut seats: Vec<Option<usize>> = shuffled.into_iter().map(Some).collect();
    seats.resize(hosts.len().next_multiple_of(2), None);
    let max_rounds = seats.len().saturating_sub(1);
    let round_count = if all_pairs { max_rounds } else { max_rounds.min(DEFAULT_ROUNDS) };
    let mut rounds = Vec::new();
    for _ in 0..round_count {
        let mut pairs = Vec::new();
        for seat in 0..seats.len() / 2 {
            if let Some(host) = seats[seat]
                && let Some(opposite) = seats[seats.len() - 1 - seat]
            {
                pairs.push([host, opposite]);
            }
        }
        rounds.push(pairs);
        seats[1..].rotate_right(1);
    }
    rounds
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn rounds_are_disjoint_never_repeat_a_pair_and_do_not_grow_with_the_hosts() {
        for count in [2, 3, 4, 7, 8, 999, 1000] {
            let hosts: Vec<usize> = (0..count).collect();
            for all_pairs in [false, count < 10] {
                let rounds = rounds(&hosts, all_pairs);
                let mut met = HashSet::new();
                for round in &rounds {
                    let busy: HashSet<&usize> = round.iter().flatten().collect();
                    assert_eq!((busy.len(), round.len()), (count / 2 * 2, count / 2));
                    assert!(round.iter().all(|[a, b]| met.insert((a.min(b), a.max(b)))));
                }
                if all_pairs {
                    assert_eq!(met.len(), count * (count - 1) / 2);
                } else {
                    assert_eq!(rounds.len(), if count == 2 { 1 } else { 3 });
                }
            }
        }
    }
}
