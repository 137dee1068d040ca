//! A card's streams, events and modules, and the waiting and timing done with them.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Mutex;
use std::time::Instant;

use super::blas::Blas;
use super::calls::{Handle, STREAM_NON_BLOCKING};
use super::describe::SimtCard;
use super::dialect::Dialect;
use crate::device::Timing;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

/// The streams that timed work is queued on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TimedStreams {
    Main,
    Both,
}

/// The events that mark the start and the end of timed work.
#[derive(Clone, Copy, Default)]
struct Events {
    start: Handle,
    end: Handle,
    /// The end of the work on the side stream.
    side_end: Handle,
}

/// The driver's objects for one open card. Blocks share the session with the card, so that it
/// outlives them.
pub(super) struct SimtSession {
    pub card: SimtCard,
    pub dialect: Box<dyn Dialect>,
    /// The main stream and the side stream. Only a copy that runs beside other work uses the side
    /// stream.
    pub streams: [Handle; 2],
    events: Mutex<Events>,
    /// The modules, by their index. Errors are kept too, so that a module that failed to load is
    /// not compiled again for every test.
    modules: Mutex<HashMap<usize, Result<Handle>>>,
    functions: Mutex<HashMap<String, Handle>>,
    /// The images of the modules. They are kept because HIP holds a pointer into each.
    images: Mutex<Vec<Vec<u8>>>,
    pub blas: Mutex<Option<Blas>>,
}

/// A guard that keeps a card current on this thread until it is dropped.
pub(super) struct Current<'a> {
    dialect: &'a dyn Dialect,
    previous: i32,
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        self.dialect.leave(self.previous);
    }
}

impl SimtSession {
    pub fn new(card: SimtCard, dialect: Box<dyn Dialect>) -> Result<Self> {
        let mut session = SimtSession {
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
            let mut events = lock(&session.events);
            card.calls.create_event(&mut events.start, 0)?;
            card.calls.create_event(&mut events.end, 0)?;
            card.calls.create_event(&mut events.side_end, 0)?;
        }
        drop(current);
        Ok(session)
    }

    /// Makes the card current on this thread until the guard is dropped.
    pub fn enter(&self) -> Result<Current<'_>> {
        Ok(Current { dialect: &*self.dialect, previous: self.dialect.enter()? })
    }

    /// Queues work on the main stream and waits for it. It waits even after an error, because part
    /// of the work may already be using borrowed memory.
    pub fn complete(&self, queue: impl FnOnce(Handle) -> Result<()>) -> Result<()> {
        let _current = self.enter()?;
        let queued = queue(self.streams[0]);
        // SAFETY: the stream is this card's.
        let waited = unsafe { self.card.calls.wait_for_stream(self.streams[0]) };
        queued.and(waited)
    }

    /// Times the work that `queue` queues, by the host's clock and between two events. Like
    /// [`complete`](Self::complete), it waits for the work even after an error.
    pub fn time(
        &self,
        streams: TimedStreams,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<Timing> {
        let _current = self.enter()?;
        let events = lock(&self.events);
        let [main, side] = self.streams;
        let calls = self.card.calls;
        let begun = Instant::now();
        // SAFETY: the card is current and owns every handle.
        unsafe {
            let queued = self.queue_between_events(&events, streams, queue);
            let waited = calls.wait_for_stream(main);
            let host_seconds = begun.elapsed().as_secs_f64();
            let side_waited =
                if streams == TimedStreams::Both { calls.wait_for_stream(side) } else { Ok(()) };
            queued.and(waited).and(side_waited)?;
            let mut milliseconds = 0.0;
            let device_seconds = match calls.elapsed(&mut milliseconds, events.start, events.end) {
                Ok(()) => Some(f64::from(milliseconds) / 1e3),
                Err(_) => None,
            };
            Ok(Timing::new(host_seconds, device_seconds))
        }
    }

    /// Queues the start event, the work, and an end event that follows the work on all its streams.
    ///
    /// # Safety
    ///
    /// The card must be current, and the events must be this session's.
    unsafe fn queue_between_events(
        &self,
        events: &Events,
        streams: TimedStreams,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let [main, side] = self.streams;
        let calls = self.card.calls;
        // SAFETY: the card is current and owns every handle.
        unsafe {
            calls.record(events.start, main)?;
            if streams == TimedStreams::Both {
                calls.hold_stream(side, events.start, 0)?;
            }
            queue()?;
            if streams == TimedStreams::Both {
                calls.record(events.side_end, side)?;
                calls.hold_stream(main, events.side_end, 0)?;
            }
            calls.record(events.end, main)
        }
    }

    /// Returns a kernel's function, and loads its module on first use.
    pub fn function(&self, name: &str) -> Result<Handle> {
        if let Some(function) = lock(&self.functions).get(name) {
            return Ok(*function);
        }
        let _current = self.enter()?;
        let index = self.dialect.module_for(name)?;
        let module =
            lock(&self.modules).entry(index).or_insert_with(|| self.load(index)).clone()?;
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

impl Drop for SimtSession {
    fn drop(&mut self) {
        let Ok(_current) = self.enter() else {
            // Without its context the library cannot be shut down safely.
            std::mem::forget(lock(&self.blas).take());
            return;
        };
        lock(&self.blas).take();
        let calls = self.card.calls;
        let events = *lock(&self.events);
        // SAFETY: no block is left, so nothing uses these. A failure leaves nothing to do.
        unsafe {
            for module in lock(&self.modules).values().flatten() {
                let _ = calls.unload_module(*module);
            }
            // If `new` failed part of the way, some handles were never created.
            for event in [events.start, events.end, events.side_end] {
                if !event.is_null() {
                    let _ = calls.destroy_event(event);
                }
            }
            for stream in self.streams {
                if !stream.is_null() {
                    let _ = calls.destroy_stream(stream);
                }
            }
        }
    }
}
