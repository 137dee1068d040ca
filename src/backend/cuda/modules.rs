//! The table of embedded kernel modules. `.ci/ptx.py` reads it too, to make and check the PTX.

use std::ops::RangeInclusive;

use crate::error::{Error, Result};

/// The major and minor number of a compute capability, a CUDA version or a PTX version.
pub(super) type Version = (u32, u32);

/// The upper end of a range that includes all later cards.
const ON: Version = (99, 9);

pub(super) struct Module {
    /// The PTX, which is made from the file of `simt/kernels` that the entry's comment names.
    pub ptx: &'static str,
    /// The compute capabilities that can run the module.
    cards: &'static [RangeInclusive<Version>],
    /// The module's PTX version. A driver refuses a version that is newer than itself.
    ptx_version: Version,
}

impl Module {
    fn runs_on(&self, capability: Version) -> bool {
        self.cards.iter().any(|cards| cards.contains(&capability))
    }
}

/// All embedded modules. If several have a kernel, the first one that the card and the driver can
/// run is used.
pub(super) static MODULES: &[Module] = &[
    // base.cu
    Module { ptx: include_str!("ptx/base.ptx"), cards: &[(5, 0)..=ON], ptx_version: (7, 0) },
    // half.cu
    Module { ptx: include_str!("ptx/half.ptx"), cards: &[(5, 3)..=ON], ptx_version: (7, 0) },
    // f64.cu
    Module { ptx: include_str!("ptx/f64.ptx"), cards: &[(5, 0)..=ON], ptx_version: (7, 0) },
    // squares.cu
    Module { ptx: include_str!("ptx/squares.ptx"), cards: &[(5, 0)..=ON], ptx_version: (7, 0) },
    // cache.cu
    Module { ptx: include_str!("ptx/cache.ptx"), cards: &[(5, 0)..=ON], ptx_version: (7, 0) },
    // pattern.cu
    Module { ptx: include_str!("ptx/pattern.ptx"), cards: &[(5, 0)..=ON], ptx_version: (7, 0) },
    // blackwell.cu -DHAS_I8=1
    Module {
        ptx: include_str!("ptx/tensor100a.ptx"),
        cards: &[(10, 0)..=(10, 0)],
        ptx_version: (8, 6),
    },
    // blackwell.cu -DHAS_I8=0
    Module {
        ptx: include_str!("ptx/tensor100f.ptx"),
        cards: &[(10, 0)..=(10, 9)],
        ptx_version: (8, 8),
    },
    // tensor.cu -DLEVEL=90
    Module {
        ptx: include_str!("ptx/tensor90.ptx"),
        cards: &[(9, 0)..=(9, 0)],
        ptx_version: (8, 0),
    },
    // tensor.cu -DLEVEL=80
    Module { ptx: include_str!("ptx/tensor80.ptx"), cards: &[(8, 0)..=ON], ptx_version: (7, 0) },
    // tensor.cu -DLEVEL=75
    Module {
        ptx: include_str!("ptx/tensor75.ptx"),
        cards: &[(7, 5)..=(7, 5)],
        ptx_version: (7, 0),
    },
    // On the cards between these ranges, this PTX becomes f16 instructions and would not measure
    // f8.
    // tensor.cu -DLEVEL=89
    Module {
        ptx: include_str!("ptx/tensor89.ptx"),
        cards: &[(8, 9)..=(8, 9), (12, 0)..=(12, 9)],
        ptx_version: (8, 4),
    },
];

/// Returns the index in [`MODULES`] of the module that gives this card a function. An unknown
/// capability or CUDA version rules out no module, and the driver may then refuse it.
pub(super) fn find(
    function: &str,
    capability: Option<Version>,
    cuda: Option<Version>,
) -> Result<usize> {
    let entry = format!(".entry {function}(");
    let mut wanted_cards = Vec::new();
    let mut wanted_cuda = None;
    for (index, module) in MODULES.iter().enumerate() {
        if !module.ptx.contains(&entry) {
            continue;
        }
        let min_cuda = min_cuda(module.ptx_version);
        if capability.is_some_and(|capability| !module.runs_on(capability)) {
            wanted_cards.extend(module.cards);
        } else if cuda.is_some_and(|cuda| cuda < min_cuda) {
            wanted_cuda.get_or_insert(min_cuda);
        } else {
            return Ok(index);
        }
    }
    if let Some((major, minor)) = wanted_cuda {
        return Err(Error::unavailable(format!(
            "this kernel needs a driver for CUDA {major}.{minor}"
        )));
    }
    wanted_cards.sort_by_key(|cards| cards.start());
    let names: Vec<String> = wanted_cards.into_iter().map(describe).collect();
    if names.is_empty() {
        return Err(Error::unsupported(format!("devtool has no CUDA kernel {function}")));
    }
    Err(Error::unsupported(format!("this kernel needs compute capability {}", names.join(", or "))))
}

/// Returns the oldest CUDA version that reads a PTX version. PTX 7.4 came with CUDA 11.4, 8.0 with
/// 12.0, and so on. CUDA 12.6 brought no PTX version of its own.
fn min_cuda(ptx: Version) -> Version {
    match ptx {
        (8, minor @ 6..) => (12, minor + 1),
        (major, minor) => (major + 4, minor),
    }
}

fn describe(cards: &RangeInclusive<Version>) -> String {
    let (major, minor) = *cards.start();
    match *cards.end() {
        ON => format!("{major}.{minor} or later"),
        last if last == (major, minor) => format!("{major}.{minor}"),
        _ => format!("{major}.x"),
    }
}

/// Returns the reason why a function cannot reach a card's ceiling, if there is one.
pub(super) fn caveat(function: &str, capability: Version) -> Option<&'static str> {
    if !function.starts_with("warp_") || function == "warp_f64" {
        return None;
    }
    let (major, minor) = capability;
    match major {
        // Only the first chip of this family has tcgen05 for i8.
        10 if minor > 0 && function == "warp_i8" => None,
        9 => Some("mma.sync cannot reach Hopper's ceiling; wgmma needs a driver for CUDA 12.0"),
        10 => Some(
            "mma.sync cannot reach Blackwell's ceiling; tcgen05 needs a driver for CUDA 12.9 that \
             takes devtool's kernel",
        ),
        11 => Some(
            "mma.sync cannot reach this card's ceiling, and devtool has no tcgen05 kernel for it; \
             the matrix tests show what the vendor's library gets",
        ),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::hash;

    /// Returns a checksum of the module that gives an H100 this function, without its first line.
    fn checksum(function: &str) -> u64 {
        let index = find(function, Some((9, 0)), Some((13, 0))).unwrap();
        let (_, body) = MODULES[index].ptx.split_once('\n').unwrap();
        body.bytes().fold(0, |sum, byte| hash(sum ^ u64::from(byte)))
    }

    /// The manual says that these modules have run on an H100. After a change, run `tests/hardware`
    /// on a card, or else correct the manual.
    #[test]
    fn the_ptx_is_what_ran_on_a_real_card() {
        assert_eq!(
            ["mark", "arithmetic_f16"].map(checksum),
            [0x4ec8_07c8_0cc3_c961, 0x6d15_8d20_c103_5e05]
        );
    }
}
