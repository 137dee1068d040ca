//! Verdicts as JUnit XML: a suite for each host. An inconclusive one is an error, since a skipped
//! test would show as green.

use std::collections::HashMap;

use crate::render::formats::escape::escape_html;
use crate::render::verdicts::check::explanation;
use crate::render::wording::verdict_figures::VerdictFigures;
use crate::render::wording::words::percent;
use crate::report::{Judgement, NotChecked, Verdict, VerdictStatus};
use crate::statistics::grouped;

fn totals(verdicts: &[&Verdict]) -> String {
    let count = |ruling| verdicts.iter().filter(|verdict| verdict.status == ruling).count();
    let (failures, errors) = (count(VerdictStatus::Fail), count(VerdictStatus::Inconclusive));
    format!(r#"tests="{}" failures="{failures}" errors="{errors}""#, verdicts.len())
}

fn case(verdict: &Verdict) -> String {
    let place = verdict.route.as_ref().or(verdict.device.as_ref());
    let class = place.map_or(verdict.host.clone(), |place| format!("{} {place}", verdict.host));
    let name = verdict
        .key
        .as_ref()
        .or(verdict.code.as_ref())
        .map_or(verdict.rule.clone(), |key| format!("{key} ({})", verdict.rule));
    let VerdictFigures { expected, observed, margin } = VerdictFigures::of(verdict);
    let mut told = format!("expected {expected}, observed {observed}, margin {margin}");
    told.extend(verdict.detectable_loss.map(|loss| format!(", sees a loss of {}", percent(loss))));
    let told = escape_html(&told);
    let why = escape_html(&explanation(verdict).unwrap_or("the rule does not hold".to_owned()));
    let body = match verdict.status {
        VerdictStatus::Pass => format!("<system-out>{told}</system-out>"),
        VerdictStatus::Fail => format!(r#"<failure type="fail" message="{why}">{told}</failure>"#),
        VerdictStatus::Inconclusive => {
            format!(r#"<error type="inconclusive" message="{why}">{told}</error>"#)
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
        xml.extend(gaps.get(host).map(|gaps| not_checked(gaps)));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
