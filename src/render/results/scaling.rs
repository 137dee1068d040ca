//! One test at several values of a parameter.

use crate::bench::Parameter;
use crate::render::charts::chart::{Bar, Chart};
use crate::render::charts::text::{bar, bar_width};
use crate::render::formats::page::Page;
use crate::render::wording::footnotes::Footnotes;
use crate::render::wording::labels::{asked_labels, asked_size, asked_value, parameters_of, title};
use crate::render::wording::words::outcome;
use crate::report::Measurement;
use crate::statistics::grouped;
use crate::units::format_decimal;

/// Results that differ only in one parameter.
pub(crate) struct ScalingCurve<'a> {
    along: &'static Parameter,
    results: Vec<&'a Measurement>,
}

/// Finds the curves among some results, and also returns the results that are in none. Where several
/// parameters vary, the curves run along the test's last one.
pub(crate) fn find<'a>(
    results: &[&'a Measurement],
) -> (Vec<ScalingCurve<'a>>, Vec<&'a Measurement>) {
    let mut curves = Vec::new();
    let mut single = Vec::new();
    for (test, same) in grouped(results.iter().copied(), |result| &result.test) {
        let Some(along) = parameters_of(test).filter(|one| varies(one, &same)).last() else {
            single.extend(same);
            continue;
        };
        let alike = grouped(same, |one| (asked_size(one), asked_labels(one, Some(along.name))));
        curves.extend(alike.into_iter().map(|(_, results)| ScalingCurve { along, results }));
    }
    (curves, single)
}

fn varies(parameter: &Parameter, results: &[&Measurement]) -> bool {
    let first = asked_value(results[0], parameter);
    results.iter().any(|result| asked_value(result, parameter) != first)
}

fn label_of(result: &Measurement, along: &Parameter) -> String {
    let label = asked_value(result, along).map(along.label).unwrap_or_default();
    match result.load_bytes_per_s {
        Some(drawn) if drawn > 0.0 => format!("{label}, {}", format_decimal(drawn, "B/s")),
        _ => label,
    }
}

pub(crate) fn draw(
    page: &mut Page,
    series: &ScalingCurve<'_>,
    width: usize,
    footnotes: &mut Footnotes,
) {
    let ScalingCurve { along, results } = series;
    let title = title(results[0], Some(along.name));
    let figures: Vec<f64> = results.iter().filter_map(|result| result.figure()).collect();
    let largest = figures.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let mut bars = Vec::new();
    for result in results {
        let gain = match (result.figure(), figures.first()) {
            (Some(figure), Some(first)) => format!("  x{:.2}", figure / first),
            _ => String::new(),
        };
        bars.push(Bar {
            label: label_of(result, along),
            share: result.figure().unwrap_or(0.0) / largest,
            text: format!("{:>12}{gain} {}", outcome(result), footnotes.marks(result)),
        });
    }
    let label_width = bars.iter().map(|bar| bar.label.len()).fold(11, usize::max);
    let text_width = bars.iter().map(|bar| bar.text.len()).fold(0, usize::max);
    let cells = bar_width(width, label_width + text_width + 2);
    let mut lines = vec![title.clone()];
    for Bar { label, share, text } in &mut bars {
        let line = format!("{label:>label_width$} {} {text}", bar(*share, cells, ' '));
        lines.push(line.trim_end().to_owned());
        *text = text.trim().to_owned();
    }
    page.drawing(lines);
    page.chart(Chart::Bars { title, bars });
}
