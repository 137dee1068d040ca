//! The variants that the tuner chooses from.

use crate::device::kernel::{CacheLevel, Kernel, MemoryOp, Product, QUAD_BYTES, Variant};

/// The number of words that one invocation of an arithmetic kernel or a check stores.
const WIDTH: u64 = 4;

/// The maximum number of groups in a dispatch. It is below the 65,535 that every API allows in one
/// dimension, and it divides every whole binding.
const MAX_GROUPS: u64 = 1 << 15;

/// One way to launch a kernel through wgpu.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct WgpuShape {
    /// The number of invocations in a group.
    pub group: u32,
    /// The number of vectors in flight, the number of chains, or the side of a cooperative matrix.
    pub unroll: u32,
    /// The number of groups. With `None`, each group gets one tile of the binding.
    groups: Option<u32>,
}

/// Returns a shape with a fixed number of groups.
const fn shape(group: u32, unroll: u32, groups: u32) -> WgpuShape {
    WgpuShape { group, unroll, groups: Some(groups) }
}

/// Returns a shape in which each group has one tile of the binding.
const fn tiled(group: u32, unroll: u32) -> WgpuShape {
    WgpuShape { group, unroll, groups: None }
}

pub(super) const ONE_INVOCATION: WgpuShape = shape(1, 1, 1);

/// The facts about an adapter that shapes depend on. wgpu does not report a card's size, so the
/// shapes span small and large cards.
#[derive(Clone, Copy)]
pub(super) struct Abilities {
    pub is_software: bool,
    pub subgroup: u32,
    /// The side of the adapter's square f16 matrices with f32 sums, if it has any.
    pub matrix_side: Option<u32>,
}

/// Returns the shapes for a kernel on this adapter. A variant's id is an index into this list.
pub(super) fn shapes(kernel: Kernel, adapter: Abilities) -> Vec<WgpuShape> {
    if adapter.is_software {
        software_shapes(kernel, adapter)
    } else {
        card_shapes(kernel, adapter)
    }
}

fn card_shapes(kernel: Kernel, adapter: Abilities) -> Vec<WgpuShape> {
    match kernel {
        Kernel::Chase => vec![ONE_INVOCATION],
        Kernel::Memory(MemoryOp::Read) => {
            vec![shape(256, 4, 1024), shape(256, 4, 4096), shape(256, 8, 2048), shape(128, 4, 512)]
        }
        Kernel::Memory(MemoryOp::Write | MemoryOp::Copy | MemoryOp::Triad) => {
            vec![tiled(256, 1), tiled(256, 4), tiled(64, 4), tiled(1024, 1), shape(256, 4, 1024)]
        }
        Kernel::Arithmetic(_) | Kernel::Squares => {
            vec![shape(256, 2, 4096), shape(256, 4, 4096), shape(128, 2, 1024)]
        }
        Kernel::Tensor(_) => tensors(adapter, &[4096, 1024, 16_384]),
        Kernel::Reread(CacheLevel::First | CacheLevel::Outer) => {
            vec![shape(256, 4, 4096), shape(256, 4, 1024), shape(128, 4, 8192), shape(64, 4, 8192)]
        }
        Kernel::Reread(CacheLevel::Shared) => vec![shape(256, 4, 4096), shape(256, 4, 1024)],
        Kernel::Fill(_) | Kernel::Check(_) => vec![shape(128, 1, 2048)],
    }
}

fn software_shapes(kernel: Kernel, adapter: Abilities) -> Vec<WgpuShape> {
    match kernel {
        Kernel::Chase => vec![ONE_INVOCATION],
        Kernel::Memory(_) => vec![shape(8, 16, 256), shape(16, 16, 256)],
        Kernel::Arithmetic(_) | Kernel::Squares => vec![shape(64, 3, 64), shape(64, 2, 64)],
        Kernel::Tensor(_) => tensors(adapter, &[64]),
        Kernel::Reread(CacheLevel::First | CacheLevel::Outer) => vec![shape(8, 16, 64)],
        Kernel::Reread(CacheLevel::Shared) => vec![shape(64, 16, 16)],
        Kernel::Fill(_) | Kernel::Check(_) => vec![shape(16, 1, 256)],
    }
}

/// Returns a matrix shape for each number of groups, or none if the adapter has no matrices.
fn tensors(adapter: Abilities, group_counts: &[u32]) -> Vec<WgpuShape> {
    let Some(side) = adapter.matrix_side else { return Vec::new() };
    group_counts.iter().map(|groups| shape(adapter.subgroup, side, *groups)).collect()
}

impl WgpuShape {
    fn tile_bytes(&self) -> u64 {
        QUAD_BYTES * u64::from(self.group * self.unroll)
    }

    /// Returns whether this shape can run the kernel over a buffer of this size.
    pub fn suits(&self, kernel: Kernel, bytes: u64, binding_bytes: u64) -> bool {
        if !matches!(kernel, Kernel::Reread(_)) {
            return true;
        }
        let is_whole_tiles = bytes > 0 && bytes.is_multiple_of(self.tile_bytes());
        is_whole_tiles && bytes <= binding_bytes
    }

    /// Returns the number of groups to dispatch over a binding of this size.
    pub fn groups(&self, binding_bytes: u64) -> u32 {
        let covering = binding_bytes.div_ceil(self.tile_bytes());
        self.groups.unwrap_or(covering.clamp(1, MAX_GROUPS) as u32)
    }

    pub fn variant(&self, kernel: Kernel) -> Variant {
        let group = self.group;
        let unroll = self.unroll;
        let groups = match self.groups {
            Some(groups) => format!("{groups} groups"),
            None => "one tile each".to_owned(),
        };
        let mut variant = Variant {
            name: format!("vec4 x{unroll}, groups of {group}, {groups}"),
            lanes: u64::from(self.groups(0) * group),
            chains: unroll,
            ..Variant::default()
        };
        match kernel {
            Kernel::Chase => variant.name = "one invocation".to_owned(),
            Kernel::Arithmetic(_) | Kernel::Squares | Kernel::Check(_) => variant.lanes *= WIDTH,
            Kernel::Tensor(_) => {
                let side = u64::from(unroll);
                variant.name = format!("cooperative {side} x {side}, groups of {group}, {groups}");
                variant.lanes = u64::from(self.groups(0)) * 4 * side * side;
                variant.product = Product { rows: 2 * side, columns: 2 * side, depth: side };
            }
            Kernel::Memory(_) | Kernel::Reread(_) | Kernel::Fill(_) => {}
        }
        variant
    }
}
