//! A card's streams, events and modules, and the waiting and timing done with them.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Mutex;
use std::time::Instant;

use super::blas::Blas;
use super::calls::{Handle, STREAM_NON_BLOCKING};
use super::describe::Card;
use super::dialect::Dialect;
use crate::device::Timing;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

/// Blocks share this with the open card, so that it outlives them.
pub(super) struct Session {
    pub card: Card,
    pub dialect: Box<dyn Dialect>,
    /// All work goes to the first, except a copy that runs beside other work.
    pub streams: [Handle; 2],
    /// Start, end, and the second stream's end.
    events: Mutex<[Handle; 3]>,
    /// A module that failed to load is not compiled again for every test.
    modules: Mutex<HashMap<usize, Result<Handle>>>,
    functions: Mutex<HashMap<String, Handle>>,
    /// HIP keeps a pointer into a module's image.
    images: Mutex<Vec<Vec<u8>>>,
    pub blas: Mutex<Option<Blas>>,
}

/// The card is current on this thread while this lives.
pub(super) struct Current<'a> {
    dialect: &'a dyn Dialect,
    previous: i32,
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        self.dialect.leave(self.previous);
    }
}

impl Session {
    pub fn new(card: Card, dialect: Box<dyn Dialect>) -> Result<Self> {
        let mut session = Session {
            card,
            dialect,
            streams: Default::default(),
            events: Mutex::default(),
            modules: Mutex::default(),
            functions: Mutex::default(),
            images: Mutex::default(),
            blas: Mutex::default(),
        };
        let current = Current { dialect: &*session.dialect, previous: session.dialect.enter()? };
        // SAFETY: the card is current, and each handle is valid for the call to write.
        unsafe {
            for stream in &mut session.streams {
                card.calls.create_stream(stream, STREAM_NON_BLOCKING)?;
            }
            for event in lock(&session.events).iter_mut() {
                card.calls.create_event(event, 0)?;
            }
        }
        drop(current);
        Ok(session)
    }

    pub fn enter(&self) -> Result<Current<'_>> {
        Ok(Current { dialect: &*self.dialect, previous: self.dialect.enter()? })
    }

    /// Queues work on the first stream and waits for it, also after an error: part of it may
    /// already be using borrowed memory.
    pub fn complete(&self, queue: impl FnOnce(Handle) -> Result<()>) -> Result<()> {
        let _current = self.enter()?;
        let queued = queue(self.streams[0]);
        // SAFETY: the stream is this card's.
        queued.and(unsafe { self.card.calls.wait_for_stream(self.streams[0]) })
    }

    /// As [`complete`](Self::complete), between two events, with one stream or both.
    pub fn time(&self, both_streams: bool, queue: impl FnOnce() -> Result<()>) -> Result<Timing> {
        let _current = self.enter()?;
        let events = lock(&self.events);
        let ([start, end, joined], [main, side], calls) = (*events, self.streams, self.card.calls);
        let begun = Instant::now();
        // SAFETY: the card is current and owns every handle.
        unsafe {
            let queued = (|| {
                calls.record(start, main)?;
                if both_streams {
                    calls.hold_stream(side, start, 0)?;
                }
                queue()?;
                if both_streams {
                    calls.record(joined, side)?;
                    calls.hold_stream(main, joined, 0)?;
                }
                calls.record(end, main)
            })();
            let waited = calls.wait_for_stream(main);
            let host_seconds = begun.elapsed().as_secs_f64();
            let side_waited = if both_streams { calls.wait_for_stream(side) } else { Ok(()) };
            queued.and(waited).and(side_waited)?;
            let mut milliseconds = 0.0;
            let elapsed = calls.elapsed(&mut milliseconds, start, end);
            Ok(Timing::new(host_seconds, elapsed.ok().map(|()| f64::from(milliseconds) / 1e3)))
        }
    }

    /// Loads a kernel's module at first use.
    pub fn function(&self, name: &str) -> Result<Handle> {
        if let Some(function) = lock(&self.functions).get(name) {
            return Ok(*function);
        }
        let _current = self.enter()?;
        let place = self.dialect.module_for(name)?;
        let module =
            lock(&self.modules).entry(place).or_insert_with(|| self.load(place)).clone()?;
        let c_name = CString::new(name).map_err(|_| Error::invalid("a kernel name holds a NUL"))?;
        let mut function = Handle::default();
        // SAFETY: the module is loaded, and `function` is valid for the call to write.
        unsafe { self.card.calls.function(&mut function, module, c_name.as_ptr()) }?;
        lock(&self.functions).insert(name.to_owned(), function);
        Ok(function)
    }

    fn load(&self, module: usize) -> Result<Handle> {
        let image = self.dialect.module_image(module)?;
        let mut handle = Handle::default();
        // SAFETY: the image is a whole code object, or PTX that ends in a NUL.
        let loaded = unsafe { self.card.calls.load_module(&mut handle, image.as_ptr()) };
        lock(&self.images).push(image);
        match loaded {
            Ok(()) => Ok(handle),
            Err(error) if error.kind() != ErrorKind::Driver => Err(error),
            Err(error) => Err(error.because("the driver rejects devtool's kernels")),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let Ok(_current) = self.enter() else {
            // Without its context the library cannot be shut down safely.
            std::mem::forget(lock(&self.blas).take());
            return;
        };
        lock(&self.blas).take();
        let calls = self.card.calls;
        let created = |handle: &&Handle| **handle != Handle::default();
        // SAFETY: no block is left, so nothing uses these. A failure leaves nothing to do.
        unsafe {
            for module in lock(&self.modules).values().flatten() {
                let _ = calls.unload_module(*module);
            }
            for event in lock(&self.events).iter().filter(created) {
                let _ = calls.destroy_event(*event);
            }
            for stream in self.streams.iter().filter(created) {
                let _ = calls.destroy_stream(*stream);
            }
        }
    }
}
