//! A report together with its source.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::document::Report;

/// A report, and where it came from.
pub(crate) struct Saved {
    pub file: String,
    pub report: Report,
    /// Whether the report came from a fleet or a directory, and so belongs with the other hosts
    /// there.
    pub is_in_fleet: bool,
    /// The text of the report's file, and the report's range in it. The text may hold fields that
    /// this version does not know.
    pub(super) original: Option<(Arc<String>, Range<usize>)>,
}

impl Saved {
    /// Wraps a report that came from no file.
    pub fn new(report: Report) -> Self {
        Self { file: String::new(), report, is_in_fleet: false, original: None }
    }

    /// Drops the file's text, which only [`Saved::whole`] needs.
    pub fn without_text(self) -> Self {
        Self { original: None, ..self }
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.file)
    }

    pub fn host(&self) -> &str {
        self.report.host.label().unwrap_or(&self.file)
    }

    /// Returns the report as JSON, with whatever a later version added to it.
    pub fn whole(&self) -> Value {
        let mut known = serde_json::to_value(&self.report).unwrap_or_default();
        let text = self.original.as_ref().map(|(text, place)| &text[place.clone()]);
        let original = text.and_then(|text| serde_json::from_str(text).ok());
        restore(&mut known, original.unwrap_or_default());
        known
    }
}

/// Adds the fields and values of `original` that this version dropped or read as `unknown`.
fn restore(known: &mut Value, original: Value) {
    match (known, original) {
        (Value::Object(known), Value::Object(original)) => {
            for (name, value) in original {
                match known.get_mut(&name) {
                    Some(field) => restore(field, value),
                    None => {
                        known.insert(name, value);
                    }
                }
            }
        }
        (Value::Array(known), Value::Array(original)) => {
            for (known, original) in known.iter_mut().zip(original) {
                restore(known, original);
            }
        }
        (Value::String(known), Value::String(original)) if known == "unknown" => *known = original,
        _ => {}
    }
}
