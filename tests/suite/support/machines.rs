//! Putting drivers and made-up `proc` and `sys` trees into a sandbox.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::reports::h100;
use super::{Sandbox, eventually, needs, sim};

impl Sandbox {
    /// Puts a library on the library path under each of these names.
    pub fn with_library(self, library: &Path, names: &[&str]) -> Self {
        for name in names {
            let _ = std::fs::remove_file(self.path("lib").join(name));
            symlink(library, self.path("lib").join(name)).unwrap();
        }
        self
    }

    /// Adds simulated CUDA and NVML, with one card unless `SIM_CARDS` gives another count.
    pub fn with_cuda(self) -> Self {
        let sandbox = self.with_library(&sim::cuda(), &["libcuda.so.1"]);
        sandbox
            .with_library(&sim::nvml(false), &["libnvidia-ml.so.1"])
            .unset("CUDA_VISIBLE_DEVICES")
    }

    /// Adds a card that answers as the real H100 did, refusals included.
    pub fn with_h100(self) -> Self {
        let recorded = h100("driver");
        let mut sandbox = self.with_cuda();
        for section in ["cuda", "cuda_attributes", "nvml"] {
            for (name, answer) in recorded[section].as_object().unwrap() {
                let mut code = answer["error"].as_u64().unwrap_or(0);
                let mut values: Vec<&Value> = match answer.get("value").unwrap_or(answer) {
                    Value::Array(items) => items.iter().collect(),
                    Value::Object(fields) => fields.values().collect(),
                    one => vec![one],
                };
                let mut key = name.clone();
                if section == "cuda_attributes" {
                    key = format!("attribute({})", name.split(' ').next().unwrap());
                } else if name.starts_with("NVML_FI_") {
                    key = format!("field({})", values.remove(0));
                    code = values.remove(0).as_u64().unwrap();
                }
                let texts: Vec<String> =
                    values.iter().map(|v| v.to_string().replace('"', "")).collect();
                sandbox = sandbox.answering(&key, code, &texts.join("\t"));
            }
        }
        sandbox
    }

    /// Makes the simulated CUDA or NVML give this result code and these tab-separated values.
    pub fn answering(self, key: &str, code: u64, values: &str) -> Self {
        let path = self.path("answers");
        let mut file = std::fs::File::options().create(true).append(true).open(&path).unwrap();
        writeln!(file, "{key}\t{code}\t{values}").unwrap();
        self.set("SIM_ANSWERS", path)
    }

    /// Gives the healthy answer to each query that the recorded H100 was not asked.
    pub fn with_every_reading(mut self) -> Self {
        for (call, values) in [
            ("GetSerial", "1654123456789"),
            ("GetBoardPartNumber", "692-2G520-0200-000"),
            ("GetVbiosVersion", "96.00.99.00.01"),
            ("GetModuleId", "3"),
            ("GetVirtualizationMode", "0"),
            ("GetGpuMaxPcieLinkGeneration", "5"),
            ("ValidateInforom", "0"),
            ("GetSramEccErrorStatus", "0"),
            ("GetRepairStatus", "0\t0"),
            ("GetUnrepairableMemoryFlag_v1", "0"),
        ] {
            self = self.answering(&format!("nvmlDevice{call}"), 0, values);
        }
        self
    }

    pub fn with_cublas(self) -> Self {
        self.with_library(
            &sim::cuda(),
            &["libcublasLt.so.11", "libcublasLt.so.12", "libcublasLt.so.13"],
        )
    }

    /// Adds a tiny card that has every number type and kernel.
    pub fn with_hopper(self) -> Self {
        self.with_cuda().set("SIM_CAPABILITY", "90").set("SIM_CUDA_VERSION", "12040")
    }

    /// Adds a simulated HIP under the newest library name, so that it wins over a real one.
    pub fn with_hip(self, release: u32) -> Self {
        self.with_library(&sim::hip(release), &["libamdhip64.so.7"]).unset("ROCR_VISIBLE_DEVICES")
    }

    pub fn with_hiprtc(self) -> Self {
        self.with_library(&sim::hiprtc(), &["libhiprtc.so.7"])
    }

    pub fn with_level_zero(self) -> Option<Self> {
        Some(
            self.with_library(&sim::level_zero()?, &["libze_loader.so.1"])
                .unset("ZE_AFFINITY_MASK"),
        )
    }

