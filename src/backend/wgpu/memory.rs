//! wgpu buffers, and copies between them. wgpu moves only whole 4-byte words.

use std::sync::{Arc, OnceLock};

use wgpu::{BufferUsages, COPY_BUFFER_ALIGNMENT as WORD, Features};

use super::session::WgpuSession;
use super::{Adapter, native};
use crate::device::{
    Block, CHUNK_BYTES, Copier, Memory, MemoryKind, RawHandle, Timing, Transfer, chunks,
};
use crate::error::{Error, ErrorKind, Result};

/// The maximum number of bytes that one read or write stages at a time.
const STAGING_BYTES: usize = 16 << 20;

struct WgpuAllocation {
    buffer: wgpu::Buffer,
    len: u64,
    /// The outcome of reading the whole buffer once, after which wgpu regards every byte as
    /// written.
    settled: OnceLock<Result<()>>,
    session: Arc<WgpuSession>,
}

/// Returns the wgpu buffer of a block. It fails unless the block is on this session's device.
pub(super) fn buffer_of<'a>(
    session: &Arc<WgpuSession>,
    block: &'a dyn Block,
) -> Result<&'a wgpu::Buffer> {
    match block.own::<WgpuAllocation>() {
        Ok(allocation) if Arc::ptr_eq(&allocation.session, session) => Ok(&allocation.buffer),
        _ => Err(Error::unsupported("the buffer is on another device")),
    }
}

impl Memory for Adapter {
    fn alloc(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Block>> {
        self.allocator(kind)?;
        let max_bytes = self.session.device.limits().max_buffer_size;
        let size = match bytes.checked_next_multiple_of(WORD) {
            Some(size) if size <= max_bytes => size,
            _ => {
                let reason = format!("this adapter's buffers hold at most {max_bytes} bytes");
                return Err(Error::new(ErrorKind::TooLarge, reason));
            }
        };
        // Readable buffers are always in host memory. Writable ones may be put on the card, and
        // an upload from one would never cross the bus.
        let placement =
            if kind == MemoryKind::Pinned { BufferUsages::MAP_READ } else { BufferUsages::STORAGE };
        let usage = placement | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer =
            self.session.guarded("create_buffer", || Ok(self.session.buffer(size, usage)))?;
        Ok(Box::new(WgpuAllocation {
            buffer,
            len: bytes,
            settled: OnceLock::new(),
            session: self.session.clone(),
        }))
    }

    fn allocator(&self, kind: MemoryKind) -> Result<&'static str> {
        let can_pin = self.session.device.features().contains(Features::MAPPABLE_PRIMARY_BUFFERS);
        match kind {
            MemoryKind::Managed => Err(kind.lacking()),
            MemoryKind::Pinned if !can_pin => Err(kind.lacking()),
            _ => Ok("wgpu, which may suballocate from larger blocks of the driver's"),
        }
    }

    fn available(&self) -> Result<Option<u64>> {
        let adapter = &self.session.adapter;
        Ok(native::facts(adapter).free_bytes(adapter))
    }

    fn synchronize(&self) -> Result<()> {
        self.session.guarded("poll", || self.session.wait())
    }
}

impl WgpuAllocation {
    /// Splits a range into the bytes before its first whole word, its whole words, and the rest.
    /// Each part is an offset and a length.
    fn split(offset: u64, len: u64) -> [(u64, u64); 3] {
        let head = (offset.next_multiple_of(WORD) - offset).min(len);
        let whole = (len - head) / WORD * WORD;
        [(offset, head), (offset + head, whole), (offset + head + whole, len - head - whole)]
    }

    /// Writes whole words, or bytes within one word.
    fn upload(&self, offset: u64, from: &[u8]) -> Result<()> {
        let start = offset / WORD * WORD;
        let mut word = [0; WORD as usize];
        let words = if from.len() < word.len() {
            self.read_checked(start, &mut word)?;
            word[(offset - start) as usize..][..from.len()].copy_from_slice(from);
            &word
        } else {
            from
        };
        self.session.guarded("write_buffer", || {
            self.session.queue.write_buffer(&self.buffer, start, words);
            self.session.complete(|_| {})?;
            Ok(())
        })
    }

