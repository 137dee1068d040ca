//! Reads how much of a card's memory all processes use on Windows, from the counter that Task
//! Manager shows.

use std::ptr::{null, null_mut};

use windows_sys::Win32::System::Performance::{
    PDH_CSTATUS_NEW_DATA, PDH_CSTATUS_VALID_DATA, PDH_FMT_COUNTERVALUE, PDH_FMT_LARGE,
    PdhAddEnglishCounterW, PdhCloseQuery, PdhCollectQueryData, PdhGetFormattedCounterValue,
    PdhOpenQueryW,
};

/// Returns the bytes of a card's own memory that are in use, or `None` if Windows has no such
/// counter, as before Windows 10.
pub(super) fn dedicated_bytes(luid: u64) -> Option<u64> {
    let adapter = format!("luid_0x{:08X}_0x{:08X}_phys_0", luid >> 32, luid as u32);
    let path = format!("\\GPU Adapter Memory({adapter})\\Dedicated Usage\0");
    let path: Vec<u16> = path.encode_utf16().collect();
    let mut query = null_mut();
    let mut counter = null_mut();
    let mut value = PDH_FMT_COUNTERVALUE::default();
    // SAFETY: the path ends in a NUL, each result is valid for its call to write, and the union
    // is read as the format that was asked for.
    unsafe {
        if PdhOpenQueryW(null(), 0, &mut query) != 0 {
            return None;
        }
        let is_read = PdhAddEnglishCounterW(query, path.as_ptr(), 0, &mut counter) == 0
            && PdhCollectQueryData(query) == 0
            && PdhGetFormattedCounterValue(counter, PDH_FMT_LARGE, null_mut(), &mut value) == 0;
        PdhCloseQuery(query);
        if !is_read || ![PDH_CSTATUS_VALID_DATA, PDH_CSTATUS_NEW_DATA].contains(&value.CStatus) {
            return None;
        }
        value.Anonymous.largeValue.try_into().ok()
    }
}
