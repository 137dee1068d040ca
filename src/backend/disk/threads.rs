//! Keeps requests in flight with a thread for each, where the kernel has no queue for them.

use std::io;
use std::sync::{RwLock, mpsc};
use std::thread::{Builder, scope};
use std::time::Instant;

const STACK_BYTES: usize = 128 << 10;

/// Runs `work` on this thread with `own`, and on `helpers` more, each with what `prepare` gave it.
/// Returns when the work began and ended. Starting, preparing and ending threads lie outside that.
pub(super) fn run_together<T>(
    own: &T,
    helpers: usize,
    prepare: impl Fn() -> io::Result<T> + Sync,
    work: impl Fn(&T) -> io::Result<()> + Sync,
) -> io::Result<(Instant, Instant)> {
    let gate = RwLock::new(());
    let help = |ready: mpsc::Sender<()>| {
        let prepared = prepare();
        drop(ready);
        drop(gate.read());
        let prepared = prepared?;
        work(&prepared).map(|()| Instant::now())
    };
    scope(|scope| {
        let closed = gate.write();
        let (ready, all_ready) = mpsc::channel();
        let mut threads = Vec::new();
        for _ in 0..helpers {
            let ready = ready.clone();
            let builder = Builder::new().stack_size(STACK_BYTES);
            threads.push(builder.spawn_scoped(scope, || help(ready))?);
        }
        drop(ready);
        // Nothing is ever sent: this returns once every helper has dropped its sender.
        let _ = all_ready.recv();

        let start = Instant::now();
        drop(closed);
        work(own)?;
        let mut end = Instant::now();
        for thread in threads {
            let ended = thread.join().map_err(|_| io::Error::other("a thread panicked"))?;
            end = end.max(ended?);
        }
        Ok((start, end))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::sync::lock;

    #[test]
    fn only_the_work_lies_between_the_start_and_the_end() {
        let prepared = Mutex::new(Vec::new());
        let worked = Mutex::new(Vec::new());
        let note = |moments: &Mutex<Vec<Instant>>| {
            lock(moments).push(Instant::now());
            Ok(())
        };
        let (start, end) = run_together(&(), 31, || note(&prepared), |()| note(&worked)).unwrap();
        assert_eq!(lock(&prepared).iter().filter(|at| **at <= start).count(), 31);
        assert_eq!(lock(&worked).iter().filter(|at| (start..=end).contains(at)).count(), 32);
    }

    #[test]
    fn a_helper_that_cannot_prepare_fails_the_batch() {
        let outcome = run_together(&(), 3, || Err(io::ErrorKind::NotFound.into()), |()| Ok(()));
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::NotFound);
    }
}
