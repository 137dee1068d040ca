//! The kernels and launch shapes that the tuner chooses from.

use crate::device::kernel::{CacheLevel, Kernel, MemoryOp, QUAD_BYTES};
use crate::device::number::Number;

/// The function whose multiplier is a 64-bit argument.
pub(super) const BY_ARGUMENT: &str = "arithmetic_f64_by_argument_x1";

/// One way to launch a kernel through OpenCL.
#[derive(Clone)]
pub(super) struct OpenClShape {
    pub function: String,
    /// The number of work-items in a group.
    pub group: u64,
    /// The number of groups for each compute unit. With `None`, each group gets one tile of the
    /// buffer, and with 0 there is a single group.
    pub groups_per_unit: Option<u64>,
    /// The 16-byte vectors that a work-item takes of a tile, or the lanes that it holds.
    pub width: u64,
    pub chains: u32,
}

/// Returns the shapes for a GPU, in which neighbouring work-items touch neighbouring memory.
pub(super) fn tiles(kernel: Kernel) -> Vec<OpenClShape> {
    let name = kernel.name();
    match kernel {
        Kernel::Memory(MemoryOp::Read) => vec![
            tiled_memory(name, "summed", 4, 256, Some(8)),
            tiled_memory(name, "summed", 4, 256, Some(32)),
            tiled_memory(name, "summed", 8, 256, Some(12)),
            tiled_memory(name, "summed", 4, 64, Some(4)),
        ],
        Kernel::Memory(MemoryOp::Write | MemoryOp::Copy | MemoryOp::Triad) => vec![
            tiled_memory(name, "stored", 1, 256, None),
            tiled_memory(name, "stored", 1, 64, None),
            tiled_memory(name, "stored", 4, 256, None),
            tiled_memory(name, "streamed", 4, 256, None),
            tiled_memory(name, "stored", 4, 256, Some(8)),
        ],
        Kernel::Arithmetic(_) | Kernel::Squares => {
            let mut shapes = vec![
                tiled_arithmetic(name, 1, 256, 24),
                tiled_arithmetic(name, 2, 256, 24),
                tiled_arithmetic(name, 2, 64, 16),
            ];
            if kernel == Kernel::Arithmetic(Number::F64) {
                shapes.push(OpenClShape {
                    function: BY_ARGUMENT.to_owned(),
                    ..tiled_arithmetic(name, 1, 256, 24)
                });
            }
            shapes
        }
        Kernel::Reread(CacheLevel::First | CacheLevel::Outer) => {
            [(256, 4), (128, 4), (64, 4), (256, 8)]
                .map(|(group, loads)| reread(group, loads, 2048 / group))
                .into()
        }
        Kernel::Reread(CacheLevel::Shared) => vec![shared_reread(8), shared_reread(24)],
        Kernel::Fill(_) | Kernel::Check(_) => vec![walk(name, 256, 8), walk(name, 64, 8)],
        Kernel::Chase | Kernel::Tensor(_) => Vec::new(),
    }
}

/// Returns the shapes for a CPU, in which each work-item is a group by itself, and walks long runs
/// with wide vectors.
pub(super) fn runs(kernel: Kernel) -> Vec<OpenClShape> {
    let name = kernel.name();
    match kernel {
        Kernel::Memory(MemoryOp::Read) => {
            vec![run_memory(name, "summed", 4), run_memory(name, "summed", 16)]
        }
        Kernel::Memory(MemoryOp::Write) => {
            vec![run_memory(name, "streamed", 1), run_memory(name, "stored", 4)]
        }
        Kernel::Memory(MemoryOp::Copy) => {
            vec![run_memory(name, "streamed", 4), run_memory(name, "stored", 4)]
        }
        Kernel::Memory(MemoryOp::Triad) => {
            vec![run_memory(name, "streamed", 2), run_memory(name, "streamed", 4)]
        }
        Kernel::Arithmetic(_) | Kernel::Squares => {
            [8, 16, 4].map(|width| run_arithmetic(name, width)).into()
        }
        Kernel::Reread(CacheLevel::First | CacheLevel::Outer) => vec![reread(1, 8, 16)],
        Kernel::Reread(CacheLevel::Shared) => vec![shared_reread(2)],
        Kernel::Fill(_) | Kernel::Check(_) => vec![walk(name, 1, 16)],
        Kernel::Chase | Kernel::Tensor(_) => Vec::new(),
    }
}

