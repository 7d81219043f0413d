//! Taking records and summaries out of ClickHouse.
//!
//! The exact rows that must go are first listed in `doomed`, so that a mutation removes the same rows whenever it runs.
//! A lightweight delete hides them. A purge has their parts written anew, and then looks at what the servers hold.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use runfacts_model::query::Selection;
use runfacts_model::{Tenant, TraceId};

use super::changes::{self, Change, Changes};
use super::clickhouse::{Query, Server, Shard, wire};
use super::pieces::{self, Piece};
use super::questions::Translation;
use super::summaries::{self, Place, Row, fence};
use super::{Shared, turns};
use crate::database::Lease;
use crate::telemetry::{Error, Result, Rewrite};

/// Each table, with what tells apart the rows of one home and version. Summaries go last, since they find the rest.
const TABLES: [(&str, &str); 3] = [("records", "piece"), ("links", "toUInt64(0)"), ("summaries", "toUInt64(0)")];

const ALL: &[&str] = &["records", "links", "summaries", "doomed", "fences"];

/// A statement here may read a whole table.
const PATIENCE: Duration = Duration::from_secs(3600);

/// How long one step of a purge waits for ClickHouse, which goes on by itself.
const STEP: Duration = Duration::from_secs(15);

/// Keeps a purge from emptying `doomed` while rows are added to it.
const LEASE: &str = "removal";

/// Takes the tenant's turn, and makes ClickHouse drop whatever the holder of an earlier one still writes.
pub fn raise_fence(shared: &Shared, tenant: Tenant) -> Result<Lease> {
    let lease = shared.database.wait_for_lease(&changes::lease_name(tenant))?;
    let raise = Query::new(format!("INSERT INTO fences SELECT {}, {}", tenant.0, turns::first_version(&lease)));
    shared.shards.each(|shard| shard.write(&[], raise.clone()))?;
    Ok(lease)
}

/// Runs `work` with the version that its writes get, while nobody folds the tenant and no earlier turn can write.
fn alone<T>(shared: &Shared, tenant: Tenant, work: impl FnOnce(u64) -> Result<T>) -> Result<T> {
    let _removal = shared.database.wait_for_lease(LEASE)?;
    let lease = raise_fence(shared, tenant)?;
    let version = turns::first_version(&lease);
    let done = work(version)?;
    // A fence drops writes without a word.
    shared.database.check_leases()?;
    Ok(done)
}

/// Lists the rows of `table` that are older than `version` and pass `test`.
fn doom(
    shard: &Shard,
    (table, piece): (&str, &str),
    query: Query,
    tenant: Tenant,
    version: u64,
    test: &str,
) -> Result<()> {
    let sql = format!(
        "INSERT INTO doomed SELECT '{table}', tenant, id, {piece}, version FROM {table}
         WHERE tenant = {} AND version < {version} AND {test} AND {}",
        tenant.0,
        fence(tenant, version)
    );
    shard.write(ALL, query.saying(sql).within(PATIENCE))
}

fn is_doomed(server: &Server, (table, piece): (&str, &str)) -> String {
    let listed = format!("SELECT tenant, id, piece, version FROM `{}`.doomed WHERE place = '{table}'", server.database);
    format!("(tenant, id, {piece}, version) IN ({listed})")
}

/// The subquery is the same on every replica, once they have caught up.
fn mutation(sql: String, is_awaited: bool) -> Query {
    let wait = if is_awaited { 2 } else { 0 };
    let query =
        Query::new(sql).set("allow_nondeterministic_mutations", 1).set("lightweight_delete_mode", "alter_update");
    query.set("lightweight_deletes_sync", wait).set("mutations_sync", wait).within(PATIENCE)
}

fn delete(shard: &Shard, table: (&str, &str), is_awaited: bool) -> Result<()> {
    shard.replicas.iter().try_for_each(|server| shard.catch_up(server, &["doomed"]))?;
    let sql = |server| format!("DELETE FROM {} WHERE {}", table.0, is_doomed(server, table));
    shard.read(&mutation(sql(&shard.replicas[0]), is_awaited)).map(drop)
}

