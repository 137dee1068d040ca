//! The launch shapes that the tuner chooses from.

use self::Flavour::{Blocks, ByArgument, Plain, Streaming, WarpGroups};
use crate::device::kernel::{CacheLevel, Kernel, MemoryOp, Product, QUAD_BYTES, Variant};
use crate::device::number::Number;
use crate::device::pattern::Formula;

// These constants must match the kernel sources.
const CHAINS: u32 = 8;
const TENSOR_ROW_BYTES: u64 = 256;
const TENSOR_ROWS: u64 = 64;
const TENSOR_COLUMNS: u64 = 128;
const BLOCKS_PER_WARP_PRODUCT: u32 = 4;
const PRODUCTS_PER_BLOCK: u64 = 4;
const BLOCK_SHARED_BYTES: u32 = (96 << 10) + 16;

/// The choice among the functions that implement one kernel.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flavour {
    Plain,
    /// The function tells the caches that the data will not be needed again.
    Streaming,
    /// The function takes its multiplier as a 64-bit argument.
    ByArgument,
    /// The function uses Hopper's `wgmma` in place of `mma.sync`.
    WarpGroups,
    /// The function uses Blackwell's `tcgen05`, where one thread multiplies for its whole block.
    Blocks,
}

/// The rule that gives the number of blocks in a launch.
#[derive(Clone, Copy)]
enum GridRule {
    /// Each block has one tile of the buffer.
    Covering,
    /// The launch has this many times the blocks that the card can run at once.
    Waves(u32),
    /// The launch has this many blocks for each compute unit.
    BlocksPerUnit(u32),
}

/// One way to launch a kernel through CUDA or HIP.
#[derive(Clone, Copy)]
pub(super) struct SimtShape {
    /// The number of threads in a block.
    pub block: u32,
    /// The number of 16-byte vectors that each thread takes of a tile.
    unroll: u32,
    pub flavour: Flavour,
    grid: GridRule,
}

const fn tiled(block: u32, unroll: u32, flavour: Flavour) -> SimtShape {
    SimtShape { block, unroll, flavour, grid: GridRule::Covering }
}

const fn striding(block: u32, unroll: u32, flavour: Flavour, waves: u32) -> SimtShape {
    SimtShape { block, unroll, flavour, grid: GridRule::Waves(waves) }
}

const fn tensor(flavour: Flavour, blocks: u32) -> SimtShape {
    SimtShape { block: 128, unroll: 1, flavour, grid: GridRule::BlocksPerUnit(blocks) }
}

/// The shapes for reads. Each thread stores a sum, so the grids stay small.
const READS: [SimtShape; 8] = [
    striding(256, 4, Plain, 1),
    striding(256, 4, Plain, 4),
    striding(256, 2, Plain, 2),
    striding(256, 8, Plain, 3),
    striding(512, 4, Plain, 2),
    striding(1024, 4, Plain, 1),
    striding(256, 4, Streaming, 1),
    striding(1024, 4, Streaming, 4),
];

const STORES: [SimtShape; 12] = [
    tiled(256, 1, Plain),
    tiled(128, 1, Plain),
    tiled(1024, 1, Plain),
    tiled(128, 2, Plain),
    tiled(512, 2, Plain),
    tiled(256, 4, Plain),
    tiled(512, 4, Plain),
    tiled(256, 1, Streaming),
    tiled(256, 4, Streaming),
    striding(256, 4, Plain, 1),
    striding(512, 2, Plain, 8),
    striding(1024, 4, Streaming, 2),
];

/// The shapes for arithmetic. The last two are only for f64.
const SUMS: [SimtShape; 5] = [
    striding(256, 1, Plain, 1),
    striding(256, 1, Plain, 4),
    striding(1024, 1, Plain, 2),
    striding(256, 1, ByArgument, 1),
    striding(256, 1, ByArgument, 4),
];

/// The shapes for the matrix units. A unit's tensor memory holds two of Blackwell's blocks.
const TENSORS: [SimtShape; 6] = [
    tensor(Blocks, 2),
    tensor(Blocks, 4),
    tensor(WarpGroups, 3),
    tensor(WarpGroups, 12),
    tensor(Plain, 3),
    tensor(Plain, 12),
];

/// The shapes for the first cache level. Small blocks have small tiles, which divide small buffers.
const FIRST_REREADS: [SimtShape; 5] = [
    striding(128, 4, Plain, 1),
    striding(64, 4, Plain, 1),
    striding(64, 8, Plain, 1),
    striding(256, 4, Plain, 1),
    striding(256, 8, Plain, 1),
];

const OUTER_REREADS: [SimtShape; 5] = [
    striding(256, 4, Plain, 1),
    striding(256, 8, Plain, 1),
    striding(512, 4, Plain, 1),
    striding(256, 1, Plain, 1),
    striding(1024, 1, Plain, 1),
];

/// Returns the shapes for a kernel. A variant's id is an index into this list.
pub(super) fn shapes(kernel: Kernel) -> &'static [SimtShape] {
    const ONE_THREAD: [SimtShape; 1] = [tiled(1, 1, Plain)];
    const SHARED_REREADS: [SimtShape; 2] = [striding(256, 4, Plain, 1), striding(256, 4, Plain, 4)];
    match kernel {
        Kernel::Memory(MemoryOp::Read) => &READS,
        Kernel::Memory(MemoryOp::Write | MemoryOp::Copy | MemoryOp::Triad) => &STORES,
        Kernel::Arithmetic(Number::F64) => &SUMS,
        Kernel::Arithmetic(_) | Kernel::Squares => &SUMS[..3],
        Kernel::Chase => &ONE_THREAD,
        // `wgmma` and `tcgen05` have no f64.
        Kernel::Tensor(Number::F64) => &TENSORS[4..],
        Kernel::Tensor(_) => &TENSORS,
        Kernel::Reread(CacheLevel::First) => &FIRST_REREADS,
        Kernel::Reread(CacheLevel::Outer) => &OUTER_REREADS,
        Kernel::Reread(CacheLevel::Shared) => &SHARED_REREADS,
        // The kernel leaves these out, since no test fills a buffer with them.
        Kernel::Fill(Formula::Triad | Formula::Written) => &[],
        Kernel::Fill(_) | Kernel::Check(_) => &SUMS[..1],
    }
}

