//! The options that say what to measure, and their validation.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::catalogue::{check_test_name, names_a_load, parameters, tests, tests_between_hosts};
use super::engine::{AskedValues, Parameter, Test};
use super::families::threads::THREADS;
use crate::device::Name;
use crate::error::{Error, Result};

/// What [`bench`](crate::bench()) measures. The default is the default set of tests, at sizes
/// and for times that suit the device.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "cli"), derive(schemars::JsonSchema))]
pub struct BenchOptions {
    pub(crate) tests: Vec<String>,
    pub(crate) skipped: Vec<String>,
    pub(crate) sizes: Vec<u64>,
    /// The values for the tests' axes.
    pub(crate) asked: AskedValues,
    pub(crate) time: Option<Duration>,
    pub(crate) sweep: bool,
    /// Whether all devices run at the same time. Only the command line can measure several devices.
    pub(crate) together: bool,
    /// The number of rounds. Only the command line can start a process for each.
    pub(crate) repeat: Option<u32>,
    /// Whether tests between hosts take every pair. The hosts themselves need not know.
    #[serde(skip)]
    pub(crate) all_pairs: bool,
}

impl BenchOptions {
    /// Returns the default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a test by its full name (`bandwidth.copy`), a family (`bandwidth`), or `all`.
    #[must_use]
    pub fn test(mut self, name: &str) -> Self {
        self.tests.push(name.trim().to_ascii_lowercase());
        self
    }

    /// Leaves out a test or a family, whatever else names it.
    #[must_use]
    pub fn skip(mut self, name: &str) -> Self {
        self.skipped.push(name.trim().to_ascii_lowercase());
        self
    }

    /// Adds a size, in bytes of one buffer. Each test that takes a size runs at every one.
    #[must_use]
    pub fn size(mut self, bytes: u64) -> Self {
        if !self.sizes.contains(&bytes) {
            self.sizes.push(bytes);
        }
        self
    }

    /// Sets the threads that a CPU or a disk uses. Other devices ignore it.
    #[must_use]
    pub fn threads(mut self, threads: u32) -> Self {
        self.asked.insert(THREADS.name.to_owned(), vec![threads.into()]);
        self
    }

    /// Sets the time to spend on each result. One that is steady sooner ends sooner.
    #[must_use]
    pub fn time(mut self, time: Duration) -> Self {
        self.time = Some(time);
        self
    }

    /// Runs the bandwidth, memory latency and transfer tests at every doubling from 4 KiB on.
    #[must_use]
    pub fn sweep(mut self, sweep: bool) -> Self {
        self.sweep = sweep;
        self
    }

    /// Returns whether exactly this name was given.
    pub(crate) fn names(&self, name: &str) -> bool {
        self.tests.iter().any(|named| named == name)
    }

    pub(crate) fn skips(&self, test: &Test) -> bool {
        self.skipped.iter().any(|name| Test::is_meant_by(test.name, name))
    }

    /// Returns whether the test was asked for, by name or by default, and is not skipped.
    fn wants(&self, test: &Test) -> bool {
        let is_meant = match &self.tests[..] {
            [] => {
                test.is_default || (self.sweep && test.sweep.is_some_and(|sweep| sweep.is_default))
            }
            names => names.iter().any(|name| Test::is_meant_by(test.name, name)),
        };
        is_meant && !self.skips(test)
    }

    /// Refuses a flag that would change nothing on these devices.
    pub(crate) fn check_heeded(&self, devices: &[Name]) -> Result<()> {
        for parameter in parameters().filter(|known| self.asked.contains_key(known.name)) {
            let Some(flag) = &parameter.flag else { continue };
            let Some(api) = flag.only_for else { continue };
            let long = flag.long;
            if !devices.iter().any(|name| name.is_of(api)) {
                return Err(Error::invalid(format!("--{long} is for a {0}; name one", api.0)));
            }
            if !tests_with(parameter).any(|test| self.wants(test)) {
                let names: Vec<&str> = tests_with(parameter).map(|test| test.name).collect();
                return Err(Error::invalid(format!("--{long} is only for {}", names.join(", "))));
            }
        }
        Ok(())
    }

    /// Refuses unknown tests, and options that make no sense.
    pub(crate) fn check(&self) -> Result<()> {
        for name in self.tests.iter().chain(&self.skipped) {
            check_test_name(name)?;
        }
        if let Some(name) = self.tests.iter().find(|name| names_a_load(name)) {
            return Err(Error::invalid(format!("{name} runs only in 'devtool stress'")));
        }
        if !tests().chain(tests_between_hosts()).any(|test| self.wants(test)) {
            return Err(Error::invalid("every test that was asked for is skipped"));
        }
        let mut numbers = self.asked.values().flatten().chain(&self.sizes);
        if numbers.any(|number| *number == 0) || self.time == Some(Duration::ZERO) {
            return Err(Error::invalid("sizes, threads and time must be above zero"));
        }
        if self.sweep && !self.sizes.is_empty() {
            return Err(Error::invalid("a sweep chooses its own sizes"));
        }
        Ok(())
    }
}

/// Returns the tests that have this parameter.
fn tests_with(parameter: &Parameter) -> impl Iterator<Item = &'static Test> {
    tests().filter(|test| test.parameters().any(|other| other.name == parameter.name))
}
