//! Shows progress on standard error while a command runs.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::streams::print_message;
use crate::render::{self, Style, clean};
use crate::supervisor::{Loading, Notice};

/// A log gets new lines after each tenth of the run's time, within this range.
const LOG_EVERY: RangeInclusive<Duration> = Duration::from_secs(5)..=Duration::from_secs(300);

pub(crate) struct ProgressDisplay {
    /// The bar, which is drawn only on a terminal, and only once there is something to count.
    bar: ProgressBar,
    verbose: bool,
    /// Whether the bar has turned from counting results to timing a load.
    is_loading: Cell<bool>,
    /// How far into its run each host was at its last lines in the log.
    logged: RefCell<HashMap<String, Duration>>,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or(ProgressStyle::default_bar())
        .progress_chars("=> ")
}

fn whole_seconds(time: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(time.as_secs_f64().round() as u64))
}

impl ProgressDisplay {
    pub fn new(verbose: bool) -> Self {
        let bar = ProgressBar::hidden().with_style(style("[{bar:20}] {pos}/{len} {wide_msg}"));
        Self { bar, verbose, is_loading: Cell::new(false), logged: RefCell::default() }
    }

    pub fn show(&self, notice: Notice) {
        match notice {
            Notice::Slow(name) => self.say("note", &format!("still waiting for the {name} driver")),
            Notice::Note(text) => self.say("note", &text),
            Notice::Printed(who, text) if self.verbose => self.say(&who, &text),
            Notice::Printed(..) => {}
            Notice::Planned(_, results) => self.expect(results),
            Notice::Running(case) => self.bar.set_message(clean(&case)),
            Notice::Measured(_) => self.bar.inc(1),
            Notice::Loading(loading) => self.show_loading(&loading),
            Notice::SoFar(_) | Notice::Sampled(_) | Notice::Waiting => {}
        }
    }

    fn show_loading(&self, loading: &Loading) {
        if !self.is_loading.replace(true) {
            self.bar.set_style(style("{msg}[{bar:20}] {prefix}"));
            self.expect(loading.total.as_millis() as usize);
        }
        if self.bar.is_hidden() {
            self.log_now_and_then("", loading);
            return;
        }
        let (_rows, columns) = console::Term::stderr().size();
        let width = usize::from(columns).max(40);
        let table = render::live_table(&loading.latest).to_terminal(Style { width, colour: false });
        self.bar.set_prefix(format!(
            "{} of {}",
            whole_seconds(loading.elapsed),
            whole_seconds(loading.total)
        ));
        self.bar.set_position(loading.elapsed.as_millis() as u64);
        self.bar.set_message(table);
    }

    pub fn log_now_and_then(&self, host: &str, loading: &Loading) {
        let mut logged = self.logged.borrow_mut();
        let last = logged.entry(host.to_owned()).or_default();
        let (min, max) = LOG_EVERY.into_inner();
        let interval = (loading.total / 10).clamp(min, max);
        if loading.elapsed.saturating_sub(*last) < interval {
            return;
        }
        *last = loading.elapsed;
        let label = format!("{host} {}", whole_seconds(loading.elapsed));
        for line in render::live_lines(&loading.latest) {
            self.say(label.trim(), &line);
        }
    }

    /// Shows the bar, with this many steps to go.
    pub fn expect(&self, steps: usize) {
        self.bar.set_length(steps as u64);
        // The bar is seldom drawn, since drawing takes a core from a CPU test.
        self.bar.set_draw_target(ProgressDrawTarget::stderr_with_hz(5));
    }

    /// Says what is running, and counts this many steps as done.
    pub fn advance(&self, steps: u64, message: &str) {
        self.bar.set_message(clean(message));
        self.bar.inc(steps);
    }

    pub fn say(&self, label: &str, message: &str) {
        self.bar.suspend(|| print_message(label, message));
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