    pub fn with_lavapipe(self) -> Option<Self> {
        let names = [format!("lvp_icd.{}.json", std::env::consts::ARCH), "lvp_icd.json".to_owned()];
        let manifest =
            needs("lavapipe", names.map(|name| Path::new("/usr/share/vulkan/icd.d").join(name)))?;
        std::fs::copy(manifest, self.path("lavapipe.json")).unwrap();
        let path = self.path("lavapipe.json");
        Some(self.set("VK_ICD_FILENAMES", path))
    }

    /// Adds the lavapipe that `.ci/run` names. Debian 12's is too old for cooperative matrices.
    pub fn with_new_lavapipe(self) -> Option<Self> {
        let named = std::env::var_os("DEVTOOL_NEW_LAVAPIPE");
        let manifest = needs("DEVTOOL_NEW_LAVAPIPE to name the manifest of lavapipe 26", named)?;
        Some(self.set("VK_ICD_FILENAMES", manifest))
    }

    pub fn with_pocl(self) -> Option<Self> {
        std::fs::copy(needs("PoCL", ["/etc/OpenCL/vendors/pocl.icd"])?, self.path("lib/pocl.icd"))
            .unwrap();
        Some(self.set("POCL_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("pocl")))
    }

    /// Adds Mesa's OpenCL, on its software device.
    pub fn with_rusticl(self) -> Option<Self> {
        let manifest = needs("Rusticl (mesa-opencl-icd)", ["/etc/OpenCL/vendors/rusticl.icd"])?;
        std::fs::copy(manifest, self.path("lib/rusticl.icd")).unwrap();
        // Mesa 22 reads the first of these, and later releases the second.
        Some(self.set("LP_CL", "1").set("RUSTICL_ENABLE", "llvmpipe"))
    }

    /// Adds files under `DEVTOOL_SYSROOT`. Contents that start with `->` make a link.
    pub fn with_tree(self, files: &[(&str, &str)]) -> Self {
        for (name, contents) in files {
            let path = self.write(&format!("root/{name}"), contents);
            if let Some(target) = contents.strip_prefix("->") {
                std::fs::remove_file(&path).unwrap();
                symlink(target, path).unwrap();
            }
        }
        let root = self.path("root");
        self.set("DEVTOOL_SYSROOT", root)
    }

    /// Adds a display controller on the PCI bus, with further files of its own.
    pub fn with_bus_card(self, address: &str, vendor: &str, files: &[(&str, &str)]) -> Self {
        let files = [&[("class", "0x030200"), ("vendor", vendor)], files].concat();
        files.iter().fold(self, |sandbox, (name, text)| {
            sandbox.with_tree(&[(&format!("sys/bus/pci/devices/{address}/{name}"), text)])
        })
    }

    /// Puts a PCI function behind these bridges, the host bridge first.
    pub fn with_function(self, bridges: &str, address: &str, files: &[(&str, &str)]) -> Self {
        let real = format!("devices/{bridges}/{address}");
        let link = format!("->../../../{real}");
        let mut sandbox = self.with_tree(&[(&format!("sys/bus/pci/devices/{address}"), &link)]);
        for (name, text) in files {
            sandbox = sandbox.with_tree(&[(&format!("sys/{real}/{name}"), text)]);
        }
        sandbox
    }

    /// Returns the lines that the simulated drivers logged with this label.
    pub fn logged(&self, label: &str) -> Vec<String> {
        self.read("sim.log")
            .lines()
            .filter_map(|line| line.strip_prefix(label))
            .map(str::to_owned)
            .collect()
    }

    #[track_caller]
    pub fn assert_driver_is_content(&self) {
        assert_eq!([self.logged("violation: "), self.logged("leak: ")].concat(), [""; 0]);
    }

    /// Returns the `proc` directories of the living processes that were started in this sandbox.
    pub fn processes(&self) -> Vec<PathBuf> {
        let home = self.path("").canonicalize().unwrap();
        let is_ours =
            |process: &PathBuf| process.join("cwd").read_link().is_ok_and(|at| at == home);
        std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
            .filter(is_ours)
            .collect()
    }

    #[track_caller]
    pub fn assert_no_process_is_left(&self) {
        eventually("every process ending", || self.processes().is_empty());
    }
}
