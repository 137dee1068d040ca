//! Implements `--trend`: has a card become slower and stayed so, and are its counts of damage
//! growing?

use std::collections::HashMap;

use super::allowance::Allowance;
use super::auto::Ruling;
use super::decline::{FallShape, LASTING_RUNS, Levels, MIN_RUNS};
use super::noise::{Direction, improvement, why_no_direction};
use crate::device::DeviceInfo;
use crate::judge::answers::Answers;
use crate::judge::evidence::{HostEvidence, gather};
use crate::judge::health::losses_since;
use crate::judge::history::{
    COUNTERS, CardHistory, DamageCounter, Figure, History, HostHistory, Series, ShortRun,
};
use crate::judge::questions::Questions;
use crate::judge::verdict::{HEALTH, RUN, family_of};
use crate::report::{Saved, Verdict, VerdictStatus};

const RULE: &str = Verdict::TREND;

pub(in crate::judge) fn judge_trends(
    hosts: &[HostEvidence<'_>],
    history: &History,
    questions: &Questions,
    answers: &mut Answers,
) {
    let mut by_name = HashMap::new();
    for host in hosts {
        by_name.extend(host.reports.iter().map(|saved| (saved.host(), host)));
    }
    for past in &history.hosts {
        if let Some(host) = by_name.get(&*past.name) {
            judge_host(host, past, questions, answers);
        }
    }
}

/// Returns the trends that fail in these reports. Each is judged by its test's own tolerance.
pub(in crate::judge) fn failing_trends(reports: &[Saved]) -> Vec<Verdict> {
    let questions = Questions::default();
    let mut answers = Answers::default();
    let hosts = gather(reports, &questions.tests);
    judge_trends(&hosts, &History::of(reports), &questions, &mut answers);
    answers.verdicts.retain(|verdict| verdict.status == VerdictStatus::Fail);
    answers.verdicts
}

fn judge_host(
    host: &HostEvidence<'_>,
    past: &HostHistory,
    questions: &Questions,
    answers: &mut Answers,
) {
    let verdicts_before = answers.verdicts.len();
    for card in past.cards.iter().filter(|card| card.replaced.is_none()) {
        CardTrend::new(host, card).judge(questions, answers);
    }
    if answers.verdicts.len() == verdicts_before {
        answers.add(nothing_judged(Verdict::on(host.latest(), RULE, RUN)));
    }
    answers.verdicts.extend_from_slice(&past.earlier_faults);
    if let Some(report) = &past.best_linked {
        answers.verdicts.extend(losses_since(&[&Saved::new(report.clone())], host));
    }
    if let Some(ShortRun { stamp, reason }) = past.short_runs.last() {
        let count = past.short_runs.len();
        let reason =
            format!("{count} did not do all that was asked; on {}, {reason}", stamp.date());
        answers.not_checked(host.name, None, "parts of earlier runs", &reason);
    }
}

fn nothing_judged(verdict: Verdict) -> Verdict {
    verdict
        .inconclusive(format!("no result has {MIN_RUNS} runs that are steady enough for a trend"))
        .with_remedy("keep a report of each run, and name their directory")
}

/// One card whose history is being judged.
struct CardTrend<'a> {
    host: &'a HostEvidence<'a>,
    card: &'a CardHistory,
    device: DeviceInfo,
}

impl<'a> CardTrend<'a> {
    fn new(host: &'a HostEvidence<'a>, card: &'a CardHistory) -> Self {
        let identity = &card.latest().identity;
        let device = DeviceInfo {
            id: identity.id.clone(),
            name: identity.model.clone(),
            uuid: identity.uuid.clone(),
            pci: identity.pci.clone(),
            driver_version: identity.driver_version.clone(),
            ..DeviceInfo::default()
        };
        Self { host, card, device }
    }

