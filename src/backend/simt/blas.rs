//! Matrix products through cuBLASLt or hipBLASLt. The two have the same calls, but different
//! constants.

use std::ffi::c_void;
use std::sync::Arc;

use super::calls::{Handle, Vendor};
use super::describe::SimtCard;
use crate::backend::dynamic::{self, driver_calls};
use crate::device::number::Number;
use crate::error::{Error, ErrorKind, Result};

/// The size of workspace that NVIDIA advises for Hopper. Older cards need less.
const MAX_WORKSPACE_BYTES: u64 = 32 << 20;
const PREFERENCE_MAX_WORKSPACE: i32 = 1;

/// A buffer for one heuristic result of either library. The result starts with the algorithm.
type Choice = [u64; 16];

/// The constants in which the two libraries differ.
struct Codes {
    transpose_left_attribute: i32,
    transpose: i32,
    /// The compute type that sums in f32.
    compute_f32: i32,
    /// The compute type that multiplies in tf32.
    compute_tf32: i32,
    /// The compute type that sums in f64.
    compute_f64: i32,
    /// The compute type that sums in i32.
    compute_i32: i32,
    /// The index in a [`Choice`] of the bytes of workspace that it needs.
    workspace_index: usize,
    /// The error codes that mean that the card does not support a product.
    unsupported: [i32; 2],
}

const CUBLAS: Codes = Codes {
    transpose_left_attribute: 3,
    transpose: 1,
    compute_f32: 68,
    compute_tf32: 77,
    compute_f64: 70,
    compute_i32: 72,
    workspace_index: 8,
    unsupported: [8, 15],
};

const HIPBLAS: Codes = Codes {
    transpose_left_attribute: 0,
    transpose: 112,
    compute_f32: 2,
    compute_tf32: 6,
    compute_f64: 7,
    compute_i32: 9,
    workspace_index: 3,
    unsupported: [7, 8],
};

/// The data type of an f8 with an exponent bias of 8, in which the same bits have half the value.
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
        "cublasLtGetProperty" | "hipblasLtGetVersion" =>
            fn version(selector: usize, value: *mut i32);
        "cublasLtMatmulDescCreate" | "hipblasLtMatmulDescCreate" =>
            fn create_operation(operation: *mut Handle, compute_type: i32, scale_type: i32);
        "cublasLtMatmulDescSetAttribute" | "hipblasLtMatmulDescSetAttribute" =>
            fn set_operation(operation: Handle, attribute: i32, value: *const i32, bytes: usize);
        "cublasLtMatmulDescDestroy" | "hipblasLtMatmulDescDestroy" =>
            fn destroy_operation(operation: Handle);
        "cublasLtMatrixLayoutCreate" | "hipblasLtMatrixLayoutCreate" =>
            fn create_layout(layout: *mut Handle, data_type: i32, rows: u64, columns: u64, stride: i64);
        "cublasLtMatrixLayoutDestroy" | "hipblasLtMatrixLayoutDestroy" =>
            fn destroy_layout(layout: Handle);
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

/// The places where a card's matrix library may be.
pub(crate) struct BlasSearch {
    /// The library names or paths to try. The first one that starts is used.
    pub files: Vec<String>,
    /// The advice to give if none of them starts.
    pub remedy: &'static str,
    /// Whether the card's f8 is the type [`F8_FNUZ`].
    pub has_fnuz_f8: bool,
}

/// A started matrix library. Its card must be current while it is used and when it is dropped.
pub(super) struct Blas {
    pub name: String,
    library: Arc<BlasLibrary>,
    prepared: Option<BlasProduct>,
}

struct BlasLibrary {
    calls: BlasCalls,
    codes: &'static Codes,
    card: SimtCard,
    has_fnuz_f8: bool,
    handle: Handle,
}

impl Blas {
    pub fn open(card: SimtCard, search: BlasSearch) -> Result<Self> {
        let name = card.vendor.pick("cuBLASLt", "hipBLASLt");
        let started = dynamic::start_first(name, &search.files, |loaded| {
            BlasLibrary::start(card, loaded, search.has_fnuz_f8)
        });
        let library = started.map_err(|error| error.because(search.remedy))?;
        Ok(Self { name: library.name(), library: Arc::new(library), prepared: None })
    }

