//! Has the parts that hold doomed rows written anew, and then looks at what the servers hold.

use std::time::{Duration, Instant};

use super::doomed::{self, ALL, PATIENCE, TABLES, Table};
use super::fenced;
use crate::cluster::clickhouse::{Query, Server, Shard, wire};
use crate::cluster::{Shared, changes};
use crate::telemetry::{Error, Result};

/// How long one step waits for ClickHouse, which goes on by itself.
const STEP: Duration = Duration::from_secs(15);

const OWN: &str = "database = currentDatabase() AND table IN ('records', 'links', 'summaries')";

pub fn purge(shared: &Shared) -> Result<bool> {
    let until = Instant::now() + STEP;
    let are_all_decided = close_abandoned(shared)?;
    // Those that are decided from here on have their own turn.
    let decided = shared.shards.each(|shard| doomed::removals(shard, true))?;
    let are_gone = shared.shards.each(|shard| Ok(decided[shard.number].is_empty() || purge_shard(shard, until)?))?;
    if decided.iter().zip(&are_gone).any(|(removals, are_gone)| *are_gone && !removals.is_empty()) {
        // Their dead rows hold the ids of traces.
        shared.database.scrub(&["changes", "deadlines", "notes"])?;
    }
    shared.shards.each(|shard| match are_gone[shard.number] {
        true => doomed::forget(shard, &decided[shard.number]),
        false => Ok(()),
    })?;
    Ok(are_all_decided && !are_gone.contains(&false))
}

/// False if a tenant with an undecided removal is busy: that one may be under way.
fn close_abandoned(shared: &Shared) -> Result<bool> {
    let mut undecided = shared.shards.each(|shard| doomed::removals(shard, false))?.concat();
    undecided.sort_by_key(|removal| removal.tenant);
    undecided.dedup_by_key(|removal| removal.tenant);
    let mut are_closed = true;
    for tenant in undecided.iter().map(|removal| removal.tenant) {
        let close = |_| shared.shards.each(|shard| doomed::close_abandoned(shard, tenant)).map(drop);
        match shared.database.lease(&changes::lease_name(tenant), Duration::ZERO)? {
            Some(lease) => fenced(shared, tenant, &lease, close)?,
            None => are_closed = false,
        }
    }
    Ok(are_closed)
}

/// Whether no part on any replica holds a doomed row.
fn purge_shard(shard: &Shard, until: Instant) -> Result<bool> {
    let on_all = |query: &dyn Fn(&Server) -> Query| -> Result<u64> {
        shard.replicas.iter().map(|server| wire::count(&server.run(&query(server).within(PATIENCE))?)).sum()
    };
    let mutations =
        || on_all(&|_| Query::new(format!("SELECT count() FROM system.mutations WHERE {OWN} AND NOT is_done")));
    // It reads the parts as they are on disk, the rows that a delete has hidden included.
    let left = |table: Table| {
        on_all(&|server| {
            let count = Query::new(format!("SELECT count() FROM {} WHERE {}", table.name, table.is_doomed(server)));
            count.set("apply_deleted_mask", 0).set("use_query_condition_cache", 0)
        })
    };
    shard.replicas.iter().try_for_each(|server| shard.catch_up(server, ALL))?;
    for table in TABLES {
        loop {
            if !becomes_zero(until, mutations)? {
                return Ok(false);
            }
            if left(table)? == 0 {
                break;
            }
            if Instant::now() > until {
                return Ok(false);
            }
            table.delete(shard, false)?;
            table.rewrite_parts(shard)?;
        }
    }
    for server in &shard.replicas {
        // The parts that were replaced stay on disk until nobody reads them.
        let replaced = server.run(&Query::new(format!(
            "SELECT table || name FROM system.parts WHERE {OWN} AND NOT active AND _state != ''"
        )))?;
        let mut query = Query::new("");
        let given = query.table("name String", "RowBinary", replaced);
        query.sql =
            format!("SELECT count() FROM system.parts WHERE {OWN} AND _state != '' AND table || name IN {given}");
        if !becomes_zero(until, || wire::count(&server.run(&query)?))? {
            return Ok(false);
        }
        if wire::count(&server.run(&Query::new(format!("SELECT count() FROM system.detached_parts WHERE {OWN}")))?)? > 0
        {
            return Err(Error::Failed(format!(
                "ClickHouse at {} has detached parts, which may hold what was removed. Attach or drop those in \
                 system.detached_parts",
                server.name
            )));
        }
    }
    Ok(true)
}

fn becomes_zero(until: Instant, count: impl Fn() -> Result<u64>) -> Result<bool> {
    let mut wait = Duration::from_millis(20);
    while count()? > 0 {
        if Instant::now() > until {
            return Ok(false);
        }
        std::thread::sleep(wait);
        wait = (2 * wait).min(Duration::from_millis(500));
    }
    Ok(true)
}
