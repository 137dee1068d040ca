//! Numbered remarks under a table.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use crate::render::formats::page::Page;
use crate::report::Measurement;
use crate::units::format_decimal;

/// Each remark appears once, however many rows it applies to.
#[derive(Default)]
pub(crate) struct Footnotes(IndexSet<String>);

impl Footnotes {
    fn number(&mut self, text: &str) -> usize {
        self.0.insert_full(text.to_owned()).0 + 1
    }

    pub fn mark(&mut self, text: &str) -> String {
        format!("[{}]", self.number(text))
    }

    pub fn marks(&mut self, result: &Measurement) -> String {
        let is_cached = result.flag("cache_resident") && !result.flag("sweep");
        let cached =
            is_cached.then_some("cache-resident: the buffer is under four times the last cache");
        // The table shows the spread, so one footnote serves every noisy row.
        let warnings = result.warnings.iter().map(|w| {
            if w.code == "noisy" { "noisy: the samples spread widely" } else { &w.message }
        });
        let capped = power_cap(result);
        let texts = [result.reason.as_deref(), cached, capped.as_deref()]
            .into_iter()
            .flatten()
            .chain(warnings);
        let numbers: BTreeSet<usize> = texts.map(|text| self.number(text)).collect();
        let numbers: Vec<String> = numbers.iter().map(usize::to_string).collect();
        if numbers.is_empty() { String::new() } else { format!("[{}]", numbers.join(",")) }
    }

    pub fn write(self, page: &mut Page) {
        for (number, text) in (1..).zip(self.0) {
            page.labelled(format!("[{number}] "), text);
        }
    }
}

/// A cap that drew no warning is how a healthy card runs such a test.
fn power_cap(result: &Measurement) -> Option<String> {
    let is_usual = result.throttle_reasons() == ["power"] && result.warning("throttled").is_none();
    let clock = result.conditions.as_ref().filter(|_| is_usual)?.clock_hz;
    let clock = clock.map(|hertz| format!(", and so at {}", format_decimal(hertz as f64, "Hz")));
    Some(format!("at the card's power cap, as is usual for this test{}", clock.unwrap_or_default()))
}
