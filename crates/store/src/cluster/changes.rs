//! The homes that wait for the fold, in PostgreSQL. ClickHouse has no order of commits that a worker could follow.
//!
//! An insert's homes are noted before it, and again after it. The second note is what an acknowledgement waits for. The
//! first comes due only if its node dies in between, so that no record stays without a summary, where retention and
//! erasure would not find it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use runfacts_model::{Link, Nanos, Tenant, TraceId};

use crate::control::documents::Kind;
use crate::database::{Database, Result, Sql, Value};

/// Longer than an insert may take.
const ABANDONED_AFTER_MS: i64 = 60_000;

/// With several nodes, a tenant is folded no more often than on one.
const REST_MS: i64 = 500;

/// The notes and the deadlines that one turn takes.
const NOTES_AT_ONCE: usize = 200;
const DEADLINES_AT_ONCE: usize = 50_000;

/// What one insert holds of one tenant.
#[derive(Default)]
pub struct Change {
    pub homes: Vec<TraceId>,
    pub links: BTreeSet<(Link, TraceId)>,
}

pub type Changes = BTreeMap<Tenant, Change>;

/// What one turn folds.
#[derive(Default)]
pub struct Taken {
    pub keys: Vec<i64>,
    pub changed: Vec<TraceId>,
    pub expired: Vec<TraceId>,
    /// Every piece with a lower number has had its turn.
    pub folded_below: u64,
}

impl Taken {
    /// Whether more may be due, of the notes up to `last`.
    pub fn leaves_some(&self, last: i64) -> bool {
        self.keys.len() == NOTES_AT_ONCE && self.keys[NOTES_AT_ONCE - 1] < last
            || self.expired.len() == DEADLINES_AT_ONCE
    }
}

pub struct Due {
    pub tenant: Tenant,
    pub last_key: i64,
    pub has_rested: bool,
}

pub struct Backlog {
    pub tenant: Tenant,
    pub homes: u64,
    pub age_ms: i64,
}

pub fn lease_name(tenant: Tenant) -> String {
    format!("fold {}", tenant.0)
}

fn tenants(changes: &Changes) -> Vec<i64> {
    changes.keys().map(|tenant| tenant.0.into()).collect()
}

fn homes(changes: &Changes) -> Value<'_> {
    Value::Blobs(changes.values().map(|change| bytemuck::cast_slice(&change.homes)).collect())
}

/// Gives the number of the piece.
pub fn announce(database: &Database, changes: &Changes) -> Result<u64> {
    let announce = "WITH piece AS MATERIALIZED (SELECT nextval('pieces') AS number)
                    INSERT INTO changes SELECT tenant, number * 2, now_ms() + ?3, homes, ''
                    FROM piece, unnest(?1, ?2) AS given (tenant, homes) RETURNING key / 2";
    database.one(announce, &[&tenants(changes), &homes(changes), &ABANDONED_AFTER_MS])?.get(0)
}

/// The id of each tenant's last document of tombstones.
pub fn last_tombstones(database: &Database, changes: &Changes) -> Result<BTreeMap<Tenant, u64>> {
    let select = "SELECT tenant, last FROM document_ids WHERE tenant = ANY(?1) AND kind = ?2";
    let rows = database.query(select, &[&tenants(changes), &Kind::Tombstones.as_str()])?;
    rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
}

/// It is a row of its own, since a turn may be about to delete the announcement.
pub fn confirm(database: &Database, piece: u64, changes: &Changes) -> Result<()> {
    let confirm = "WITH announced AS (DELETE FROM changes WHERE tenant = ANY(?1) AND key = ?4 * 2)
                   INSERT INTO changes SELECT tenant, ?4 * 2 + 1, now_ms(), homes, links
                   FROM unnest(?1, ?2, ?3) AS given (tenant, homes, links)";
    let encode = |(link, id): &(Link, TraceId)| link.0.to_le_bytes().into_iter().chain(id.0);
    let links: Vec<Vec<u8>> = changes.values().map(|change| change.links.iter().flat_map(encode).collect()).collect();
    let links = Value::Blobs(links.iter().map(Vec::as_slice).collect());
    database.execute(confirm, &[&tenants(changes), &homes(changes), &links, &piece]).map(drop)
}

/// The offers of those links that no turn has stored yet.
pub fn offers(database: &Database, tenant: Tenant, links: &[Link]) -> Result<Vec<(Link, TraceId)>> {
    let rows = database.query("SELECT links FROM changes WHERE tenant = ?1 AND length(links) > 0", &[&tenant])?;
    let wanted: HashSet<Link> = links.iter().copied().filter(|_| !rows.is_empty()).collect();
    let mut offers = Vec::new();
    for row in rows {
        let decode =
            |pair: &[u8; 24]| Some((Link(u64::from_le_bytes(*pair.first_chunk()?)), TraceId(*pair.last_chunk()?)));
        let pairs = row.get::<Vec<u8>>(0)?;
        offers.extend(pairs.as_chunks().0.iter().filter_map(decode).filter(|(link, _)| wanted.contains(link)));
    }
    Ok(offers)
}

