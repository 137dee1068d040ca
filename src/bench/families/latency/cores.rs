//! The time that a cache line takes from one core to another.

use crate::bench::engine::{
    Axis, AxisLayout, AxisValue, Context, Matrix, RawResult, Rules, Sampling, Scope, Trial,
};
use crate::device::{Cores, Timing};
use crate::error::{Error, Result};
use crate::host::{Core, Topology};
use crate::statistics::grouped;

const PAIRS: Matrix = Matrix {
    rows: "core",
    columns: "other_core",
    noun: "cpu",
    caption: "one way, between the row and the column",
};

pub(super) const BY_PAIRS: Axis = Axis::new(pairs, AxisLayout::Matrix(&PAIRS));

/// A large CPU is sampled at so many places, each with two neighbouring cores.
const PLACES: usize = 8;

/// A sample has at most the places' cores, and a second thread of the first core.
const MAX_CORES: usize = 2 * PLACES + 1;

const TRIPS_PER_RUN: u64 = 100;

/// A pair is brief, since there are many.
const SECONDS_FOR_A_PAIR: f64 = 0.02;

pub(super) fn rules(sampling: Sampling) -> Rules {
    let budget = sampling.budget_or(SECONDS_FOR_A_PAIR);
    Rules {
        min_sample_seconds: (budget / 20.0).clamp(0.0005, 1.0),
        ..Rules::in_samples(budget, 20.0)
    }
}

/// Returns each pair of cores once, since a line goes there and back.
fn pairs(_: &Scope<'_>) -> Vec<AxisValue> {
    let ids = sample(Topology::read().cores);
    let mut values = Vec::new();
    for (index, row) in ids.iter().enumerate() {
        values.extend(ids[..index].iter().map(|column| PAIRS.at(*row as u64, *column as u64)));
    }
    values
}

/// Takes all of a few cores. Of many, it takes some that show each kind of distance: within a core,
/// to its neighbour, and across the chip and the sockets.
fn sample(mut threads: Vec<Core>) -> Vec<usize> {
    threads.sort_by_key(|thread| (thread.node, thread.physical, thread.id));
    if threads.len() <= MAX_CORES {
        return threads.iter().map(|thread| thread.id).collect();
    }
    let cores = grouped(threads, |thread| thread.physical);
    let mut ids: Vec<usize> = cores[0].1.iter().take(2).map(|thread| thread.id).collect();
    for place in 0..PLACES {
        for (_, core) in cores.iter().skip(place * cores.len() / PLACES).take(2) {
            if !ids.contains(&core[0].id) {
                ids.push(core[0].id);
            }
        }
    }
    ids
}

struct Bounces<'a> {
    cores: &'a dyn Cores,
    pair: [usize; 2],
}

impl Trial for Bounces<'_> {
    fn variants(&self) -> Vec<String> {
        vec!["compare-and-swap on one line".to_owned()]
    }

    fn run(&mut self, _: usize, repeats: u64) -> Result<Timing> {
        let trips = repeats * TRIPS_PER_RUN;
        let (timing, count) = self.cores.bounce(self.pair, trips)?;
        if count != 2 * trips {
            return Err(Error::wrong_answer(format!(
                "the line counted {count}, not {}",
                2 * trips
            )));
        }
        Ok(timing)
    }

    fn work(&self, _: usize) -> f64 {
        2.0 * TRIPS_PER_RUN as f64
    }

    /// Every run starts a new count, and checks it.
    fn poison(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn check(&mut self, _: usize) -> Result<()> {
        Ok(())
    }
}

pub(super) fn run(context: &mut Context<'_>) -> Result<RawResult> {
    context.drop_kept();
    let driver = context.driver;
    let has_two_cores = driver.threads().is_some_and(|threads| threads >= 2);
    let pair = if has_two_cores { PAIRS.place_in(context.params) } else { None };
    let Some((row, column)) = pair else {
        return Err(Error::unavailable(
            "this test needs two cores, and affinity or quota allow one",
        ));
    };
    let mut trial = Bounces { cores: driver.cores()?, pair: [row as usize, column as usize] };
    Ok(RawResult::new(context.sample(&mut trial)?, "one way: half of a round trip"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two sockets, numbered as Linux does: the cores' second threads come last.
    fn server(cores: usize) -> Vec<Core> {
        let mut threads = Vec::new();
        for id in 0..2 * cores {
            let physical = id % cores;
            threads.push(Core { id, physical, node: (2 * physical / cores) as u32, class: 0 });
        }
        threads
    }

    #[test]
    fn a_large_cpu_is_sampled_on_every_socket_and_takes_seconds() {
        let ids = sample(server(256));
        assert_eq!(ids[..5], [0, 256, 1, 32, 33]);
        assert_eq!(ids.iter().filter(|id| (128..256).contains(*id)).count(), 8);
        for cores in 1..=600 {
            let ids = sample(server(cores));
            assert_eq!(grouped(&ids, |id| **id).len(), ids.len());
            let pairs = ids.len() * (ids.len() - 1) / 2;
            assert!(pairs > 0 && pairs as f64 * SECONDS_FOR_A_PAIR < 3.0, "{cores}");
        }
    }

    #[test]
    fn a_small_cpu_is_measured_whole() {
        assert_eq!(sample(server(4)), [0, 4, 1, 5, 2, 6, 3, 7]);
    }
}
