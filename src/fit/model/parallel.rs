//! Runs one job for many items on a few threads.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::sync::lock;

/// Runs `job` for each item on at most `threads` threads, and returns the results in the items' order.
pub(super) fn map_in_parallel<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    job: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let queue = Mutex::new(items.iter().enumerate());
    let results = Mutex::new(BTreeMap::new());
    let work = || {
        loop {
            // This is a statement of its own, so that the lock is released before the job runs.
            let next = lock(&queue).next();
            let Some((index, item)) = next else { break };
            let result = job(item);
            lock(&results).insert(index, result);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            // If a thread cannot start, the others do its share.
            drop(std::thread::Builder::new().spawn_scoped(scope, work));
        }
        work();
    });
    std::mem::take(&mut *lock(&results)).into_values().collect()
}