    /// Starts a verdict whose newest evidence is this sighting.
    fn verdict(&self, question: &str, sighting: usize) -> Verdict {
        let file = self.card.sightings[sighting].stamp.file.clone();
        Verdict { file, ..Verdict::on(self.host.latest(), RULE, question).about(&self.device) }
    }

    /// Fails a verdict, and dates the start of the trouble to this sighting.
    fn failed_since(&self, verdict: Verdict, sighting: usize, reason: String) -> Verdict {
        let time = self.card.sightings[sighting].stamp.time;
        let since = Some(humantime::format_rfc3339_seconds(time).to_string());
        Verdict { since, ..verdict.failed(reason) }
    }

    fn date(&self, sighting: usize) -> String {
        self.card.sightings[sighting].stamp.date()
    }

    fn not_checked(&self, subject: &str, reason: &str, answers: &mut Answers) {
        answers.not_checked(self.host.name, Some(&self.device), subject, reason);
    }

    fn judge(&self, questions: &Questions, answers: &mut Answers) {
        let is_gpu = self.card.latest().identity.is_gpu;
        let mut asked: Vec<&Series> = self.card.series.iter().collect();
        asked.retain(|series| questions.tests.includes(&series.kind.test));
        let verdicts_before = answers.verdicts.len();
        for series in &asked {
            match self.rule_on_series(series, questions.tolerance) {
                Ok(verdict) => {
                    answers.add(verdict);
                    if series.missed > 0 {
                        let reason = "its newest run gave no figure on an idle device";
                        self.not_checked(&series.kind.key, reason, answers);
                    }
                }
                Err(reason) => self.not_checked(&series.kind.key, &reason, answers),
            }
        }
        if !is_gpu {
            return;
        }
        if asked.is_empty() {
            self.not_checked("trend of speed", "no run has a figure for it", answers);
        } else if answers.verdicts.len() == verdicts_before {
            answers.add(nothing_judged(self.verdict(RUN, self.card.sightings.len() - 1)));
        }
        for (index, counter) in COUNTERS.iter().enumerate() {
            match self.rule_on_counts(counter, &self.card.counts(index)) {
                Ok(verdict) => answers.add(verdict),
                Err(reason) => self.not_checked(counter.name, &reason, answers),
            }
        }
    }

    /// Rules on one count of damage. `counts` has each sighting's index with the count at that
    /// time.
    fn rule_on_counts(&self, counter: &DamageCounter, counts: &[(usize, u64)]) -> Ruling {
        let [(_, first), .., (latest, _)] = *counts else {
            return Err("fewer than two runs have this count".to_owned());
        };
        let highest = counts.iter().map(|(_, count)| *count).fold(first, u64::max);
        let verdict = Verdict {
            key: Some(counter.key.to_owned()),
            expected: Some(first as f64),
            observed: Some(highest as f64),
            ..self.verdict(HEALTH, latest)
        };
        if let Some(&(since, _)) = counts.iter().find(|(_, count)| *count > first) {
            let reason = format!("its {} have grown since {}", counter.name, self.date(since));
            let verdict = self.failed_since(verdict, since, reason);
            return Ok(verdict.with_remedy(
                "test its memory with 'devtool stress'; if the count goes on growing, have the card replaced",
            ));
        }
        if latest + LASTING_RUNS < self.card.sightings.len() {
            return Err(format!("this count was last read on {}", self.date(latest)));
        }
        Ok(verdict.passed())
    }

