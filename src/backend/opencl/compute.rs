//! Building the kernels and launching them.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use cl3::command_queue::enqueue_nd_range_kernel;
use cl3::kernel::{self, CL_KERNEL_WORK_GROUP_SIZE};
use cl3::program::{self, CL_PROGRAM_BUILD_LOG};

use super::Accelerator;
use super::api::{Owned, failed, integer};
use super::session::wait_for;
use super::shapes::{self, Shape};
use crate::backend::facts::c_text;
use crate::device::kernel::{Kernel, Variant};
use crate::device::number::Number;
use crate::device::{Block, Compute, Job, Timing, check_range};
use crate::error::{Error, Result};
use crate::sync::lock;

/// The `KERNEL` argument list of the kernel source.
struct Arguments {
    /// First, second and output; null where unused.
    buffers: [*mut c_void; 3],
    words: u64,
    /// Argument, multiplier and addend.
    scalars: [u32; 3],
}

impl Accelerator {
    /// Whether to use the kernels for CPUs, and those for GPUs.
    fn families(&self) -> (bool, bool) {
        let (is_cpu, is_gpu) = self.session.device.is_cpu_and_gpu();
        (is_cpu, is_gpu || !is_cpu)
    }

    fn build(&self) -> Result<Owned> {
        let (runs, tiles) = self.families();
        let switches = [
            ("RUNS", runs),
            ("TILES", tiles),
            ("HAS_F64", self.info.has_number_type(Number::F64)),
            ("HAS_F16", self.info.has_number_type(Number::F16)),
        ];
        let options: String =
            switches.iter().filter(|(_, on)| *on).map(|(name, _)| format!("-D{name} ")).collect();
        let created = program::create_program_with_source(
            self.session.context.raw,
            &[include_str!("kernels.cl")],
        );
        let built = Owned::new("clCreateProgramWithSource", created, program::release_program)?;
        let device = self.session.device.id;
        program::build_program(
            built.raw,
            &[device],
            &CString::new(options).unwrap_or_default(),
            None,
            null_mut(),
        )
        .map_err(|code| {
            let log = program::get_program_build_data(built.raw, device, CL_PROGRAM_BUILD_LOG);
            let log = log.ok().and_then(|log| c_text(&log)).unwrap_or_default();
            let first_error = log.lines().find(|line| line.contains("error"));
            failed("clBuildProgram")(code)
                .because(first_error.unwrap_or("the driver rejects devtool's kernels"))
        })?;
        Ok(built)
    }

    fn with_kernel<T>(&self, name: &str, work: impl FnOnce(*mut c_void) -> Result<T>) -> Result<T> {
        let built =
            self.program.built.get_or_init(|| self.build()).as_ref().map_err(Error::clone)?;
        let mut kernels = lock(&self.program.kernels);
        if !kernels.contains_key(name) {
            let created = kernel::create_kernel(built.raw, &CString::new(name).unwrap_or_default());
            kernels.insert(
                name.to_owned(),
                Owned::new("clCreateKernel", created, kernel::release_kernel)?,
            );
        }
        work(kernels[name].raw)
    }

    fn shapes(&self, kernel: Kernel) -> Vec<Shape> {
        let (runs, tiles) = self.families();
        let chase = (kernel == Kernel::Chase).then(|| vec![shapes::one_item("chase")]);
        let families =
            [chase, tiles.then(|| shapes::tiles(kernel)), runs.then(|| shapes::runs(kernel))];
        families.into_iter().flatten().flatten().collect()
    }

    fn items(&self, shape: &Shape, bytes: u64) -> u64 {
        shape.items(bytes, self.info.compute_units.map_or(32, u64::from))
    }

