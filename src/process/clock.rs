//! The clock for every deadline. It stands still while this process is paused, as it is after
//! Ctrl-Z or in a paused container.

use std::ops::Add;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::sync::lock;

/// The longest gap between two readings that counts in full. Code that waits reads the clock far
/// more often than this, so the rest of a longer gap was a pause.
const MAX_GAP: Duration = Duration::from_millis(250);

static CLOCK: Mutex<PausingClock> =
    Mutex::new(PausingClock { last_read: None, counted: Duration::ZERO });

struct PausingClock {
    last_read: Option<Instant>,
    counted: Duration,
}

/// A point in time, measured by how long this process has run or waited without being paused.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(Duration);

impl Moment {
    pub fn now() -> Self {
        let mut clock = lock(&CLOCK);
        let now = Instant::now();
        if let Some(last_read) = clock.last_read {
            clock.counted += (now - last_read).min(MAX_GAP);
        }
        clock.last_read = Some(now);
        Self(clock.counted)
    }

    pub fn elapsed(self) -> Duration {
        Self::now().0.saturating_sub(self.0)
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, later: Duration) -> Self {
        Self(self.0.saturating_add(later))
    }
}
