//! Collects series under their metrics' names, and writes them in Prometheus's text format.

use indexmap::IndexMap;

use crate::render::formats::escape::clean;
use crate::report::VerdictStatus;

/// A metric's name after `devtool_`, and its help text. A counter's name ends in `_total`.
pub(super) type Metric = (&'static str, &'static str);

/// The labels of a series, as they are written between the braces.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Labels(String);

impl Labels {
    /// Returns these labels with one more. An unknown value is left out, which to Prometheus is
    /// the same as an empty one.
    pub fn with<'a>(&self, name: &str, value: impl Into<Option<&'a str>>) -> Self {
        let Some(value) = value.into().filter(|value| !value.is_empty()) else {
            return self.clone();
        };
        let value = clean(value).replace('\\', "\\\\").replace('"', "\\\"");
        let comma = if self.0.is_empty() { "" } else { "," };
        Self(format!("{}{comma}{name}=\"{value}\"", self.0))
    }
}

#[derive(Default)]
pub(super) struct Metrics(IndexMap<Metric, IndexMap<Labels, f64>>);

impl Metrics {
    /// Sets the value of a series, replacing any earlier one. An unknown value removes the series.
    pub fn set(&mut self, metric: Metric, labels: &Labels, value: impl Into<Option<f64>>) {
        let series = self.0.entry(metric).or_default();
        match value.into().filter(|value| value.is_finite()) {
            Some(value) => series.insert(labels.clone(), value),
            None => series.shift_remove(labels),
        };
    }

    /// Sets a series for every status. That of `status` is 1, and the others are 0.
    pub fn set_status(&mut self, metric: Metric, labels: &Labels, status: VerdictStatus) {
        for candidate in VerdictStatus::ALL {
            self.set(metric, &labels.with("status", candidate.name()), flag(candidate == status));
        }
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for ((name, help), series) in self.0.iter().filter(|(_, series)| !series.is_empty()) {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            text += &format!("# HELP devtool_{name} {help}\n# TYPE devtool_{name} {kind}\n");
            for (Labels(labels), value) in series {
                let labels =
                    if labels.is_empty() { String::new() } else { format!("{{{labels}}}") };
                text += &format!("devtool_{name}{labels} {value}\n");
            }
        }
        text
    }
}

pub(super) fn flag(is_set: bool) -> f64 {
    u8::from(is_set).into()
}

/// Converts a report's `created` time to seconds since 1970.
pub(super) fn unix_seconds(time: &str) -> Option<f64> {
    let time = humantime::parse_rfc3339_weak(time).ok()?;
    let since_epoch = time.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some(since_epoch.as_millis() as f64 / 1e3)
}
