//! A fleet at a glance: a row for each host, and a column for each question.

use indexmap::{IndexMap, IndexSet};

use crate::render::formats::page::{Column, Table, grid_mark};
use crate::render::wording::words::or_blank;
use crate::report::{Verdict, VerdictStatus};

/// Returns the worst status of each host on each question. The hosts in trouble come first. A blank
/// cell means that the host had no evidence on that question.
pub(crate) fn grid(verdicts: &[Verdict]) -> Table {
    let mut questions = IndexSet::new();
    let mut hosts: IndexMap<&str, IndexMap<&str, VerdictStatus>> = IndexMap::new();
    for verdict in verdicts {
        // A check of an earlier release has only its rules.
        let question = if verdict.question.is_empty() { &verdict.rule } else { &verdict.question };
        questions.insert(question.as_str());
        let worst =
            hosts.entry(&verdict.host).or_default().entry(question).or_insert(verdict.status);
        *worst = verdict.status.max(*worst);
    }
    hosts.sort_by_cached_key(|_, answers| std::cmp::Reverse(answers.values().copied().max()));
    let mut table = Table { is_grid: true, ..Table::new([Column::Name("Host")]) };
    for question in &questions {
        table.add_column(Column::Name, (*question).to_owned());
    }
    for (host, answers) in hosts {
        let mut row = vec![host.to_owned()];
        for question in &questions {
            row.push(or_blank(answers.get(question).copied().map(grid_mark)));
        }
        table.rows.push(row);
    }
    table
}
