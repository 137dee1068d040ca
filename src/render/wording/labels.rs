//! What tells a test's results apart, in the words that its axes declare.

use crate::bench::{Parameter, Params, test_named};
use crate::report::{Measurement, Param};
use crate::units::format_bytes;

/// The parameters along which a test can make a curve. A test of a later version has none.
pub(crate) fn parameters_of(test: &str) -> impl Iterator<Item = &'static Parameter> + use<> {
    test_named(test).into_iter().flat_map(|test| test.parameters())
}

/// A parameter's value, if the user or the plan gave it, as against one that the test chose.
pub(crate) fn asked_value(result: &Measurement, parameter: &Parameter) -> Option<u64> {
    result.key_integer(parameter.name)
}

pub(crate) fn asked_size(result: &Measurement) -> Option<u64> {
    result.key_integer("size_bytes")
}

/// The label of each value that was asked for, apart from the parameter of this name.
pub(crate) fn asked_labels(result: &Measurement, except: Option<&str>) -> Vec<String> {
    let others = parameters_of(&result.test).filter(|parameter| Some(parameter.name) != except);
    others.filter_map(|parameter| asked_value(result, parameter).map(parameter.label)).collect()
}

/// Such as `disk.read of 1 GiB, depth 8`.
pub(crate) fn title(result: &Measurement, except: Option<&str>) -> String {
    let mut title = result.test.clone();
    if let Some(bytes) = asked_size(result) {
        title += &format!(" of {}", format_bytes(bytes));
    }
    with_labels(title, &asked_labels(result, except))
}

pub(crate) fn with_labels(mut name: String, labels: &[String]) -> String {
    for label in labels {
        name.extend([", ", label]);
    }
    name
}

/// The name of a case that has yet to run.
pub(crate) fn case_name(test: &str, params: &Params) -> String {
    let mut name = test.to_owned();
    if let Some(Param::Text(peer)) = params.get("peer") {
        name += &format!(" to {peer}");
    }
    if let Some(matrix) = test_named(test).and_then(|test| test.matrix())
        && let Some((row, column)) = matrix.place_in(params)
    {
        name += &format!(", {} {row} to {column}", matrix.noun);
    }
    let labels: Vec<String> = parameters_of(test)
        .filter_map(|parameter| parameter.value_in(params).map(parameter.label))
        .collect();
    with_labels(name, &labels)
}

/// A key as people read it: `alloc.raw 4 KiB`. A verdict has nothing else of its result.
pub(crate) fn series_name(key: &str) -> String {
    let (test, parts) = Measurement::split_key(key);
    let mut name = test.to_owned();
    let mut labels = Vec::new();
    for (part, value) in parts {
        let parameter = parameters_of(test).find(|parameter| parameter.name == part);
        match (parameter, value.parse()) {
            (Some(parameter), Ok(value)) => labels.push((parameter.label)(value)),
            (None, Ok(bytes)) if part == "size_bytes" => name.extend([" ", &format_bytes(bytes)]),
            _ if value.is_empty() => name.extend([" ", part]),
            _ => name.extend([" ", part, "=", value]),
        }
    }
    with_labels(name, &labels)
}
