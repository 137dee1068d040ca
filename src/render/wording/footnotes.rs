//! Numbered remarks under a table.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use crate::render::formats::page::Page;
use crate::report::Measurement;
use crate::units::format_decimal;

/// The footnotes of a page. Each text appears once, however many rows refer to it.
#[derive(Default)]
pub(crate) struct Footnotes {
    texts: IndexSet<String>,
}

impl Footnotes {
    /// Adds a footnote unless it is there already, and returns its number.
    fn add(&mut self, text: &str) -> usize {
        let (index, _) = self.texts.insert_full(text.to_owned());
        index + 1
    }

    /// Adds a footnote, and returns the mark that refers to it, such as `[2]`.
    pub fn mark(&mut self, text: &str) -> String {
        format!("[{}]", self.add(text))
    }

    /// Adds a footnote for each remark on a result, and returns their marks, such as `[1,3]`.
    /// The text is empty for a result without remarks.
    pub fn marks(&mut self, result: &Measurement) -> String {
        let mut numbers = BTreeSet::new();
        if let Some(reason) = &result.reason {
            numbers.insert(self.add(reason));
        }
        if result.flag("cache_resident") && !result.flag("sweep") {
            let remark = "cache-resident: the buffer is under four times the last cache";
            numbers.insert(self.add(remark));
        }
        if let Some(remark) = power_cap_remark(result) {
            numbers.insert(self.add(&remark));
        }
        for warning in &result.warnings {
            // The table shows the spread, so one footnote serves every noisy row.
            let is_noisy = warning.code == "noisy";
            let text = if is_noisy { "noisy: the samples spread widely" } else { &warning.message };
            numbers.insert(self.add(text));
        }
        if numbers.is_empty() {
            return String::new();
        }
        let numbers: Vec<String> = numbers.iter().map(usize::to_string).collect();
        format!("[{}]", numbers.join(","))
    }

    /// Writes the footnotes at the end of the page.
    pub fn write(self, page: &mut Page) {
        for (number, text) in (1..).zip(self.texts) {
            page.labelled(format!("[{number}] "), text);
        }
    }
}

/// Returns a remark for a result that ran at the power cap and got no warning for it. A healthy
/// card runs such a test that way.
fn power_cap_remark(result: &Measurement) -> Option<String> {
    let is_usual = result.throttle_reasons() == ["power"] && result.warning("throttled").is_none();
    if !is_usual {
        return None;
    }
    let conditions = result.conditions.as_ref()?;
    let mut remark = "at the card's power cap, as is usual for this test".to_owned();
    if let Some(hertz) = conditions.clock_hz {
        remark += &format!(", and so at {}", format_decimal(hertz as f64, "Hz"));
    }
    Some(remark)
}
