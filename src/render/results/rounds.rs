//! The rounds of `bench --repeat`: how far each result moved between them.

use crate::bench::place_in_tables;
use crate::render::formats::page::{Column, Page, Table};
use crate::render::wording::labels::series_name;
use crate::render::wording::words::in_unit;
use crate::report::{Measurement, Round};

pub(crate) fn draw(page: &mut Page, results: &[Measurement]) {
    let mut repeated: Vec<&Measurement> = results.iter().filter(|r| r.rounds.len() > 1).collect();
    let has_routes = repeated.iter().any(|result| result.route != repeated[0].route);
    repeated.sort_by_cached_key(|result| (result.route.clone(), place_in_tables(&result.test)));
    let figures = ["Rounds", "Lowest", "Highest", "Retries", "Busy"].map(Column::Figure);
    let mut table =
        Table::new([Column::Name("Device"), Column::Text("Test")].into_iter().chain(figures));
    table.extra_key_columns = 1;
    for result in repeated {
        let values = result.rounds.iter().filter_map(Round::figure);
        let ends = [values.clone().reduce(f64::min), values.clone().reduce(f64::max)];
        let retries =
            result.rounds.iter().map(|round| round.tries.saturating_sub(1) as usize).sum();
        let busy = result.rounds.iter().filter(|round| round.busy).count();
        let route = if has_routes { result.route.clone() } else { String::new() };
        let mut row = vec![route, series_name(&result.key), values.count().to_string()];
        row.extend(ends.map(|end| end.map(|value| in_unit(value, result)).unwrap_or_default()));
        row.extend([retries, busy].map(|n| if n > 0 { n.to_string() } else { String::new() }));
        table.rows.push(row);
    }
    if !table.rows.is_empty() {
        page.heading("Between rounds");
        page.table(table.without_empty_columns());
    }
}
