//! Turns what drivers return into facts, or into nothing where it is rubbish.

use crate::device::{DeviceInfo, DeviceKind};
use crate::host::Topology;

/// A driver's string, unless it is empty.
pub(super) fn text(raw: &str) -> Option<String> {
    let trimmed = raw.trim_matches(|c: char| c.is_whitespace() || c == '\0');
    (!trimmed.is_empty()).then(|| trimmed.to_owned())
}

/// A fixed-size C string, which a driver may have failed to terminate.
pub(super) fn c_text(raw: &[u8]) -> Option<String> {
    text(&String::from_utf8_lossy(raw.split(|byte| *byte == 0).next()?))
}

/// A count or size, if it lies in `1..=most`.
pub(super) fn plausible<T: TryFrom<u64>>(value: impl TryInto<u64>, most: u64) -> Option<T> {
    let value = value.try_into().ok().filter(|value| (1..=most).contains(value))?;
    T::try_from(value).ok()
}

/// No device has more memory than this; drivers that do not know return all ones.
pub(super) const MAX_MEMORY_BYTES: u64 = 1 << 50;

/// A UUID after `prefix`. All zeros and all ones mean that the driver has none.
pub(super) fn uuid(prefix: &str, bytes: [u8; 16]) -> Option<String> {
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    let parts = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]];
    (bytes != [0; 16] && bytes != [0xff; 16]).then(|| format!("{prefix}{}", parts.join("-")))
}

pub(super) fn pci_address(domain: u32, bus: u32, slot: u32, function: u32) -> Option<String> {
    crate::device::normalise_pci(&format!("{domain:x}:{bus:x}:{slot:x}.{function:x}"))
}

/// PCI (or Khronos) vendor id, our name, and what the vendor calls itself in strings.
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
    VENDORS.iter().find(|vendor| vendor.0 == id).map(|vendor| vendor.1.to_owned())
}

/// The known vendor that a string starts with, such as `Intel(R) Corporation`.
pub(super) fn known_vendor(name: &str) -> Option<String> {
    let word = name.split(|c: char| !c.is_ascii_alphanumeric()).next()?.to_ascii_lowercase();
    VENDORS.iter().find(|vendor| vendor.2.contains(&&*word)).map(|vendor| vendor.1.to_owned())
}

/// As [`known_vendor`], or else the string itself.
pub(super) fn vendor_from_name(name: &str) -> Option<String> {
    known_vendor(name).or_else(|| text(&name.to_lowercase()))
}

/// Renderers that run on the CPU, whatever type they claim to be.
pub(super) fn is_software_renderer(name: &str) -> bool {
    let name = name.to_lowercase();
    ["llvmpipe", "swiftshader", "basic render", "emulation device"].iter().any(|n| name.contains(n))
}

/// Adds what a device that really is the CPU shares with it.
pub(super) fn mark_as_software(info: &mut DeviceInfo) {
    info.kind = DeviceKind::Software;
    info.memory.shared = Some(true);
    info.uuid = info.uuid.take().map(|uuid| uuid.trim_start_matches("GPU-").to_owned());
    let host = Topology::read();
    if !host.caches.is_empty() {
        (info.caches, info.cache_line_bytes) = (host.caches, host.cache_line_bytes);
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
