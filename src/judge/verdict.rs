//! Builds verdicts. Each starts as inconclusive, and only evidence changes that.

use super::evidence::{Outcome, Sighting};
use crate::device::DeviceInfo;
use crate::report::{Blame, Measurement, Saved, Verdict, VerdictStatus};

// These are the rules that are built in.
pub(super) const COMPLETE: &str = "complete";
pub(super) const FAULT: &str = "fault";
pub(super) const HEALTHY: &str = "healthy";

// A verdict's question is the family of a test, or one of these.
pub(super) const RUN: &str = Verdict::RUN;
pub(super) const DRIVERS: &str = Verdict::DRIVERS;
pub(super) const INVENTORY: &str = "inventory";
pub(super) const HEALTH: &str = "health";
pub(super) const LINKS: &str = "links";
pub(super) const PORTS: &str = "ports";
pub(super) const HOST: &str = "host";
pub(super) const SETTINGS: &str = "settings";
pub(super) const RULES: &str = "rules";

/// Returns the part of a test's name before the first dot.
pub(super) fn family_of(test: &str) -> &str {
    test.split('.').next().unwrap_or(test)
}

impl Verdict {
    /// Starts a verdict on a whole report.
    pub(super) fn on(saved: &Saved, rule: &str, question: &str) -> Self {
        Self {
            file: saved.file.clone(),
            host: saved.host().to_owned(),
            device: None,
            route: None,
            model: None,
            driver_version: None,
            uuid: None,
            pci: None,
            key: None,
            rule: rule.to_owned(),
            status: VerdictStatus::Inconclusive,
            expected: None,
            observed: None,
            margin: None,
            noise: None,
            unit: None,
            tolerance: None,
            code: None,
            reason: None,
            remedy: None,
            warnings: Vec::new(),
            question: question.to_owned(),
            subject: None,
            detectable_loss: None,
            since: None,
        }
    }

    /// Fills in the device that the verdict is about.
    pub(super) fn about(self, device: &DeviceInfo) -> Self {
        Self {
            device: Some(device.id.clone()),
            model: device.name.clone(),
            driver_version: device.driver_version.clone(),
            uuid: device.uuid.clone(),
            pci: device.pci.clone(),
            ..self
        }
    }

    /// Starts a verdict on a card.
    pub(super) fn on_card(seen: Sighting<'_>, rule: &str, question: &str) -> Self {
        Self::on(seen.saved, rule, question).about(seen.device)
    }

    /// Starts a verdict on a test that the card should have a result of.
    pub(super) fn on_test(seen: Sighting<'_>, rule: &str, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..Self::on_card(seen, rule, family_of(key)) }
    }

    pub(super) fn on_outcome(outcome: &Outcome<'_>, rule: &str) -> Self {
        Self::on_result(outcome.saved, rule, outcome.result)
    }

    /// Starts a verdict on a result. A result without a figure is ruled on here, because its status
    /// is the same whatever was asked.
    pub(super) fn on_result(saved: &Saved, rule: &str, result: &Measurement) -> Self {
        let mut verdict = Self::on(saved, rule, family_of(&result.test));
        if let Some(device) = saved.report.device(&result.device) {
            verdict = verdict.about(device);
        }
        verdict.device = Some(result.device.clone());
        verdict.route = Some(result.route.clone());
        verdict.key = Some(result.key.clone());
        verdict.observed = result.figure();
        verdict.unit = Some(result.unit.clone());
        verdict.warnings = result.warnings.clone();
        if verdict.observed.is_some() {
            return verdict;
        }
        let cause = result.reason.as_deref().unwrap_or("it has no usable figure");
        let reason = format!("{}: {cause}", result.status.name());
        match result.blame() {
            Some(Blame::WrongAnswer) => verdict.failed(reason).with_remedy(
                "reset it and run the test again; a device that gives wrong answers must be replaced",
            ),
            Some(Blame::Device) => {
                verdict.failed(reason).with_remedy("look for the cause with 'devtool doctor' and dmesg")
            }
            Some(Blame::Software) => verdict
                .inconclusive(reason)
                .with_remedy("this is not evidence against the device; fix the cause, and run it again"),
            None => verdict.inconclusive(reason),
        }
    }

