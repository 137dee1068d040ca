//! Builds pipelines and dispatches them. A buffer that is larger than one binding takes a dispatch
//! for each part.

use std::num::NonZeroU64;

use wgpu::{BindGroup, BufferBindingType, BufferUsages, ComputePipeline, Features};

use super::Adapter;
use super::memory::buffer_of;
use super::shapes::{ONE_INVOCATION, WgpuShape, shapes};
use crate::device::kernel::{Kernel, QUAD_BYTES, Variant};
use crate::device::{Block, Compute, Job, Timing, check_range};
use crate::error::{Error, Result};
use crate::sync::lock;

/// The `Parameters` struct of the kernel source, with the padding that a uniform has.
type Parameters = [u32; 8];

/// The part of a buffer that is bound to a kernel.
#[derive(Clone, Copy)]
struct BoundRange<'a> {
    buffer: &'a wgpu::Buffer,
    offset: u64,
    /// The length in bytes. A length of 0 binds the rest of the buffer.
    len: u64,
}

/// One launch of a kernel, over one binding of its buffers.
struct KernelDispatch {
    bindings: BindGroup,
    groups: u32,
}

impl Adapter {
    /// Returns the most bytes that one dispatch binds. It is a power of two, so that each part of a
    /// buffer starts at an aligned offset.
    fn binding_bytes(&self) -> u64 {
        let limit = self.session.device.limits().max_storage_buffer_binding_size;
        1 << limit.clamp(256, 1 << 30).ilog2()
    }

    /// Returns the pipeline of a kernel, or with `None` that of the launch test. It is built on
    /// first use.
    fn pipeline(&self, kernel: Option<Kernel>, shape: WgpuShape) -> Result<ComputePipeline> {
        let mut pipelines = lock(&self.pipelines);
        if let Some(pipeline) = pipelines.get(&(kernel, shape)) {
            return Ok(pipeline.clone());
        }
        let source = shape.source(kernel)?;
        let built = self.session.guarded("create_compute_pipeline", || Ok(self.build(source)));
        let built = built.map_err(|error| error.because("the driver rejects devtool's kernels"))?;
        Ok(pipelines.entry((kernel, shape)).or_insert(built).clone())
    }

    fn build(&self, source: String) -> ComputePipeline {
        let device = &self.session.device;
        let input = BufferBindingType::Storage { read_only: true };
        let output = BufferBindingType::Storage { read_only: false };
        let mut entries = Vec::new();
        for (binding, ty) in (0..).zip([BufferBindingType::Uniform, input, input, output]) {
            entries.push(wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer {
                    ty,
                    has_dynamic_offset: false,
                    min_binding_size: None,
                },
                count: None,
            });
        }
        let group = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&group)],
            ..Default::default()
        });
        let descriptor = wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(source.into()),
        };
        // SAFETY: the kernels end, and a checked job keeps them inside their buffers. wgpu's own
        // checks would be measured along with them.
        let module = unsafe {
            device.create_shader_module_trusted(descriptor, wgpu::ShaderRuntimeChecks::unchecked())
        };
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&layout),
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        })
    }

    fn bind(
        &self,
        pipeline: &ComputePipeline,
        parameters: Parameters,
        inputs: &[BoundRange<'_>],
        output: BoundRange<'_>,
    ) -> BindGroup {
        let usage = BufferUsages::UNIFORM | BufferUsages::STORAGE | BufferUsages::COPY_DST;
        let uniform = self.session.buffer(size_of::<Parameters>() as u64, usage);
        self.session.queue.write_buffer(&uniform, 0, bytemuck::bytes_of(&parameters));
        // The parameters also stand in for an input that the kernel lacks.
        let whole = BoundRange { buffer: &uniform, offset: 0, len: uniform.size() };
        let first = inputs.first().copied().unwrap_or(whole);
        let second = inputs.get(1).copied().unwrap_or(whole);
        let mut entries = Vec::new();
        for (binding, range) in (0..).zip([whole, first, second, output]) {
            let resource = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer: range.buffer,
                offset: range.offset,
                size: NonZeroU64::new(range.len),
            });
            entries.push(wgpu::BindGroupEntry { binding, resource });
        }
        let layout = pipeline.get_bind_group_layout(0);
        self.session.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        })
    }

    /// Returns a dispatch for each part of a job's buffers.
    fn dispatches(
        &self,
        job: &Job<'_>,
        pipeline: &ComputePipeline,
        shape: WgpuShape,
    ) -> Result<Vec<KernelDispatch>> {
        let mut input_buffers = Vec::new();
        for input in job.inputs {
            input_buffers.push(buffer_of(&self.session, *input)?);
        }
        let output_buffer = buffer_of(&self.session, job.output)?;
        let (multiplier, addend) = job.kernel.coefficients();
        let binding_bytes = self.binding_bytes();
        let mut dispatches = Vec::new();
        for offset in (0..job.bytes.max(1)).step_by(binding_bytes as usize) {
            let len = binding_bytes.min(job.bytes - offset);
            let output = if job.kernel.stores() {
                BoundRange { buffer: output_buffer, offset, len }
            } else {
                let len = shape.variant(job.kernel).lanes * 4;
                BoundRange { buffer: output_buffer, offset: 0, len }
            };
            let count = (len / QUAD_BYTES) as u32;
            let base = (offset / QUAD_BYTES) as u32;
            let parameters = [count, job.argument, multiplier, addend, base, 0, 0, 0];
            // A length of 0 binds the whole buffer, as a tensor kernel needs.
            let inputs: Vec<_> =
                input_buffers.iter().map(|&buffer| BoundRange { buffer, offset, len }).collect();
            let bindings = self.bind(pipeline, parameters, &inputs, output);
            dispatches.push(KernelDispatch { bindings, groups: shape.groups(len) });
        }
        Ok(dispatches)
    }
}

