//! Turns what drivers return into facts, or into nothing where it is rubbish.

use crate::device::{DeviceInfo, DeviceKind};
use crate::host::Topology;

/// Returns a driver's string, trimmed, unless it is empty.
pub(super) fn text(raw: &str) -> Option<String> {
    let trimmed = raw.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    if trimmed.is_empty() { None } else { Some(trimmed.to_owned()) }
}

/// Reads a fixed-size C string, which a driver may have failed to terminate.
pub(super) fn c_text(raw: &[u8]) -> Option<String> {
    text(&String::from_utf8_lossy(raw.split(|byte| *byte == 0).next()?))
}

/// Returns a count or size, if it lies in `1..=max`.
pub(super) fn plausible<T: TryFrom<u64>>(value: impl TryInto<u64>, max: u64) -> Option<T> {
    let value = value.try_into().ok().filter(|value| (1..=max).contains(value))?;
    T::try_from(value).ok()
}

/// No device has more memory than this; drivers that do not know return all ones.
pub(super) const MAX_MEMORY_BYTES: u64 = 1 << 50;

/// Formats a UUID after `prefix`. All zeros and all ones mean that the driver has none.
pub(super) fn uuid(prefix: &str, bytes: [u8; 16]) -> Option<String> {
    if bytes == [0; 16] || bytes == [0xff; 16] {
        return None;
    }
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    let parts = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
    Some(format!("{prefix}{}", parts.join("-")))
}

pub(super) fn pci_address(domain: u32, bus: u32, slot: u32, function: u32) -> Option<String> {
    crate::device::normalise_pci(&format!("{domain:x}:{bus:x}:{slot:x}.{function:x}"))
}

/// Each row has a vendor's PCI or Khronos id, devtool's name for it, and the first words of the
/// names that it gives itself.
const VENDORS: [(u32, &str, &[&str]); 10] = [
    (0x10de, "nvidia", &["nvidia"]),
    (0x1002, "amd", &["amd", "authenticamd", "advanced"]),
    (0x8086, "intel", &["intel", "genuineintel"]),
    (0x106b, "apple", &["apple"]),
    (0x13b5, "arm", &["arm"]),
    (0x5143, "qualcomm", &["qualcomm"]),
    (0x1010, "imagination", &["imagination"]),
    (0x14e4, "broadcom", &["broadcom"]),
    (0x1414, "microsoft", &["microsoft"]),
    (0x10005, "mesa", &["mesa"]),
];

pub(super) fn vendor_from_id(id: u32) -> Option<String> {
    let (_, vendor, _) = VENDORS.into_iter().find(|(known_id, ..)| *known_id == id)?;
    Some(vendor.to_owned())
}

/// Returns the known vendor that a string starts with, such as `Intel(R) Corporation`.
pub(super) fn known_vendor(name: &str) -> Option<String> {
    let word = name.split(|c: char| !c.is_ascii_alphanumeric()).next()?.to_ascii_lowercase();
    let (_, vendor, _) = VENDORS.iter().find(|(.., words)| words.contains(&word.as_str()))?;
    Some((*vendor).to_owned())
}

/// Returns the known vendor that a string starts with, or else the string itself in lower case.
pub(super) fn vendor_from_name(name: &str) -> Option<String> {
    known_vendor(name).or_else(|| text(&name.to_lowercase()))
}

/// Returns whether this renderer runs on the CPU, whatever type it claims to be.
pub(super) fn is_software_renderer(name: &str) -> bool {
    let name = name.to_lowercase();
    ["llvmpipe", "swiftshader", "basic render", "emulation device"].iter().any(|n| name.contains(n))
}

/// Marks a device as software, and gives it the CPU's caches and shared memory.
pub(super) fn mark_as_software(info: &mut DeviceInfo) {
    info.kind = DeviceKind::Software;
    info.memory.shared = Some(true);
    info.uuid = info.uuid.take().map(|uuid| uuid.trim_start_matches("GPU-").to_owned());
    let host = Topology::read();
    if !host.caches.is_empty() {
        info.caches = host.caches;
        info.cache_line_bytes = host.cache_line_bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rubbish_is_unknown() {
        assert_eq!(plausible::<u32>(-1, 100), None);
        assert_eq!(plausible::<u32>(0, 100), None);
        assert_eq!(plausible::<u32>(101, 100), None);
        assert_eq!(uuid("GPU-", [0; 16]), None);
        assert_eq!(c_text(b" \0junk"), None);
        assert_eq!(c_text(b"no terminator").as_deref(), Some("no terminator"));
        assert_eq!(pci_address(0, 0x100, 0, 0), None);
    }

    #[test]
    fn vendors_have_one_name() {
        assert_eq!(vendor_from_name("Advanced Micro Devices, Inc.").as_deref(), Some("amd"));
        assert_eq!(vendor_from_name("GenuineIntel").as_deref(), Some("intel"));
        assert_eq!(vendor_from_name("Armadillo").as_deref(), Some("armadillo"));
    }
}
