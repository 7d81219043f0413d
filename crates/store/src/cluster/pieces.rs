//! Records in ClickHouse: one row for what one insert holds of one home.

use std::sync::Arc;

use runfacts_model::time::SECOND;
use runfacts_model::{Batch, Home, Record, Tenant, TraceId};

use super::Shared;
use super::clickhouse::{Query, wire};
use crate::telemetry::{Error, Records, Result};

pub const COLUMNS: &str = "tenant UInt32, id FixedString(16), piece UInt64, slot Int64, version UInt64, batch String";

pub struct Piece {
    pub home: Home,
    pub number: u64,
    pub slot: i64,
    pub version: u64,
    pub batch: Batch,
}

impl Piece {
    pub fn new(home: Home, number: u64, records: &[Record<'_>]) -> Self {
        let slot = records.iter().map(|record| record.head.received).min().unwrap_or(0).div_euclid(SECOND);
        Self { home, number, slot, version: 0, batch: records.iter().copied().collect() }
    }

    pub fn encode(&self, rows: &mut Vec<u8>) {
        rows.extend(self.home.tenant.0.to_le_bytes());
        rows.extend(self.home.id.0);
        rows.extend([self.number, self.slot as u64, self.version].map(u64::to_le_bytes).as_flattened());
        let (counts, parts) = self.batch.encode();
        wire::put_length(rows, counts.len() + parts.iter().map(|part| part.len()).sum::<usize>());
        [&counts[..]].into_iter().chain(parts).for_each(|part| rows.extend_from_slice(part));
    }
}

/// Every stored version of each piece of the homes, in order of home and number, the newest version first.
pub fn versions(shared: &Shared, tenant: Tenant, ids: impl Iterator<Item = TraceId>) -> Result<Vec<Piece>> {
    read(shared, tenant, ids, "batch")
}

/// The same with empty batches, which cannot be damaged.
pub fn without_records(shared: &Shared, tenant: Tenant, ids: &[TraceId]) -> Result<Vec<Piece>> {
    read(shared, tenant, ids.iter().copied(), "repeat(char(0), 12)")
}

fn read(shared: &Shared, tenant: Tenant, ids: impl Iterator<Item = TraceId>, batch: &str) -> Result<Vec<Piece>> {
    let ids = shared.shards.divide(ids, |id| Home { tenant, id: *id });
    let of_shards = shared.shards.each(|shard| {
        let ids = &ids[shard.number];
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut query = Query::new("").set("max_threads", if ids.len() < 100 { 1 } else { 4 });
        let (given, tenant_id) = (query.ids(ids.iter().copied()), tenant.0);
        query.sql = format!(
            "SELECT id, piece, slot, version, {batch} FROM records PREWHERE tenant = {tenant_id} AND id IN {given}"
        );
        let answer = shard.read_latest(&["records"], &query.set("use_query_condition_cache", 0))?;
        let rows = wire::rows(&answer, |row| Some((row.id()?, row.u64()?, row.i64()?, row.u64()?, row.bytes()?)))?;
        let piece = |(id, number, slot, version, mut bytes)| {
            let unreadable = || Error::Failed(format!("the records of {id} are damaged, or from a newer runfacts"));
            let batch = Batch::decode(&mut bytes).ok_or_else(unreadable)?;
            Ok(Piece { home: Home { tenant, id }, number, slot, version, batch })
        };
        rows.into_iter().map(piece).collect()
    })?;
    let mut pieces: Vec<Piece> = of_shards.into_iter().flatten().collect();
    pieces.sort_unstable_by_key(|piece| (piece.home.id, piece.number, piece.slot, std::cmp::Reverse(piece.version)));
    Ok(pieces)
}

/// Leaves what a merge would.
pub fn keep_newest(pieces: &mut Vec<Piece>) {
    pieces.dedup_by_key(|piece| (piece.home, piece.number, piece.slot));
}

/// The pieces of each home stand together.
pub fn into_records(pieces: Vec<Piece>) -> Records {
    let mut records = Records::default();
    for Piece { home, batch, .. } in pieces {
        if records.homes.last().is_none_or(|(last, _)| *last != home) {
            records.homes.push((home, Vec::new()));
        }
        let (at, last) = (records.batches.len() as u32, records.homes.len() - 1);
        records.homes[last].1.extend((0..batch.len() as u32).map(|row| (at, row)));
        records.batches.push(Arc::new(batch));
    }
    records
}

/// For each shard, its rows.
pub fn insert(shared: &Shared, rows: Vec<Vec<u8>>) -> Result<()> {
    let rows: Vec<_> = rows.into_iter().map(parking_lot::Mutex::new).collect();
    let insert = |shard: &super::clickhouse::Shard| match std::mem::take(&mut *rows[shard.number].lock()) {
        rows if rows.is_empty() => Ok(()),
        rows => shard.write(&[], Query::insert("records", rows)),
    };
    shared.shards.each(insert).map(drop)
}