/// Encodes one compute pass that makes all the dispatches `repeats` times.
fn record(
    encoder: &mut wgpu::CommandEncoder,
    queries: Option<&wgpu::QuerySet>,
    pipeline: &ComputePipeline,
    dispatches: &[KernelDispatch],
    repeats: u64,
) {
    let timestamp_writes = queries.map(|query_set| wgpu::ComputePassTimestampWrites {
        query_set,
        beginning_of_pass_write_index: Some(0),
        end_of_pass_write_index: Some(1),
    });
    let mut pass =
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
    pass.set_pipeline(pipeline);
    for _ in 0..repeats {
        for dispatch in dispatches {
            pass.set_bind_group(0, &dispatch.bindings, &[]);
            pass.dispatch_workgroups(dispatch.groups, 1, 1);
        }
    }
}

impl Compute for Adapter {
    fn variants(&self, kernel: Kernel, bytes: u64) -> Result<Vec<Variant>> {
        if matches!(kernel, Kernel::Tensor(_)) && self.abilities.matrix_side.is_none() {
            return Err(Error::unsupported(
                "this adapter lists no square cooperative matrices of f16 with f32 sums",
            ));
        }
        if matches!(kernel, Kernel::Arithmetic(number) if !self.info.has_number_type(number)) {
            return Err(Error::unsupported(format!(
                "this adapter has no {} arithmetic",
                kernel.name()
            )));
        }
        let limits = self.session.device.limits();
        let max_group =
            limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
        let mut variants = Vec::new();
        for (id, shape) in shapes(kernel, self.abilities).into_iter().enumerate() {
            if shape.group <= max_group && shape.suits(kernel, bytes, self.binding_bytes()) {
                self.pipeline(Some(kernel), shape)?;
                variants.push(Variant { id, ..shape.variant(kernel) });
            }
        }
        Ok(variants)
    }

    fn run(&self, job: Job<'_>, variant: &Variant, repeats: u64) -> Result<Timing> {
        if job.kernel == Kernel::Chase {
            check_range(0, job.bytes, self.chase_reach())?;
        }
        let shape = match shapes(job.kernel, self.abilities).get(variant.id) {
            Some(shape) if shape.suits(job.kernel, job.bytes, self.binding_bytes()) => *shape,
            _ => return Err(Error::invalid("no such variant")),
        };
        job.check(&shape.variant(job.kernel))?;
        let pipeline = self.pipeline(Some(job.kernel), shape)?;
        self.session.guarded("dispatch_workgroups", || {
            let dispatches = self.dispatches(&job, &pipeline, shape)?;
            // An empty submission sends the parameters now, outside the timing.
            self.session.complete(|_| {})?;
            self.session.time(Features::TIMESTAMP_QUERY, |encoder, queries| {
                record(encoder, queries, &pipeline, &dispatches, repeats);
            })
        })
    }

    fn chase_reach(&self) -> u64 {
        self.binding_bytes()
    }

    fn round_trips(&self, output: &mut dyn Block, token: u32, count: u64) -> Result<Timing> {
        let pipeline = self.pipeline(None, ONE_INVOCATION)?;
        self.session.guarded("dispatch_workgroups", || {
            let output =
                BoundRange { buffer: buffer_of(&self.session, output)?, offset: 0, len: 4 };
            let bindings = self.bind(&pipeline, [0, token, 0, 0, 0, 0, 0, 0], &[], output);
            let dispatch = [KernelDispatch { bindings, groups: 1 }];
            // An empty submission sends the parameters now, outside the timing.
            self.session.complete(|_| {})?;
            Timing::on_host(|| {
                for _ in 0..count {
                    self.session
                        .complete(|encoder| record(encoder, None, &pipeline, &dispatch, 1))?;
                }
                Ok(())
            })
        })
    }
}
