//! One card's results by several routes, side by side.

use crate::render::formats::page::{Column, Table};
use crate::render::wording::footnotes::Footnotes;
use crate::render::wording::labels::series_name;
use crate::render::wording::words::{outcome, percent};
use crate::report::Measurement;
use crate::statistics::grouped;

/// The width of the tests' names.
const NAME_WIDTH: usize = 24;
/// The width of one route's figure, with its share of the peak and its marks.
const ROUTE_WIDTH: usize = 22;

pub(crate) fn side_by_side(
    results: &[&Measurement],
    width: usize,
    footnotes: &mut Footnotes,
) -> Table {
    let routes = grouped(results, |result| &result.route);
    let shows_shares = NAME_WIDTH + routes.len() * ROUTE_WIDTH <= width;
    let mut table = Table::new([Column::Name("Test")]);
    for (route, _) in &routes {
        table.add_column(Column::Figure, (*route).clone());
        table.add_column(Column::Figure, "Of peak".to_owned());
        table.add_column(Column::Name, String::new());
    }
    for (key, same) in grouped(results, |result| &result.key) {
        let mut row = vec![series_name(key)];
        for (route, _) in &routes {
            row.extend(match same.iter().find(|result| result.route == **route) {
                Some(result) => {
                    let share =
                        if shows_shares { result.share_of_peak().map(percent) } else { None };
                    [outcome(result), share.unwrap_or_default(), footnotes.marks(result)]
                }
                None => ["-".to_owned(), String::new(), String::new()],
            });
        }
        table.rows.push(row);
    }
    table.without_empty_columns()
}
