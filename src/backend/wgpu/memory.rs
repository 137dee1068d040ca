//! wgpu buffers, and copies between them. wgpu moves only whole 4-byte words.

use std::sync::{Arc, OnceLock};

use wgpu::{BufferUsages, COPY_BUFFER_ALIGNMENT as WORD, Features};

use super::session::Session;
use super::{Adapter, native};
use crate::device::{
    Block, CHUNK_BYTES, Copier, Memory, MemoryKind, RawHandle, Timing, Transfer, chunks,
};
use crate::error::{Error, ErrorKind, Result};

/// The most that one read or write stages at a time.
const STAGING_BYTES: usize = 16 << 20;

struct Allocation {
    buffer: wgpu::Buffer,
    len: u64,
    /// Set once wgpu takes every byte as written.
    settled: OnceLock<Result<()>>,
    session: Arc<Session>,
}

/// The wgpu buffer of a block on this very device.
pub(super) fn buffer_of<'a>(
    session: &Arc<Session>,
    block: &'a dyn Block,
) -> Result<&'a wgpu::Buffer> {
    let own = block.own::<Allocation>().ok().filter(|own| Arc::ptr_eq(&own.session, session));
    own.map(|own| &own.buffer).ok_or_else(|| Error::unsupported("the buffer is on another device"))
}

impl Memory for Adapter {
    fn alloc(&self, kind: MemoryKind, bytes: u64) -> Result<Box<dyn Block>> {
        self.allocator(kind)?;
        let most = self.session.device.limits().max_buffer_size;
        let size =
            bytes.checked_next_multiple_of(WORD).filter(|size| *size <= most).ok_or_else(|| {
                Error::new(
                    ErrorKind::TooLarge,
                    format!("this adapter's buffers hold at most {most} bytes"),
                )
            })?;
        // Readable buffers are always in host memory. Writable ones may be put on the card, and
        // an upload from one would never cross the bus.
        let place =
            if kind == MemoryKind::Pinned { BufferUsages::MAP_READ } else { BufferUsages::STORAGE };
        let usage = place | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer =
            self.session.guarded("create_buffer", || Ok(self.session.buffer(size, usage)))?;
        Ok(Box::new(Allocation {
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

impl Allocation {
    /// Splits a range into the bytes before its first whole word, its whole words, and the rest.
    fn split(offset: u64, len: u64) -> [(u64, u64); 3] {
        let head = (offset.next_multiple_of(WORD) - offset).min(len);
        let whole = (len - head) / WORD * WORD;
        [(offset, head), (offset + head, whole), (offset + head + whole, len - head - whole)]
    }

    /// Writes whole words, or bytes within one word.
    fn upload(&self, offset: u64, from: &[u8]) -> Result<()> {
        let (start, mut word) = (offset / WORD * WORD, [0; WORD as usize]);
        let words = if from.len() < word.len() {
            self.read_checked(start, &mut word)?;
            word[(offset - start) as usize..][..from.len()].copy_from_slice(from);
            &word
        } else {
            from
        };
        self.session.guarded("write_buffer", || {
            self.session.queue.write_buffer(&self.buffer, start, words);
            self.session.complete(|_| {}).map(drop)
        })
    }
}

impl Block for Allocation {
    fn len(&self) -> u64 {
        self.len
    }

    fn raw(&self) -> Result<RawHandle> {
        // wgpu zeroes what it has not seen written when it first reads it, which would erase what
        // is written through the handle. So it reads everything now.
        let read_all = || {
            let (session, size) = (&self.session, self.buffer.size());
            let sink = session.buffer(size.min(CHUNK_BYTES), BufferUsages::COPY_DST);
            session.complete(|encoder| {
                for (at, len) in chunks(size) {
                    encoder.copy_buffer_to_buffer(&self.buffer, at, &sink, 0, len as u64);
                }
            })
        };
        self.settled.get_or_init(|| self.session.guarded("copy", read_all).map(drop)).clone()?;
        native::handle(&self.buffer)
            .ok_or_else(|| Error::unsupported("wgpu gives no handle for this buffer"))
    }

    fn read_checked(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        for (at, part) in (offset..).step_by(STAGING_BYTES).zip(into.chunks_mut(STAGING_BYTES)) {
            let skipped = at % WORD;
            let len = (skipped + part.len() as u64).next_multiple_of(WORD);
            let take =
                |words: &[u8]| part.copy_from_slice(&words[skipped as usize..][..part.len()]);
            self.session.guarded("map_async", || {
                self.session.download(&self.buffer, at - skipped, len, take)
            })?;
        }
        Ok(())
    }

    fn write_checked(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        for (start, len) in Self::split(offset, from.len() as u64) {
            let parts = from[(start - offset) as usize..][..len as usize].chunks(STAGING_BYTES);
            (start..)
                .step_by(STAGING_BYTES)
                .zip(parts)
                .try_for_each(|(at, part)| self.upload(at, part))?;
        }
        Ok(())
    }

    /// Uploads one chunk and has the device repeat it.
    fn fill_checked(&mut self, offset: u64, len: u64, byte: u8) -> Result<()> {
        let [head, (start, whole), tail] = Self::split(offset, len);
        for (at, len) in [head, tail] {
            self.write_checked(at, &[byte; WORD as usize][..len as usize])?;
        }
        let (session, pattern) = (&self.session, vec![byte; whole.min(CHUNK_BYTES) as usize]);
        session.guarded("copy_buffer_to_buffer", || {
            let source = session
                .buffer(pattern.len() as u64, BufferUsages::COPY_SRC | BufferUsages::COPY_DST);
            session.queue.write_buffer(&source, 0, &pattern);
            let repeat = |encoder: &mut wgpu::CommandEncoder| {
                for (at, len) in chunks(whole) {
                    encoder.copy_buffer_to_buffer(&source, 0, &self.buffer, start + at, len as u64);
                }
            };
            session.complete(repeat).map(drop)
        })
    }

    fn copy_checked(&mut self, to: u64, source: &dyn Block, from: u64, len: u64) -> Result<bool> {
        let source = buffer_of(&self.session, source)
            .ok()
            .filter(|_| (to | from | len).is_multiple_of(WORD));
        let Some(source) = source else { return Ok(false) };
        self.session.guarded("copy_buffer_to_buffer", || {
            self.session.complete(|encoder| {
                encoder.copy_buffer_to_buffer(source, from, &self.buffer, to, len)
            })?;
            Ok(true)
        })
    }
}

impl Drop for Allocation {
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
        let (from, to) =
            (buffer_of(&self.session, transfer.from)?, buffer_of(&self.session, transfer.to)?);
        self.session.guarded("copy_buffer_to_buffer", || {
            self.session.time(Features::TIMESTAMP_QUERY_INSIDE_ENCODERS, |encoder, queries| {
                queries.inspect(|queries| encoder.write_timestamp(queries, 0));
                (0..repeats)
                    .for_each(|_| encoder.copy_buffer_to_buffer(from, 0, to, 0, transfer.bytes));
                queries.inspect(|queries| encoder.write_timestamp(queries, 1));
            })
        })
    }
}
