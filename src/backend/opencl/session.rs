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
use super::discover::Device;
use crate::device::Timing;
use crate::error::Result;

/// Blocks share this with the open device, so that it outlives them.
pub(super) struct Session {
    pub device: Device,
    /// All work goes to the first, except the second half of a duplex copy.
    pub queues: [Owned; 2],
    pub context: Owned,
}

impl Session {
    pub fn new(device: Device) -> Result<Self> {
        let properties = [CL_CONTEXT_PLATFORM, device.platform.expose_provenance() as isize, 0];
        let created = context::create_context(&[device.id], properties.as_ptr(), None, null_mut());
        let context = Owned::new("clCreateContext", created, context::release_context)?;
        let queue = || {
            // SAFETY: the device is the context's.
            let created = unsafe {
                command_queue::create_command_queue(
                    context.raw,
                    device.id,
                    CL_QUEUE_PROFILING_ENABLE,
                )
            };
            Owned::new("clCreateCommandQueue", created, command_queue::release_command_queue)
        };
        Ok(Self { device, queues: [queue()?, queue()?], context })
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
        wait_for(&Owned::event(call, queue(self.queues[0].raw))?)
    }

    /// Queues `count` commands in turn on `queues` queues, and waits for all, also after an error.
    pub fn time(
        &self,
        queues: usize,
        count: u64,
        mut queue: impl FnMut(usize) -> Result<Owned>,
    ) -> Result<Timing> {
        let begun = Instant::now();
        let mut first = None;
        // Each queue's last command, unless that is the first of all.
        let mut last = [None, None];
        let mut outcome = (0..count as usize).try_for_each(|nth| {
            let event = Some(queue(nth % queues)?);
            *(if nth == 0 { &mut first } else { &mut last[nth % queues] }) = event;
            Ok(())
        });
        // Waiting for one queue would not start the other.
        for queue in &self.queues[..queues] {
            outcome = outcome.and(command_queue::flush(queue.raw).map_err(failed("clFlush")));
        }
        let first_queues_last = last[0].as_ref().or(first.as_ref());
        for event in [first_queues_last, last[1].as_ref()].into_iter().flatten() {
            outcome = outcome.and(wait_for(event));
        }
        let host_seconds = begun.elapsed().as_secs_f64();
        outcome?;
        let at =
            |event: Option<&Owned>, moment| integer(get_event_profiling_data(event?.raw, moment));
        let start = at(first.as_ref(), CL_PROFILING_COMMAND_START);
        let end = at(first_queues_last, CL_PROFILING_COMMAND_END);
        let nanoseconds = start.zip(end).map(|(start, end)| end.wrapping_sub(start) as i64);
        // With two queues the last command queued need not be the last to end.
        let device_seconds = nanoseconds.filter(|_| queues == 1).map(|ns| ns as f64 / 1e9);
        Ok(Timing::new(host_seconds, device_seconds))
    }
}

/// Waits for a command, and so for all before it on its queue. `clFinish` would not do: after a
/// `clFlush`, that of Mesa 22's Rusticl returns at once.
pub(super) fn wait_for(event: &Owned) -> Result<()> {
    wait_for_events(&[event.raw]).map_err(failed("clWaitForEvents"))
}
