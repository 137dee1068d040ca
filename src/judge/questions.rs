//! What a command asks of the judge.

#[cfg(feature = "cli")]
use super::rules::Rule;
use super::selection::Selection;
use crate::report::Saved;

/// How much is asked of a machine by itself.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Depth {
    /// Is anything known to be broken? Every other depth asks this too.
    #[default]
    Faults,
    /// Do the drivers that the machine needs, and the readings, show it to be healthy?
    Readings,
    /// Does every driver work as well, whether it is needed or not?
    EveryDriver,
    /// Beside the readings, does each device compute rightly, reach its floors and bear its load?
    Measured,
    /// This asks of each host what its own commands asked, so that a view agrees with their exits.
    AsRun,
}

/// Whether devices are compared with others of their model.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Outliers {
    #[default]
    No,
    /// They are where enough are alike, and the rest is listed as not checked.
    WherePossible,
    /// They must be, and a GPU without enough like it is inconclusive.
    Required,
}

#[derive(Default)]
pub(crate) struct Questions {
    pub depth: Depth,
    pub baselines: Vec<Saved>,
    #[cfg(feature = "cli")]
    pub rules: Vec<Rule>,
    pub outliers: Outliers,
    /// `None` gives each test its own.
    pub tolerance: Option<f64>,
    /// Whether a baseline's own noise sets each result's tolerance instead.
    pub has_auto_tolerance: bool,
    pub tests: Selection,
}

impl Questions {
    pub fn to(depth: Depth) -> Self {
        Self { depth, ..Self::default() }
    }

    /// What a view of saved reports asks. The hosts of a fleet are also compared with each other,
    /// unless their own commands gave a verdict without that.
    pub fn of_view(reports: &[Saved]) -> Self {
        let hosts = crate::statistics::grouped(reports, |saved| saved.host()).len();
        let mut commands = reports.iter().map(|saved| saved.report.command.as_deref());
        let is_settled = commands.all(|command| matches!(command, Some("doctor" | "stress")));
        let outliers =
            if hosts > 1 && !is_settled { Outliers::WherePossible } else { Outliers::No };
        Self { outliers, ..Self::to(Depth::AsRun) }
    }
}
