//! Matrix products through cuBLASLt or hipBLASLt, which have the same calls and other numbers.

use std::ffi::c_void;
use std::sync::Arc;

use super::calls::{Handle, Vendor};
use super::describe::Card;
use crate::backend::dynamic::{self, driver_calls};
use crate::device::number::Number;
use crate::error::{Error, ErrorKind, Result};

/// What NVIDIA advises for Hopper. Older cards want less.
const MAX_WORKSPACE_BYTES: u64 = 32 << 20;
const PREFERENCE_MOST_WORKSPACE: i32 = 1;

/// Room for one heuristic result of either library. It starts with the algorithm.
type Choice = [u64; 16];

/// The numbers in which the two libraries differ.
struct Codes {
    transpose_left_attribute: i32,
    transpose: i32,
    /// The compute types for sums in f32, tf32 products, f64 and i32.
    sums: [i32; 4],
    /// Where a [`Choice`] has the bytes of workspace that it needs.
    workspace_place: usize,
    unsupported: [i32; 2],
}

const CUBLAS: Codes = Codes {
    transpose_left_attribute: 3,
    transpose: 1,
    sums: [68, 77, 70, 72],
    workspace_place: 8,
    unsupported: [8, 15],
};

const HIPBLAS: Codes = Codes {
    transpose_left_attribute: 0,
    transpose: 112,
    sums: [2, 6, 7, 9],
    workspace_place: 3,
    unsupported: [7, 8],
};

/// An f8 with an exponent bias of 8, so that the same bits are half the value.
const F8_FNUZ: i32 = 1000;

fn data_type(number: Number) -> i32 {
    match number {
        Number::F32 | Number::Tf32 => 0,
        Number::F64 => 1,
        Number::F16 => 2,
        Number::I8 => 3,
        Number::I32 => 10,
        Number::Bf16 => 14,
        Number::F8 => 28,
    }
}

driver_calls! {
    struct BlasCalls {
        "cublasLtCreate" | "hipblasLtCreate" => fn create(handle: *mut Handle);
        "cublasLtDestroy" | "hipblasLtDestroy" => fn destroy(handle: Handle);
        // cuBLASLt takes which part of its version to give, and hipBLASLt its handle.
        "cublasLtGetProperty" | "hipblasLtGetVersion" => fn version(of: usize, value: *mut i32);
        "cublasLtMatmulDescCreate" | "hipblasLtMatmulDescCreate" =>
            fn create_operation(operation: *mut Handle, sums: i32, scale_type: i32);
        "cublasLtMatmulDescSetAttribute" | "hipblasLtMatmulDescSetAttribute" =>
            fn set_operation(operation: Handle, attribute: i32, value: *const i32, bytes: usize);
        "cublasLtMatmulDescDestroy" | "hipblasLtMatmulDescDestroy" => fn destroy_operation(operation: Handle);
        "cublasLtMatrixLayoutCreate" | "hipblasLtMatrixLayoutCreate" =>
            fn create_layout(layout: *mut Handle, data_type: i32, rows: u64, columns: u64, stride: i64);
        "cublasLtMatrixLayoutDestroy" | "hipblasLtMatrixLayoutDestroy" => fn destroy_layout(layout: Handle);
        "cublasLtMatmulPreferenceCreate" | "hipblasLtMatmulPreferenceCreate" =>
            fn create_preference(preference: *mut Handle);
        "cublasLtMatmulPreferenceSetAttribute" | "hipblasLtMatmulPreferenceSetAttribute" =>
            fn set_preference(preference: Handle, attribute: i32, value: *const u64, bytes: usize);
        "cublasLtMatmulPreferenceDestroy" | "hipblasLtMatmulPreferenceDestroy" =>
            fn destroy_preference(preference: Handle);
        "cublasLtMatmulAlgoGetHeuristic" | "hipblasLtMatmulAlgoGetHeuristic" => fn choose(
            handle: Handle, operation: Handle, left: Handle, right: Handle, addend: Handle, product: Handle,
            preference: Handle, wanted: i32, choices: *mut Choice, found: *mut i32,
        );
        "cublasLtMatmul" | "hipblasLtMatmul" => fn multiply(
            handle: Handle, operation: Handle, alpha: *const c_void,
            left: u64, left_layout: Handle, right: u64, right_layout: Handle, beta: *const c_void,
            addend: u64, addend_layout: Handle, product: u64, product_layout: Handle,
            algorithm: *const Choice, workspace: u64, workspace_bytes: usize, stream: Handle,
        );
    }
}

