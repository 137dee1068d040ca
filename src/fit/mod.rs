//! Whether a model fits in memory, and on which devices.

mod answer;
mod assumptions;
mod dtype;
mod encoding;
mod judgement;
mod model;
mod need;
mod offload;
mod options;
mod selection;
mod speed;
mod tensor_parallel;
mod training;

pub use answer::{Candidate, Fit, FitStatus, Offload, Placement, Quantisation};
pub use model::Model;
pub(crate) use model::{HUB_TIMEOUT, is_hub_name};
pub use options::FitOptions;

use crate::error::Result;
use crate::report::Report;

/// Works out what a model needs, and which devices of a machine can hold it. The machine is
/// this one as [`discover`](crate::discover) found it, or any saved [`Report`]. Of several
/// quantisations it chooses the largest that GPUs hold, or else the smallest.
///
/// ```
/// use devtool::{FitOptions, Model};
///
/// let (model, options) = (Model::of_parameters(7_000_000_000), FitOptions::new().dtype("q4_0"));
/// let fit = devtool::fit(&model, &options, &devtool::discover())?;
/// assert_eq!(fit.weights_bytes, 3_937_500_000);
/// println!("it fits on {:?}", fit.devices);
/// # Ok::<(), devtool::Error>(())
/// ```
///
/// # Errors
///
/// If the options make no sense, alone or for this model. Not fitting is an answer, not an error.
pub fn fit(model: &Model, options: &FitOptions, machine: &Report) -> Result<Fit> {
    let judge = |one| judgement::judge(one, options, machine);
    let mut all: Vec<_> = model.quantisations.iter().map(judge).collect::<Result<_>>()?;
    if all.len() == 1 {
        return Ok(all.remove(0).0);
    }
    all.sort_by_key(|(fit, _)| fit.required_bytes);
    let (mut fits, quantisations): (Vec<Fit>, _) = all.into_iter().unzip();
    let chosen = fits.iter().rposition(|fit| fit.fits && !fit.names_cpu(&fit.devices));
    Ok(Fit { quantisations, ..fits.swap_remove(chosen.unwrap_or(0)) })
}
