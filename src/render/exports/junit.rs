//! Writes verdicts as JUnit XML, with a suite for each host. An inconclusive verdict is an error,
//! since a skipped test would show as green.

use std::collections::HashMap;

use crate::render::formats::escape::escape_html;
use crate::render::verdicts::check::explanation;
use crate::render::wording::verdict_figures::VerdictFigures;
use crate::render::wording::words::percent;
use crate::report::{Judgement, NotChecked, Verdict, VerdictStatus};
use crate::statistics::grouped;

fn count_with_status(verdicts: &[&Verdict], status: VerdictStatus) -> usize {
    verdicts.iter().filter(|verdict| verdict.status == status).count()
}

/// Returns the attributes that count a suite's tests, failures and errors.
fn totals(verdicts: &[&Verdict]) -> String {
    let failures = count_with_status(verdicts, VerdictStatus::Fail);
    let errors = count_with_status(verdicts, VerdictStatus::Inconclusive);
    format!(r#"tests="{}" failures="{failures}" errors="{errors}""#, verdicts.len())
}

/// Returns the `testcase` element for a verdict.
fn case(verdict: &Verdict) -> String {
    let class = match verdict.route.as_ref().or(verdict.device.as_ref()) {
        Some(place) => format!("{} {place}", verdict.host),
        None => verdict.host.clone(),
    };
    let name = match verdict.key.as_ref().or(verdict.code.as_ref()) {
        Some(key) => format!("{key} ({})", verdict.rule),
        None => verdict.rule.clone(),
    };
    let VerdictFigures { expected, observed, margin } = VerdictFigures::of(verdict);
    let mut figures = format!("expected {expected}, observed {observed}, margin {margin}");
    if let Some(loss) = verdict.detectable_loss {
        figures += &format!(", sees a loss of {}", percent(loss));
    }
    let figures = escape_html(&figures);
    let why = escape_html(&explanation(verdict).unwrap_or("the rule does not hold".to_owned()));
    let body = match verdict.status {
        VerdictStatus::Pass => format!("<system-out>{figures}</system-out>"),
        VerdictStatus::Fail => {
            format!(r#"<failure type="fail" message="{why}">{figures}</failure>"#)
        }
        VerdictStatus::Inconclusive => {
            format!(r#"<error type="inconclusive" message="{why}">{figures}</error>"#)
        }
    };
    format!(
        "    <testcase classname=\"{}\" name=\"{}\">{body}</testcase>\n",
        escape_html(&class),
        escape_html(&name)
    )
}

fn not_checked(gaps: &[&NotChecked]) -> String {
    let mut text = String::new();
    for gap in gaps {
        let line =
            format!("not checked: {} {}: {}", gap.subject, gap.devices.join(" "), gap.reason);
        text += &(escape_html(&line) + "\n");
    }
    format!("    <system-out>{text}</system-out>\n")
}

pub(crate) fn junit(check: &Judgement) -> String {
    let all: Vec<&Verdict> = check.verdicts.iter().collect();
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_owned();
    xml += &format!("<testsuites name=\"devtool check\" {}>\n", totals(&all));
    let gaps: HashMap<_, _> = grouped(&check.not_checked, |gap| &gap.host).into_iter().collect();
    for (host, verdicts) in grouped(all, |verdict| &verdict.host) {
        xml += &format!("  <testsuite name=\"{}\" {}>\n", escape_html(host), totals(&verdicts));
        xml.extend(verdicts.into_iter().map(case));
        if let Some(gaps) = gaps.get(host) {
            xml += &not_checked(gaps);
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
