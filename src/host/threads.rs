//! Threads that start together, for work that mostly waits.

use std::sync::{RwLock, mpsc};
use std::thread::{Builder, scope};
use std::time::Instant;

use crate::error::{Error, Result};

const STACK_BYTES: usize = 128 << 10;

/// Runs `work` on every part at once, the first on this thread. Returns the seconds until the last
/// had finished. Starting and ending threads lie outside that.
pub(crate) fn run_at_once<T: Send>(
    parts: &mut [T],
    work: impl Fn(&mut T) -> Result<()> + Sync,
) -> Result<f64> {
    let count = parts.len();
    let Some((first, others)) = parts.split_first_mut() else { return Ok(0.0) };
    // The threads wait at this lock. Its value says whether all of them could be started.
    let gate = &RwLock::new(false);
    let work = &work;
    scope(|scope| {
        let mut closed = gate.write().map_err(|_| died())?;
        let (ready, all_ready) = mpsc::channel::<()>();
        let mut threads = Vec::new();
        for part in others {
            let ready = ready.clone();
            let started = Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                drop(ready);
                if gate.read().is_ok_and(|may_start| *may_start) {
                    work(part)?;
                }
                Ok::<_, Error>(Instant::now())
            });
            threads.push(started.map_err(|cause| {
                Error::unavailable(format!("cannot start {count} threads: {cause}"))
            })?);
        }
        drop(ready);
        // Nothing is ever sent: this returns once every thread has dropped its sender.
        let _ = all_ready.recv();

        *closed = true;
        let start = Instant::now();
        drop(closed);
        work(first)?;
        let mut end = Instant::now();
        for thread in threads {
            end = end.max(thread.join().map_err(|_| died())??);
        }
        Ok((end - start).as_secs_f64())
    })
}

fn died() -> Error {
    Error::driver("a measuring thread died")
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn all_parts_run_at_once_and_within_the_time() {
        let everyone = Barrier::new(32);
        let mut moments = [None; 32];
        let seconds = run_at_once(&mut moments, |moment| {
            everyone.wait();
            *moment = Some(Instant::now());
            Ok(())
        });
        let moments = moments.map(Option::unwrap);
        let span = *moments.iter().max().unwrap() - *moments.iter().min().unwrap();
        assert!(span.as_secs_f64() <= seconds.unwrap());
    }

    #[test]
    fn one_part_that_fails_fails_the_batch() {
        let outcome = run_at_once(&mut [1, 2, 3], |part| match part {
            3 => Err(Error::driver("the third")),
            _ => Ok(()),
        });
        assert_eq!(outcome.unwrap_err().to_string(), "the third");
    }
}