pub fn due(database: &Database, now: Nanos) -> Result<Vec<Due>> {
    let select = "SELECT id, last, abs(coalesce(expires, 0)) + ?2 <= now_ms() FROM tenants
                  CROSS JOIN LATERAL (SELECT max(key) AS last FROM changes WHERE tenant = id AND due <= now_ms()) AS noted
                  LEFT JOIN leases ON leases.name = 'fold ' || id
                  WHERE last IS NOT NULL OR (SELECT min(due) FROM deadlines WHERE tenant = tenants.id) <= ?1
                  ORDER BY random()";
    let due = |row: &crate::database::Row| {
        Ok(Due { tenant: row.get(0)?, last_key: row.get::<Option<i64>>(1)?.unwrap_or(0), has_rested: row.get(2)? })
    };
    database.query(select, &[&now, &REST_MS])?.iter().map(due).collect()
}

pub fn take(database: &Database, tenant: Tenant, now: Nanos) -> Result<Taken> {
    let mut taken = Taken::default();
    let select = "SELECT key, homes FROM changes WHERE tenant = ?1 AND due <= now_ms() ORDER BY key LIMIT ?2";
    for row in database.query(select, &[&tenant, &NOTES_AT_ONCE])? {
        taken.keys.push(row.get(0)?);
        taken.changed.extend(row.get::<Vec<u8>>(1)?.as_chunks().0.iter().copied().map(TraceId));
    }
    let select = "SELECT id FROM deadlines WHERE tenant = ?1 AND due <= ?2 LIMIT ?3";
    let expired = database.query(select, &[&tenant, &now, &DEADLINES_AT_ONCE])?;
    taken.expired = expired.iter().map(|row| row.get(0)).collect::<Result<_>>()?;
    let lowest = database.one("SELECT min(key) / 2 FROM changes WHERE tenant = ?1", &[&tenant])?;
    taken.folded_below = lowest.get::<Option<u64>>(0)?.unwrap_or(u64::MAX);
    Ok(taken)
}

/// Deletes the notes, and sets or clears the deadlines, all or none.
pub fn settle(database: &Database, tenant: Tenant, keys: &[i64], deadlines: &[(TraceId, Option<Nanos>)]) -> Result<()> {
    let settle = "WITH folded AS (DELETE FROM changes WHERE tenant = ?1 AND key = ANY(?2)),
                       cleared AS (DELETE FROM deadlines WHERE tenant = ?1 AND id = ANY(?3))
                  INSERT INTO deadlines SELECT ?1, * FROM unnest(?4, ?5)
                  ON CONFLICT (tenant, id) DO UPDATE SET due = excluded.due WHERE deadlines.due != excluded.due";
    let ids = |has_one: bool| {
        Value::Blobs(deadlines.iter().filter(|(_, due)| due.is_some() == has_one).map(|(id, _)| &id.0[..]).collect())
    };
    let times: Vec<i64> = deadlines.iter().filter_map(|(_, due)| *due).collect();
    database.execute(settle, &[&tenant, &Value::Integers(keys.into()), &ids(false), &ids(true), &times]).map(drop)
}

/// The pieces that are announced or confirmed, and not yet folded.
pub fn noted(sql: &dyn Sql, tenant: Tenant) -> Result<Vec<u64>> {
    sql.query("SELECT key / 2 FROM changes WHERE tenant = ?1", &[&tenant])?.iter().map(|row| row.get(0)).collect()
}

/// The pieces that no turn has finished: those in the list, and all from the number on.
pub fn unfolded(database: &Database, tenant: Tenant) -> Result<(Vec<u64>, u64)> {
    database.transaction("unfolded", |sql| {
        // It waits for whoever has drawn a number and not yet committed.
        sql.script("LOCK changes IN SHARE MODE")?;
        Ok((noted(sql, tenant)?, sql.one("SELECT nextval('pieces')", &[])?.get(0)?))
    })
}

pub fn backlog(database: &Database) -> Result<Vec<Backlog>> {
    let select = "SELECT tenant, sum(length(homes) / 16), now_ms() - min(due) FROM changes
                  WHERE key % 2 = 1 GROUP BY tenant";
    let rows = database.query(select, &[])?;
    rows.iter().map(|row| Ok(Backlog { tenant: row.get(0)?, homes: row.get(1)?, age_ms: row.get(2)? })).collect()
}

/// 0 if no turn is under way. One that is past its term may yet go on, unless it has left nothing to fold.
pub fn turn_age_ms(database: &Database, tenant: Tenant) -> Result<i64> {
    let select = "SELECT greatest(now_ms() - epoch, 0) FROM leases WHERE name = ?1
                  AND (expires > now_ms() OR expires > 0 AND EXISTS (SELECT FROM changes WHERE tenant = ?2))";
    database.first(select, &[&lease_name(tenant), &tenant])?.map_or(Ok(0), |row| row.get(0))
}

/// It differs after every turn.
pub fn revision(database: &Database, tenant: Tenant) -> Result<i64> {
    let row = database.first("SELECT expires FROM leases WHERE name = ?1", &[&lease_name(tenant)])?;
    row.map_or(Ok(0), |row| row.get(0))
}