    /// Starts a verdict on a host's number of GPUs. `count` is `None` if no run looked for GPUs.
    pub(super) fn on_gpu_count(
        saved: &Saved,
        rule: &str,
        expected: f64,
        count: Option<usize>,
    ) -> Self {
        let mut verdict = Self::on(saved, rule, INVENTORY);
        verdict.key = Some("gpus".to_owned());
        verdict.expected = Some(expected);
        verdict.observed = count.map(|count| count as f64);
        if expected > 0.0 {
            verdict.margin = verdict.observed.map(|count| count / expected - 1.0);
        }
        if count.is_none() {
            verdict.reason = Some("the run asked no GPU backend".to_owned());
        }
        verdict
    }

    /// Sets the status and its reason.
    pub(super) fn ruled(self, status: VerdictStatus, reason: impl Into<String>) -> Self {
        Self { status, reason: Some(reason.into()), ..self }
    }

    pub(super) fn passed(self) -> Self {
        Self { status: VerdictStatus::Pass, ..self }
    }

    pub(super) fn inconclusive(self, reason: impl Into<String>) -> Self {
        self.ruled(VerdictStatus::Inconclusive, reason)
    }

    pub(super) fn failed(self, reason: impl Into<String>) -> Self {
        self.ruled(VerdictStatus::Fail, reason)
    }

    pub(super) fn is_on_a_busy_device(&self) -> bool {
        self.warnings.iter().any(|warning| warning.code == "busy")
    }

    /// Fails the verdict. If something else was using the device, it is only inconclusive.
    pub(super) fn too_slow(self, reason: impl Into<String>) -> Self {
        if self.is_on_a_busy_device() { self.inconclusive(reason) } else { self.failed(reason) }
    }

    /// Fails a copy between two cards that went through the host, and should have been direct.
    pub(super) fn staged(self, evidence: &str) -> Self {
        self.failed(format!("the path is staged through the host, and {evidence}"))
            .with_remedy("check the links between the cards, and the IOMMU's and ACS settings")
    }

    /// Returns the name of what the verdict is about: its subject, or else its card.
    pub(super) fn subject_or_card(&self) -> Option<&String> {
        self.subject.as_ref().or(self.uuid.as_ref()).or(self.device.as_ref())
    }

    pub(super) fn with_remedy(self, remedy: &str) -> Self {
        Self { remedy: Some(remedy.to_owned()), ..self }
    }
}

/// One thing that some readings show: a fault, a doubt, or a note that changes no status.
#[derive(Clone)]
pub(super) struct Sign {
    pub status: VerdictStatus,
    pub code: String,
    pub message: String,
    pub remedy: Option<String>,
}

impl Sign {
    pub fn note(code: &str, message: impl Into<String>) -> Self {
        Self {
            status: VerdictStatus::Pass,
            code: code.into(),
            message: message.into(),
            remedy: None,
        }
    }

    pub fn doubt(code: &str, message: impl Into<String>, remedy: &str) -> Self {
        let remedy = Some(remedy.to_owned());
        Self { status: VerdictStatus::Inconclusive, remedy, ..Self::note(code, message) }
    }

    pub fn fault(code: &str, message: impl Into<String>, remedy: &str) -> Self {
        Self { status: VerdictStatus::Fail, ..Self::doubt(code, message, remedy) }
    }

    pub fn is_fault(&self) -> bool {
        self.status == VerdictStatus::Fail
    }

    fn into_verdict(self, saved: &Saved, question: &str) -> Verdict {
        let rule = if self.is_fault() { FAULT } else { HEALTHY };
        let verdict = Verdict::on(saved, rule, question).ruled(self.status, self.message);
        Verdict { code: Some(self.code), remedy: self.remedy, ..verdict }
    }

    /// Turns the sign into a verdict on a card.
    pub fn on_card(self, seen: Sighting<'_>, question: &str) -> Verdict {
        self.into_verdict(seen.saved, question).about(seen.device)
    }

    /// Turns the sign into a verdict on something that is not a device, such as a port or a driver.
    pub fn on_subject(mut self, saved: &Saved, subject: &str, question: &str) -> Verdict {
        self.message = format!("{subject}: {}", self.message);
        Verdict { subject: Some(subject.to_owned()), ..self.into_verdict(saved, question) }
    }
}