    fn rule_on_series(&self, series: &Series, tolerance: Option<f64>) -> Ruling {
        let kind = &series.kind;
        let Some(direction) = Direction::of(&kind.unit) else {
            return Err(why_no_direction(&kind.unit));
        };
        let idle: Vec<&Figure> = series.figures.iter().filter(|figure| !figure.is_busy).collect();
        let figures: Vec<f64> =
            idle.iter().map(|figure| direction.level_of(figure.value)).collect();
        let levels = Levels::of(&figures).ok_or_else(|| why_too_short(series))?;
        let is_gpu = self.card.latest().identity.is_gpu;
        let allowance = Allowance::new(&kind.test, is_gpu, direction, levels.scatter, tolerance);
        let latest = idle[idle.len() - 1].sighting;
        let verdict = allowance.fill(self.verdict_on_levels(series, &levels, direction, latest));
        // A result may be unsteady, and yet have fallen by far more than it moves.
        let factor = if allowance.is_too_unsteady { 2.0 } else { 1.0 };
        if levels.lasting_loss > factor * allowance.distance() {
            let fall = levels.shape_of_fall(&figures);
            let last_good = idle[fall.first_run - 1].sighting;
            let first_bad = idle[fall.first_run].sighting;
            return Ok(self.fallen(verdict, fall.shape, last_good, first_bad));
        }
        if allowance.is_too_unsteady {
            return Err(allowance.why_not_checked());
        }
        if self.figures_since(latest).max(series.missed) >= LASTING_RUNS {
            return Err(format!("its last figure on an idle device is from {}", self.date(latest)));
        }
        if levels.best - figures[figures.len() - 1] > 2.0 * allowance.distance() {
            let reason =
                format!("its last run was worse, and a trend takes {LASTING_RUNS} in a row");
            let note = Verdict { code: Some("recent-drop".to_owned()), ..verdict };
            return Ok(note.ruled(VerdictStatus::Pass, reason));
        }
        Ok(verdict.passed())
    }

    /// Returns the largest number of figures that any of the card's results has had after this
    /// sighting.
    fn figures_since(&self, sighting: usize) -> usize {
        let counts = self.card.series.iter().map(|series| {
            series.figures.len()
                - series.figures.partition_point(|figure| figure.sighting <= sighting)
        });
        counts.max().unwrap_or(0)
    }

    fn verdict_on_levels(
        &self,
        series: &Series,
        levels: &Levels,
        direction: Direction,
        latest: usize,
    ) -> Verdict {
        let kind = &series.kind;
        let expected = direction.figure_at(levels.best);
        let observed = direction.figure_at(levels.now);
        // A card's main route is kept only as the name of its API, which has no colon.
        let route = if kind.route.contains(':') { &kind.route } else { &self.device.id };
        let reason = if series.unlike > 0 {
            Some(format!("runs by another method were left out: {}", series.unlike))
        } else {
            None
        };
        Verdict {
            route: Some(route.clone()),
            key: Some(kind.key.clone()),
            unit: Some(kind.unit.clone()),
            expected: Some(expected),
            observed: Some(observed),
            margin: improvement(observed, expected, &kind.unit),
            reason,
            ..self.verdict(family_of(&kind.test), latest)
        }
    }

    /// Fails a result that has fallen between two sightings, and names a change of driver in that
    /// time.
    fn fallen(
        &self,
        verdict: Verdict,
        shape: FallShape,
        last_good: usize,
        first: usize,
    ) -> Verdict {
        let mut reason = match shape {
            FallShape::Step => format!("it has been worse since a step on {}", self.date(first)),
            FallShape::Drift => format!("it has been drifting worse since {}", self.date(first)),
        };
        let mut remedy = "compare its clocks, heat and power limit with those of an earlier report";
        let during_the_fall = last_good + 1..=first;
        let mut changes = self.card.driver_changes().into_iter();
        if let Some((_, old, new)) =
            changes.find(|(sighting, ..)| during_the_fall.contains(sighting))
        {
            reason += &format!(", when the driver changed from {old} to {new}");
            remedy = "try the earlier driver";
        }
        self.failed_since(verdict, first, reason).with_remedy(remedy)
    }
}

fn why_too_short(series: &Series) -> String {
    let qualifier = if series.figures.len() >= MIN_RUNS {
        " on an idle device"
    } else if series.unlike > 0 {
        " by its latest method"
    } else {
        ""
    };
    format!("a trend needs {MIN_RUNS} runs{qualifier}")
}