    /// Calls `work` with a way to queue the kernel. The arguments must keep it inside its buffers.
    unsafe fn with_launcher(
        &self,
        shape: &Shape,
        arguments: &Arguments,
        work: impl FnOnce(&dyn Fn() -> Result<Owned>) -> Result<Timing>,
    ) -> Result<Timing> {
        let (items, group) =
            (self.items(shape, arguments.words * 4) as usize, shape.group as usize);
        let words = match shape.function == shapes::BY_ARGUMENT {
            true => f64::from(arguments.scalars[1]).to_bits(),
            false => arguments.words,
        };
        self.with_kernel(&shape.function, |function| {
            let buffers =
                arguments.buffers.iter().map(|b| (size_of_val(b), std::ptr::from_ref(b).cast()));
            let scalars =
                arguments.scalars.iter().map(|s| (size_of_val(s), std::ptr::from_ref(s).cast()));
            let words = [(size_of::<u64>(), (&raw const words).cast())];
            for (index, (size, value)) in (0..).zip(buffers.chain(words).chain(scalars)) {
                // SAFETY: each value has the type of the kernel's argument, and is copied.
                unsafe { kernel::set_kernel_arg(function, index, size, value) }
                    .map_err(failed("clSetKernelArg"))?;
            }
            let queue = self.session.queues[0].raw;
            // SAFETY: as this function requires.
            work(&|| {
                Owned::event("clEnqueueNDRangeKernel", unsafe {
                    enqueue_nd_range_kernel(queue, function, 1, null(), &items, &group, 0, null())
                })
            })
        })
    }
}

impl Compute for Accelerator {
    fn variants(&self, kernel: Kernel, bytes: u64) -> Result<Vec<Variant>> {
        if matches!(kernel, Kernel::Tensor(_)) {
            return Err(Error::unsupported("OpenCL reaches no matrix units; try CUDA or Vulkan"));
        }
        if matches!(kernel, Kernel::Arithmetic(number) if !self.info.has_number_type(number)) {
            return Err(Error::unsupported(format!(
                "this driver has no {} arithmetic",
                kernel.name()
            )));
        }
        let mut variants = Vec::new();
        for (id, shape) in self.shapes(kernel).iter().enumerate() {
            let device = self.session.device.id;
            let most = self.with_kernel(&shape.function, |function| {
                Ok(integer(kernel::get_kernel_work_group_data(
                    function,
                    device,
                    CL_KERNEL_WORK_GROUP_SIZE,
                )))
            })?;
            if most.is_none_or(|most| shape.group <= most) && shape.suits(kernel, bytes) {
                let lanes = self.items(shape, 0) * shape.lanes_per_item(kernel);
                let (name, chains) = (shape.describe(), shape.chains);
                variants.push(Variant { name, lanes, chains, id, ..Variant::default() });
            }
        }
        Ok(variants)
    }

    fn run(&self, job: Job<'_>, variant: &Variant, repeats: u64) -> Result<Timing> {
        let shapes = self.shapes(job.kernel);
        let shape = shapes.get(variant.id).filter(|shape| shape.suits(job.kernel, job.bytes));
        let shape = shape.ok_or_else(|| Error::invalid("no such variant"))?;
        let lanes = self.items(shape, 0) * shape.lanes_per_item(job.kernel);
        job.check(&Variant { lanes, ..Variant::default() })?;
        let mut buffers = [null_mut(), null_mut(), self.allocation(job.output)?.buffer.raw];
        for (slot, input) in buffers.iter_mut().zip(job.inputs) {
            *slot = self.allocation(*input)?.buffer.raw;
        }
        let (multiplier, addend) = job.kernel.coefficients();
        let arguments = Arguments {
            buffers,
            words: job.bytes / 4,
            scalars: [job.argument, multiplier, addend],
        };
        // SAFETY: the job was checked against this shape.
        unsafe {
            self.with_launcher(shape, &arguments, |launch| {
                self.session.time(1, repeats, |_| launch())
            })
        }
    }

    fn round_trips(&self, output: &mut dyn Block, token: u32, count: u64) -> Result<Timing> {
        check_range(0, 4, output.len())?;
        let buffers = [null_mut(), null_mut(), self.allocation(output)?.buffer.raw];
        let arguments = Arguments { buffers, words: 0, scalars: [token, 0, 0] };
        // SAFETY: the kernel stores one word.
        unsafe {
            self.with_launcher(&shapes::one_item("mark"), &arguments, |launch| {
                Timing::on_host(|| (0..count).try_for_each(|_| wait_for(&launch()?)))
            })
        }
    }
}
