//! A device's context and queues, and the waiting and timing done with them.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Instant;

use cl3::command_queue::{self, CL_QUEUE_PROFILING_ENABLE};
use cl3::context::{self, CL_CONTEXT_PLATFORM};
use cl3::event::{
    CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_START, get_event_profiling_data, wait_for_events,
};

use super::api::{Owned, failed, integer};
use super::discover::OpenClDevice;
use crate::device::Timing;
use crate::error::Result;

/// The driver's objects for one open device. Blocks share the session with the device, so that it
/// outlives them.
pub(super) struct OpenClSession {
    pub device: OpenClDevice,
    /// The two queues. All work goes to the first, except the second half of a duplex copy.
    pub queues: [Owned; 2],
    pub context: Owned,
}

impl OpenClSession {
    pub fn new(device: OpenClDevice) -> Result<Self> {
        let properties = [CL_CONTEXT_PLATFORM, device.platform.expose_provenance() as isize, 0];
        let created = context::create_context(&[device.id], properties.as_ptr(), None, null_mut());
        let context = Owned::new("clCreateContext", created, context::release_context)?;
        let queues = [create_queue(&context, device)?, create_queue(&context, device)?];
        Ok(Self { device, queues, context })
    }

    pub fn finish(&self, queue: usize) -> Result<()> {
        command_queue::finish(self.queues[queue].raw).map_err(failed("clFinish"))
    }

    /// Queues one command on the first queue and waits for it.
    pub fn complete(
        &self,
        call: &'static str,
        queue: impl FnOnce(*mut c_void) -> Result<*mut c_void, i32>,
    ) -> Result<()> {
        let event = Owned::event(call, queue(self.queues[0].raw))?;
        wait_for(&event)
    }

    /// Times `count` commands that take turns on the first `queue_count` queues, and waits for all
    /// of them, even after an error. `queue` gets a queue's index, and queues one command on it.
    pub fn time(
        &self,
        queue_count: usize,
        count: u64,
        mut queue: impl FnMut(usize) -> Result<Owned>,
    ) -> Result<Timing> {
        let begun = Instant::now();
        let mut first = None;
        // This holds each queue's last command, unless that command is the first of all.
        let mut last = [None, None];
        let mut outcome = Ok(());
        for index in 0..count as usize {
            let queue_index = index % queue_count;
            match queue(queue_index) {
                Ok(event) if index == 0 => first = Some(event),
                Ok(event) => last[queue_index] = Some(event),
                Err(error) => {
                    outcome = Err(error);
                    break;
                }
            }
        }
        // Every queue is flushed first, because waiting for one would not start the other.
        for queue in &self.queues[..queue_count] {
            let flushed = command_queue::flush(queue.raw).map_err(failed("clFlush"));
            outcome = outcome.and(flushed);
        }
        let last_on_first_queue = last[0].as_ref().or(first.as_ref());
        for event in [last_on_first_queue, last[1].as_ref()].into_iter().flatten() {
            let waited = wait_for(event);
            outcome = outcome.and(waited);
        }
        let host_seconds = begun.elapsed().as_secs_f64();
        outcome?;
        let start = timestamp(first.as_ref(), CL_PROFILING_COMMAND_START);
        let end = timestamp(last_on_first_queue, CL_PROFILING_COMMAND_END);
        let mut device_seconds = None;
        // With two queues, the last command to be queued need not be the last to end.
        if queue_count == 1
            && let Some(start) = start
            && let Some(end) = end
        {
            let nanoseconds = end.wrapping_sub(start) as i64;
            device_seconds = Some(nanoseconds as f64 / 1e9);
        }
        Ok(Timing::new(host_seconds, device_seconds))
    }
}

fn create_queue(context: &Owned, device: OpenClDevice) -> Result<Owned> {
    // SAFETY: the only caller made the context for this device.
    let created = unsafe {
        command_queue::create_command_queue(context.raw, device.id, CL_QUEUE_PROFILING_ENABLE)
    };
    Owned::new("clCreateCommandQueue", created, command_queue::release_command_queue)
}

/// Returns the device's clock, in nanoseconds, at one moment in the life of a command.
fn timestamp(event: Option<&Owned>, moment: u32) -> Option<u64> {
    integer(get_event_profiling_data(event?.raw, moment))
}

/// Waits for a command, and so for all commands before it on its queue. `clFinish` is not enough:
/// in Mesa 22's Rusticl, it returns at once after a `clFlush`.
pub(super) fn wait_for(event: &Owned) -> Result<()> {
    wait_for_events(&[event.raw]).map_err(failed("clWaitForEvents"))
}