    /// Prepares a product with the library's first choice of algorithm, as frameworks do. The last
    /// product is kept, and is reused if it matches.
    pub fn prepare(&mut self, number: Number, order: u32) -> Result<&BlasProduct> {
        // A product that does not match is dropped here, before the next one allocates a workspace.
        let kept = self.prepared.take().filter(|kept| kept.number == number && kept.order == order);
        let product = match kept {
            Some(product) => product,
            None => BlasProduct::new(self.library.clone(), number, order)?,
        };
        Ok(self.prepared.insert(product))
    }
}

fn codes_of(vendor: Vendor) -> &'static Codes {
    match vendor {
        Vendor::Cuda => &CUBLAS,
        Vendor::Hip => &HIPBLAS,
    }
}

fn explain(vendor: Vendor, call: &'static str, code: i32) -> Error {
    let (kind, text) = match (code, vendor) {
        (1, _) => (ErrorKind::Driver, "not initialised"),
        (3, Vendor::Cuda) | (2, Vendor::Hip) => (ErrorKind::OutOfMemory, "out of memory"),
        _ if codes_of(vendor).unsupported.contains(&code) => {
            (ErrorKind::Unsupported, "not supported on this card")
        }
        _ => (ErrorKind::Driver, "matrix library error"),
    };
    Error::call(kind, call, code.into(), text)
}

impl BlasLibrary {
    fn start(
        card: SimtCard,
        loaded: &'static libloading::Library,
        has_fnuz_f8: bool,
    ) -> Result<Self> {
        let vendor = card.vendor;
        let calls = BlasCalls::load(
            loaded,
            vendor as usize,
            Box::new(move |call, code| explain(vendor, call, code)),
        );
        let mut handle = Handle::default();
        // SAFETY: the card is current, and `handle` is valid for the call to write.
        unsafe { calls.create(&mut handle) }?;
        Ok(Self { calls, codes: codes_of(vendor), card, has_fnuz_f8, handle })
    }

    /// Returns the library's name, followed by its version if that is known.
    fn name(&self) -> String {
        let name = self.card.vendor.pick("cuBLASLt", "hipBLASLt");
        match self.version() {
            Some(version) => format!("{name} {version}"),
            None => name.to_owned(),
        }
    }

    fn version(&self) -> Option<String> {
        match self.card.vendor {
            Vendor::Cuda => {
                let major = self.version_number(0)?;
                let minor = self.version_number(1)?;
                let patch = self.version_number(2)?;
                Some(format!("{major}.{minor}.{patch}"))
            }
            Vendor::Hip => Some(self.version_number(self.handle.0)?.to_string()),
        }
    }

    fn version_number(&self, selector: usize) -> Option<i32> {
        let mut value = 0;
        // SAFETY: `value` is valid for the call to write.
        unsafe { self.calls.version(selector, &mut value) }.ok()?;
        Some(value)
    }
}

/// Returns the bytes of `value` as a number of the type `scale`, packed with the first byte lowest.
fn scale_bits(scale: Number, value: f64) -> u64 {
    let mut bits = 0;
    for byte in scale.encode(value).iter().rev() {
        bits = bits << 8 | u64::from(*byte);
    }
    bits
}

impl Drop for BlasLibrary {
    fn drop(&mut self) {
        // SAFETY: the handle came from `create`. A failure leaves nothing to do.
        let _ = unsafe { self.calls.destroy(self.handle) };
    }
}

/// A [`MatrixJob`](crate::device::MatrixJob), described in the library's own objects.
pub(super) struct BlasProduct {
    library: Arc<BlasLibrary>,
    number: Number,
    order: u32,
    /// The bytes of the number by which the library scales the product.
    alpha: u64,
    operation: Handle,
    /// The layout of each of the two factors.
    factor_layout: Handle,
    product_layout: Handle,
    preference: Handle,
    choice: Choice,
    workspace: u64,
}

