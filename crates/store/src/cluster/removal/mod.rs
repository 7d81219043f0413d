//! Taking records and summaries out of ClickHouse. Tenants do not wait for each other's removals.
//!
//! | File | Job |
//! |---|---|
//! | here | Hiding whole homes, under the tenant's lease |
//! | `rewrite` | Giving homes other records |
//! | `doomed` | The list of the rows that must go |
//! | `purge` | Making them leave the disk |

mod doomed;
mod purge;
mod rewrite;

pub use purge::purge;
pub use rewrite::rewrite;
use runfacts_model::Tenant;
use runfacts_model::query::Selection;

use self::doomed::{RECORDS, Removal, SUMMARIES, TABLES};
use super::clickhouse::{Query, Shard, wire};
use super::questions::Translation;
use super::{Shared, changes, turns};
use crate::database::Lease;
use crate::telemetry::Result;

/// Runs `work` while nobody folds the tenant, and no earlier turn can write.
fn alone<T>(shared: &Shared, tenant: Tenant, work: impl FnOnce(Removal) -> Result<T>) -> Result<T> {
    fenced(shared, tenant, &shared.database.wait_for_lease(&changes::lease_name(tenant))?, work)
}

/// First makes ClickHouse drop whatever the holder of an earlier lease on the tenant still writes.
fn fenced<T>(shared: &Shared, tenant: Tenant, lease: &Lease, work: impl FnOnce(Removal) -> Result<T>) -> Result<T> {
    let version = turns::first_version(lease);
    let raise = Query::new(format!("INSERT INTO fences SELECT {}, {version}", tenant.0));
    shared.shards.each(|shard| shard.write(&[], raise.clone()))?;
    let done = work(Removal { tenant, version })?;
    // A fence drops writes without a word.
    shared.database.check_leases()?;
    Ok(done)
}

/// On return, a removal whose node has stalled or died is in no answer if it was decided, and otherwise never will be.
pub fn end_stalled(shared: &Shared, tenant: Tenant) -> Result<()> {
    let finish = |shard: &Shard| {
        doomed::close_abandoned(shard, tenant)?;
        let is_doomed = SUMMARIES.is_doomed(&shard.replicas[0]);
        let shown = Query::new(format!("SELECT 1 FROM summaries WHERE tenant = {} AND {is_doomed} LIMIT 1", tenant.0));
        match shard.read_latest(doomed::ALL, &shown.set("use_query_condition_cache", 0))?.is_empty() {
            true => Ok(()),
            false => TABLES.into_iter().try_for_each(|table| table.delete(shard, true)),
        }
    };
    alone(shared, tenant, |_| shared.shards.each(finish).map(drop))
}

pub fn hide(shared: &Shared, selection: &Selection) -> Result<()> {
    let (tenant, homes) =
        (selection.tenant, Translation::new(&shared.layout, selection.items).select("id", selection, ""));
    let has_any = homes.clone().saying(format!("{} LIMIT 1", homes.sql));
    let concerned = shared.shards.each(|shard| Ok(!shard.read_latest(&["summaries"], &has_any)?.is_empty()))?;
    if !concerned.contains(&true) {
        return Ok(());
    }
    alone(shared, tenant, |removal| {
        // What was acknowledged after the homes' last turn stays, and begins them anew.
        let (unfolded, next) = changes::unfolded(&shared.database, tenant)?;
        let hide = |shard: &Shard| {
            if !concerned[shard.number] {
                return Ok(Vec::new());
            }
            for table in TABLES {
                let (mut query, mut test) = (homes.clone(), format!("id IN ({})", homes.sql));
                if table.name == RECORDS.name {
                    let numbers = unfolded.iter().flat_map(|number| number.to_le_bytes()).collect();
                    test += &format!(
                        " AND piece < {next} AND piece NOT IN {}",
                        query.table("piece UInt64", "RowBinary", numbers)
                    );
                }
                removal.list(shard, table, query, &test, false)?;
            }
            let waiting = homes.clone().saying(format!("{} AND isNotNull(deadline)", homes.sql));
            let waiting = wire::rows(&shard.read_latest(&["summaries"], &waiting)?, |row| Some((row.id()?, None)))?;
            removal.decide(shard)?;
            TABLES.into_iter().try_for_each(|table| table.delete(shard, true)).map(|()| waiting)
        };
        Ok(changes::settle(&shared.database, tenant, &[], &shared.shards.each(hide)?.concat())?)
    })
}
