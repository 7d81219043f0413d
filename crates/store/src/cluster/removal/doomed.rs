//! The exact rows that must go, so that a mutation removes the same rows whenever it runs.
//!
//! A removal lists its rows table by table, and then one small insert decides it. Until then they count for nothing, so
//! a node that stalls or dies halfway has removed nothing.

use runfacts_model::Tenant;

use crate::cluster::clickhouse::{Query, Server, Shard, wire};
use crate::cluster::summaries::fence;
use crate::telemetry::Result;

#[derive(Clone, Copy)]
pub struct Table {
    pub name: &'static str,
    /// What tells apart the rows of one home and version.
    piece: &'static str,
}

pub const RECORDS: Table = Table { name: "records", piece: "piece" };
pub const LINKS: Table = Table { name: "links", piece: "toUInt64(0)" };
pub const SUMMARIES: Table = Table { name: "summaries", piece: "toUInt64(0)" };

/// Summaries go last, since they find the rest.
pub const TABLES: [Table; 3] = [RECORDS, LINKS, SUMMARIES];

pub const ALL: &[&str] = &["records", "links", "summaries", "doomed", "fences"];

/// A statement here may read a whole table.
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub struct Removal {
    pub tenant: Tenant,
    /// That of its writes, under the tenant's lease.
    pub version: u64,
}

impl Removal {
    /// Lists the rows of `table` that are older than the removal and pass `test`. `query` has the test's parameters.
    pub fn list(self, shard: &Shard, table: Table, query: Query, test: &str, is_replaced: bool) -> Result<()> {
        let (Self { tenant, version }, Table { name, piece }) = (self, table);
        let sql = format!(
            "INSERT INTO doomed SELECT tenant, {version}, '{name}', id, {piece}, version, {is_replaced} FROM {name}
             WHERE tenant = {} AND version < {version} AND {test} AND {}",
            tenant.0,
            fence(tenant, version)
        );
        shard.write(ALL, query.saying(sql).within(PATIENCE))
    }

    pub fn decide(self, shard: &Shard) -> Result<()> {
        let Self { tenant, version } = self;
        let (columns, fence) = ("(tenant, removal, place)", fence(tenant, version));
        let sql = format!("INSERT INTO doomed {columns} SELECT {}, {version}, 'decided' WHERE {fence}", tenant.0);
        shard.write(&["fences"], Query::new(sql))
    }
}

/// The removals that have rows on the shard, and that are decided or not.
pub fn removals(shard: &Shard, are_decided: bool) -> Result<Vec<Removal>> {
    let select = "SELECT tenant, removal FROM doomed GROUP BY tenant, removal HAVING max(place = 'decided')";
    let answer = shard.read_latest(&["doomed"], &Query::new(format!("{select} = {are_decided} ORDER BY tenant")))?;
    wire::rows(&answer, |row| Some(Removal { tenant: Tenant(row.u32()?), version: row.u64()? }))
}

/// Ends the tenant's removals that were given up halfway. The caller has raised the tenant's fence, and has its lease.
pub fn close_abandoned(shard: &Shard, tenant: Tenant) -> Result<()> {
    let decide = format!(
        "INSERT INTO doomed (tenant, removal, place)
         SELECT DISTINCT tenant, removal, 'decided' FROM doomed WHERE tenant = {} AND is_replaced",
        tenant.0
    );
    shard.write(&["doomed"], Query::new(decide))?;
    let mut undecided = removals(shard, false)?;
    undecided.retain(|removal| removal.tenant == tenant);
    forget(shard, &undecided)
}

pub fn forget(shard: &Shard, removals: &[Removal]) -> Result<()> {
    removals.iter().try_for_each(|Removal { tenant, version }| {
        let sql = format!("ALTER TABLE doomed DROP PARTITION ({}, {version})", tenant.0);
        shard.read(&Query::new(sql).set("alter_sync", 2)).map(drop)
    })
}

impl Table {
    /// The condition on a row. A mutation has no current database.
    pub fn is_doomed(self, server: &Server) -> String {
        let (Self { name, piece }, doomed) = (self, format!("`{}`.doomed", server.database));
        format!(
            "(tenant, id, {piece}, version) IN (SELECT tenant, id, piece, version FROM {doomed} WHERE place = '{name}'
             AND (tenant, removal) IN (SELECT tenant, removal FROM {doomed} WHERE place = 'decided'))"
        )
    }

    /// Hides the doomed rows.
    pub fn delete(self, shard: &Shard, is_awaited: bool) -> Result<()> {
        shard.replicas.iter().try_for_each(|server| shard.catch_up(server, &["doomed"]))?;
        let sql = format!("DELETE FROM {} WHERE {}", self.name, self.is_doomed(&shard.replicas[0]));
        shard.read(&mutation(sql, is_awaited)).map(drop)
    }

    /// Has ClickHouse write the parts with hidden rows anew, in its own time.
    pub fn rewrite_parts(self, shard: &Shard) -> Result<()> {
        shard.read(&mutation(format!("ALTER TABLE {} APPLY DELETED MASK", self.name), false)).map(drop)
    }
}

/// The subquery is the same on every replica, once they have caught up.
fn mutation(sql: String, is_awaited: bool) -> Query {
    let wait = if is_awaited { 2 } else { 0 };
    let query =
        Query::new(sql).set("allow_nondeterministic_mutations", 1).set("lightweight_delete_mode", "alter_update");
    query.set("lightweight_deletes_sync", wait).set("mutations_sync", wait).within(PATIENCE)
}
