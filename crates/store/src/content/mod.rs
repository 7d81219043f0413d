//! Grants and the values captured under them, in tables of their own that backups leave out.
//!
//! Values arrive encrypted, and keys wrapped. A removal hides its rows at once and notes that a
//! [`scrub`](ContentStore::scrub) is owed, so that a crash between the two cannot leave their bytes for good.

use std::time::Duration;

use runfacts_model::limits::{CONTENT_BYTES_PER_GRANT, LIVE_GRANTS};
use runfacts_model::{Nanos, Tenant, TraceId};

use crate::database::{Database, Result, Row, Schema, Sql};

pub const SCHEMA: Schema = Schema { name: "content", migrations: &[include_str!("schema.sql")] };

const LOCK: &str = "content";
const GRANTS: &str =
    "SELECT tenant, id, expires, terms, wrapped_key, ended, ended_by, captured, bytes, dropped, undecided
                      FROM content_grants";
const VALUES: &str = "SELECT run, id, grant_id, time, received, sealed FROM content_values WHERE tenant = ?1";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct GrantRow {
    pub tenant: Tenant,
    pub id: u64,
    pub expires: Nanos,
    /// JSON.
    pub terms: String,
    pub wrapped_key: Option<Vec<u8>>,
    pub ended: Option<Nanos>,
    /// `None` if it expired.
    pub ended_by: Option<String>,
    pub captured: u64,
    pub bytes: u64,
    pub missed: Missed,
}

/// Values that a grant did not capture.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Missed {
    pub dropped: u64,
    pub undecided: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SealedValue {
    pub run: TraceId,
    /// The same for a resend.
    pub id: [u8; 16],
    pub grant: u64,
    pub time: Nanos,
    pub received: Nanos,
    pub sealed: Vec<u8>,
}

pub struct ContentStore(Database);

impl ContentStore {
    pub fn beside(control: &Database) -> Result<Self> {
        control.beside(&SCHEMA).map(Self)
    }

    /// False, and no change, if the tenant is at its limit of live grants.
    pub fn add_grant(&self, grant: &GrantRow) -> Result<bool> {
        let GrantRow { tenant, id, expires, terms, wrapped_key, .. } = grant;
        self.0.transaction(LOCK, |sql| {
            let live = "SELECT count(*) FROM content_grants WHERE tenant = ?1 AND ended IS NULL";
            if sql.one(live, &[tenant])?.get::<usize>(0)? >= LIVE_GRANTS {
                return Ok(false);
            }
            let add =
                "INSERT INTO content_grants (tenant, id, expires, terms, wrapped_key) VALUES (?1, ?2, ?3, ?4, ?5)";
            sql.execute(add, &[tenant, id, expires, terms, wrapped_key]).map(|_| true)
        })
    }

    /// Newest first, ended ones too.
    pub fn grants(&self, tenant: Tenant) -> Result<Vec<GrantRow>> {
        self.0.query(&format!("{GRANTS} WHERE tenant = ?1 ORDER BY id DESC"), &[&tenant])?.iter().map(grant).collect()
    }

    /// Those of every tenant that still have their key.
    pub fn unended_grants(&self) -> Result<Vec<GrantRow>> {
        self.0.query(&format!("{GRANTS} WHERE ended IS NULL ORDER BY tenant, id"), &[])?.iter().map(grant).collect()
    }

    /// Removes a grant's key and its values, and gives how many those were. `None` if it had ended already.
    pub fn end_grant(&self, tenant: Tenant, id: u64, now: Nanos, by: Option<&str>) -> Result<Option<u64>> {
        self.0.transaction(LOCK, |sql| {
            let end = "UPDATE content_grants SET wrapped_key = NULL, ended = ?3, ended_by = ?4
                       WHERE tenant = ?1 AND id = ?2 AND ended IS NULL";
            if sql.execute(end, &[&tenant, &id, &now, &by])? == 0 {
                return Ok(None);
            }
            owe_scrub(sql, tenant)?;
            sql.execute("DELETE FROM content_values WHERE tenant = ?1 AND grant_id = ?2", &[&tenant, &id]).map(Some)
        })
    }

    /// Stores those that are new, unless the grant has ended. Past its limit on bytes they count as dropped.
    pub fn add_values(&self, tenant: Tenant, grant: u64, values: &[SealedValue], mut missed: Missed) -> Result<()> {
        self.0.transaction(LOCK, |sql| {
            let live = "SELECT bytes FROM content_grants WHERE tenant = ?1 AND id = ?2 AND ended IS NULL";
            let Some(row) = sql.first(live, &[&tenant, &grant])? else { return Ok(()) };
            let (mut bytes, mut captured) = (row.get::<u64>(0)?, 0u64);
            for SealedValue { run, id, time, received, sealed, .. } in values {
                if bytes + sealed.len() as u64 > CONTENT_BYTES_PER_GRANT {
                    missed.dropped += 1;
                    continue;
                }
                let add = "INSERT INTO content_values VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
                           ON CONFLICT (tenant, run, id) DO NOTHING";
                let added = sql.execute(add, &[&tenant, run, id, &grant, time, received, sealed])?;
                (bytes, captured) = (bytes + added * sealed.len() as u64, captured + added);
            }
            let count = "UPDATE content_grants
                         SET captured = captured + ?3, bytes = ?4, dropped = dropped + ?5, undecided = undecided + ?6
                         WHERE tenant = ?1 AND id = ?2";
            sql.execute(count, &[&tenant, &grant, &captured, &bytes, &missed.dropped, &missed.undecided]).map(drop)
        })
    }

