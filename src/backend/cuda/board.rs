//! Reads a card's identity and modes through NVML. They do not change, so they are read once.

use nvml_wrapper::Nvml;
use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper_sys::bindings::nvmlConfComputeSystemState_t;

use super::query::Queries;
use crate::backend::facts::text;
use crate::device::Board;

// These are values of `nvmlGpuVirtualizationMode_t`.
const MODE_PASSTHROUGH: u32 = 1;
const MODE_VGPU: u32 = 2;

pub(super) fn read(queries: &mut Queries<'_>) -> Board {
    let card = queries.card;
    let library = queries.library();
    let get_module = library.nvmlDeviceGetModuleId.as_ref().ok().copied();
    let get_mode = library.nvmlDeviceGetVirtualizationMode.as_ref().ok().copied();
    // SAFETY: the function is this NVML's, and writes one integer.
    let module_id = unsafe { queries.fill("module_id", get_module, 0) };
    // SAFETY: the function is this NVML's, and writes one integer.
    let mode = unsafe { queries.fill("virtualization", get_mode, 0) };
    Board {
        serial: queries.ask("serial", card.serial()).and_then(|serial| text(&serial)),
        part_number: queries
            .ask("part_number", card.board_part_number())
            .and_then(|number| text(&number)),
        vbios: queries.ask("vbios", card.vbios_version()).and_then(|version| text(&version)),
        slot: None,
        module_id,
        virtualization: mode.map(|mode| match mode {
            MODE_PASSTHROUGH => Board::PASSTHROUGH.to_owned(),
            MODE_VGPU => Board::VGPU.to_owned(),
            _ => "none".to_owned(),
        }),
        mig: None,
        confidential: is_confidential(queries),
    }
}

fn is_confidential(queries: &mut Queries<'_>) -> Option<bool> {
    let get = queries.library().nvmlSystemGetConfComputeState.as_ref().ok()?;
    let mut state = nvmlConfComputeSystemState_t { environment: 0, ccFeature: 0, devToolsMode: 0 };
    // SAFETY: `state` is valid for the call to write.
    let code = unsafe { get(&raw mut state) };
    queries.ask("confidential", nvml_try(code))?;
    Some(state.ccFeature != 0)
}

/// Checks each card's infoROM. Reading one from its flash takes tens of milliseconds, so all are
/// read at once.
pub(super) fn validate_inforoms(nvml: &Nvml, count: u32) -> Vec<Result<(), NvmlError>> {
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for index in 0..count {
            let thread = std::thread::Builder::new()
                .spawn_scoped(scope, move || nvml.device_by_index(index)?.validate_info_rom());
            threads.push(thread);
        }
        let mut answers = Vec::new();
        for thread in threads {
            let answer = thread.ok().and_then(|thread| thread.join().ok());
            answers.push(answer.unwrap_or(Err(NvmlError::NoData)));
        }
        answers
    })
}
