//! Names that tell a test's results apart, made from the labels that its axes declare.

use crate::bench::{Parameter, Params, test_named};
use crate::report::{Measurement, Param};
use crate::units::format_bytes;

/// Returns the parameters along which a test can make a curve. A test that only a later version of
/// devtool knows has none.
pub(crate) fn parameters_of(test: &str) -> impl Iterator<Item = &'static Parameter> + use<> {
    test_named(test).into_iter().flat_map(|test| test.parameters())
}

/// Returns a parameter's value if the user or the plan gave it, and not if the test chose it.
pub(crate) fn asked_value(result: &Measurement, parameter: &Parameter) -> Option<u64> {
    result.key_integer(parameter.name)
}

/// Returns the buffer size if the user or the plan gave it, and not if the test chose it.
pub(crate) fn asked_size(result: &Measurement) -> Option<u64> {
    result.key_integer("size_bytes")
}

/// Returns the label of each value that was asked for, leaving out the parameter named `except`.
pub(crate) fn asked_labels(result: &Measurement, except: Option<&str>) -> Vec<String> {
    let mut labels = Vec::new();
    for parameter in parameters_of(&result.test) {
        if Some(parameter.name) != except
            && let Some(value) = asked_value(result, parameter)
        {
            labels.push((parameter.label)(value));
        }
    }
    labels
}

/// Returns a title such as `disk.read of 1 GiB, depth 8`, leaving out the parameter named `except`.
pub(crate) fn title(result: &Measurement, except: Option<&str>) -> String {
    let mut title = result.test.clone();
    if let Some(bytes) = asked_size(result) {
        title += &format!(" of {}", format_bytes(bytes));
    }
    with_labels(title, &asked_labels(result, except))
}

/// Appends each label to a name, after a comma.
pub(crate) fn with_labels(mut name: String, labels: &[String]) -> String {
    for label in labels {
        name += ", ";
        name += label;
    }
    name
}

/// Returns the name of a case that has not run yet.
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

/// Turns a result's key into a name for people, such as `alloc.raw 4 KiB`. It takes only the key
/// because that is all that a verdict keeps of its result.
pub(crate) fn series_name(key: &str) -> String {
    let (test, parts) = Measurement::split_key(key);
    let mut name = test.to_owned();
    let mut labels = Vec::new();
    for (part, value) in parts {
        let parameter = parameters_of(test).find(|parameter| parameter.name == part);
        match (parameter, value.parse()) {
            (Some(parameter), Ok(value)) => labels.push((parameter.label)(value)),
            (None, Ok(bytes)) if part == "size_bytes" => {
                name += &format!(" {}", format_bytes(bytes));
            }
            _ if value.is_empty() => name += &format!(" {part}"),
            _ => name += &format!(" {part}={value}"),
        }
    }
    with_labels(name, &labels)
}
