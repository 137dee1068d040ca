//! Kernel launches and matrix products.

use std::ptr::{null_mut, without_provenance_mut};

use super::Gpu;
use super::blas::Blas;
use super::calls::{Handle, LAUNCH_BUFFER_POINTER, LAUNCH_BUFFER_SIZE};
use super::shapes::{Capacity, Flavour, Shape, shapes};
use crate::device::kernel::{Kernel, QUAD_BYTES, Variant};
use crate::device::number::Number;
use crate::device::{Block, Compute, Job, MatrixJob, Timing, check_range};
use crate::error::{Error, ErrorKind, Result};
use crate::sync::lock;

/// The `KERNEL` argument list of the kernel source.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Arguments {
    inputs: [u64; 2],
    output: u64,
    quads: u64,
    argument: u64,
    coefficients: [u32; 2],
}

impl Gpu {
    fn capacity(&self) -> Capacity {
        Capacity {
            units: self.info.compute_units.unwrap_or(64),
            threads_per_unit: self.threads_per_unit.unwrap_or(1024),
        }
    }

    /// The card must be current, and the arguments must keep the kernel inside its buffers.
    unsafe fn launch(
        &self,
        function: Handle,
        grid: u32,
        block: u32,
        shared_bytes: u32,
        mut arguments: Arguments,
    ) -> Result<()> {
        let (card, mut size) = (self.session.card, size_of::<Arguments>());
        let mut extra = [
            without_provenance_mut(LAUNCH_BUFFER_POINTER),
            (&raw mut arguments).cast(),
            without_provenance_mut(LAUNCH_BUFFER_SIZE),
            (&raw mut size).cast(),
            without_provenance_mut(card.vendor.launch_end()),
        ];
        let stream = self.session.streams[0];
        // SAFETY: the driver copies the arguments before it returns.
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
    fn prepare(&self, shape: &Shape, name: &str) -> Result<()> {
        let function = self.session.function(name)?;
        if shape.shared_bytes() == 0 {
            return Ok(());
        }
        let _current = self.session.enter()?;
        self.session.dialect.allow_shared_memory(function, shape.shared_bytes())
    }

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

impl Compute for Gpu {
    fn variants(&self, kernel: Kernel, bytes: u64) -> Result<Vec<Variant>> {
        if matches!(kernel, Kernel::Tensor(_)) && self.info.tensor_cores != Some(true) {
            return Err(Error::unsupported("this card is not known to have matrix units"));
        }
        let most = self.info.max_threads_per_group.unwrap_or(256);
        let (mut variants, mut refusal) = (Vec::new(), None);
        for (id, shape) in shapes(kernel).iter().enumerate() {
            if shape.block > most || !shape.suits(kernel, bytes) {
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
                    refusal.take_if(|known| known.kind() == ErrorKind::Unsupported);
                    refusal.get_or_insert(error);
                }
                // No driver has been seen to take this module, and an older kernel may do instead.
                Err(error) if shape.flavour == Flavour::Blocks => {
                    refusal = Some(Error::unavailable(error.reason()));
                }
                Err(error) => return Err(error),
            }
        }
        refusal.filter(|_| variants.is_empty()).map_or(Ok(variants), Err)
    }

    fn run(&self, job: Job<'_>, variant: &Variant, repeats: u64) -> Result<Timing> {
        let shape = shapes(job.kernel).get(variant.id).filter(|s| s.suits(job.kernel, job.bytes));
        let shape = shape.ok_or_else(|| Error::invalid("no such variant"))?;
        job.check(&shape.variant(job.kernel, self.capacity()))?;
        let function = self.session.function(&shape.function(job.kernel))?;
        let mut arguments = Arguments {
            output: self.address(job.output)?,
            quads: job.bytes / QUAD_BYTES,
            argument: job.argument.into(),
            coefficients: job.kernel.coefficients().into(),
            ..Arguments::default()
        };
        if shape.flavour == Flavour::ByArgument {
            arguments.quads = f64::from(arguments.coefficients[0]).to_bits();
        }
        for (slot, input) in arguments.inputs.iter_mut().zip(job.inputs) {
            *slot = self.address(*input)?;
        }
        let grid = shape.grid(job.kernel, job.bytes, self.capacity());
        // SAFETY: `time` makes the card current, and the job was checked against this shape.
        let launch = |_| unsafe {
            self.launch(function, grid, shape.block, shape.shared_bytes(), arguments)
        };
        self.session.time(false, || (0..repeats).try_for_each(launch))
    }

    fn round_trips(&self, output: &mut dyn Block, token: u32, count: u64) -> Result<Timing> {
        check_range(0, 4, output.len())?;
        let function = self.session.function("mark")?;
        let arguments = Arguments {
            output: self.address(output)?,
            argument: token.into(),
            ..Arguments::default()
        };
        let _current = self.session.enter()?;
        // SAFETY: the card is current, and the kernel stores one word.
        let round_trip = |_| unsafe {
            self.launch(function, 1, 1, 0, arguments)?;
            self.session.card.calls.wait_for_stream(self.session.streams[0])
        };
        Timing::on_host(|| (0..count).try_for_each(round_trip))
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
            let (product, stream) = (blas.prepare(job.number, job.order)?, self.session.streams[0]);
            // SAFETY: the card is current, and each buffer holds a whole matrix.
            let multiply = |_| unsafe { product.queue(addresses, stream) };
            self.session.time(false, || (0..repeats).try_for_each(multiply))
        })
    }
}
