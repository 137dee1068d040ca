//! What a test found, before it is judged.

use super::sampler::Samples;
use crate::report::{Param, Stats, Warning};

/// The theoretical limit of a result.
#[derive(Clone, Copy)]
pub(crate) enum Peak {
    Unknown,
    /// A limit that nothing can exceed, so a figure above it is wrong.
    Hard(f64),
    /// A limit that follows from a rated clock or link, which the device may exceed.
    Rated(f64),
}

impl Peak {
    pub fn rated(peak: Option<f64>) -> Self {
        peak.map_or(Peak::Unknown, Peak::Rated)
    }
}

/// A test's samples, with all that the engine needs to turn them into a result.
#[derive(Clone)]
pub(crate) struct RawResult {
    pub samples: Samples,
    /// The description of what one run counts as, such as "the buffer once".
    pub counts: &'static str,
    pub peak: Peak,
    /// Whether the data crossed the card's PCIe link, so that a slow link explains the figure.
    pub crosses_link: bool,
    pub params: Vec<(&'static str, Param)>,
    pub warnings: Vec<Warning>,
    pub placement: Option<String>,
    pub cache: Option<Stats>,
    pub tested_bytes: Option<u64>,
    pub load_bytes_per_s: Option<f64>,
}

impl RawResult {
    pub fn new(samples: Samples, counts: &'static str) -> Self {
        Self {
            samples,
            counts,
            peak: Peak::Unknown,
            crosses_link: false,
            params: Vec::new(),
            warnings: Vec::new(),
            placement: None,
            cache: None,
            tested_bytes: None,
            load_bytes_per_s: None,
        }
    }

    pub fn with(mut self, name: &'static str, value: Param) -> Self {
        self.params.push((name, value));
        self
    }

    /// Records the host threads that ran the kernels, on a device that has any.
    pub fn with_threads(self, threads: Option<u32>) -> Self {
        match threads {
            Some(threads) => self.with("threads", Param::Integer(threads.into())),
            None => self,
        }
    }

    /// Records whether the caches helped with the figure. Memory's peak applies only if they did
    /// not.
    pub fn over_memory(mut self, is_cache_resident: bool, peak: Peak) -> Self {
        self.peak = if is_cache_resident { Peak::Unknown } else { peak };
        self.with("cache_resident", Param::Flag(is_cache_resident))
    }
}
