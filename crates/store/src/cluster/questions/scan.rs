//! Whole columns of a selection, for SQL and exports. A part is some slots of one shard.

use runfacts_model::query::{Column, Selection};

use super::Translation;
use crate::cluster::Shared;
use crate::cluster::clickhouse::{Shard, wire};
use crate::cluster::summaries::{Kind, read_arrays};
use crate::telemetry::{Columns, Part, Result};

const ITEMS_IN_A_PART: u64 = 32_768;

pub fn parts<'a>(shared: &'a Shared, selection: &Selection, columns: &[Column]) -> Result<Vec<Part<'a>>> {
    let query = Translation::new(&shared.layout, selection.items).select(
        "slot, count()",
        selection,
        "GROUP BY slot ORDER BY slot",
    );
    let of_shards = shared.shards.each(|shard| {
        let slots = wire::rows(&shard.read_latest(&["summaries"], &query)?, |row| Some((row.i64()?, row.u64()?)))?;
        let mut parts: Vec<(i64, i64, usize, u64)> = Vec::new();
        for (slot, count) in slots {
            match parts.last_mut().filter(|(.., items)| *items < ITEMS_IN_A_PART) {
                Some((_, last, _, items)) => (*last, *items) = (slot, *items + count),
                None => parts.push((slot, slot, shard.number, count)),
            }
        }
        Ok(parts)
    })?;
    let mut parts: Vec<_> = of_shards.into_iter().flatten().collect();
    parts.sort_unstable();
    let part = |(first, last, shard, _): (i64, i64, usize, u64)| -> Part<'a> {
        let (selection, columns) = (selection.clone(), columns.to_vec());
        let slots = format!("AND slot BETWEEN {first} AND {last}");
        Box::new(move || read(shared, &shared.shards.0[shard], &selection, &columns, &slots))
    };
    Ok(parts.into_iter().map(part).collect())
}

fn read(shared: &Shared, shard: &Shard, selection: &Selection, columns: &[Column], slots: &str) -> Result<Columns> {
    let mut translation = Translation::new(&shared.layout, selection.items);
    let stored: Vec<_> = columns.iter().map(|column| translation.stored(column)).collect();
    let named = stored.iter().enumerate().filter_map(|(at, stored)| Some(format!(", {} AS c{at}", stored.as_ref()?.0)));
    let query = translation.select(&format!("is_gone{}", String::from_iter(named)), selection, slots);
    let Some(found) = read_arrays(shard, query)? else {
        return Ok(Columns { rows: 0, arrays: vec![None; columns.len()] });
    };
    let array = |(at, stored): (usize, &Option<(String, usize, Kind)>)| {
        let Some((_, _, kind)) = *stored else { return Ok(None) };
        let array = found.column_by_name(&format!("c{at}")).and_then(|array| kind.restore(array));
        array.map(Some).ok_or_else(wire::malformed)
    };
    Ok(Columns { rows: found.num_rows(), arrays: stored.iter().enumerate().map(array).collect::<Result<_>>()? })
}
