//! Kernel launches and matrix products.

use std::ptr::{null_mut, without_provenance_mut};

use super::SimtGpu;
use super::blas::Blas;
use super::calls::{Handle, LAUNCH_BUFFER_POINTER, LAUNCH_BUFFER_SIZE};
use super::session::TimedStreams;
use super::shapes::{Capacity, Flavour, SimtShape, shapes};
use crate::device::kernel::{Kernel, QUAD_BYTES, Variant};
use crate::device::number::Number;
use crate::device::{Block, Compute, Job, MatrixJob, Timing, check_range};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

/// The `KERNEL` argument list of the kernel source.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct SimtArguments {
    inputs: [u64; 2],
    output: u64,
    quads: u64,
    argument: u64,
    coefficients: [u32; 2],
}

impl SimtGpu {
    /// Returns the card's size, with a guess for each figure that the driver does not give.
    fn capacity(&self) -> Capacity {
        Capacity {
            units: self.info.compute_units.unwrap_or(64),
            threads_per_unit: self.threads_per_unit.unwrap_or(1024),
        }
    }

    /// Queues one launch on the main stream.
    ///
    /// # Safety
    ///
    /// The card must be current, and the arguments must keep the kernel inside its buffers.
    unsafe fn launch(
        &self,
        function: Handle,
        grid: u32,
        block: u32,
        shared_bytes: u32,
        mut arguments: SimtArguments,
    ) -> Result<()> {
        let card = self.session.card;
        let mut size = size_of::<SimtArguments>();
        let mut extra = [
            without_provenance_mut(LAUNCH_BUFFER_POINTER),
            (&raw mut arguments).cast(),
            without_provenance_mut(LAUNCH_BUFFER_SIZE),
            (&raw mut size).cast(),
            without_provenance_mut(card.vendor.launch_end()),
        ];
        let stream = self.session.streams[0];
        // SAFETY: the caller has made the card current and checked the arguments. The driver copies
        // them before it returns.
        unsafe {
            card.calls.launch(
                function,
                grid,
                1,
                1,
                block,
                1,
                1,
                shared_bytes,
                stream,
                null_mut(),
                extra.as_mut_ptr(),
            )
        }
    }

    /// Loads a shape's function, and lets it have its shared memory.
    fn prepare(&self, shape: &SimtShape, name: &str) -> Result<()> {
        let function = self.session.function(name)?;
        if shape.shared_bytes() == 0 {
            return Ok(());
        }
        let _current = self.session.enter()?;
        self.session.dialect.allow_shared_memory(function, shape.shared_bytes())
    }

    /// Calls `work` with the matrix library while the card is current. The library is started on
    /// first use.
    fn with_blas<T>(&self, number: Number, work: impl FnOnce(&mut Blas) -> Result<T>) -> Result<T> {
        let _current = self.session.enter()?;
        if !self.info.has_number_type(number) {
            let name = number.name();
            return Err(Error::unsupported(format!("this card has no {name} arithmetic")));
        }
        let mut slot = lock(&self.session.blas);
        let blas = match slot.take() {
            Some(blas) => blas,
            None => Blas::open(self.session.card, self.session.dialect.blas_search()?)?,
        };
        work(slot.insert(blas))
    }
}