/// Returns a GPU's shape for a memory kernel. `sink` names what the function does with its values.
fn tiled_memory(
    name: &str,
    sink: &str,
    width: u64,
    group: u64,
    groups_per_unit: Option<u64>,
) -> OpenClShape {
    OpenClShape {
        function: format!("{name}_{sink}_tile_x{width}"),
        group,
        groups_per_unit,
        width,
        chains: 0,
    }
}

fn tiled_arithmetic(name: &str, width: u64, group: u64, groups_per_unit: u64) -> OpenClShape {
    OpenClShape {
        width,
        chains: 8,
        ..walk(&format!("arithmetic_{name}_x{width}"), group, groups_per_unit)
    }
}

/// Returns a CPU's shape for a memory kernel. `sink` names what the function does with its values.
fn run_memory(name: &str, sink: &str, streams: u32) -> OpenClShape {
    walk(&format!("{name}_{sink}_run_x{streams}"), 1, 16)
}

fn run_arithmetic(name: &str, width: u64) -> OpenClShape {
    OpenClShape { width, chains: 12, ..walk(&format!("arithmetic_{name}_x{width}"), 1, 16) }
}

fn walk(function: &str, group: u64, groups_per_unit: u64) -> OpenClShape {
    OpenClShape { group, groups_per_unit: Some(groups_per_unit), ..one_item(function) }
}

fn reread(group: u64, loads: u32, groups_per_unit: u64) -> OpenClShape {
    OpenClShape { chains: loads, ..walk(&format!("reread_x{loads}"), group, groups_per_unit) }
}

fn shared_reread(groups_per_unit: u64) -> OpenClShape {
    OpenClShape { chains: 4, ..walk("reread_shared", 256, groups_per_unit) }
}

pub(super) fn one_item(function: &str) -> OpenClShape {
    OpenClShape {
        function: function.to_owned(),
        group: 1,
        groups_per_unit: Some(0),
        width: 1,
        chains: 0,
    }
}

impl OpenClShape {
    pub fn describe(&self) -> String {
        let grid = match self.groups_per_unit {
            Some(0) => return "one work-item".to_owned(),
            Some(groups) => format!("{groups} per unit"),
            None => "one tile each".to_owned(),
        };
        format!("{}, groups of {}, {grid}", self.function, self.group)
    }

    /// Returns the number of words that one work-item stores, for a kernel that fills no buffer.
    pub fn lanes_per_item(&self, kernel: Kernel) -> u64 {
        match kernel {
            Kernel::Arithmetic(_) | Kernel::Squares => self.width,
            Kernel::Check(_) => 4,
            Kernel::Memory(_)
            | Kernel::Chase
            | Kernel::Tensor(_)
            | Kernel::Reread(_)
            | Kernel::Fill(_) => 1,
        }
    }

    /// Returns whether this shape can run the kernel over a buffer of this size.
    pub fn suits(&self, kernel: Kernel, bytes: u64) -> bool {
        if !matches!(kernel, Kernel::Reread(_)) {
            return true;
        }
        let tile_bytes = QUAD_BYTES * self.group * u64::from(self.chains);
        bytes > 0 && bytes.is_multiple_of(tile_bytes)
    }

    /// Returns the number of work-items to launch.
    pub fn items(&self, bytes: u64, units: u64) -> u64 {
        let groups = match self.groups_per_unit {
            Some(groups) => groups * units,
            None => bytes.div_ceil(QUAD_BYTES * self.width * self.group),
        };
        // Some drivers count work-items in 32 bits; the kernels stride over whatever is left.
        groups.clamp(1, (1 << 28) / self.group) * self.group
    }
}