/// Where a card's matrix library may be.
pub(crate) struct BlasSearch {
    /// Names for the loader, or paths. The first that starts is used.
    pub files: Vec<String>,
    pub remedy: &'static str,
    pub has_fnuz_f8: bool,
}

/// A started library. It is used and dropped with its card current.
pub(super) struct Blas {
    pub name: String,
    library: Arc<Library>,
    prepared: Option<Product>,
}

struct Library {
    calls: BlasCalls,
    codes: &'static Codes,
    card: Card,
    has_fnuz_f8: bool,
    handle: Handle,
}

impl Blas {
    pub fn open(card: Card, search: BlasSearch) -> Result<Self> {
        let name = card.vendor.pick("cuBLASLt", "hipBLASLt");
        let start = |loaded| Library::start(card, loaded, search.has_fnuz_f8);
        let library = dynamic::start_first(name, &search.files, start)
            .map_err(|error| error.because(search.remedy))?;
        Ok(Self { name: library.name(), library: Arc::new(library), prepared: None })
    }

    /// Asks for the library's first choice of algorithm, as frameworks do.
    pub fn prepare(&mut self, number: Number, order: u32) -> Result<&Product> {
        let kept = self.prepared.take().filter(|kept| (kept.number, kept.order) == (number, order));
        let product = kept.map_or_else(|| Product::new(self.library.clone(), number, order), Ok)?;
        Ok(self.prepared.insert(product))
    }
}

impl Library {
    fn start(card: Card, loaded: &'static libloading::Library, has_fnuz_f8: bool) -> Result<Self> {
        let codes = [&CUBLAS, &HIPBLAS][card.vendor as usize];
        let explain = move |call, code: i32| {
            let (kind, text) = match (code, card.vendor) {
                (1, _) => (ErrorKind::Driver, "not initialised"),
                (3, Vendor::Cuda) | (2, Vendor::Hip) => (ErrorKind::OutOfMemory, "out of memory"),
                _ if codes.unsupported.contains(&code) => {
                    (ErrorKind::Unsupported, "not supported on this card")
                }
                _ => (ErrorKind::Driver, "matrix library error"),
            };
            Error::call(kind, call, code.into(), text)
        };
        let calls = BlasCalls::load(loaded, card.vendor as usize, Box::new(explain));
        let mut handle = Handle::default();
        // SAFETY: the card is current, and `handle` is valid for the call to write.
        unsafe { calls.create(&mut handle) }?;
        Ok(Self { calls, codes, card, has_fnuz_f8, handle })
    }

    fn name(&self) -> String {
        let ask = |of: usize| {
            let mut value = 0;
            // SAFETY: `value` is valid for the call to write.
            unsafe { self.calls.version(of, &mut value) }.ok().map(|()| value.to_string())
        };
        let (name, parts): (_, Option<Vec<String>>) = match self.card.vendor {
            Vendor::Cuda => ("cuBLASLt", (0..3).map(ask).collect()),
            Vendor::Hip => ("hipBLASLt", ask(self.handle.0).map(|version| vec![version])),
        };
        parts.map_or(name.to_owned(), |parts| format!("{name} {}", parts.join(".")))
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: the handle came from `create`. A failure leaves nothing to do.
        let _ = unsafe { self.calls.destroy(self.handle) };
    }
}

/// A [`MatrixJob`](crate::device::MatrixJob) as the library wants it described.
pub(super) struct Product {
    library: Arc<Library>,
    number: Number,
    order: u32,
    /// The bytes of the factor on the product.
    alpha: u64,
    operation: Handle,
    /// Of the two factors, and of the product.
    layouts: [Handle; 2],
    preference: Handle,
    choice: Choice,
    workspace: u64,
}

