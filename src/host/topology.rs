//! The cores that this process may use, and their caches.

use std::collections::BTreeSet;

use crate::device::{Cache, CoreClass};

/// One hardware thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Core {
    /// The operating system's number for this hardware thread.
    pub id: usize,
    /// The number of the physical core, which its hardware threads share.
    pub physical: usize,
    pub node: u32,
    /// The kind of core, where 0 is the fastest.
    pub class: u8,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Topology {
    pub cores: Vec<Core>,
    pub caches: Vec<Cache>,
    pub cache_line_bytes: Option<u32>,
    pub max_clock_hz: Option<u64>,
    pub installed_threads: Option<u32>,
    pub installed_nodes: usize,
}

impl Topology {
    pub fn physical_cores(&self) -> u32 {
        self.cores.iter().map(|core| core.physical).collect::<BTreeSet<_>>().len() as u32
    }

    pub fn nodes(&self) -> u32 {
        self.cores.iter().map(|core| core.node).collect::<BTreeSet<_>>().len() as u32
    }

    pub fn classes(&self) -> Vec<CoreClass> {
        let classes: BTreeSet<u8> = self.cores.iter().map(|core| core.class).collect();
        if classes.len() < 2 {
            return Vec::new();
        }
        let mut described = Vec::new();
        for (rank, class) in classes.iter().enumerate() {
            let name = if rank == 0 {
                "performance"
            } else if rank + 1 == classes.len() {
                "efficiency"
            } else {
                "middle"
            };
            let threads = self.cores.iter().filter(|core| core.class == *class).count() as u32;
            described.push(CoreClass { name: name.to_owned(), threads });
        }
        described
    }

    pub(super) fn add_caches(&mut self, level: u8, size_bytes: u64, count: u32) {
        let same = self
            .caches
            .iter_mut()
            .find(|cache| cache.level == Some(level) && cache.size_bytes == size_bytes);
        match same {
            Some(cache) => cache.count += count,
            None => self.caches.push(Cache { level: Some(level), size_bytes, count }),
        }
    }
}
