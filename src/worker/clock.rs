//! The clock of every deadline. It stands still while this process does, as after Ctrl-Z or in a
//! paused container.

use std::ops::Add;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::sync::lock;

/// Whoever waits looks at the clock far more often, so the rest of a longer gap was a pause.
const MAX_GAP: Duration = Duration::from_millis(250);

/// How long this process has been running and waiting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(Duration);

impl Moment {
    pub fn now() -> Self {
        static CLOCK: Mutex<(Option<Instant>, Duration)> = Mutex::new((None, Duration::ZERO));
        let (last_look, counted) = &mut *lock(&CLOCK);
        let now = Instant::now();
        *counted += last_look.replace(now).map_or(Duration::ZERO, |last| (now - last).min(MAX_GAP));
        Self(*counted)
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
