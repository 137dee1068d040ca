//! Asks NVML about one card, and keeps a query that failed apart from one that is not offered.

use std::collections::BTreeMap;

use nvml_wrapper::Device;
use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper_sys::bindings::{NvmlLib, nvmlDevice_t, nvmlFieldValue_t, nvmlReturn_t};

// The wrapper has no names for these results.
const VERSION_MISMATCH: nvmlReturn_t = 25;
const DEPRECATED: nvmlReturn_t = 26;

// These are values of `nvmlValueType_t`.
const UNSIGNED_INT: u32 = 1;
const UNSIGNED_LONG_LONG: u32 = 3;

/// One round of queries to a card, with what went wrong in it.
pub(super) struct Queries<'a> {
    pub card: &'a Device<'a>,
    /// The error of each reading whose query failed.
    pub failed: BTreeMap<String, String>,
    /// The error that said that the card is gone or needs a reset, if any answer did.
    pub lost: Option<NvmlError>,
    has_corrupt_inforom: bool,
}

/// Returns whether an error only means that this card, driver or user cannot have the reading. A
/// driver answers "invalid argument" for a link or a field that it does not know.
pub(super) fn is_not_offered(error: &NvmlError) -> bool {
    matches!(
        error,
        NvmlError::NotSupported
            | NvmlError::NoPermission
            | NvmlError::InvalidArg
            | NvmlError::NotFound
            | NvmlError::NoData
            | NvmlError::FunctionNotFound
            | NvmlError::FailedToLoadSymbol(_)
            | NvmlError::OperatingSystem
            | NvmlError::VgpuEccNotSupported
            | NvmlError::UnexpectedVariant(VERSION_MISMATCH | DEPRECATED)
    )
}

/// Returns the value for the first field of a versioned struct, which holds its size and its
/// version.
pub(super) fn struct_version<T>(version: u32) -> u32 {
    size_of::<T>() as u32 | version << 24
}

impl<'a> Queries<'a> {
    pub fn new(card: &'a Device<'a>) -> Self {
        Self { card, failed: BTreeMap::new(), lost: None, has_corrupt_inforom: false }
    }

    pub fn library(&self) -> &'a NvmlLib {
        self.card.nvml().lib()
    }

    /// Returns `Some(true)` if any answer said that the infoROM is corrupt, and otherwise `None`.
    pub fn inforom_corrupt(&self) -> Option<bool> {
        self.has_corrupt_inforom.then_some(true)
    }

    /// Returns the value of an answer, or records why there is none. A failure is recorded under
    /// the name `reading`.
    pub fn ask<T>(&mut self, reading: &str, answer: Result<T, NvmlError>) -> Option<T> {
        match answer {
            Ok(value) => return Some(value),
            Err(error) if is_not_offered(&error) => {}
            Err(NvmlError::CorruptedInfoROM) => self.has_corrupt_inforom = true,
            Err(lost @ (NvmlError::GpuLost | NvmlError::ResetRequired)) => self.lost = Some(lost),
            Err(error) => {
                self.failed.insert(reading.to_owned(), error.to_string());
            }
        }
        None
    }

    /// Makes a call that the wrapper lacks, and returns the struct that it filled.
    ///
    /// # Safety
    ///
    /// `function` must be this NVML's, and `value` must be ready for it, with its version set.
    pub unsafe fn fill<T>(
        &mut self,
        reading: &str,
        function: Option<unsafe extern "C" fn(nvmlDevice_t, *mut T) -> nvmlReturn_t>,
        mut value: T,
    ) -> Option<T> {
        let function = function?;
        // SAFETY: the handle is this NVML's, and the caller vouches for the rest.
        let code = unsafe { function(self.card.handle(), &raw mut value) };
        self.ask(reading, nvml_try(code))?;
        Some(value)
    }

    /// Reads a field that holds a whole number. For the fields that each link has, `scope` selects
    /// the link.
    pub fn field(&mut self, reading: &str, id: u32, scope: u32) -> Option<u64> {
        let get = self.library().nvmlDeviceGetFieldValues.as_ref().ok()?;
        // SAFETY: the struct is plain numbers, and `valueType` tells which member of its union
        // is set.
        unsafe {
            let mut field: nvmlFieldValue_t = std::mem::zeroed();
            field.fieldId = id;
            field.scopeId = scope;
            let code = get(self.card.handle(), 1, &raw mut field);
            self.ask(reading, nvml_try(code).and(nvml_try(field.nvmlReturn)))?;
            match field.valueType {
                UNSIGNED_INT => Some(field.value.uiVal.into()),
                UNSIGNED_LONG_LONG => Some(field.value.ullVal),
                _ => None,
            }
        }
    }
}
