//! Asking NVML about one card, and keeping a query that failed apart from one that is not offered.

use std::collections::BTreeMap;

use nvml_wrapper::Device;
use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper_sys::bindings::{NvmlLib, nvmlDevice_t, nvmlFieldValue_t, nvmlReturn_t};

// The wrapper has no names for these results.
const VERSION_MISMATCH: nvmlReturn_t = 25;
const DEPRECATED: nvmlReturn_t = 26;

/// One round of queries to a card, with what went wrong in it.
pub(super) struct Queries<'a> {
    pub card: &'a Device<'a>,
    /// The error of each reading whose query failed.
    pub failed: BTreeMap<String, String>,
    /// Set if any answer said that the card is gone, or needs a reset.
    pub lost: Option<NvmlError>,
    has_corrupt_inforom: bool,
}

/// Whether this card, driver or user cannot have the reading. A driver calls a link or a field
/// that it does not know an invalid argument.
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

/// The first field of a versioned struct holds its size and its version.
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

    /// It is `Some(true)` if any answer said so, and else unknown.
    pub fn inforom_corrupt(&self) -> Option<bool> {
        self.has_corrupt_inforom.then_some(true)
    }

    /// The answer, if there is one. `reading` names it, in case it has failed.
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
        // SAFETY: the handle is this NVML's, and the caller vouches for the rest.
        let code = unsafe { function?(self.card.handle(), &raw mut value) };
        self.ask(reading, nvml_try(code))?;
        Some(value)
    }

    /// A field that holds a whole number. `scope` picks a link, for the fields that each link has.
    pub fn field(&mut self, reading: &str, id: u32, scope: u32) -> Option<u64> {
        let get = self.library().nvmlDeviceGetFieldValues.as_ref().ok()?;
        // SAFETY: the struct is plain numbers, and `valueType` tells which of its union's is set.
        unsafe {
            let mut field: nvmlFieldValue_t = std::mem::zeroed();
            field.fieldId = id;
            field.scopeId = scope;
            let code = get(self.card.handle(), 1, &raw mut field);
            self.ask(reading, nvml_try(code).and(nvml_try(field.nvmlReturn)))?;
            match field.valueType {
                // These are unsigned int, and unsigned long long.
                1 => Some(field.value.uiVal.into()),
                3 => Some(field.value.ullVal),
                _ => None,
            }
        }
    }
}
