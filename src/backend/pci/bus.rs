//! The GPUs on the PCI bus.

use std::path::{Path, PathBuf};

use crate::backend::facts::vendor_from_id;
use crate::device::normalise_pci;
use crate::host::sysroot::{self, read};

#[derive(Clone, Debug)]
pub(crate) struct BusCard {
    pub address: String,
    pub vendor: String,
    /// The kernel driver that is bound to it.
    pub driver: Option<String>,
    pub(super) directory: PathBuf,
}

impl BusCard {
    /// Returns whether this is the graphics of an Intel CPU. Intel puts the graphics inside a CPU
    /// on the first bus, and its cards behind a bridge.
    pub fn is_intel_integrated(&self) -> bool {
        self.vendor == "intel" && self.address.starts_with("0000:00:")
    }

    /// Returns the file under `/dev` through which a process reaches this card, where the kernel
    /// tells.
    pub fn device_file(&self) -> Option<PathBuf> {
        if self.driver.as_deref() == Some("nvidia") {
            let about = read(sysroot::path(format!(
                "proc/driver/nvidia/gpus/{}/information",
                self.address
            )))?;
            let minor = about.lines().find_map(|line| line.strip_prefix("Device Minor:"))?;
            return Some(sysroot::path(format!("dev/nvidia{}", minor.trim().parse::<u32>().ok()?)));
        }
        let nodes = sysroot::entries(self.directory.join("drm"));
        let mut names = nodes.iter().filter_map(|node| node.file_name()?.to_str());
        Some(sysroot::path("dev/dri").join(names.find(|name| name.starts_with("renderD"))?))
    }
}

/// Returns the display controllers and accelerators of the GPU vendors, by address. A server's
/// management console is a display controller too, but of another vendor.
pub(crate) fn cards() -> Vec<BusCard> {
    sysroot::entries(sysroot::path("sys/bus/pci/devices")).into_iter().filter_map(card_at).collect()
}

/// Returns the GPU that a PCI function's directory describes, if it is one.
fn card_at(directory: PathBuf) -> Option<BusCard> {
    const DISPLAY_CONTROLLER: u32 = 0x03;
    const ACCELERATOR: u32 = 0x12;
    let class = read_hex(&directory.join("class"))? >> 16;
    if class != DISPLAY_CONTROLLER && class != ACCELERATOR {
        return None;
    }
    let vendor = vendor_from_id(read_hex(&directory.join("vendor"))?)?;
    // Of the accelerators, only AMD's are GPUs; Intel's are neural processors.
    let is_gpu = matches!((class, &*vendor), (_, "amd") | (DISPLAY_CONTROLLER, "nvidia" | "intel"));
    if !is_gpu {
        return None;
    }
    let driver = std::fs::read_link(directory.join("driver")).ok();
    Some(BusCard {
        address: normalise_pci(directory.file_name()?.to_str()?)?,
        vendor,
        driver: driver.and_then(|link| Some(link.file_name()?.to_string_lossy().into_owned())),
        directory,
    })
}

fn read_hex(file: &Path) -> Option<u32> {
    u32::from_str_radix(read(file)?.strip_prefix("0x")?, 16).ok()
}

/// Counts the NVSwitch chips, which are bridges of the class "other" with NVIDIA's vendor id.
pub(super) fn count_nvswitches() -> u32 {
    let mut count = 0;
    for function in sysroot::entries(sysroot::path("sys/bus/pci/devices")) {
        let is_bridge =
            read(function.join("class")).is_some_and(|class| class.starts_with("0x0680"));
        if is_bridge && read(function.join("vendor")).as_deref() == Some("0x10de") {
            count += 1;
        }
    }
    count
}
