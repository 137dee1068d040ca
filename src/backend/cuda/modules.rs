//! The table of embedded kernel modules. `.ci/ptx.py` reads it too, to make and check the PTX.

use std::ops::RangeInclusive;

use crate::error::{Error, Result};

/// A compute capability or a PTX version: major and minor.
pub(super) type Version = (u32, u32);

/// The end of a range of cards that has none.
const ON: Version = (99, 9);

pub(super) struct Module {
    /// Made from the file of `simt/kernels` that the entry's comment names.
    pub ptx: &'static str,
    cards: &'static [RangeInclusive<Version>],
    /// A driver refuses a PTX version newer than itself.
    ptx_version: Version,
}

/// Where several have a kernel, the first that the card and the driver can run is used.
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
    // On the cards between these, it becomes f16 instructions, and would not measure f8.
    // tensor.cu -DLEVEL=89
    Module {
        ptx: include_str!("ptx/tensor89.ptx"),
        cards: &[(8, 9)..=(8, 9), (12, 0)..=(12, 9)],
        ptx_version: (8, 4),
    },
];

/// The place in [`MODULES`] of the module that gives this card a function. What is unknown is left
/// for the driver to refuse.
pub(super) fn find(
    function: &str,
    capability: Option<Version>,
    cuda: Option<Version>,
) -> Result<usize> {
    let entry = format!(".entry {function}(");
    let (mut wanted_cards, mut wanted_cuda) = (Vec::new(), None);
    for (place, module) in MODULES.iter().enumerate().filter(|(_, m)| m.ptx.contains(&entry)) {
        let first_cuda = first_cuda(module.ptx_version);
        if capability.is_some_and(|card| !module.cards.iter().any(|cards| cards.contains(&card))) {
            wanted_cards.extend(module.cards);
        } else if cuda.is_some_and(|cuda| cuda < first_cuda) {
            wanted_cuda.get_or_insert(first_cuda);
        } else {
            return Ok(place);
        }
    }
    if let Some((major, minor)) = wanted_cuda {
        return Err(Error::unavailable(format!(
            "this kernel needs a driver for CUDA {major}.{minor}"
        )));
    }
    wanted_cards.sort_by_key(|cards| cards.start());
    let names: Vec<String> = wanted_cards.into_iter().map(describe).collect();
    Err(Error::unsupported(match &names[..] {
        [] => format!("devtool has no CUDA kernel {function}"),
        _ => format!("this kernel needs compute capability {}", names.join(", or ")),
    }))
}

/// PTX 7.4 came with CUDA 11.4, 8.0 with 12.0, and so on. CUDA 12.6 brought no version of its own.
fn first_cuda(ptx: Version) -> Version {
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

/// Why a function cannot reach a card's ceiling.
pub(super) fn caveat(function: &str, capability: Version) -> Option<&'static str> {
    if !function.starts_with("warp_") || function == "warp_f64" {
        return None;
    }
    match capability.0 {
        // Of its family, only the first chip has tcgen05 for i8.
        10 if capability.1 > 0 && function == "warp_i8" => None,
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

    /// The manual says that these have run on an H100. After a change, run `tests/hardware` on a
    /// card, or else correct the manual.
    #[test]
    fn the_ptx_is_what_ran_on_a_real_card() {
        let checksum = |function| {
            let ptx = MODULES[find(function, Some((9, 0)), Some((13, 0))).unwrap()].ptx;
            let body = ptx.split_once('\n').unwrap().1;
            body.bytes().fold(0, |sum, byte| hash(sum ^ u64::from(byte)))
        };
        assert_eq!(
            ["mark", "arithmetic_f16"].map(checksum),
            [0x4ec8_07c8_0cc3_c961, 0x6d15_8d20_c103_5e05]
        );
    }
}