    /// In order of time. A run has two homes if some of its events gave only its `run_id`.
    pub fn values_of(
        &self,
        tenant: Tenant,
        homes: [TraceId; 2],
        skip: usize,
        limit: usize,
    ) -> Result<Vec<SealedValue>> {
        let select = format!("{VALUES} AND run IN (?2, ?3) ORDER BY time, id LIMIT ?4 OFFSET ?5");
        self.0.query(&select, &[&tenant, &homes[0], &homes[1], &limit, &skip])?.iter().map(value).collect()
    }

    /// A page of all the tenant's values.
    pub fn values_after(&self, tenant: Tenant, last: Option<&SealedValue>, limit: usize) -> Result<Vec<SealedValue>> {
        let (run, id) = last.map_or_else(Default::default, |last| (last.run, last.id));
        let select = format!("{VALUES} AND (run, id) > (?2, ?3) ORDER BY run, id LIMIT ?4");
        self.0.query(&select, &[&tenant, &run, &id, &limit])?.iter().map(value).collect()
    }

    /// Each run that has values from before a time, and how many.
    pub fn runs_before(&self, tenant: Tenant, before: Nanos) -> Result<Vec<(TraceId, u64)>> {
        let select = "SELECT run, count(*) FROM content_values WHERE tenant = ?1 AND received < ?2 GROUP BY run";
        self.0.query(select, &[&tenant, &before])?.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    /// Removes the runs' values from before a time, and gives how many.
    pub fn remove_values(&self, tenant: Tenant, runs: &[TraceId], before: Nanos) -> Result<u64> {
        self.0.transaction(LOCK, |sql| {
            let remove = "DELETE FROM content_values WHERE tenant = ?1 AND run = ?2 AND received < ?3";
            let removed = runs.iter().map(|run| sql.execute(remove, &[&tenant, run, &before])).sum::<Result<u64>>()?;
            if removed > 0 {
                owe_scrub(sql, tenant)?;
            }
            Ok(removed)
        })
    }

    /// Removes every grant and value, and gives the number of values.
    pub fn remove_tenant(&self, tenant: Tenant) -> Result<u64> {
        self.0.transaction(LOCK, |sql| {
            if sql.execute("DELETE FROM content_grants WHERE tenant = ?1", &[&tenant])? > 0 {
                owe_scrub(sql, tenant)?;
            }
            sql.execute("DELETE FROM content_values WHERE tenant = ?1", &[&tenant])
        })
    }

    /// Makes the bytes of whatever was removed leave the files. With nothing removed, it only reads one row.
    pub fn scrub(&self) -> Result<()> {
        let Some(last) = self.last_unscrubbed()? else { return Ok(()) };
        self.0.scrub(&["content_grants", "content_values"])?;
        self.0.execute("DELETE FROM content_removals WHERE id <= ?1", &[&last]).map(drop)
    }

    /// The same, unless another node is doing so.
    pub fn scrub_on_one_node(&self) -> Result<()> {
        if self.last_unscrubbed()?.is_none() {
            return Ok(());
        }
        self.0.lease("content scrub", Duration::ZERO)?.map_or(Ok(()), |_lease| self.scrub())
    }

    fn last_unscrubbed(&self) -> Result<Option<u64>> {
        self.0.one("SELECT max(id) FROM content_removals", &[])?.get(0)
    }
}

fn owe_scrub(sql: &dyn Sql, tenant: Tenant) -> Result<()> {
    sql.execute("INSERT INTO content_removals (tenant) VALUES (?1)", &[&tenant]).map(drop)
}

fn grant(row: &Row) -> Result<GrantRow> {
    Ok(GrantRow {
        tenant: row.get(0)?,
        id: row.get(1)?,
        expires: row.get(2)?,
        terms: row.get(3)?,
        wrapped_key: row.get(4)?,
        ended: row.get(5)?,
        ended_by: row.get(6)?,
        captured: row.get(7)?,
        bytes: row.get(8)?,
        missed: Missed { dropped: row.get(9)?, undecided: row.get(10)? },
    })
}

fn value(row: &Row) -> Result<SealedValue> {
    Ok(SealedValue {
        run: row.get(0)?,
        id: row.get(1)?,
        grant: row.get(2)?,
        time: row.get(3)?,
        received: row.get(4)?,
        sealed: row.get(5)?,
    })
}
