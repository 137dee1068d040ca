//! Results that lead from one place to another, as matrices: between GPUs, NUMA nodes or cores.

use crate::bench::{Matrix, test_named};
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::footnotes::Footnotes;
use crate::render::wording::labels::title;
use crate::report::{Measurement, Param};
use crate::statistics::grouped;
use crate::units::figure;

const COLUMNS_AT_ONCE: usize = 8;

pub(crate) fn peer_of(result: &Measurement) -> Option<&str> {
    match result.params.get("peer")? {
        Param::Text(peer) => Some(peer),
        _ => None,
    }
}

fn matrix_of(result: &Measurement) -> Option<&'static Matrix> {
    test_named(&result.test)?.matrix()
}

/// Returns the names of a result's row and column, if it belongs in a matrix.
fn cell_of(result: &Measurement) -> Option<(String, String)> {
    if let Some(peer) = peer_of(result) {
        return Some((result.route.clone(), peer.to_owned()));
    }
    let matrix = matrix_of(result)?;
    let (row, column) = matrix.place_in(&result.params)?;
    Some((format!("{} {row}", matrix.noun), format!("{} {column}", matrix.noun)))
}

pub(crate) fn has_cell(result: &Measurement) -> bool {
    cell_of(result).is_some()
}

pub(crate) fn draw_all(page: &mut Page, results: &[&Measurement], footnotes: &mut Footnotes) {
    for (title, results) in grouped(results.iter().copied(), |result| title(result, None)) {
        let (unit, scale) = if results[0].unit == "s" { ("ns", 1e9) } else { ("GB/s", 1e-9) };
        let is_between_peers = peer_of(results[0]).is_some();
        let way = matrix_of(results[0]).map_or("from row to column", |matrix| matrix.caption);
        page.heading(format!("{title}, in {unit} {way}"));
        draw(page, &results, scale, footnotes);
        if results.iter().any(|result| is_staged(result)) {
            page.labelled("* ", "staged through the host; the other paths are direct");
        } else if is_between_peers {
            page.note("No path is staged through the host.");
        }
    }
}

fn is_staged(result: &Measurement) -> bool {
    result.figure().is_some() && peer_of(result).is_some() && !result.flag("direct")
}

fn draw(page: &mut Page, results: &[&Measurement], scale: f64, footnotes: &mut Footnotes) {
    let cells: Vec<_> =
        results.iter().filter_map(|result| Some((cell_of(result)?, *result))).collect();
    // Peers stand in the same order in the columns as in the rows.
    let rows =
        cells.iter().filter(|(_, result)| peer_of(result).is_some()).map(|((row, _), _)| row);
    let names = grouped(rows.chain(cells.iter().map(|((_, column), _)| column)), |name| *name);
    let largest = results.iter().filter_map(|result| result.figure()).fold(0.0, f64::max);
    for columns in names.chunks(COLUMNS_AT_ONCE) {
        let mut table = Table::new([Column::Name("")]);
        for (name, _) in columns {
            table.add_column(Column::Figure, (*name).clone());
        }
        for (from, row) in grouped(&cells, |((row, _), _)| row) {
            let mut texts = vec![from.clone()];
            let mut shades = vec![None];
            for (to, _) in columns {
                let result =
                    row.iter().find(|((_, column), _)| column == *to).map(|(_, result)| *result);
                shades.push(result.and_then(Measurement::figure).map(|value| value / largest));
                texts.push(match result {
                    Some(result) => cell_text(result, scale, footnotes),
                    None => "-".to_owned(),
                });
            }
            // A symmetric matrix holds only one half, so a row may be empty in these columns.
            if texts[1..].iter().any(|text| text != "-") || peer_of(row[0].1).is_some() {
                table.rows.push(texts);
                table.shades.push(shades);
            }
        }
        page.table(table);
    }
}

fn cell_text(result: &Measurement, scale: f64, footnotes: &mut Footnotes) -> String {
    let mut text = result.figure().map(|value| figure(value * scale)).unwrap_or_default();
    if is_staged(result) {
        text.push('*');
    }
    text + &footnotes.marks(result)
}
