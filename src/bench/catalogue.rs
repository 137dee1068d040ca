//! The list of tests.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::engine::{Parameter, Test};
use super::families;
use crate::dispatch::Target;
use crate::error::{Error, Result, suggestion};
use crate::statistics::grouped;

/// The families of `bench`, in the order in which they run.
const CATALOGUE: &[&[Test]] = &[
    families::alloc::TESTS,
    families::bandwidth::TESTS,
    families::cache::TESTS,
    families::transfer::TESTS,
    families::collective::TESTS,
    families::latency::TESTS,
    families::numa::TESTS,
    families::compute::TESTS,
    families::matrix::TESTS,
    families::tensor::TESTS,
    families::disk::TESTS,
];

/// The families that come first in tables, since people look for them.
const READ_FIRST: &[&[Test]] = &[
    families::bandwidth::TESTS,
    families::cache::TESTS,
    families::compute::TESTS,
    families::matrix::TESTS,
    families::tensor::TESTS,
];

/// Returns the tests of `bench` that run on one host.
pub(crate) fn tests() -> impl Iterator<Item = &'static Test> + Clone {
    CATALOGUE.iter().copied().flatten()
}

/// Returns the tests of `stress`.
pub(crate) fn loads() -> impl Iterator<Item = &'static Test> + Clone {
    families::stress::TESTS.iter()
}

/// Returns the tests that need several hosts. `all` does not stand for them in a run.
pub(crate) fn tests_between_hosts() -> impl Iterator<Item = &'static Test> + Clone {
    families::network::TESTS.iter()
}

fn all() -> impl Iterator<Item = &'static Test> + Clone {
    tests().chain(tests_between_hosts()).chain(loads())
}

/// Returns every parameter along which some test makes a curve, each once.
pub(crate) fn parameters() -> impl Iterator<Item = &'static Parameter> {
    let all = tests().flat_map(Test::parameters);
    grouped(all, |parameter| parameter.name).into_iter().map(|(_, same)| same[0])
}

/// Returns the test with this full name, or `None` if this version does not know it.
pub(crate) fn test_named(name: &str) -> Option<&'static Test> {
    all().find(|test| test.name == name)
}

/// Returns whether a run that names no test includes this one, provided that it suits the device.
pub(super) fn is_default_for(test: &Test, target: &Target) -> bool {
    if find(families::tensor::TESTS, test.name).is_none() {
        return test.is_default;
    }
    families::tensor::default_for(target).is_some_and(|default| default.name == test.name)
}

/// Returns a test's sort key for tables. The families in `READ_FIRST` lead, allocation comes last,
/// and the others keep their order in between.
pub(crate) fn place_in_tables(name: &str) -> usize {
    if let Some(index) = READ_FIRST.iter().position(|family| find(family, name).is_some()) {
        index
    } else if find(families::alloc::TESTS, name).is_some() {
        READ_FIRST.len() + 1
    } else {
        READ_FIRST.len()
    }
}

/// Returns the unit that people read for a result of this test, which a report gives in `unit`.
pub(crate) fn unit_label<'a>(name: &str, unit: &'a str) -> &'a str {
    match test_named(name) {
        Some(test) if test.unit.symbol() == unit => test.unit.label(),
        _ => unit,
    }
}

/// A limit of a device, as a roofline draws it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Ceiling {
    MainMemory,
    Cache(&'static str),
    /// The arithmetic on the number type of this name.
    Arithmetic(String),
}

/// Returns the limit that a test tries to reach. Several tests can try the same one.
pub(crate) fn ceiling_of(name: &str) -> Option<Ceiling> {
    if let Some(test) = find(families::matrix::TESTS, name).or(find(families::tensor::TESTS, name))
    {
        let number = test.own_name().trim_start_matches("matrix-");
        Some(Ceiling::Arithmetic(format!("{number} matrix")))
    } else if let Some(test) = find(families::compute::TESTS, name) {
        Some(Ceiling::Arithmetic(test.own_name().to_owned()))
    } else if let Some(test) = find(families::cache::TESTS, name) {
        Some(Ceiling::Cache(test.own_name()))
    } else if find(families::bandwidth::TESTS, name).is_some() {
        Some(Ceiling::MainMemory)
    } else {
        None
    }
}

fn find(family: &'static [Test], name: &str) -> Option<&'static Test> {
    family.iter().find(|test| test.name == name)
}

fn family_names() -> Vec<&'static str> {
    let mut names: Vec<&str> = all().map(Test::family).collect();
    names.dedup();
    names
}

/// Returns every name that `--test` takes.
pub(crate) fn test_names() -> impl Iterator<Item = &'static str> + Clone {
    ["all"].into_iter().chain(family_names()).chain(all().map(|test| test.name))
}

/// Returns whether a name stands only for tests of `stress`.
pub(crate) fn names_a_load(name: &str) -> bool {
    loads().any(|load| [load.name, load.family()].contains(&name))
}

/// Returns whether a name stands only for tests between hosts.
pub(crate) fn names_a_test_between_hosts(name: &str) -> bool {
    tests_between_hosts().any(|test| [test.name, test.family()].contains(&name))
}

/// Returns the units of the tests that a full name or a family stands for.
pub(crate) fn units_of(name: &str) -> impl Iterator<Item = &'static str> {
    let tests = all().filter(move |test| test.name == name || test.family() == name);
    tests.map(|test| test.unit.symbol())
}

/// Accepts a test's full name, a family or `all`, in lower case.
pub(crate) fn check_test_name(name: &str) -> Result<()> {
    if test_names().any(|known| known == name) {
        return Ok(());
    }
    let mut hint = match tests().find(|test| test.name.ends_with(&format!(".{name}"))) {
        Some(test) => format!("; did you mean '{}'?", test.name),
        None => suggestion(name, test_names()),
    };
    if hint.is_empty() {
        hint = format!("; the families are {}", family_names().join(", "));
    }
    Err(Error::invalid(format!("unknown test '{name}'{hint}")))
}

impl Serialize for Test {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for &'static Test {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let name = String::deserialize(from)?;
        test_named(&name).ok_or_else(|| serde::de::Error::custom(format!("unknown test '{name}'")))
    }
}
