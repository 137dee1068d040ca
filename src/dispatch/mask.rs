//! Cards that a variable such as `CUDA_VISIBLE_DEVICES` hides from their vendor's API.
//! Other APIs still show them, and they are often someone else's.

use super::backends::BackendReply;
use super::identity::uuid_digits;
use crate::backend::BACKENDS;
use crate::device::{DeviceInfo, DeviceKind, Route};

/// A masking variable that is set in this process's environment.
#[derive(Clone, Debug)]
pub(crate) struct ActiveMask {
    pub backend: &'static str,
    pub vendor: &'static str,
    pub variable: &'static str,
    pub value: String,
    /// Whether the variable is another vendor's. It then counts only if this vendor's library is
    /// installed.
    pub is_borrowed: bool,
}

pub(crate) fn active_masks() -> Vec<ActiveMask> {
    let mut masks = Vec::new();
    for backend in BACKENDS.iter() {
        let Some(mask) = backend.mask() else { continue };
        for &variable in mask.variables.iter().chain(mask.borrowed) {
            let Some(value) = std::env::var_os(variable) else { continue };
            masks.push(ActiveMask {
                backend: backend.name(),
                vendor: mask.vendor,
                variable,
                value: value.to_string_lossy().into_owned(),
                is_borrowed: mask.borrowed.contains(&variable),
            });
        }
    }
    masks
}

impl ActiveMask {
    /// Returns whether this mask hides a card. `position` is the card's place among its vendor's
    /// cards, by PCI address.
    pub(super) fn hides(
        &self,
        card: &DeviceInfo,
        routes: &[Route],
        position: usize,
        replies: &[BackendReply],
    ) -> bool {
        if card.kind != DeviceKind::Gpu || card.vendor.as_deref() != Some(self.vendor) {
            return false;
        }
        let reply = replies.iter().find(|reply| reply.backend.name == self.backend);
        if let Some(reply) = reply
            && !reply.found.is_empty()
        {
            return !reply.found.iter().any(|device| routes.contains(&device.route));
        }
        let is_installed = reply.is_some_and(|reply| reply.backend.library.is_some());
        if self.is_borrowed && !is_installed {
            return false;
        }
        // The vendor's API lists nothing, so read the mask as it would.
        !self.names(card, position)
    }

    /// Returns whether the variable's value names the card, by its position or its UUID.
    fn names(&self, card: &DeviceInfo, position: usize) -> bool {
        for entry in self.value.split(',').map(str::trim) {
            let before_dot = entry.split('.').next().unwrap_or_default();
            let is_uuid = entry.len() > 4 && entry != uuid_digits(entry);
            let names_card = if let Ok(index) = before_dot.parse::<usize>() {
                index == position
            } else if is_uuid {
                let digits = uuid_digits(entry).to_ascii_lowercase();
                card.uuid.as_deref().is_some_and(|uuid| uuid_digits(uuid).starts_with(&digits))
            } else {
                // Drivers stop at the first entry that makes no sense.
                return false;
            };
            if names_card {
                return true;
            }
        }
        false
    }
}
