//! An open wgpu device, and the submitting, waiting and timing done with it.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use wgpu::{BufferUsages, CommandEncoder, ErrorFilter, Features};

use crate::device::Timing;
use crate::error::{Error, ErrorKind, Result, contain};
use crate::sync::lock;

/// wgpu's objects for one open device. Blocks share the session with the device, so that it
/// outlives them.
pub(super) struct WgpuSession {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The reason why the device was lost, if it was. wgpu reports that only through a callback.
    lost: Arc<Mutex<Option<String>>>,
}

impl WgpuSession {
    pub fn new(adapter: wgpu::Adapter) -> Result<Self> {
        let wanted = Features::TIMESTAMP_QUERY
            | Features::TIMESTAMP_QUERY_INSIDE_ENCODERS
            | Features::MAPPABLE_PRIMARY_BUFFERS
            | Features::SHADER_F16
            | Features::SHADER_F64
            | Features::EXPERIMENTAL_COOPERATIVE_MATRIX;
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: adapter.limits(),
            // SAFETY: only the tensor kernel uses such a feature, and its answer is checked.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            ..Default::default()
        });
        let (device, queue) = pollster::block_on(request)
            .map_err(|cause| Error::driver(cause.to_string()).during("request_device"))?;
        let lost = Arc::new(Mutex::new(None));
        let lost_in_callback = lost.clone();
        device.set_device_lost_callback(move |_, message| *lock(&lost_in_callback) = Some(message));
        // Every call that matters runs in `guarded`; the default handler would panic.
        device.on_uncaptured_error(Arc::new(|_| {}));
        Ok(Self { adapter, device, queue, lost })
    }

    /// Runs wgpu calls, and turns every kind of failure, panics included, into an error.
    pub fn guarded<T>(
        &self,
        operation: &'static str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let outcome = contain(work);
        // Every scope is popped, innermost first, and the first error is kept.
        let mut caught = None;
        for scope in scopes.into_iter().rev() {
            let popped = pollster::block_on(scope.pop());
            caught = caught.or(popped);
        }
        let error = match (caught, lock(&self.lost).as_ref()) {
            (_, Some(cause)) => Error::driver(format!("the device was lost: {cause}")),
            (Some(wgpu::Error::OutOfMemory { .. }), _) => {
                Error::new(ErrorKind::OutOfMemory, "out of memory")
            }
            (Some(other), _) => {
                let message = other.to_string();
                let words: Vec<&str> = message.split_whitespace().collect();
                Error::driver(words.join(" "))
            }
            (None, None) => return outcome,
        };
        Err(error.during(operation))
    }

    pub fn buffer(&self, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }

    pub fn wait(&self) -> Result<()> {
        let polled = self.device.poll(wgpu::PollType::wait_indefinitely());
        polled.map_err(|cause| Error::driver(cause.to_string()).during("poll"))?;
        Ok(())
    }

    /// Submits what `record` encodes and waits. The timing leaves the encoding out.
    pub fn complete(&self, record: impl FnOnce(&mut CommandEncoder)) -> Result<Timing> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        let commands = encoder.finish();
        let begun = Instant::now();
        self.queue.submit([commands]);
        self.wait()?;
        Ok(Timing::new(begun.elapsed().as_secs_f64(), None))
    }

    /// Reads an aligned range through a mappable buffer, and hands its bytes to `take`.
    pub fn download<T>(
        &self,
        source: &wgpu::Buffer,
        offset: u64,
        len: u64,
        take: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        let staging = self.buffer(len, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        self.complete(|encoder| encoder.copy_buffer_to_buffer(source, offset, &staging, 0, len))?;
        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, .., move |outcome| drop(sender.send(outcome)));
        self.wait()?;
        // Another thread's poll may be the one that runs the callback.
        if let Ok(Ok(())) = mapped.recv()
            && let Ok(view) = staging.get_mapped_range(..)
        {
            return Ok(take(&view));
        }
        Err(Error::driver("the buffer could not be mapped"))
    }

    /// Submits what `record` encodes, waits, and returns the timing. If the device has `feature`,
    /// `record` gets two timestamp queries to write, and the timing includes the device's time.
    pub fn time(
        &self,
        feature: Features,
        record: impl FnOnce(&mut CommandEncoder, Option<&wgpu::QuerySet>),
    ) -> Result<Timing> {
        if !self.device.features().contains(feature | Features::TIMESTAMP_QUERY) {
            return self.complete(|encoder| record(encoder, None));
        }
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        let queries = self.device.create_query_set(&descriptor);
        let timing = self.complete(|encoder| record(encoder, Some(&queries)))?;
        // The queries are resolved in a later submission, because Metal can resolve them before the
        // pass has ended.
        let resolved = self.buffer(16, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
        self.complete(|encoder| encoder.resolve_query_set(&queries, 0..2, &resolved, 0))?;
        let [start, end]: [u64; 2] =
            self.download(&resolved, 0, 16, bytemuck::pod_read_unaligned)?;
        let ticks = end.wrapping_sub(start) as i64;
        let nanoseconds = ticks as f64 * f64::from(self.queue.get_timestamp_period());
        Ok(Timing { device_seconds: Some(nanoseconds / 1e9), ..timing })
    }
}
