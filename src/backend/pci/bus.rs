//! The GPUs on the PCI bus.

use std::path::PathBuf;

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
    /// Intel puts the graphics inside a CPU on the first bus, and its cards behind a bridge.
    pub fn is_intel_integrated(&self) -> bool {
        self.vendor == "intel" && self.address.starts_with("0000:00:")
    }

    /// The file under `/dev` through which a process reaches this card, where the kernel tells.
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

/// Display controllers and accelerators of the GPU vendors, by address. A server's
/// management console is a display controller too, but of another vendor.
pub(crate) fn cards() -> Vec<BusCard> {
    let card = |directory: PathBuf| {
        let hex =
            |name| u32::from_str_radix(read(directory.join(name))?.strip_prefix("0x")?, 16).ok();
        let class = hex("class")? >> 16;
        let vendor = matches!(class, 0x03 | 0x12).then(|| vendor_from_id(hex("vendor")?))??;
        // Of the accelerators, only AMD's are GPUs; Intel's are neural processors.
        let is_gpu = matches!((class, &*vendor), (_, "amd") | (0x03, "nvidia" | "intel"));
        let driver = std::fs::read_link(directory.join("driver")).ok();
        is_gpu.then_some(BusCard {
            address: normalise_pci(directory.file_name()?.to_str()?)?,
            vendor,
            driver: driver.and_then(|link| Some(link.file_name()?.to_string_lossy().into_owned())),
            directory,
        })
    };
    sysroot::entries(sysroot::path("sys/bus/pci/devices")).into_iter().filter_map(card).collect()
}

/// The NVSwitch chips, which are bridges of the class "other" with NVIDIA's vendor id.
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
