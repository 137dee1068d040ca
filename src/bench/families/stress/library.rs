//! The vendor's matrix library as a load. The host checks its first product, and every later one
//! must have the same checksum.

use crate::bench::engine::{Adder, Batch, Context, Load, Trial};
use crate::bench::families::matrix::{LibraryProducts, largest_order};
use crate::device::number::Number;
use crate::error::{Error, Result};

/// Each product is checked, so it must be long enough to hide that.
const MAX_ORDER: u64 = 16_384;

/// A library may sum in any order. Only one that gives the same bits this often can be checked so.
const EQUAL_PRODUCTS: usize = 4;

pub(super) struct LibraryLoad<'a> {
    products: LibraryProducts<'a>,
    adder: Adder<'a>,
    checksum: u32,
}

impl<'a> LibraryLoad<'a> {
    pub fn new(context: &'a Context<'_>) -> Result<Self> {
        let number = Number::F16;
        // The three matrices take under half of what is free.
        let room = (context.available_bytes)()?.unwrap_or(0) / 8 / number.bytes();
        let fitting = 1 << room.isqrt().max(1).ilog2();
        let order = largest_order(context.info(), number, MAX_ORDER).min(fitting);
        let mut products = LibraryProducts::new(context, number, order)?;
        let mut adder = Adder::new(&**context.driver, context.io, number.bytes() * order * order)?;
        products.rehearse(0)?;
        products.check(0)?;
        let checksum = adder.checksum(products.product())?;
        let mut library = Self { products, adder, checksum };
        for _ in 1..EQUAL_PRODUCTS {
            library.multiply()?;
            if library.adder.checksum(library.products.product())? != checksum {
                library.products.check(0)?;
                return Err(Error::unsupported("the library's products differ in their last bits"));
            }
        }
        Ok(library)
    }

    pub fn name(&self) -> String {
        self.products.variants().concat()
    }

    fn multiply(&mut self) -> Result<Batch> {
        self.products.poison(0)?;
        Ok(Batch { timing: self.products.run(0, 1)?, work: self.products.work(0) })
    }
}

impl Load for LibraryLoad<'_> {
    fn round(&mut self) -> Result<Batch> {
        let batch = self.multiply()?;
        let checked = self.adder.check(self.products.product(), self.checksum);
        checked.map_err(|error| error.because("in the library's product"))?;
        Ok(batch)
    }
}
