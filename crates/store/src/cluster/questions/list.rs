//! The newest items of a selection: first their keys, from a few columns, and then their whole rows.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use runfacts_model::Nanos;
use runfacts_model::query::{Items, List, Position, Selection};
use runfacts_model::summary::Summary;
use runfacts_model::time::{DAY, HOUR};

use super::{Translation, is_list};
use crate::cluster::Shared;
use crate::cluster::clickhouse::wire;
use crate::cluster::summaries::{self, Row};
use crate::telemetry::{Error, Result};

/// A merge may drop a row between the two steps, if a newer one has replaced it.
const ATTEMPTS: usize = 5;

pub fn list(shared: &Shared, list: &List) -> Result<Vec<(Position, Arc<Summary>)>> {
    for _ in 0..ATTEMPTS {
        let found = newest(shared, list)?;
        let rows = found.iter().map(|(_, row)| *row).collect();
        let summaries = summaries::fetch(shared, list.selection.tenant, rows, true)?;
        let by_id: HashMap<_, _> = summaries.into_iter().map(|summary| (summary.id, summary)).collect();
        let page = found.iter().map(|(position, _)| Some((*position, by_id.get(&position.id)?.clone())));
        if let Some(page) = page.collect() {
            return Ok(page);
        }
    }
    Err(Error::Unavailable("these runs change faster than they can be listed; retry".into()))
}

/// Most pages are filled from the last hour, so the search goes back in steps.
fn newest(shared: &Shared, list: &List) -> Result<Vec<(Position, Row)>> {
    let time = &list.selection.time;
    let mut end = list.after.map_or(time.end, |after| time.end.min(after.time.saturating_add(1)));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as Nanos);
    let steps = [HOUR, DAY].map(|step| end.min(now).saturating_sub(step));
    let steps = steps.into_iter().filter(|start| *start > time.start && list.selection.items != Items::HOMES);
    let mut found = Vec::new();
    for start in steps.chain([time.start]) {
        if found.len() < list.limit && start < end {
            let selection = Selection { time: start..end, ..list.selection.clone() };
            found.extend(during(shared, &List { selection, after: list.after, limit: list.limit - found.len() })?);
        }
        end = start;
    }
    Ok(found)
}

fn during(shared: &Shared, List { selection, after, limit }: &List) -> Result<Vec<(Position, Row)>> {
    let mut translation = Translation::new(&shared.layout, selection.items);
    let time = translation.values(selection.items.time).map_or("0".into(), |time| format!("ifNull({}, 0)", time.sql));
    let index = if is_list(selection.items) { "toUInt32(place - 1)" } else { "toUInt32(0)" };
    let before = after.map_or(String::new(), |Position { time: at, id, index: place }| {
        format!("AND ({time}, id, {index}) < (toInt64({at}), toFixedString(unhex('{id}'), 16), {place})")
    });
    let rest = format!("{before} ORDER BY {time} DESC, id DESC, {index} DESC LIMIT {limit}");
    let query = translation.select(&format!("{time}, id, {index}, slot, version"), selection, &rest);
    let of_shards = shared.shards.each(|shard| {
        wire::rows(&shard.read_latest(&["summaries"], &query)?, |row| {
            let position = Position { time: row.i64()?, id: row.id()?, index: row.u32()? };
            Some((position, Row { id: position.id, slot: row.i64()?, version: row.u64()? }))
        })
    })?;
    let mut found: Vec<_> = of_shards.into_iter().flatten().collect();
    found.sort_unstable_by_key(|(position, _)| Reverse(*position));
    found.truncate(*limit);
    Ok(found)
}
