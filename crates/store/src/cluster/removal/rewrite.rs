//! Giving homes other records: newer versions of their pieces and summaries replace the old, which are then doomed.

use foldhash::HashMap;
use runfacts_model::TraceId;

use super::alone;
use super::doomed::{RECORDS, Removal, TABLES};
use crate::cluster::Shared;
use crate::cluster::changes::{self, Change, Changes};
use crate::cluster::clickhouse::Query;
use crate::cluster::pieces::{self, Piece};
use crate::cluster::summaries::{self, Place, Row, fence};
use crate::telemetry::{Result, Rewrite};

pub fn rewrite(shared: &Shared, all: &[Rewrite]) -> Result<usize> {
    let of_tenants = all.chunk_by(|a, b| a.before.tenant == b.before.tenant);
    let rewrite = |changes: &[Rewrite]| {
        alone(shared, changes[0].before.tenant, |removal| rewrite_tenant(shared, removal, changes))
    };
    of_tenants.map(rewrite).sum()
}

/// Every piece of a home gets a newer version, even if that is empty, and so the summary keeps its slot.
fn rewrite_tenant(shared: &Shared, removal: Removal, changes: &[Rewrite]) -> Result<usize> {
    let Removal { tenant, version } = removal;
    let mut pieces = pieces::versions(shared, tenant, changes.iter().map(|change| change.before.id))?;
    pieces::keep_newest(&mut pieces);
    let of_homes = pieces.chunk_by(|a, b| a.home == b.home);
    let homes: HashMap<TraceId, _> =
        of_homes.map(|pieces| (pieces[0].home.id, (pieces, Place::of(pieces, 0)))).collect();
    let rows = homes.iter().map(|(id, (_, place))| Row { id: *id, slot: place.slot, version: 0 }).collect();
    let current: HashMap<_, _> =
        summaries::fetch(shared, tenant, rows, false)?.into_iter().map(|row| (row.id, row)).collect();
    let changes: Vec<&Rewrite> =
        changes.iter().filter(|change| current.get(&change.before.id) == Some(&change.before)).collect();
    if changes.is_empty() {
        return Ok(0);
    }

    let (mut rows, mut numbers) = (vec![Vec::new(); shared.shards.0.len()], Vec::new());
    for change in &changes {
        for (at, piece) in homes[&change.before.id].0.iter().enumerate() {
            let kept = piece.batch.iter().filter(|record| !change.removed.includes(*record));
            let batch = kept.chain(change.added.iter().filter(|_| at == 0)).collect();
            Piece { version, batch, ..*piece }.encode(&mut rows[shared.shards.number_of(piece.home)]);
            numbers.extend(piece.home.id.0.into_iter().chain(piece.number.to_le_bytes()));
        }
    }
    // Should this node die from here on, the homes are folded again.
    let ids: Vec<TraceId> = changes.iter().map(|change| change.before.id).collect();
    let noted = Changes::from([(tenant, Change { homes: ids.clone(), ..Change::default() })]);
    let key = 2 * changes::announce(&shared.database, &noted)? as i64;
    shared.shards.each(|shard| {
        if rows[shard.number].is_empty() {
            return Ok(());
        }
        let mut query = Query::new("");
        let given = query.table(pieces::COLUMNS, "RowBinary", rows[shard.number].clone());
        shard.write(
            &["fences"],
            query.saying(format!("INSERT INTO records SELECT * FROM {given} WHERE {}", fence(tenant, version))),
        )?;
        TABLES.into_iter().try_for_each(|table| {
            let mut query = Query::new("");
            let test = match table.name == RECORDS.name {
                true => format!(
                    "(id, piece) IN {}",
                    query.table("id FixedString(16), piece UInt64", "RowBinary", numbers.clone())
                ),
                false => format!("id IN {}", query.ids(ids.iter().copied())),
            };
            removal.list(shard, table, query, &test, true)
        })
    })?;
    let after = changes.iter().map(|change| (&*change.after, homes[&change.before.id].1.clone()));
    summaries::insert(shared, tenant, after.collect(), version)?;
    // Only now, or a purge could take a summary before its successor is there.
    shared.shards.each(|shard| if rows[shard.number].is_empty() { Ok(()) } else { removal.decide(shard) })?;
    let deadlines: HashMap<_, _> = changes.iter().map(|change| (change.after.id, change.after.deadline)).collect();
    changes::settle(&shared.database, tenant, &[key], &Vec::from_iter(deadlines))?;
    Ok(changes.len())
}