impl Compute for SimtGpu {
    fn variants(&self, kernel: Kernel, bytes: u64) -> Result<Vec<Variant>> {
        if matches!(kernel, Kernel::Tensor(_)) && self.info.tensor_cores != Some(true) {
            return Err(Error::unsupported("this card is not known to have matrix units"));
        }
        let max_threads = self.info.max_threads_per_group.unwrap_or(256);
        let mut variants = Vec::new();
        let mut refusal: Option<Error> = None;
        for (id, shape) in shapes(kernel).iter().enumerate() {
            if shape.block > max_threads || !shape.suits(kernel, bytes) {
                continue;
            }
            let function = shape.function(kernel);
            // Loading now keeps compilation out of every timing, and reports a refusal early.
            match self.prepare(shape, &function) {
                Ok(()) => {
                    let caveat = self.session.dialect.caveat(&function);
                    variants.push(Variant { id, caveat, ..shape.variant(kernel, self.capacity()) });
                }
                // Of several reasons, the one that a newer driver would mend is the most useful.
                Err(error) if error.kind() == ErrorKind::Unavailable => refusal = Some(error),
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    if refusal
                        .as_ref()
                        .is_none_or(|earlier| earlier.kind() == ErrorKind::Unsupported)
                    {
                        refusal = Some(error);
                    }
                }
                // No driver has been seen to take this module, and an older kernel may do instead.
                Err(error) if shape.flavour == Flavour::Blocks => {
                    refusal = Some(Error::unavailable(error.reason()));
                }
                Err(error) => return Err(error),
            }
        }
        match refusal {
            Some(error) if variants.is_empty() => Err(error),
            _ => Ok(variants),
        }
    }

    fn run(&self, job: Job<'_>, variant: &Variant, repeats: u64) -> Result<Timing> {
        let shape = match shapes(job.kernel).get(variant.id) {
            Some(shape) if shape.suits(job.kernel, job.bytes) => shape,
            _ => return Err(Error::invalid("no such variant")),
        };
        job.check(&shape.variant(job.kernel, self.capacity()))?;
        let function = self.session.function(&shape.function(job.kernel))?;
        let mut arguments = SimtArguments {
            output: self.address(job.output)?,
            quads: job.bytes / QUAD_BYTES,
            argument: job.argument.into(),
            coefficients: job.kernel.coefficients().into(),
            ..SimtArguments::default()
        };
        if shape.flavour == Flavour::ByArgument {
            // This function reads no buffer, and takes its multiplier in place of the count.
            arguments.quads = f64::from(arguments.coefficients[0]).to_bits();
        }
        for (slot, input) in arguments.inputs.iter_mut().zip(job.inputs) {
            *slot = self.address(*input)?;
        }
        let grid = shape.grid(job.kernel, job.bytes, self.capacity());
        self.session.time(TimedStreams::Main, || {
            for _ in 0..repeats {
                // SAFETY: `time` makes the card current, and the job was checked against this
                // shape.
                unsafe {
                    self.launch(function, grid, shape.block, shape.shared_bytes(), arguments)
                }?;
            }
            Ok(())
        })
    }

    fn round_trips(&self, output: &mut dyn Block, token: u32, count: u64) -> Result<Timing> {
        check_range(0, 4, output.len())?;
        let function = self.session.function("mark")?;
        let arguments = SimtArguments {
            output: self.address(output)?,
            argument: token.into(),
            ..SimtArguments::default()
        };
        let _current = self.session.enter()?;
        Timing::on_host(|| {
            for _ in 0..count {
                // SAFETY: the card is current, and the output holds the one word that is stored.
                unsafe {
                    self.launch(function, 1, 1, 0, arguments)?;
                    self.session.card.calls.wait_for_stream(self.session.streams[0])?;
                }
            }
            Ok(())
        })
    }

    fn matrix_library(&self, number: Number) -> Result<String> {
        self.with_blas(number, |blas| Ok(blas.name.clone()))
    }

    fn multiply(&self, job: MatrixJob<'_>, repeats: u64) -> Result<Timing> {
        let matrices = [
            (job.left, job.number),
            (job.right, job.number),
            (job.product, job.number.of_product()),
        ];
        let mut addresses = [0; 3];
        for (address, (matrix, number)) in addresses.iter_mut().zip(matrices) {
            check_range(0, number.bytes() * u64::from(job.order).pow(2), matrix.len())?;
            *address = self.address(matrix)?;
        }
        self.with_blas(job.number, |blas| {
            let product = blas.prepare(job.number, job.order)?;
            let stream = self.session.streams[0];
            self.session.time(TimedStreams::Main, || {
                for _ in 0..repeats {
                    // SAFETY: the card is current, and each buffer holds a whole matrix.
                    unsafe { product.queue(addresses, stream) }?;
                }
                Ok(())
            })
        })
    }
}
