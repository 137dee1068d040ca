//! Builds the kernels and launches them.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use cl3::command_queue::enqueue_nd_range_kernel;
use cl3::kernel::{self, CL_KERNEL_WORK_GROUP_SIZE};
use cl3::program::{self, CL_PROGRAM_BUILD_LOG};

use super::Accelerator;
use super::api::{Owned, failed, integer};
use super::discover::ClaimedTypes;
use super::session::wait_for;
use super::shapes::{self, OpenClShape};
use crate::backend::facts::c_text;
use crate::device::kernel::{Kernel, Variant};
use crate::device::number::Number;
use crate::device::{Block, Compute, Job, Timing, check_range};
use crate::error::{Error, Result};
use crate::sync::lock;

/// The `KERNEL` argument list of the kernel source.
struct OpenClArguments {
    /// The first input, the second input and the output. A buffer that is not used is null.
    buffers: [*mut c_void; 3],
    words: u64,
    argument: u32,
    multiplier: u32,
    addend: u32,
}

/// The two styles of kernel, and whether a device uses each.
struct KernelStyles {
    /// Whether the device uses the kernels for CPUs.
    runs: bool,
    /// Whether the device uses the kernels for GPUs.
    tiles: bool,
}

/// Sets one argument of a kernel to a copy of `value`.
///
/// # Safety
///
/// `function` must be a live kernel whose argument at this index has the type `T`.
unsafe fn set_argument<T>(function: *mut c_void, index: u32, value: &T) -> Result<()> {
    let pointer = std::ptr::from_ref(value).cast();
    // SAFETY: the caller vouches for the type, and the driver copies the value.
    unsafe { kernel::set_kernel_arg(function, index, size_of::<T>(), pointer) }
        .map_err(failed("clSetKernelArg"))
}

impl Accelerator {
    fn styles(&self) -> KernelStyles {
        let ClaimedTypes { is_cpu, is_gpu } = self.session.device.claimed_types();
        KernelStyles { runs: is_cpu, tiles: is_gpu || !is_cpu }
    }

    fn build(&self) -> Result<Owned> {
        let KernelStyles { runs, tiles } = self.styles();
        let switches = [
            ("RUNS", runs),
            ("TILES", tiles),
            ("HAS_F64", self.info.has_number_type(Number::F64)),
            ("HAS_F16", self.info.has_number_type(Number::F16)),
        ];
        let mut options = String::new();
        for (name, is_on) in switches {
            if is_on {
                options += &format!("-D{name} ");
            }
        }
        let options = CString::new(options).unwrap_or_default();
        let created = program::create_program_with_source(
            self.session.context.raw,
            &[include_str!("kernels.cl")],
        );
        let built = Owned::new("clCreateProgramWithSource", created, program::release_program)?;
        let device = self.session.device.id;
        if let Err(code) = program::build_program(built.raw, &[device], &options, None, null_mut())
        {
            let log = program::get_program_build_data(built.raw, device, CL_PROGRAM_BUILD_LOG);
            let log = log.ok().and_then(|log| c_text(&log)).unwrap_or_default();
            let first_error = log.lines().find(|line| line.contains("error"));
            let reason = first_error.unwrap_or("the driver rejects devtool's kernels");
            return Err(failed("clBuildProgram")(code).because(reason));
        }
        Ok(built)
    }

    /// Calls `work` with the kernel of this name, under the lock. The program and the kernel are
    /// made on first use.
    fn with_kernel<T>(&self, name: &str, work: impl FnOnce(*mut c_void) -> Result<T>) -> Result<T> {
        let built =
            self.program.built.get_or_init(|| self.build()).as_ref().map_err(Error::clone)?;
        let mut kernels = lock(&self.program.kernels);
        if !kernels.contains_key(name) {
            let created = kernel::create_kernel(built.raw, &CString::new(name).unwrap_or_default());
            let function = Owned::new("clCreateKernel", created, kernel::release_kernel)?;
            kernels.insert(name.to_owned(), function);
        }
        work(kernels[name].raw)
    }

