//! Implements `--expect 8xH100`, which checks that a host has the cards that were paid for.

use std::collections::HashSet;
use std::str::FromStr;

use crate::device::DeviceInfo;
use crate::error::{Error, Result};
use crate::judge::evidence::HostEvidence;
use crate::report::{Verdict, VerdictStatus};
use crate::statistics::grouped;

/// The number and the model of the GPUs that a host should have.
#[derive(Clone, Debug)]
pub(super) struct Expected {
    count: u32,
    /// The model's name, or an empty text for any model.
    model: String,
}

impl FromStr for Expected {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str = "write a count and a model, as in 8xH100, or a count alone";
        let text = text.trim();
        let (count, model) = match text.split_once(['x', 'X', '×', '*']) {
            Some((_, model)) if !model.contains(char::is_alphanumeric) => {
                return Err(Error::invalid(FORM));
            }
            Some((count, model)) => (count.trim(), model.trim()),
            None => (text, ""),
        };
        if model.contains([',', '+', '=']) {
            return Err(Error::invalid("give each model an --expect of its own"));
        }
        Ok(Self {
            count: count.parse().map_err(|_| Error::invalid(FORM))?,
            model: model.to_owned(),
        })
    }
}

impl Expected {
    pub fn judge(&self, host: &HostEvidence<'_>, rule: &str) -> Verdict {
        let cards = physical_cards(host);
        if host.gpu_count().is_none() {
            return Verdict::on_gpu_count(host.latest(), rule, self.count.into(), None);
        }
        let found = cards.iter().filter(|card| card.is_model(&self.model)).count();
        let verdict = Verdict::on_gpu_count(host.latest(), rule, self.count.into(), Some(found));
        let mut models = Vec::new();
        for (name, same) in grouped(cards, |card| card.name.as_deref()) {
            models.push(format!("{} x {}", same.len(), name.unwrap_or("an unknown model")));
        }
        let actual = if models.is_empty() { "no GPU".to_owned() } else { models.join(", ") };
        if found == self.count as usize {
            return verdict.ruled(VerdictStatus::Pass, format!("it has {actual}"));
        }
        let wanted = format!("{} x {}", self.count, self.model);
        let wanted = wanted.trim_end_matches(" x ");
        verdict
            .failed(format!("it has {actual}, not the expected {wanted}"))
            .with_remedy("look for a missing card with 'devtool doctor'; if none is missing, this is not the machine that was ordered")
    }
}

/// Returns the host's working GPUs. A card that is split into MIG slices counts once.
fn physical_cards<'a>(host: &HostEvidence<'a>) -> Vec<&'a DeviceInfo> {
    let listed = host.gpus().map(|gpu| gpu.info()).filter(|gpu| !gpu.lost);
    // A process sees only one MIG slice, but the monitor sees all the cards that are split.
    let unlisted = host.reports.iter().flat_map(|saved| &saved.report.unlisted);
    let mut split_cards = HashSet::new();
    let mut cards = Vec::new();
    for card in listed.chain(unlisted.filter(|card| card.is_in_mig_mode())) {
        if card.is_in_mig_mode() {
            let is_new = split_cards.insert(&card.pci);
            if !is_new {
                continue;
            }
        }
        cards.push(card);
    }
    cards
}
