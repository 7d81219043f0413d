//! The newest items of a selection.

use std::cmp::Reverse;
use std::sync::Arc;

use rayon::prelude::*;
use runfacts_model::query::{List, Position};
use runfacts_model::summary::Summary;

use super::Table;
use super::select::View;
use crate::telemetry::Result;

struct Found {
    position: Position,
    table: usize,
    row: u32,
}

pub fn list(mut tables: Vec<Table>, list: &List) -> Result<Vec<(Position, Arc<Summary>)>> {
    let items = list.selection.items;
    tables.retain(|table| {
        table.overlaps(&list.selection) && list.after.is_none_or(|after| table.times(items).0 <= after.time)
    });
    tables.sort_by_key(|table| Reverse(table.times(items).1));

    let mut found: Vec<Found> = Vec::new();
    for (at, table) in tables.iter().enumerate() {
        let least = found.last().filter(|_| found.len() == list.limit).map(|last| last.position.time);
        if least.is_some_and(|least| table.times(items).1 < least) {
            break;
        }
        found.extend(newest(table, list)?.into_iter().map(|(position, row)| Found { position, table: at, row }));
        found.sort_unstable_by_key(|found| Reverse(found.position));
        found.truncate(list.limit);
    }

    found.sort_unstable_by_key(|found| (found.table, found.row));
    let fetch = |of_table: &[Found]| {
        let mut rows: Vec<u32> = of_table.iter().map(|found| found.row).collect();
        rows.dedup();
        let summaries = tables[of_table[0].table].summaries(&rows)?;
        Ok(of_table
            .iter()
            .map(|found| (found.position, summaries[rows.partition_point(|row| *row < found.row)].clone()))
            .collect())
    };
    let of_tables: Vec<Vec<_>> = found.par_chunk_by(|a, b| a.table == b.table).map(fetch).collect::<Result<_>>()?;
    let mut page: Vec<_> = of_tables.into_iter().flatten().collect();
    page.sort_unstable_by_key(|(position, _)| Reverse(*position));
    Ok(page)
}

/// At most a page of the table's items, each with its row.
fn newest(table: &Table, list: &List) -> Result<Vec<(Position, u32)>> {
    let view = View::new(table, list.selection.items)?;
    let selected = view.select(&list.selection)?;
    if !selected.contains(&true) {
        return Ok(Vec::new());
    }
    let (times, ids) = (table.leaf(list.selection.items.time)?, table.leaf("id")?);
    let has_own_time = view.is_own(list.selection.items.time, &times);
    let place = |item: usize| {
        let (row, index) = view.place(item);
        let time = times.ints()[if has_own_time { item } else { row }];
        (Position { time, id: ids.ids()[row], index: index as u32 }, row as u32)
    };
    let items = (0..selected.len()).filter(|item| selected[*item]).map(place);
    let mut items: Vec<_> = items.filter(|(position, _)| list.after.is_none_or(|after| *position < after)).collect();
    if items.len() > list.limit {
        items.select_nth_unstable_by_key(list.limit, |item| Reverse(item.0));
        items.truncate(list.limit);
    }
    Ok(items)
}