/// The size of a card. It may be a guess, so it is used only to shape launches.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub units: u32,
    pub threads_per_unit: u32,
}

impl SimtShape {
    /// Returns the name of the function that this shape launches for a kernel.
    pub fn function(&self, kernel: Kernel) -> String {
        let name = kernel.name();
        let unroll = self.unroll;
        let suffix = match self.flavour {
            Streaming => "_streaming",
            ByArgument => "_by_argument",
            Plain | WarpGroups | Blocks => "",
        };
        match kernel {
            Kernel::Chase | Kernel::Fill(_) | Kernel::Check(_) => name.to_owned(),
            Kernel::Arithmetic(_) | Kernel::Squares => format!("arithmetic_{name}{suffix}"),
            Kernel::Memory(_) => format!("{name}_x{unroll}{suffix}"),
            Kernel::Tensor(_) if self.flavour == WarpGroups => format!("group_{name}"),
            Kernel::Tensor(_) if self.flavour == Blocks => format!("block_{name}"),
            Kernel::Tensor(_) => format!("warp_{name}"),
            Kernel::Reread(CacheLevel::First) => format!("{name}_l1_x{unroll}"),
            Kernel::Reread(CacheLevel::Outer) => format!("{name}_l2_x{unroll}"),
            Kernel::Reread(CacheLevel::Shared) => format!("{name}_shared"),
        }
    }

    fn describe(&self, kernel: Kernel) -> String {
        if kernel == Kernel::Chase {
            return "one thread".to_owned();
        }
        let grid = match self.grid {
            GridRule::Covering => "one tile each".to_owned(),
            GridRule::Waves(waves) => format!("{waves}x full card"),
            GridRule::BlocksPerUnit(blocks) => format!("{blocks} per unit"),
        };
        format!("{}, blocks of {}, {grid}", self.function(kernel), self.block)
    }

    /// Returns the bytes of shared memory that a launch must ask for.
    pub fn shared_bytes(&self) -> u32 {
        if self.flavour == Blocks { BLOCK_SHARED_BYTES } else { 0 }
    }

    fn tile_bytes(&self) -> u64 {
        QUAD_BYTES * u64::from(self.block * self.unroll)
    }

    /// Returns whether this shape can run the kernel over a buffer of this size.
    pub fn suits(&self, kernel: Kernel, bytes: u64) -> bool {
        if !matches!(kernel, Kernel::Reread(_)) {
            return true;
        }
        bytes > 0 && bytes.is_multiple_of(self.tile_bytes())
    }

    /// Returns the number of blocks to launch.
    pub fn grid(&self, kernel: Kernel, bytes: u64, card: Capacity) -> u32 {
        if kernel == Kernel::Chase {
            return 1;
        }
        let blocks = match self.grid {
            GridRule::Covering => bytes.div_ceil(self.tile_bytes()),
            GridRule::Waves(waves) => {
                let blocks_per_unit = (card.threads_per_unit / self.block).max(1);
                u64::from(card.units * blocks_per_unit * waves)
            }
            GridRule::BlocksPerUnit(blocks) if self.flavour == Blocks => {
                u64::from(card.units * blocks)
            }
            // The count is rounded down, since one block more would take a wave of its own.
            GridRule::BlocksPerUnit(blocks) => {
                let copies = (card.units * blocks / BLOCKS_PER_WARP_PRODUCT).max(1);
                u64::from(copies * BLOCKS_PER_WARP_PRODUCT)
            }
        };
        // HIP allows fewer than 2^32 threads; the kernels stride over whatever is left.
        blocks.clamp(1, u64::from(i32::MAX as u32 / self.block)) as u32
    }

    pub fn variant(&self, kernel: Kernel, card: Capacity) -> Variant {
        let blocks = u64::from(self.grid(kernel, 0, card));
        let lanes = blocks * u64::from(self.block);
        let mut variant = Variant { name: self.describe(kernel), lanes, ..Variant::default() };
        match kernel {
            Kernel::Arithmetic(number) => {
                if number == Number::F16 {
                    variant.lanes *= 2;
                }
                variant.chains = CHAINS;
            }
            Kernel::Tensor(number) => {
                let copies = match self.flavour {
                    Blocks => blocks * PRODUCTS_PER_BLOCK,
                    WarpGroups => blocks,
                    Plain | Streaming | ByArgument => blocks / u64::from(BLOCKS_PER_WARP_PRODUCT),
                };
                variant.lanes = copies * TENSOR_ROWS * TENSOR_COLUMNS;
                variant.product = Product {
                    rows: TENSOR_ROWS,
                    columns: TENSOR_COLUMNS,
                    depth: TENSOR_ROW_BYTES / number.bytes(),
                };
            }
            Kernel::Squares => variant.chains = CHAINS,
            Kernel::Reread(_) => variant.chains = self.unroll,
            Kernel::Check(_) => variant.lanes *= 4,
            Kernel::Memory(_) | Kernel::Chase | Kernel::Fill(_) => {}
        }
        variant
    }
}
