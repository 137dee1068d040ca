//! Compares what PyTorch sees with what devtool does.

use serde::Deserialize;

use crate::device::{DeviceInfo, DeviceKind};
use crate::report::{Finding, Report};

/// The script that the user's interpreter runs.
pub(crate) const PROBE: &str = include_str!("torch_probe.py");

const SUBJECT: &str = "torch";

#[derive(Deserialize)]
pub(crate) struct ProbeLine {
    torch: Torch,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Torch {
    version: Option<String>,
    cuda: Option<String>,
    hip: Option<String>,
    xpu: Option<String>,
    mps: bool,
    devices: Vec<TorchDevice>,
    error: Option<String>,
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct TorchDevice {
    id: String,
    name: Option<String>,
    uuid: Option<String>,
    pci: Option<String>,
}

impl Torch {
    /// Returns the vendor whose cards this build can use, and the build's name.
    fn build(&self) -> Option<(&'static str, String)> {
        match (&self.hip, &self.cuda, &self.xpu) {
            (Some(hip), ..) => Some(("amd", format!("ROCm {hip}"))),
            (_, Some(cuda), _) => Some(("nvidia", format!("CUDA {cuda}"))),
            (.., Some(_)) => Some(("intel", "XPU".to_owned())),
            _ => self.mps.then(|| ("apple", "Metal".to_owned())),
        }
    }

    /// Finds the device that PyTorch means: by UUID, or else by PCI address, or else by the route
    /// that has the same number.
    fn matching_device<'a>(
        &self,
        wanted: &TorchDevice,
        report: &'a Report,
    ) -> Option<&'a DeviceInfo> {
        let gpus: Vec<&DeviceInfo> =
            report.devices.iter().filter(|device| device.kind == DeviceKind::Gpu).collect();
        let uuid = wanted.uuid.as_deref().unwrap_or_default().trim_start_matches("GPU-");
        if !uuid.is_empty() {
            for gpu in &gpus {
                if gpu.uuid.as_ref().is_some_and(|known| known.ends_with(uuid)) {
                    return Some(gpu);
                }
            }
        }
        for gpu in &gpus {
            if gpu.pci.is_some() && gpu.pci == wanted.pci {
                return Some(gpu);
            }
        }
        let route =
            if self.hip.is_some() { wanted.id.replace("cuda", "rocm") } else { wanted.id.clone() };
        let index = crate::dispatch::matching(&report.devices, &route.parse().ok()?).pop()?;
        let device = &report.devices[index];
        // If this were the same NVIDIA card, its UUID would have matched.
        if !uuid.is_empty() && device.vendor.as_deref() == Some("nvidia") {
            return None;
        }
        Some(device)
    }

    fn why_unseen(&self, device: &DeviceInfo, report: &Report) -> Finding {
        if device.masked {
            return Finding::note(
                "torch-masked",
                &device.id,
                "PyTorch does not see it, because it is masked",
            );
        }
        let Some((vendor, build)) = self.build() else {
            let remedy = "install the build for this card from pytorch.org";
            return unseen_fault("torch-cpu-only", device, "this is a CPU-only build", remedy);
        };
        if device.vendor.as_deref() != Some(vendor) {
            let cause = format!("it was built for {build}");
            let fault = unseen_fault(
                "torch-other-vendor",
                device,
                &cause,
                "install the build for this card",
            );
            if self.devices.is_empty() {
                return fault;
            }
            // Beside the card that the build is for, an integrated GPU is nothing to mend.
            return Finding::note(&fault.code, &device.id, fault.message);
        }
        let cuda = report.backends.iter().find(|backend| backend.name == "cuda");
        // A driver runs every runtime of its own major version.
        if let Some(needed) = self.cuda.as_deref()
            && let Some(supported) = cuda.and_then(|cuda| cuda.version.as_deref())
            && major_version(needed) > major_version(supported)
        {
            let cause = format!("it needs CUDA {needed}, and the driver runs only {supported}");
            let remedy = "update the driver, or install a build for an older CUDA";
            return unseen_fault("torch-driver-too-old", device, &cause, remedy);
        }
        let cause = match self.error.as_ref().or(self.warnings.first()) {
            Some(cause) => cause.as_str(),
            None => "it gives no reason",
        };
        let remedy = "check the masks and library paths that this interpreter starts with";
        unseen_fault("torch-missing-device", device, cause, remedy)
    }
}

fn unseen_fault(code: &str, device: &DeviceInfo, cause: &str, remedy: &str) -> Finding {
    Finding::fault(code, &device.id, format!("PyTorch does not see it: {cause}"), remedy)
}

fn major_version(version: &str) -> Option<u32> {
    version.trim_start_matches("CUDA ").split('.').next()?.parse().ok()
}

/// Returns findings on the devices that PyTorch sees and misses. `answer` is the probe's line, or
/// why there was none.
pub(crate) fn compare(answer: Result<ProbeLine, String>, report: &Report) -> Vec<Finding> {
    let torch = match answer {
        Ok(line) => line.torch,
        Err(cause) => Torch { error: Some(cause), ..Torch::default() },
    };
    let Some(version) = &torch.version else {
        let remedy = "name the interpreter that has PyTorch, as in --torch .venv/bin/python";
        return vec![Finding::fault(
            "torch-unavailable",
            SUBJECT,
            torch.error.unwrap_or_default(),
            remedy,
        )];
    };
    let build = torch.build().map_or("the CPU only".to_owned(), |(_, build)| build);
    let mut findings = vec![Finding::note(
        "torch-build",
        SUBJECT,
        format!("PyTorch {version}, built for {build}"),
    )];
    let mut seen = Vec::new();
    for torch_device in &torch.devices {
        let torch_id = &torch_device.id;
        if let Some(device) = torch.matching_device(torch_device, report) {
            seen.push(&device.id);
            findings.push(Finding::note(
                "torch-match",
                &device.id,
                format!("is PyTorch's {torch_id}"),
            ));
        } else {
            let name = torch_device.name.as_deref().unwrap_or("unnamed");
            let message = format!("its {torch_id} ({name}) is no device that devtool found");
            findings.push(Finding::note("torch-extra-device", SUBJECT, message));
        }
    }
    for device in &report.devices {
        if device.kind == DeviceKind::Gpu && !seen.contains(&&device.id) {
            findings.push(torch.why_unseen(device, report));
        }
    }
    findings
}
