//! Works out whether a model fits in memory, and on which devices.
//!
//! A model becomes an answer in five steps. `judgement.rs` runs steps 2 to 5 once for each
//! quantisation of the model, and [`fit()`] picks one of those answers.
//!
//! | Step | Result | Files |
//! |---|---|---|
//! | 1. Read the model | `Description` | `model/`, which has a map of its own |
//! | 2. Add up the memory that it needs | `Need` | `need.rs`, from `options.rs` and `training.rs` |
//! | 3. Choose the devices | `DeviceShare`s | `selection.rs`, or `tensor_parallel.rs` |
//! | 4. Add advice | Speed, offloading, notes | `speed.rs`, `offload.rs`, `assumptions.rs` |
//! | 5. Fill in the answer | [`Fit`] | `answer.rs` defines it |
//!
//! `dtype.rs` gives the size of each number type, and `encoding.rs` that of named mixes of types.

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
/// this one as [`discover`](crate::discover) found it, or any saved [`Report`]. If the model has
/// several quantisations, this chooses the largest that fits on GPUs, or else the smallest.
///
/// ```
/// use devtool::{FitOptions, Model};
///
/// let model = Model::of_parameters(7_000_000_000);
/// let options = FitOptions::new().dtype("q4_0");
/// let fit = devtool::fit(&model, &options, &devtool::discover())?;
/// assert_eq!(fit.weights_bytes, 3_937_500_000);
/// println!("it fits on {:?}", fit.devices);
/// # Ok::<(), devtool::Error>(())
/// ```
///
/// # Errors
///
/// Fails if the options are invalid, by themselves or for this model. A model that does not fit
/// is an answer, not an error.
pub fn fit(model: &Model, options: &FitOptions, machine: &Report) -> Result<Fit> {
    let mut answers = Vec::new();
    for description in &model.quantisations {
        answers.push(judgement::judge(description, options, machine)?);
    }
    if answers.len() == 1 {
        let (fit, _row) = answers.remove(0);
        return Ok(fit);
    }
    answers.sort_by_key(|(fit, _)| fit.required_bytes);
    let (mut fits, rows): (Vec<Fit>, Vec<Quantisation>) = answers.into_iter().unzip();
    let largest_on_gpus = fits.iter().rposition(|fit| fit.fits && !fit.names_cpu(&fit.devices));
    let mut chosen = fits.swap_remove(largest_on_gpus.unwrap_or(0));
    chosen.quantisations = rows;
    Ok(chosen)
}
