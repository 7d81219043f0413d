//! Which homes offer a link: in PostgreSQL until their turn, and in ClickHouse from then on.

use runfacts_model::summary::Summary;
use runfacts_model::{Link, Tenant, TraceId};

use super::clickhouse::{Query, Shard, wire};
use super::{Shared, changes};
use crate::telemetry::Result;

pub fn offers(shared: &Shared, tenant: Tenant, links: &[Link], enough: usize) -> Result<Vec<(Link, TraceId)>> {
    if links.is_empty() {
        return Ok(Vec::new());
    }
    // In this order, an offer that moves meanwhile is found twice instead of never.
    let mut offers = changes::offers(&shared.database, tenant, links)?;
    let mut query = Query::new("").set("max_threads", 1).set("use_query_condition_cache", 0);
    let given = query.table("link UInt64", "RowBinary", links.iter().flat_map(|link| link.0.to_le_bytes()).collect());
    query.sql = format!(
        "SELECT DISTINCT link, id FROM links PREWHERE tenant = {} AND link IN {given} LIMIT {} BY link",
        tenant.0,
        enough.saturating_add(1)
    );
    let read =
        |shard: &Shard| wire::rows(&shard.read_latest(&["links"], &query)?, |row| Some((Link(row.u64()?), row.id()?)));
    offers.extend(shared.shards.each(read)?.into_iter().flatten());
    Ok(offers)
}

/// A link that a stalled node writes late only leads to a home that the fold finds unrelated, so it needs no fence.
pub fn insert<'a>(shard: &Shard, summaries: impl Iterator<Item = &'a Summary>, version: u64) -> Result<()> {
    let mut rows = Vec::new();
    for summary in summaries {
        for link in &summary.links {
            rows.extend(summary.tenant.0.to_le_bytes());
            rows.extend(link.0.to_le_bytes());
            rows.extend(summary.id.0);
            rows.extend(version.to_le_bytes());
        }
    }
    if rows.is_empty() { Ok(()) } else { shard.write(&[], Query::insert("links", rows)) }
}
