//! Saved reports and checks as one page. It never looks better than the worst of them.

use std::collections::HashSet;

use super::comparison::{MAX_SIDE_BY_SIDE, comparison};
use super::fleet::{fleet, summary};
use super::history::{has_history, history};
use super::report::{provenance, report, shortfalls};
use super::ticket::ticket;
use crate::judge::{History, HostHistory};
use crate::render::formats::page::{Page, PageBlock};
use crate::render::verdicts::check::{check, tally};
use crate::render::verdicts::diag::diagnosis;
use crate::render::verdicts::problems;
use crate::render::wording::words::count;
use crate::report::{Judgement, Saved, Verdict, VerdictStatus};
use crate::statistics::grouped;

/// The width of a page in a browser, in characters.
const PAGE_WIDTH: usize = 125;

/// A page of more hosts than this has a summary in place of every figure.
const MAX_HOSTS_IN_FULL: usize = 8;

/// The saved reports and checks that one page shows.
pub(crate) struct View<'a> {
    pub reports: &'a [Saved],
    pub checks: &'a [Judgement],
    /// The judge's answer on the reports alone, without the checks.
    pub own: &'a Judgement,
    pub is_verbose: bool,
}

/// Returns the HTML page of a run that has just been judged.
pub(crate) fn web_page(reports: &[Saved], judgement: &Judgement) -> String {
    View { reports, checks: &[], own: judgement, is_verbose: false }.to_html()
}