impl BlasProduct {
    fn new(library: Arc<BlasLibrary>, number: Number, order: u32) -> Result<Self> {
        let calls = &library.calls;
        let codes = library.codes;
        let (compute_type, scale) = match number {
            Number::F32 | Number::F16 | Number::Bf16 | Number::F8 => {
                (codes.compute_f32, Number::F32)
            }
            Number::Tf32 => (codes.compute_tf32, Number::F32),
            Number::F64 => (codes.compute_f64, Number::F64),
            Number::I32 | Number::I8 => (codes.compute_i32, Number::I32),
        };
        let is_fnuz = number == Number::F8 && library.has_fnuz_f8;
        let factor_type = if is_fnuz { F8_FNUZ } else { data_type(number) };
        let product_type = data_type(number.of_product());
        // An FNUZ factor has half the intended value, so the product of two has a quarter.
        let alpha = if is_fnuz { 4.0 } else { 1.0 };
        let side = u64::from(order);
        let stride = i64::from(order);
        // If a call fails, dropping `made` frees whatever has been created so far.
        let mut made = Self {
            library: library.clone(),
            number,
            order,
            alpha: scale_bits(scale, alpha),
            operation: Handle::default(),
            factor_layout: Handle::default(),
            product_layout: Handle::default(),
            preference: Handle::default(),
            choice: Choice::default(),
            workspace: 0,
        };
        let mut found = 0;
        // SAFETY: the card is current, and each value has the size that its call is told or writes.
        unsafe {
            calls.create_operation(&mut made.operation, compute_type, data_type(scale))?;
            calls.set_operation(
                made.operation,
                codes.transpose_left_attribute,
                &codes.transpose,
                4,
            )?;
            calls.create_layout(&mut made.factor_layout, factor_type, side, side, stride)?;
            calls.create_layout(&mut made.product_layout, product_type, side, side, stride)?;
            calls.create_preference(&mut made.preference)?;
            calls.set_preference(
                made.preference,
                PREFERENCE_MAX_WORKSPACE,
                &MAX_WORKSPACE_BYTES,
                8,
            )?;
            calls.choose(
                library.handle,
                made.operation,
                made.factor_layout,
                made.factor_layout,
                made.product_layout,
                made.product_layout,
                made.preference,
                1,
                &mut made.choice,
                &mut found,
            )?;
        }
        if found < 1 {
            let name = number.name();
            return Err(Error::unsupported(format!(
                "the library has no {name} product for this card"
            )));
        }
        let bytes = made.workspace_bytes();
        if bytes > 0 {
            // SAFETY: the address is valid for the call to write.
            unsafe { library.card.calls.alloc(&mut made.workspace, bytes) }?;
        }
        Ok(made)
    }

    fn workspace_bytes(&self) -> usize {
        self.choice[self.library.codes.workspace_index].min(MAX_WORKSPACE_BYTES) as usize
    }

    /// Queues one multiplication.
    ///
    /// # Safety
    ///
    /// The card must be current, and each address must hold a whole matrix.
    pub unsafe fn queue(&self, [left, right, product]: [u64; 3], stream: Handle) -> Result<()> {
        let beta = 0u64;
        // SAFETY: the caller has made the card current and checked the matrices. The two scales are
        // read before the call returns.
        unsafe {
            self.library.calls.multiply(
                self.library.handle,
                self.operation,
                (&raw const self.alpha).cast(),
                left,
                self.factor_layout,
                right,
                self.factor_layout,
                (&raw const beta).cast(),
                product,
                self.product_layout,
                product,
                self.product_layout,
                &self.choice,
                self.workspace,
                self.workspace_bytes(),
                stream,
            )
        }
    }
}

impl Drop for BlasProduct {
    fn drop(&mut self) {
        let calls = &self.library.calls;
        // SAFETY: no work is queued, and `new` made each object. A failure leaves nothing to do.
        unsafe {
            if !self.operation.is_null() {
                let _ = calls.destroy_operation(self.operation);
            }
            if !self.preference.is_null() {
                let _ = calls.destroy_preference(self.preference);
            }
            for layout in [self.factor_layout, self.product_layout] {
                if !layout.is_null() {
                    let _ = calls.destroy_layout(layout);
                }
            }
            if self.workspace != 0 {
                let _ = self.library.card.calls.free(self.workspace);
            }
        }
    }
}
