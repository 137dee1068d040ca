//! Linux's native asynchronous I/O. Containers often forbid io_uring, and allow this.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use super::file;
use crate::device::{Flight, Requests};
use crate::error::Result;

/// Ending a queue takes the kernel some 30 ms, so one serves all the usual depths.
const MIN_CAPACITY: usize = 64;

/// A request, laid out as `struct iocb` of `linux/aio_abi.h`. The two words that swap on big-endian
/// machines stay 0.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct IoCommand {
    data: u64,
    key_and_flags: u64,
    opcode: u16,
    priority: i16,
    descriptor: u32,
    buffer: u64,
    bytes: u64,
    offset: i64,
    reserved: [u64; 2],
}

/// The result of a request, laid out as `struct io_event`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Completion {
    data: u64,
    command: u64,
    result: i64,
    second_result: i64,
}

pub(super) struct Queue {
    context: libc::c_ulong,
    /// The maximum number of requests that the queue can have in flight.
    pub capacity: usize,
}

fn checked(status: libc::c_long) -> io::Result<usize> {
    usize::try_from(status).map_err(|_| io::Error::last_os_error())
}

impl Completion {
    fn check(&self, bytes: usize) -> io::Result<()> {
        match self.result {
            ..0 => Err(io::Error::from_raw_os_error(-self.result as i32)),
            done if done as usize == bytes => Ok(()),
            done => Err(io::Error::other(format!("only {done} of {bytes} bytes were moved"))),
        }
    }
}

/// A block of memory, and the offset of the request that has it.
struct RequestSlot<'a> {
    block: &'a mut [u8],
    offset: u64,
}

/// One stream's requests on their way through a queue. After an error it makes no more.
struct Server<'a> {
    file: &'a File,
    stream: usize,
    requests: &'a dyn Requests,
    /// The index of the slot that holds the next request.
    ready: Option<usize>,
    in_flight: usize,
    outcome: Result<()>,
}

impl Server<'_> {
    fn prepare(&mut self, number: usize, slot: &mut RequestSlot<'_>) {
        if self.outcome.is_ok()
            && let Some(offset) = self.requests.begin(self.stream, slot.block)
        {
            slot.offset = offset;
            self.ready = Some(number);
        }
    }

    fn send_ready(&mut self, queue: &mut Queue, slots: &mut [RequestSlot<'_>]) {
        let Some(number) = self.ready.take() else { return };
        if self.outcome.is_err() {
            return;
        }
        let RequestSlot { block, offset } = &mut slots[number];
        let mut command = IoCommand {
            data: number as u64,
            opcode: self.requests.writes().into(),
            descriptor: self.file.as_raw_fd() as u32,
            buffer: block.as_mut_ptr().expose_provenance() as u64,
            bytes: block.len() as u64,
            offset: *offset as i64,
            ..IoCommand::default()
        };
        // SAFETY: `serve` leaves the block alone until its completion has come, and waits for that.
        match unsafe { queue.submit(&mut command) } {
            Ok(()) => self.in_flight += 1,
            Err(cause) => self.outcome = Err(file::failure(self.requests.writes(), &cause)),
        }
    }

    fn conclude(&mut self, completion: &Completion, slot: &RequestSlot<'_>) {
        if self.outcome.is_ok() {
            self.outcome = match completion.check(slot.block.len()) {
                Ok(()) => self.requests.end(slot.offset, slot.block),
                Err(cause) => Err(file::failure(self.requests.writes(), &cause)),
            };
        }
    }
}

impl Queue {
    pub fn new(depth: usize) -> io::Result<Self> {
        let capacity = depth.max(MIN_CAPACITY);
        let mut context: libc::c_ulong = 0;
        // SAFETY: `context` is zero, and valid for the call to write.
        checked(unsafe { libc::syscall(libc::SYS_io_setup, capacity, &raw mut context) })?;
        Ok(Self { context, capacity })
    }

    /// Keeps `depth` requests in flight until the stream ends, with a block of `memory` to spare.
    /// The next request waits ready in that, so the disk gets it before the last one is checked.
    ///
    /// It returns only when none is in flight, since the kernel uses the memory until then.
    pub fn serve(
        &mut self,
        file: &File,
        stream: usize,
        memory: &mut [u8],
        flight: Flight,
        requests: &dyn Requests,
    ) -> Result<()> {
        let Flight { depth, block_bytes, .. } = flight;
        let blocks = memory.chunks_exact_mut(block_bytes).take(depth + 1);
        let mut slots: Vec<RequestSlot<'_>> =
            blocks.map(|block| RequestSlot { block, offset: 0 }).collect();
        let mut server =
            Server { file, stream, requests, ready: None, in_flight: 0, outcome: Ok(()) };
        for number in 0..slots.len() {
            server.send_ready(self, &mut slots);
            server.prepare(number, &mut slots[number]);
        }
        let mut completions = vec![Completion::default(); depth];
        while server.in_flight > 0 {
            let ended = self.wait(&mut completions);
            for completion in ended.map_err(|cause| file::failure(requests.writes(), &cause))? {
                let number = completion.data as usize;
                server.in_flight -= 1;
                server.send_ready(self, &mut slots);
                server.conclude(completion, &slots[number]);
                server.prepare(number, &mut slots[number]);
            }
        }
        server.outcome
    }

    /// Submits a single request. The kernel holds a batch back until all of it is prepared, and the
    /// device then idles; that cost a quarter of the random reads.
    ///
    /// # Safety
    ///
    /// The command's buffer must stay valid and unused until its completion has come. The kernel
    /// copies the command itself.
    unsafe fn submit(&mut self, command: &mut IoCommand) -> io::Result<()> {
        let list = [std::ptr::from_mut(command)];
        // SAFETY: the list has one command, and the caller vouches for its memory.
        let status =
            unsafe { libc::syscall(libc::SYS_io_submit, self.context, 1usize, list.as_ptr()) };
        checked(status)?;
        Ok(())
    }

    /// Waits for a completion, and gives all that have come. After an error, nothing is in flight.
    fn wait<'a>(&mut self, room: &'a mut [Completion]) -> io::Result<&'a [Completion]> {
        let no_timeout = std::ptr::null::<libc::timespec>();
        // SAFETY: there is room for as many completions as the call is told.
        let status = unsafe {
            libc::syscall(
                libc::SYS_io_getevents,
                self.context,
                1usize,
                room.len(),
                room.as_mut_ptr(),
                no_timeout,
            )
        };
        match checked(status) {
            Ok(count) => Ok(&room[..count]),
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => Ok(&[]),
            Err(cause) => {
                self.destroy();
                Err(cause)
            }
        }
    }

    /// Ends the queue, and waits for whatever is in flight.
    fn destroy(&mut self) {
        self.capacity = 0;
        let context = std::mem::take(&mut self.context);
        // SAFETY: the context is this queue's, or 0, which the kernel refuses.
        unsafe { libc::syscall(libc::SYS_io_destroy, context) };
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.destroy();
    }
}
