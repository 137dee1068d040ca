//! The list of tests.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::engine::{Parameter, Test};
use super::families;
use crate::dispatch::Target;
use crate::error::{Error, Result, suggestion};
use crate::statistics::grouped;

/// In the order in which they run.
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

/// Tables lead with what people look for.
const READ_FIRST: &[&[Test]] = &[
    families::bandwidth::TESTS,
    families::cache::TESTS,
    families::compute::TESTS,
    families::matrix::TESTS,
    families::tensor::TESTS,
];

/// Those of `bench`.
pub(crate) fn tests() -> impl Iterator<Item = &'static Test> + Clone {
    CATALOGUE.iter().copied().flatten()
}

/// Those of `stress`.
pub(crate) fn loads() -> impl Iterator<Item = &'static Test> + Clone {
    families::stress::TESTS.iter()
}

/// Those that need several hosts. `all` does not stand for them in a run.
pub(crate) fn tests_between_hosts() -> impl Iterator<Item = &'static Test> + Clone {
    families::network::TESTS.iter()
}

fn all() -> impl Iterator<Item = &'static Test> + Clone {
    tests().chain(tests_between_hosts()).chain(loads())
}

/// Every parameter along which some test makes a curve, each once.
pub(crate) fn parameters() -> impl Iterator<Item = &'static Parameter> {
    let all = tests().flat_map(Test::parameters);
    grouped(all, |parameter| parameter.name).into_iter().map(|(_, same)| same[0])
}

/// `None` for a test that this version does not know.
pub(crate) fn test_named(name: &str) -> Option<&'static Test> {
    all().find(|test| test.name == name)
}

/// Whether a run that names no test has this one, if it suits the device.
pub(super) fn is_default_for(test: &Test, target: &Target) -> bool {
    if find(families::tensor::TESTS, test.name).is_none() {
        return test.is_default;
    }
    families::tensor::default_for(target).is_some_and(|default| default.name == test.name)
}

/// Sorts tests for a table: the others keep their order, between the first ones and allocation.
pub(crate) fn place_in_tables(name: &str) -> usize {
    let first = READ_FIRST.iter().position(|family| find(family, name).is_some());
    first.unwrap_or(READ_FIRST.len() + usize::from(find(families::alloc::TESTS, name).is_some()))
}

/// The unit that people read for a result of this test, which a report gives in `unit`.
pub(crate) fn unit_label<'a>(name: &str, unit: &'a str) -> &'a str {
    let known = test_named(name).filter(|test| test.unit.symbol() == unit);
    known.map_or(unit, |test| test.unit.label())
}

/// A limit of a device, as a roofline draws it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Ceiling {
    MainMemory,
    Cache(&'static str),
    /// With the name of the number type.
    Arithmetic(String),
}

/// The limit that a test tries to reach. Several tests can try the same one.
pub(crate) fn ceiling_of(name: &str) -> Option<Ceiling> {
    let own_name = |family| find(family, name).map(Test::own_name);
    let matrix = own_name(families::matrix::TESTS).or(own_name(families::tensor::TESTS));
    let matrix = matrix.map(|own| format!("{} matrix", own.trim_start_matches("matrix-")));
    let number = matrix.or(own_name(families::compute::TESTS).map(str::to_owned));
    let cache = own_name(families::cache::TESTS).map(Ceiling::Cache);
    let memory = own_name(families::bandwidth::TESTS).map(|_| Ceiling::MainMemory);
    number.map(Ceiling::Arithmetic).or(cache).or(memory)
}

fn find(family: &'static [Test], name: &str) -> Option<&'static Test> {
    family.iter().find(|test| test.name == name)
}

fn family_names() -> Vec<&'static str> {
    let mut names: Vec<&str> = all().map(Test::family).collect();
    names.dedup();
    names
}

/// All that `--test` takes.
pub(crate) fn test_names() -> impl Iterator<Item = &'static str> + Clone {
    ["all"].into_iter().chain(family_names()).chain(all().map(|test| test.name))
}

/// Whether a name stands only for tests of `stress`.
pub(crate) fn names_a_load(name: &str) -> bool {
    loads().any(|load| [load.name, load.family()].contains(&name))
}

/// Whether a name stands only for tests between hosts.
pub(crate) fn names_a_test_between_hosts(name: &str) -> bool {
    tests_between_hosts().any(|test| [test.name, test.family()].contains(&name))
}

/// The units of the tests that a full name or a family stands for.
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
