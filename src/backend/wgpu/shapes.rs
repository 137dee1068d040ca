//! The variants that the tuner chooses from.

use crate::device::kernel::{CacheLevel, Kernel, MemoryOp, Product, QUAD_BYTES, Variant};

/// The words that an invocation of an arithmetic kernel or a check leaves.
const WIDTH: u64 = 4;

/// Under the 65,535 groups a side that every API allows, and a divisor of every whole binding.
const MAX_GROUPS: u64 = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub group: u32,
    /// Vectors in flight, chains, or the side of a cooperative matrix.
    pub unroll: u32,
    /// `None` gives each group one tile of the binding.
    groups: Option<u32>,
}

const fn shape(group: u32, unroll: u32, groups: u32) -> Shape {
    Shape { group, unroll, groups: if groups == 0 { None } else { Some(groups) } }
}

pub(super) const ONE_INVOCATION: Shape = shape(1, 1, 1);

/// What shapes depend on. wgpu does not tell a card's size, so the grids span small and large cards.
#[derive(Clone, Copy)]
pub(super) struct Abilities {
    pub is_software: bool,
    pub subgroup: u32,
    /// The side of its square f16 matrices with f32 sums.
    pub matrix_side: Option<u32>,
}

pub(super) fn shapes(kernel: Kernel, adapter: Abilities) -> Vec<Shape> {
    let tensors = |grids: &[u32]| {
        let of_side = |side| grids.iter().map(move |groups| shape(adapter.subgroup, side, *groups));
        adapter.matrix_side.into_iter().flat_map(of_side).collect()
    };
    match (kernel, adapter.is_software) {
        (Kernel::Chase, _) => vec![ONE_INVOCATION],
        (Kernel::Memory(MemoryOp::Read), false) => {
            vec![shape(256, 4, 1024), shape(256, 4, 4096), shape(256, 8, 2048), shape(128, 4, 512)]
        }
        (Kernel::Arithmetic(_) | Kernel::Squares, false) => {
            vec![shape(256, 2, 4096), shape(256, 4, 4096), shape(128, 2, 1024)]
        }
        (Kernel::Memory(MemoryOp::Write | MemoryOp::Copy | MemoryOp::Triad), false) => vec![
            shape(256, 1, 0),
            shape(256, 4, 0),
            shape(64, 4, 0),
            shape(1024, 1, 0),
            shape(256, 4, 1024),
        ],
        (Kernel::Arithmetic(_) | Kernel::Squares, true) => vec![shape(64, 3, 64), shape(64, 2, 64)],
        (Kernel::Memory(_), true) => vec![shape(8, 16, 256), shape(16, 16, 256)],
        (Kernel::Tensor(_), false) => tensors(&[4096, 1024, 16_384]),
        (Kernel::Tensor(_), true) => tensors(&[64]),
        (Kernel::Reread(CacheLevel::First | CacheLevel::Outer), false) => {
            vec![shape(256, 4, 4096), shape(256, 4, 1024), shape(128, 4, 8192), shape(64, 4, 8192)]
        }
        (Kernel::Reread(CacheLevel::First | CacheLevel::Outer), true) => vec![shape(8, 16, 64)],
        (Kernel::Reread(CacheLevel::Shared), false) => {
            vec![shape(256, 4, 4096), shape(256, 4, 1024)]
        }
        (Kernel::Reread(CacheLevel::Shared), true) => vec![shape(64, 16, 16)],
        (Kernel::Fill(_) | Kernel::Check(_), false) => vec![shape(128, 1, 2048)],
        (Kernel::Fill(_) | Kernel::Check(_), true) => vec![shape(16, 1, 256)],
    }
}

impl Shape {
    fn tile_bytes(&self) -> u64 {
        QUAD_BYTES * u64::from(self.group * self.unroll)
    }

    /// Whether it can run over a buffer of this size.
    pub fn suits(&self, kernel: Kernel, bytes: u64, binding_bytes: u64) -> bool {
        let is_whole_tiles = bytes > 0 && bytes.is_multiple_of(self.tile_bytes());
        !matches!(kernel, Kernel::Reread(_)) || (is_whole_tiles && bytes <= binding_bytes)
    }

    pub fn groups(&self, binding_bytes: u64) -> u32 {
        let covering = binding_bytes.div_ceil(self.tile_bytes());
        self.groups.unwrap_or(covering.clamp(1, MAX_GROUPS) as u32)
    }

    pub fn variant(&self, kernel: Kernel) -> Variant {
        let (group, unroll) = (self.group, self.unroll);
        let groups =
            self.groups.map_or("one tile each".to_owned(), |groups| format!("{groups} groups"));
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
