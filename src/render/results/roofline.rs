//! A device's roofline, from the best figure that was measured for each ceiling.

use crate::bench::{Ceiling, ceiling_of};
use crate::render::charts::chart::Chart;
use crate::render::charts::plots::{Roof, Roofline};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::words::outcome;
use crate::report::Measurement;
use crate::statistics::grouped;
use crate::units::figure;

/// Returns the page of a device's roofline. The page is empty unless the results have both a
/// bandwidth and a rate of arithmetic.
pub(crate) fn roofline(name: &str, results: &[&Measurement]) -> Page {
    let mut measured = Vec::new();
    for &result in results {
        let Some(ceiling) = ceiling_of(&result.test) else { continue };
        // A buffer that a cache holds says nothing of the memory behind it.
        if ceiling == Ceiling::MainMemory && result.flag("cache_resident") {
            continue;
        }
        if let Some(rate) = result.figure() {
            measured.push((ceiling, rate, result));
        }
    }
    measured.sort_by(|(_, a, _), (_, b, _)| b.total_cmp(a));
    let mut memory = Vec::new();
    let mut arithmetic = Vec::new();
    for (ceiling, best_first) in grouped(measured, |(ceiling, ..)| ceiling.clone()) {
        let (roofs, name) = match ceiling {
            Ceiling::MainMemory => (&mut memory, "memory".to_owned()),
            Ceiling::Cache(level) => (&mut memory, level.replace('l', "L")),
            Ceiling::Arithmetic(number) => (&mut arithmetic, number),
        };
        let (_, rate, result) = best_first[0];
        roofs.push(Roof { name, rate, shown: outcome(result) });
    }
    let mut page = Page::default();
    if !memory.is_empty() && !arithmetic.is_empty() {
        let ridges = ridge_points(&memory, &arithmetic);
        let title = format!("Roofline of {name}");
        page.chart(Chart::Roofline(Roofline { title, memory, arithmetic }));
        page.note(
            "Ridge points: a kernel that does fewer operations than this for each byte waits for the data.",
        );
        page.table(ridges);
    }
    page
}

fn ridge_points(memory: &[Roof], arithmetic: &[Roof]) -> Table {
    let mut table = Table::new([Column::Name("Data in")]);
    for roof in arithmetic {
        table.add_column(Column::Figure, roof.name.clone());
    }
    for level in memory {
        let ratios = arithmetic.iter().map(|roof| figure(roof.rate / level.rate));
        table.rows.push([level.name.clone()].into_iter().chain(ratios).collect());
    }
    table
}