pub fn hide(shared: &Shared, selection: &Selection) -> Result<()> {
    let (tenant, homes) =
        (selection.tenant, Translation::new(&shared.layout, selection.items).select("id", selection, ""));
    let has_any = homes.clone().saying(format!("{} LIMIT 1", homes.sql));
    let concerned = shared.shards.each(|shard| Ok(!shard.read_latest(&["summaries"], &has_any)?.is_empty()))?;
    if !concerned.contains(&true) {
        return Ok(());
    }
    alone(shared, tenant, |version| {
        // What was acknowledged after the homes' last turn stays, and begins them anew.
        let (unfolded, next) = changes::unfolded(&shared.database, tenant)?;
        let hide = |shard: &Shard| {
            if !concerned[shard.number] {
                return Ok(Vec::new());
            }
            for table in TABLES {
                let (mut query, mut test) = (homes.clone(), format!("id IN ({})", homes.sql));
                if table.0 == "records" {
                    let numbers = unfolded.iter().flat_map(|number| number.to_le_bytes()).collect();
                    test += &format!(
                        " AND piece < {next} AND piece NOT IN {}",
                        query.table("piece UInt64", "RowBinary", numbers)
                    );
                }
                doom(shard, table, query, tenant, version, &test)?;
            }
            let waiting = homes.clone().saying(format!("{} AND isNotNull(deadline)", homes.sql));
            let waiting = wire::rows(&shard.read_latest(&["summaries"], &waiting)?, |row| Some((row.id()?, None)))?;
            TABLES.into_iter().try_for_each(|table| delete(shard, table, true)).map(|()| waiting)
        };
        Ok(changes::settle(&shared.database, tenant, &[], &shared.shards.each(hide)?.concat())?)
    })
}

pub fn rewrite(shared: &Shared, all: &[Rewrite]) -> Result<usize> {
    let of_tenants = all.chunk_by(|a, b| a.before.tenant == b.before.tenant);
    let rewrite = |changes: &[Rewrite]| {
        let tenant = changes[0].before.tenant;
        alone(shared, tenant, |version| rewrite_tenant(shared, tenant, changes, version))
    };
    of_tenants.map(rewrite).sum()
}

/// Every piece of a home gets a newer version, even if that is empty, and so the summary keeps its slot.
fn rewrite_tenant(shared: &Shared, tenant: Tenant, changes: &[Rewrite], version: u64) -> Result<usize> {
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
            let test = match table.0 {
                "records" => format!(
                    "(id, piece) IN {}",
                    query.table("id FixedString(16), piece UInt64", "RowBinary", numbers.clone())
                ),
                _ => format!("id IN {}", query.ids(ids.iter().copied())),
            };
            doom(shard, table, query, tenant, version, &test)
        })
    })?;
    let after = changes.iter().map(|change| (&*change.after, homes[&change.before.id].1.clone()));
    summaries::insert(shared, tenant, after.collect(), version)?;
    let deadlines: HashMap<_, _> = changes.iter().map(|change| (change.after.id, change.after.deadline)).collect();
    changes::settle(&shared.database, tenant, &[key], &Vec::from_iter(deadlines))?;
    Ok(changes.len())
}

pub fn purge(shared: &Shared) -> Result<bool> {
    let Some(_alone) = shared.database.lease(LEASE, Duration::ZERO)? else { return Ok(false) };
    let until = Instant::now() + STEP;
    let states = shared.shards.each(|shard| purge_shard(shard, until))?;
    if states.contains(&Purged::Now) {
        // Their dead rows hold the ids of traces.
        shared.database.scrub(&["changes", "deadlines", "notes"])?;
    }
    shared.database.check_leases()?;
    shared.shards.each(|shard| match states[shard.number] {
        Purged::Now => shard.read(&Query::new("TRUNCATE TABLE doomed").set("alter_sync", 2)).map(drop),
        _ => Ok(()),
    })?;
    Ok(!states.contains(&Purged::NotYet))
}

#[derive(PartialEq)]
enum Purged {
    Before,
    Now,
    NotYet,
}

fn purge_shard(shard: &Shard, until: Instant) -> Result<Purged> {
    const OWN: &str = "database = currentDatabase() AND table IN ('records', 'links', 'summaries')";
    if wire::count(&shard.read_latest(&["doomed"], &Query::new("SELECT count() FROM doomed"))?)? == 0 {
        return Ok(Purged::Before);
    }
    let on_all = |query: &dyn Fn(&Server) -> Query| -> Result<u64> {
        shard.replicas.iter().map(|server| wire::count(&server.run(&query(server).within(PATIENCE))?)).sum()
    };
    let mutations =
        || on_all(&|_| Query::new(format!("SELECT count() FROM system.mutations WHERE {OWN} AND NOT is_done")));
    // It reads the parts as they are on disk, the rows that a delete has hidden included.
    let left = |table: (&str, &str)| {
        on_all(&|server| {
            let count = Query::new(format!("SELECT count() FROM {} WHERE {}", table.0, is_doomed(server, table)));
            count.set("apply_deleted_mask", 0).set("use_query_condition_cache", 0)
        })
    };
    shard.replicas.iter().try_for_each(|server| shard.catch_up(server, ALL))?;
    for table in TABLES {
        loop {
            if !becomes_zero(until, mutations)? {
                return Ok(Purged::NotYet);
            }
            if left(table)? == 0 {
                break;
            }
            if Instant::now() > until {
                return Ok(Purged::NotYet);
            }
            delete(shard, table, false)?;
            shard.read(&mutation(format!("ALTER TABLE {} APPLY DELETED MASK", table.0), false))?;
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
            return Ok(Purged::NotYet);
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
    Ok(Purged::Now)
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
