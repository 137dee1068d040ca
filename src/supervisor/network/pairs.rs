//! Which hosts meet in which round.

use crate::statistics::hash;

/// Three partners tell a bad host from a bad path, however many hosts there are.
const ROUNDS: usize = 3;

const SEED: u64 = 0x6465_7674_6f6f_6c00;

/// Rounds of disjoint pairs of these hosts, in which no pair comes twice. They are shuffled, since
/// neighbours in a list share a switch, and alike in every run, so that runs compare.
pub(super) fn rounds(hosts: &[usize], all_pairs: bool) -> Vec<Vec<[usize; 2]>> {
    let mut shuffled = hosts.to_vec();
    shuffled.sort_by_key(|host| hash(SEED ^ *host as u64));
    // As in a tournament, one seat stays and the others move round. An empty seat is a rest.
    let mut seats: Vec<Option<usize>> = shuffled.into_iter().map(Some).collect();
    seats.resize(hosts.len().next_multiple_of(2), None);
    let possible = seats.len().saturating_sub(1);
    let mut rounds = Vec::new();
    for _ in 0..if all_pairs { possible } else { possible.min(ROUNDS) } {
        let facing = seats.iter().zip(seats.iter().rev()).take(seats.len() / 2);
        rounds.push(facing.filter_map(|(one, other)| Some([(*one)?, (*other)?])).collect());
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
