//! One round of a result that was measured several times.

use serde::{Deserialize, Serialize};

/// One of the rounds of `bench --repeat`. Each ran in a process of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Round {
    /// The median of its samples, in the result's unit.
    pub value: Option<f64>,
    /// Why it has no value.
    pub reason: Option<String>,
    /// Its samples' median absolute deviation over their median.
    pub spread: Option<f64>,
    /// Whether something else was using the device, even in its last try.
    pub busy: bool,
    /// How often it ran. A round that is busy is tried again.
    pub tries: u32,
    /// How long after the start of the first round its last try began.
    pub seconds: f64,
}

impl Round {
    /// The value, unless a saved report holds one that no test can give.
    pub(crate) fn figure(&self) -> Option<f64> {
        self.value.filter(|value| *value > 0.0)
    }
}
