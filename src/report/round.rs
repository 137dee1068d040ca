//! One round of a result that was measured several times.

use serde::{Deserialize, Serialize};

/// One of the rounds of `bench --repeat`. Each ran in a process of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Round {
    /// The median of the round's samples, in the result's unit.
    pub value: Option<f64>,
    /// The reason why the round has no value.
    pub reason: Option<String>,
    /// The median absolute deviation of the round's samples, divided by their median.
    pub spread: Option<f64>,
    /// Whether something else was using the device, even in the round's last try.
    pub busy: bool,
    /// The number of times that the round ran. A round that is busy is tried again.
    pub tries: u32,
    /// The time from the start of the first round to the start of this round's last try.
    pub seconds: f64,
}

impl Round {
    /// Returns the value, unless a saved report holds one that no test can give.
    pub(crate) fn figure(&self) -> Option<f64> {
        self.value.filter(|value| *value > 0.0)
    }
}
