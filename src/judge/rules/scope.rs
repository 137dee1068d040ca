//! The optional `DEVICE/` at the start of a rule, which limits the rule to some devices.

use crate::device::Name;
use crate::error::Result;
use crate::judge::evidence::CardEvidence;

/// Splits the left side of a rule into the device's name, if it has one, and the rest.
pub(super) fn split_device(text: &str) -> (Option<&str>, &str) {
    match text.rsplit_once('/') {
        Some((device, rest)) => (Some(device), rest),
        None => (None, text),
    }
}

pub(super) fn parse_device(device: Option<&str>) -> Result<Option<Name>> {
    device.map(str::parse).transpose()
}

/// Returns whether a rule on results or warnings is about this card. A rule that names no device is
/// about every card that a run set out to measure.
pub(super) fn is_in_scope(card: &CardEvidence<'_>, device: Option<&Name>) -> bool {
    match device {
        Some(name) => card.is_named_by(name),
        None => card.is_in_a_run(),
    }
}