impl View<'_> {
    /// Returns the verdicts that the reports add to the checks. A check has already answered what
    /// was asked, so the reports add only their faults and what their own runs could not settle.
    fn beyond_the_checks(&self) -> Judgement {
        let asked = self.checks.iter().flat_map(|check| &check.verdicts);
        let reported = grouped(asked, |v| (&v.host, &v.device, &v.key, &v.code, v.status));
        let reported: HashSet<_> = reported.into_iter().map(|(key, _)| key).collect();
        let judging = self.reports.iter().filter(|saved| saved.report.is_of_a_judging_command());
        let judging: HashSet<_> = judging.map(|saved| &saved.file).collect();
        let mut rest = self.own.clone();
        rest.not_checked.clear();
        rest.verdicts.retain(|v| {
            let is_relevant =
                v.rule == "fault" || v.rule == "complete" || judging.contains(&v.file);
            is_relevant
                && v.rule != Verdict::TREND
                && v.status != VerdictStatus::Pass
                && !reported.contains(&(&v.host, &v.device, &v.key, &v.code, v.status))
        });
        rest.status = rest.verdicts.iter().map(|v| v.status).max().unwrap_or(VerdictStatus::Pass);
        rest
    }

    /// Returns the verdicts of the checks and the reports together.
    pub(crate) fn judgement(&self) -> Judgement {
        if self.checks.is_empty() {
            return self.own.clone();
        }
        let mut all = self.beyond_the_checks();
        for check in self.checks {
            all.status = all.status.max(check.status);
            all.verdicts.extend_from_slice(&check.verdicts);
            all.not_checked.extend_from_slice(&check.not_checked);
        }
        all
    }

    pub fn page(&self, width: usize) -> Page {
        self.with_verdicts(self.evidence(width, false), width)
    }

    /// Returns a page that will be read elsewhere, and so says where it is from.
    pub fn shared_page(&self) -> Page {
        self.with_verdicts(self.evidence(PAGE_WIDTH, true), PAGE_WIDTH)
    }

    pub fn to_html(&self) -> String {
        let past = self.history();
        let host_count = grouped(self.reports, |saved| saved.host()).len();
        let mut evidence = Page::default();
        if past.is_empty() && host_count > MAX_HOSTS_IN_FULL {
            evidence = summary(self.reports);
        } else {
            for judgement in self.checks {
                evidence.append(check(judgement, self.is_verbose));
            }
            evidence.append(self.beside_history(&past, PAGE_WIDTH, false));
        }
        // The top of the page has the verdict and its problems.
        evidence.blocks.retain(|block| {
            !matches!(block, PageBlock::Verdict { .. } | PageBlock::Problem { .. })
        });
        // With a history, the cards are described as they are now.
        let current = past.iter().flat_map(|host| &host.current);
        let current: Vec<Saved> =
            current.map(|index| Saved::new(self.reports[*index].report.clone())).collect();
        let described = if past.is_empty() { self.reports } else { &current };
        ticket(&self.judgement(), described, history(&past, PAGE_WIDTH), evidence).to_html()
    }

    /// Returns every host's history. The list is empty if no host has one, or if there are too many
    /// hosts to show.
    fn history(&self) -> Vec<HostHistory> {
        let hosts = History::of(self.reports).hosts;
        if hosts.len() <= MAX_HOSTS_IN_FULL && hosts.iter().any(has_history) {
            hosts
        } else {
            Vec::new()
        }
    }

    /// Returns the evidence with the verdicts above it, where they are needed.
    fn with_verdicts(&self, evidence: Page, width: usize) -> Page {
        let mut page = Page::default();
        let commands = self.reports.iter().map(|saved| saved.report.command.as_deref());
        let has_a_judging_command =
            self.reports.iter().any(|saved| saved.report.is_of_a_judging_command());
        if !self.checks.is_empty() {
            page = check(&self.judgement(), self.is_verbose);
        } else if commands.clone().all(|command| command == Some("diag")) {
            page = diagnosis(self.reports, self.own, width, true);
        } else if (has_a_judging_command && self.reports.len() > 1)
            || (!has_a_judging_command && self.own.status == VerdictStatus::Fail)
        {
            page.verdict(self.own.status, tally(self.own));
            let with_hosts = problems::has_several_hosts(&self.own.verdicts);
            problems::show(&mut page, &problems::problems(&self.own.verdicts), with_hosts);
            problems::show_gaps(
                &mut page,
                &self.own.not_checked,
                grouped(self.reports, |s| s.host()).len(),
            );
        }
        page.append(evidence);
        page
    }

    fn evidence(&self, width: usize, is_shared: bool) -> Page {
        let past = self.history();
        let mut page = history(&past, width);
        page.append(self.beside_history(&past, width, is_shared));
        page
    }

    /// Returns the figures that go below the history. Many runs of one host cannot be summarised as
    /// a fleet, so for those it returns only what the runs lacked.
    fn beside_history(&self, past: &[HostHistory], width: usize, is_shared: bool) -> Page {
        if past.len() != 1 || self.reports.len() <= MAX_SIDE_BY_SIDE {
            return self.figures(width, is_shared);
        }
        let mut troubles = Vec::new();
        for report in self.reports.iter().map(|saved| &saved.report) {
            troubles.extend(shortfalls(report).map(|text| (text, report.created.as_str())));
        }
        let mut page = Page::default();
        for (text, same) in grouped(troubles, |(text, _)| text.clone()) {
            let last = same.iter().map(|(_, created)| *created).max().unwrap_or_default();
            page.note(format!("In {}, last on {last}: {text}", count(same.len(), "report")));
        }
        page
    }

    fn figures(&self, width: usize, is_shared: bool) -> Page {
        let reports = self.reports;
        let is_one_run = reports
            .iter()
            .all(|saved| saved.file == reports[0].file && saved.report.host.status.is_some());
        match reports {
            [] => Page::default(),
            [only] if is_one_run => fleet(reports, only.report.status.map(|_| self.own), width),
            _ if is_one_run => fleet(reports, None, width),
            [only] => {
                let mut page = Page::default();
                if is_shared || !only.report.warnings.is_empty() {
                    page = provenance(&only.report);
                }
                page.append(report(&only.report, width));
                page
            }
            _ => comparison(reports, width),
        }
    }
}
