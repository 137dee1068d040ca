//! A block of any size that remembers what was put where, and makes the bytes only when asked.

use std::sync::{Arc, Mutex};

use crate::device::pattern::{PAGE_WORDS, Pattern};
use crate::device::{Block, RawHandle};
use crate::error::{Error, Result};
use crate::sync::lock;

const PAGE_BYTES: u64 = 4 * PAGE_WORDS as u64;

#[derive(Clone)]
pub(super) enum Content {
    Pattern(Pattern),
    /// These bytes, over and over.
    Cycle(Arc<[u8]>),
}

#[derive(Clone)]
struct ContentLayer {
    start: u64,
    end: u64,
    content: Content,
}

pub(super) struct ScriptedBlock {
    len: u64,
    /// What was put into the block. Later layers cover earlier ones.
    layers: Mutex<Vec<ContentLayer>>,
    /// This is called with the number of bytes in each access, and with `true` if the access is a
    /// fill.
    on_access: Box<dyn Fn(u64, bool) + Send + Sync>,
}

impl ScriptedBlock {
    pub fn new(len: u64, on_access: impl Fn(u64, bool) + Send + Sync + 'static) -> Self {
        Self { len, layers: Mutex::default(), on_access: Box::new(on_access) }
    }

    pub fn put(&self, start: u64, len: u64, content: Content) {
        let mut layers = lock(&self.layers);
        let end = start + len;
        layers.retain(|layer| layer.start < start || layer.end > end);
        layers.push(ContentLayer { start, end, content });
    }

    pub fn copy(&self, source: &Self, bytes: u64) {
        for layer in lock(&source.layers).iter().filter(|layer| layer.start < bytes) {
            self.put(layer.start, layer.end.min(bytes) - layer.start, layer.content.clone());
        }
    }

    /// Returns the pattern that the block was filled with.
    pub fn pattern(&self) -> Result<Pattern> {
        // A check leaves a layer on top, where it planted a wrong word and took it away again.
        for layer in lock(&self.layers).iter().rev() {
            if let Content::Pattern(pattern) = layer.content {
                return Ok(pattern);
            }
        }
        Err(Error::invalid("the block holds no pattern"))
    }

    /// Returns the index of each word that differs from a pattern, with the bits that differ.
    pub fn differences(&self, bytes: u64, pattern: Pattern) -> Vec<(u64, u32)> {
        let mut differences = Vec::new();
        for start in (0..bytes).step_by(PAGE_BYTES as usize) {
            let end = bytes.min(start + PAGE_BYTES);
            let top = lock(&self.layers).iter().rfind(|l| l.start < end && l.end > start).cloned();
            let is_known = top.is_some_and(|top| {
                top.start <= start
                    && top.end >= end
                    && matches!(top.content, Content::Pattern(p) if p == pattern)
            });
            if is_known {
                continue;
            }
            let mut found = vec![0u32; (end - start) as usize / 4];
            let mut wanted = [0; PAGE_WORDS];
            self.make(start, bytemuck::cast_slice_mut(&mut found));
            pattern.page(start / 4, &mut wanted);
            let bits = found.iter().zip(wanted).map(|(found, wanted)| found ^ wanted);
            differences.extend((start / 4..).zip(bits).filter(|(_, bits)| *bits != 0));
        }
        differences
    }

    fn make(&self, offset: u64, into: &mut [u8]) {
        let mut page = [0; PAGE_WORDS];
        for layer in lock(&self.layers).iter() {
            let mut at = layer.start.max(offset);
            let end = layer.end.min(offset + into.len() as u64);
            while at < end {
                let rest: &[u8] = match &layer.content {
                    Content::Cycle(bytes) => &bytes[(at - layer.start) as usize % bytes.len()..],
                    Content::Pattern(pattern) => {
                        pattern.page(at / PAGE_BYTES * PAGE_WORDS as u64, &mut page);
                        &bytemuck::cast_slice(&page)[(at % PAGE_BYTES) as usize..]
                    }
                };
                let len = rest.len().min((end - at) as usize);
                into[(at - offset) as usize..][..len].copy_from_slice(&rest[..len]);
                at += len as u64;
            }
        }
    }
}

impl Block for ScriptedBlock {
    fn len(&self) -> u64 {
        self.len
    }

    fn raw(&self) -> Result<RawHandle> {
        Err(Error::unsupported("a scripted block has no address"))
    }

    fn read_checked(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        (self.on_access)(into.len() as u64, false);
        self.make(offset, into);
        Ok(())
    }

    fn write_checked(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        (self.on_access)(from.len() as u64, false);
        self.put(offset, from.len() as u64, Content::Cycle(from.into()));
        Ok(())
    }

    fn fill_checked(&mut self, offset: u64, len: u64, byte: u8) -> Result<()> {
        (self.on_access)(len, true);
        self.put(offset, len, Content::Cycle([byte; 4096].into()));
        Ok(())
    }
}