impl Product {
    fn new(library: Arc<Library>, number: Number, order: u32) -> Result<Self> {
        let (calls, codes) = (&library.calls, library.codes);
        let (sums, scale) = match number {
            Number::F32 | Number::F16 | Number::Bf16 | Number::F8 => (codes.sums[0], Number::F32),
            Number::Tf32 => (codes.sums[1], Number::F32),
            Number::F64 => (codes.sums[2], Number::F64),
            Number::I32 | Number::I8 => (codes.sums[3], Number::I32),
        };
        let is_fnuz = number == Number::F8 && library.has_fnuz_f8;
        let (factor_type, alpha) = if is_fnuz { (F8_FNUZ, 4.0) } else { (data_type(number), 1.0) };
        // Whatever has been made when a call fails is freed with this.
        let mut made = Self {
            library: library.clone(),
            number,
            order,
            alpha: scale.encode(alpha).iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte)),
            operation: Handle::default(),
            layouts: Default::default(),
            preference: Handle::default(),
            choice: Choice::default(),
            workspace: 0,
        };
        let mut found = 0;
        // SAFETY: the card is current, and each value has the size that its call is told or writes.
        unsafe {
            calls.create_operation(&mut made.operation, sums, data_type(scale))?;
            calls.set_operation(
                made.operation,
                codes.transpose_left_attribute,
                &codes.transpose,
                4,
            )?;
            let types = [factor_type, data_type(number.of_product())];
            for (layout, data_type) in made.layouts.iter_mut().zip(types) {
                calls.create_layout(layout, data_type, order.into(), order.into(), order.into())?;
            }
            calls.create_preference(&mut made.preference)?;
            calls.set_preference(
                made.preference,
                PREFERENCE_MOST_WORKSPACE,
                &MAX_WORKSPACE_BYTES,
                8,
            )?;
            let ([factor, product], operation) = (made.layouts, made.operation);
            let (handle, preference, choice) = (library.handle, made.preference, &mut made.choice);
            calls.choose(
                handle, operation, factor, factor, product, product, preference, 1, choice,
                &mut found,
            )?;
        }
        if found < 1 {
            let name = number.name();
            return Err(Error::unsupported(format!(
                "the library has no {name} product for this card"
            )));
        }
        if made.workspace_bytes() > 0 {
            let bytes = made.workspace_bytes();
            // SAFETY: the address is valid for the call to write.
            unsafe { library.card.calls.alloc(&mut made.workspace, bytes) }?;
        }
        Ok(made)
    }

    fn workspace_bytes(&self) -> usize {
        self.choice[self.library.codes.workspace_place].min(MAX_WORKSPACE_BYTES) as usize
    }

    /// The card must be current, and each address must hold a whole matrix.
    pub unsafe fn queue(&self, [left, right, product]: [u64; 3], stream: Handle) -> Result<()> {
        let ([factors, result], beta) = (self.layouts, 0u64);
        // SAFETY: as this function requires. The two scales are read before the call returns.
        unsafe {
            self.library.calls.multiply(
                self.library.handle,
                self.operation,
                (&raw const self.alpha).cast(),
                left,
                factors,
                right,
                factors,
                (&raw const beta).cast(),
                product,
                result,
                product,
                result,
                &self.choice,
                self.workspace,
                self.workspace_bytes(),
                stream,
            )
        }
    }
}

impl Drop for Product {
    fn drop(&mut self) {
        let (calls, made) =
            (&self.library.calls, |handle: Handle| (handle.0 != 0).then_some(handle));
        // SAFETY: no work is queued, and each was made here. A failure leaves nothing to do.
        unsafe {
            made(self.operation).map(|operation| calls.destroy_operation(operation));
            made(self.preference).map(|preference| calls.destroy_preference(preference));
            for layout in self.layouts.into_iter().filter_map(made) {
                let _ = calls.destroy_layout(layout);
            }
            if self.workspace != 0 {
                let _ = self.library.card.calls.free(self.workspace);
            }
        }
    }
}