    /// Has the device read the whole buffer, a chunk at a time.
    fn read_all(&self) -> Result<()> {
        let size = self.buffer.size();
        let sink = self.session.buffer(size.min(CHUNK_BYTES), BufferUsages::COPY_DST);
        self.session.complete(|encoder| {
            for (at, len) in chunks(size) {
                encoder.copy_buffer_to_buffer(&self.buffer, at, &sink, 0, len as u64);
            }
        })?;
        Ok(())
    }
}

impl Block for WgpuAllocation {
    fn len(&self) -> u64 {
        self.len
    }

    fn raw(&self) -> Result<RawHandle> {
        // wgpu zeroes what it has not seen written when it first reads it, which would erase what
        // is written through the handle. So the whole buffer is read once, before that can happen.
        let settled = self.settled.get_or_init(|| self.session.guarded("copy", || self.read_all()));
        settled.clone()?;
        native::handle(&self.buffer)
            .ok_or_else(|| Error::unsupported("wgpu gives no handle for this buffer"))
    }

    fn read_checked(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        for (at, part) in (offset..).step_by(STAGING_BYTES).zip(into.chunks_mut(STAGING_BYTES)) {
            let skipped = at % WORD;
            let len = (skipped + part.len() as u64).next_multiple_of(WORD);
            self.session.guarded("map_async", || {
                self.session.download(&self.buffer, at - skipped, len, |words| {
                    part.copy_from_slice(&words[skipped as usize..][..part.len()]);
                })
            })?;
        }
        Ok(())
    }

    fn write_checked(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        for (start, len) in Self::split(offset, from.len() as u64) {
            let parts = from[(start - offset) as usize..][..len as usize].chunks(STAGING_BYTES);
            for (at, part) in (start..).step_by(STAGING_BYTES).zip(parts) {
                self.upload(at, part)?;
            }
        }
        Ok(())
    }

    /// Uploads one chunk and has the device repeat it.
    fn fill_checked(&mut self, offset: u64, len: u64, byte: u8) -> Result<()> {
        let [head, (start, whole), tail] = Self::split(offset, len);
        for (at, len) in [head, tail] {
            self.write_checked(at, &[byte; WORD as usize][..len as usize])?;
        }
        let session = &self.session;
        let pattern = vec![byte; whole.min(CHUNK_BYTES) as usize];
        session.guarded("copy_buffer_to_buffer", || {
            let source = session
                .buffer(pattern.len() as u64, BufferUsages::COPY_SRC | BufferUsages::COPY_DST);
            session.queue.write_buffer(&source, 0, &pattern);
            session.complete(|encoder| {
                for (at, len) in chunks(whole) {
                    encoder.copy_buffer_to_buffer(&source, 0, &self.buffer, start + at, len as u64);
                }
            })?;
            Ok(())
        })
    }

    fn copy_checked(&mut self, to: u64, source: &dyn Block, from: u64, len: u64) -> Result<bool> {
        let Ok(source) = buffer_of(&self.session, source) else { return Ok(false) };
        let is_aligned = (to | from | len).is_multiple_of(WORD);
        if !is_aligned {
            return Ok(false);
        }
        self.session.guarded("copy_buffer_to_buffer", || {
            self.session.complete(|encoder| {
                encoder.copy_buffer_to_buffer(source, from, &self.buffer, to, len);
            })?;
            Ok(true)
        })
    }
}

impl Drop for WgpuAllocation {
    fn drop(&mut self) {
        // wgpu would otherwise keep the memory until some later submission.
        let _ = crate::error::contain(|| {
            self.buffer.destroy();
            self.session.wait()
        });
    }
}

impl Copier for Adapter {
    fn run(&self, transfers: &mut [Transfer<'_>], repeats: u64) -> Result<Timing> {
        let [transfer] = transfers else {
            return Err(Error::unsupported("wgpu has one queue, so it cannot overlap two copies"));
        };
        transfer.check()?;
        let from = buffer_of(&self.session, transfer.from)?;
        let to = buffer_of(&self.session, transfer.to)?;
        self.session.guarded("copy_buffer_to_buffer", || {
            self.session.time(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS, |encoder, queries| {
                if let Some(queries) = queries {
                    encoder.write_timestamp(queries, 0);
                }
                for _ in 0..repeats {
                    encoder.copy_buffer_to_buffer(from, 0, to, 0, transfer.bytes);
                }
                if let Some(queries) = queries {
                    encoder.write_timestamp(queries, 1);
                }
            })
        })
    }
}
