//! Reads the value of `--test` and `--skip`.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};

use crate::bench::{check_test_name, names_a_load, test_names};
use crate::error::Result;

/// A parser that offers the tests' names to completions, and refuses other names with a suggestion.
#[derive(Clone)]
pub(in crate::cli) enum TestName {
    Any,
    /// Completions leave out the tests that only `stress` runs.
    OfBench,
}

impl TypedValueParser for TestName {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().try_map(parse_test_name).parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let names =
            test_names().filter(move |name| matches!(self, Self::Any) || !names_a_load(name));
        Some(Box::new(names.map(PossibleValue::new)))
    }
}

fn parse_test_name(typed: String) -> Result<String> {
    let name = typed.trim().to_ascii_lowercase();
    check_test_name(&name)?;
    Ok(name)
}
