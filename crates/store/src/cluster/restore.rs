//! After a restore or a failover, ClickHouse may hold pieces that PostgreSQL has forgotten.
//!
//! Left so, they would never be folded or sealed, and a removal would spare them as newer than itself.

use std::collections::BTreeMap;

use runfacts_model::TraceId;

use super::clickhouse::{Query, Shard, Shards, wire};
use crate::database::{Database, Sql, Value};
use crate::telemetry::Result;

/// Longer than from the receipt of a request to the announcement of its piece, with the skew of the clocks.
const MARGIN_S: i64 = 300;

const NOTES_AT_ONCE: usize = 200;

/// Notes those pieces again, and has the numbers go on above them. One that is interrupted can be repeated.
pub fn recover(database: &Database, shards: &Shards) -> Result<()> {
    let drawn = || database.one("SELECT last_value - (NOT is_called)::int FROM pieces", &[])?.get::<u64>(0);
    let last = drawn()?;
    let query = Query::new(format!("SELECT max(piece) FROM records WHERE piece > {last}"));
    let highest = shards.each(|shard| wire::count(&shard.read_latest(&["records"], &query)?))?;
    let highest = highest.into_iter().max().unwrap_or(0);
    // Other nodes may have drawn more meanwhile.
    if highest <= drawn()? {
        return Ok(());
    }
    tracing::warn!("PostgreSQL is behind ClickHouse, as after a restore. What it has missed will be folded again");

    // A dump reads the sequence later than the tables, so all that came since the last known turn counts too.
    let last_turn = "SELECT coalesce(max(epoch), 0) / 1000 FROM leases WHERE name LIKE 'fold %'";
    let since = database.one(last_turn, &[])?.get::<i64>(0)? - MARGIN_S;
    let query = Query::new(format!(
        "SELECT tenant, piece, groupUniqArray(id) FROM records
         WHERE piece > {last} OR piece > 0 AND slot >= {since} GROUP BY tenant, piece"
    ));
    let read = |shard: &Shard| {
        let answer = shard.read_latest(&["records"], &query)?;
        wire::rows(&answer, |row| Some(((row.u32()?, row.u64()?), row.array(wire::Reader::id)?)))
    };
    let mut pieces = BTreeMap::<(u32, u64), Vec<TraceId>>::new();
    for (piece, homes) in shards.each(read)?.into_iter().flatten() {
        pieces.entry(piece).or_default().extend(homes);
    }
    let note = "INSERT INTO changes SELECT tenant, piece * 2 + 1, now_ms(), homes, ''
                FROM unnest(?1, ?2, ?3) AS given (tenant, piece, homes) ON CONFLICT DO NOTHING";
    for some in Vec::from_iter(pieces).chunks(NOTES_AT_ONCE) {
        let (tenants, numbers): (Vec<i64>, Vec<i64>) =
            some.iter().map(|((tenant, number), _)| (i64::from(*tenant), *number as i64)).unzip();
        let homes = Value::Blobs(some.iter().map(|(_, homes)| bytemuck::cast_slice(homes)).collect());
        database.execute(note, &[&tenants, &numbers, &homes])?;
    }
    database.execute("SELECT setval('pieces', greatest(last_value, ?1)) FROM pieces", &[&highest])?;
    Ok(())
}