    /// Returns the shapes for a kernel on this device. A variant's id is an index into this list.
    fn shapes(&self, kernel: Kernel) -> Vec<OpenClShape> {
        let styles = self.styles();
        let mut all = Vec::new();
        if kernel == Kernel::Chase {
            all.push(shapes::one_item("chase"));
        }
        if styles.tiles {
            all.extend(shapes::tiles(kernel));
        }
        if styles.runs {
            all.extend(shapes::runs(kernel));
        }
        all
    }

    fn items(&self, shape: &OpenClShape, bytes: u64) -> u64 {
        shape.items(bytes, self.info.compute_units.map_or(32, u64::from))
    }

    /// Sets a kernel's arguments, and calls `work` with a function that queues one launch.
    ///
    /// # Safety
    ///
    /// The arguments must keep the kernel inside its buffers.
    unsafe fn with_launcher(
        &self,
        shape: &OpenClShape,
        arguments: &OpenClArguments,
        work: impl FnOnce(&dyn Fn() -> Result<Owned>) -> Result<Timing>,
    ) -> Result<Timing> {
        let items = self.items(shape, arguments.words * 4) as usize;
        let group = shape.group as usize;
        // One function reads no buffer, and takes its multiplier in place of the count of words.
        let words = if shape.function == shapes::BY_ARGUMENT {
            f64::from(arguments.multiplier).to_bits()
        } else {
            arguments.words
        };
        self.with_kernel(&shape.function, |function| {
            // SAFETY: each value has the type that the `KERNEL` argument list has at its index.
            unsafe {
                set_argument(function, 0, &arguments.buffers[0])?;
                set_argument(function, 1, &arguments.buffers[1])?;
                set_argument(function, 2, &arguments.buffers[2])?;
                set_argument(function, 3, &words)?;
                set_argument(function, 4, &arguments.argument)?;
                set_argument(function, 5, &arguments.multiplier)?;
                set_argument(function, 6, &arguments.addend)?;
            }
            let queue = self.session.queues[0].raw;
            work(&|| {
                // SAFETY: the caller has checked that the arguments keep the kernel inside its
                // buffers.
                let queued = unsafe {
                    enqueue_nd_range_kernel(queue, function, 1, null(), &items, &group, 0, null())
                };
                Owned::event("clEnqueueNDRangeKernel", queued)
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
            let max_group = self.with_kernel(&shape.function, |function| {
                Ok(integer(kernel::get_kernel_work_group_data(
                    function,
                    device,
                    CL_KERNEL_WORK_GROUP_SIZE,
                )))
            })?;
            if max_group.is_none_or(|max| shape.group <= max) && shape.suits(kernel, bytes) {
                let lanes = self.items(shape, 0) * shape.lanes_per_item(kernel);
                variants.push(Variant {
                    name: shape.describe(),
                    lanes,
                    chains: shape.chains,
                    id,
                    ..Variant::default()
                });
            }
        }
        Ok(variants)
    }

    fn run(&self, job: Job<'_>, variant: &Variant, repeats: u64) -> Result<Timing> {
        let shapes = self.shapes(job.kernel);
        let shape = match shapes.get(variant.id) {
            Some(shape) if shape.suits(job.kernel, job.bytes) => shape,
            _ => return Err(Error::invalid("no such variant")),
        };
        let lanes = self.items(shape, 0) * shape.lanes_per_item(job.kernel);
        job.check(&Variant { lanes, ..Variant::default() })?;
        let mut buffers = [null_mut(), null_mut(), self.allocation(job.output)?.buffer.raw];
        for (slot, input) in buffers.iter_mut().zip(job.inputs) {
            *slot = self.allocation(*input)?.buffer.raw;
        }
        let (multiplier, addend) = job.kernel.coefficients();
        let arguments = OpenClArguments {
            buffers,
            words: job.bytes / 4,
            argument: job.argument,
            multiplier,
            addend,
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
        let arguments =
            OpenClArguments { buffers, words: 0, argument: token, multiplier: 0, addend: 0 };
        // SAFETY: the output holds the one word that the kernel stores.
        unsafe {
            self.with_launcher(&shapes::one_item("mark"), &arguments, |launch| {
                Timing::on_host(|| {
                    for _ in 0..count {
                        let event = launch()?;
                        wait_for(&event)?;
                    }
                    Ok(())
                })
            })
        }
    }
}
