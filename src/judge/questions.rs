//! The questions that a command can ask the judge.

#[cfg(feature = "cli")]
use super::rules::Rule;
use super::selection::Selection;
use crate::report::Saved;

/// How much is asked about each machine by itself, without comparing it with others.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Depth {
    /// Is anything known to be broken? Every other depth asks this too.
    #[default]
    Faults,
    /// Do the readings show a healthy machine, and do the drivers that it needs work?
    Readings,
    /// Are the readings healthy, and does every driver work, whether it is needed or not?
    EveryDriver,
    /// Are the readings healthy, and does each device compute correctly, reach its floors and
    /// withstand its load?
    Measured,
    /// Each host is asked what its own commands asked, so that a view of its reports agrees with
    /// their exit codes.
    AsRun,
}

impl Depth {
    /// Returns whether the results of tests are judged, and not only the readings.
    pub(super) fn includes_results(self) -> bool {
        matches!(self, Depth::Measured | Depth::AsRun)
    }
}

/// Whether devices are compared with others of their model.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Outliers {
    #[default]
    No,
    /// Devices are compared where enough are alike. The others are listed as not checked.
    WherePossible,
    /// Every GPU must be compared. One without enough similar GPUs is inconclusive.
    Required,
}

/// Everything that a command wants to know about some reports.
#[derive(Default)]
pub(crate) struct Questions {
    pub depth: Depth,
    pub baselines: Vec<Saved>,
    #[cfg(feature = "cli")]
    pub rules: Vec<Rule>,
    pub outliers: Outliers,
    /// The loss that every result is allowed, as a share. With `None`, each test has its own.
    pub tolerance: Option<f64>,
    /// Whether each result's tolerance comes from the noise in its baseline instead.
    pub has_auto_tolerance: bool,
    pub tests: Selection,
}

impl Questions {
    /// Returns the questions of one depth, with no comparisons and no rules.
    pub fn to(depth: Depth) -> Self {
        Self { depth, ..Self::default() }
    }

    /// Returns the questions that a view of saved reports asks. The hosts of a fleet are also
    /// compared with each other, unless their own commands gave a verdict without comparing.
    pub fn of_view(reports: &[Saved]) -> Self {
        let host_count = crate::statistics::grouped(reports, |saved| saved.host()).len();
        let mut commands = reports.iter().map(|saved| saved.report.command.as_deref());
        let is_settled = commands.all(|command| matches!(command, Some("doctor" | "stress")));
        let outliers =
            if host_count > 1 && !is_settled { Outliers::WherePossible } else { Outliers::No };
        Self { outliers, ..Self::to(Depth::AsRun) }
    }
}
