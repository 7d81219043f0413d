//! The tables in both databases, and the check that the two belong together.
//!
//! ClickHouse has no transactions for its schema. So each step can be repeated, a server notes its version only after
//! the step, and one node at a time takes steps.

use super::clickhouse::{Query, Server, Shard, Shards, wire};
use crate::database::{Database, Schema, Sql};
use crate::telemetry::{Error, Result};

pub const POSTGRES: Schema = Schema { name: "cluster", migrations: &[include_str!("postgres.sql")] };

/// A released step is never edited: a change is a new one at the end, with `IF NOT EXISTS`.
const STEPS: &[&str] = &[
    include_str!("records.sql"),
    include_str!("summaries.sql"),
    include_str!("links.sql"),
    include_str!("doomed.sql"),
    include_str!("fences.sql"),
];

const SETTINGS: &[&str] = &[
    // ClickHouse syncs nothing by default. With merges synced too, the parts that they replace can go at once.
    "fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1",
    "min_compressed_bytes_to_fsync_after_fetch = 1, old_parts_lifetime = 0",
    // By default a part is named, and read, before its file is synced. A power cut would then leave a broken part, which
    // is detached and so stops every erasure, and perhaps evidence of records that are lost.
    "group_fsync_before_insert_finish = 0",
    // An erasure waits for the replaced parts to go, and by default they are looked for as seldom as every five minutes.
    "cleanup_delay_period = 1, max_cleanup_delay_period = 2, cleanup_delay_period_random_add = 0",
    // A small part is one file, and so one sync instead of a dozen.
    "min_bytes_for_full_part_storage = 67108864, min_bytes_for_wide_part = 67108864",
    "auto_statistics_types = '', ratio_of_defaults_for_sparse_serialization = 1",
];

pub fn fact(database: &Database, name: &str) -> Result<Option<String>> {
    Ok(database.first("SELECT value FROM facts WHERE name = ?1", &[&name])?.map(|row| row.get(0)).transpose()?)
}

pub fn set_fact(database: &Database, name: &str, value: &str) -> Result<()> {
    let set = "INSERT INTO facts VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
    Ok(database.execute(set, &[&name, &value]).map(drop)?)
}

pub fn prepare(database: &Database, shards: &Shards) -> Result<()> {
    let _alone = database.wait_for_lease("schema")?;
    let name = "INSERT INTO facts VALUES ('installation', gen_random_uuid()::text) ON CONFLICT DO NOTHING";
    database.execute(name, &[])?;
    let installation = fact(database, "installation")?.unwrap_or_default();
    let describe = |shard: &Shard| if shard.is_replicated() { "replicated" } else { "single" };
    let layout = Vec::from_iter(shards.0.iter().map(describe)).join(", ");
    let known = fact(database, "shards")?;
    if let Some(known) = known.as_ref().filter(|known| **known != layout) {
        return Err(Error::Failed(format!(
            "the shards in clickhouse_url are [{layout}], and this cluster's are [{known}]. They cannot be changed"
        )));
    }
    shards.each(|shard| prepare_shard(shard, &format!("{installation}/{}", shard.number + 1), known.is_none()))?;
    set_fact(database, "shards", &layout)?;
    super::restore::recover(database, shards)
}

fn prepare_shard(shard: &Shard, place: &str, is_new: bool) -> Result<()> {
    let versions: Vec<Result<usize>> = shard.replicas.iter().map(|server| version(server, place)).collect();
    let is_current = versions.iter().any(|version| matches!(version, Ok(version) if *version == STEPS.len()));
    if !is_new && versions.iter().all(|version| matches!(version, Ok(0))) {
        let Server { name, database, .. } = &shard.replicas[0];
        return Err(Error::Failed(format!(
            "ClickHouse at {name} has no data of this cluster in `{database}`. Correct clickhouse_url, or restore it"
        )));
    }
    for (server, version) in shard.replicas.iter().zip(versions) {
        match version {
            Err(Error::Unavailable(problem)) if is_current => tracing::warn!("{problem}"),
            version => match upgrade(shard, server, place, version?) {
                // As for one that has lost its disk, and that Keeper still knows.
                Err(problem) if is_current => tracing::warn!("a replica is left without its tables: {problem}"),
                outcome => outcome?,
            },
        }
    }
    Ok(())
}

/// How many steps the server has taken.
fn version(server: &Server, place: &str) -> Result<usize> {
    let Server { name, database, .. } = server;
    if server.run_in(None, &Query::new(format!("EXISTS TABLE `{database}`.installation")))? != [1] {
        return Ok(0);
    }
    let answer = server.run(&Query::new("SELECT place, max(version) FROM installation GROUP BY place"))?;
    match &wire::rows(&answer, |row| Some((row.text()?, row.u64()? as usize)))?[..] {
        [] => Ok(0),
        [(own, version)] if own == place && *version <= STEPS.len() => Ok(*version),
        [(own, _)] if own == place => {
            Err(Error::Failed(format!("ClickHouse at {name} was written by a newer runfacts; upgrade this node")))
        }
        _ => Err(Error::Failed(format!(
            "`{database}` on ClickHouse at {name} belongs to another shard or to another PostgreSQL database. Check \
             postgres_url, and the order of clickhouse_url"
        ))),
    }
}

fn upgrade(shard: &Shard, server: &Server, place: &str, version: usize) -> Result<()> {
    if version == 0 {
        // A user who may not create databases can still use one that exists.
        if server.run_in(None, &Query::new(format!("EXISTS DATABASE `{}`", server.database)))? != [1] {
            server.run_in(None, &Query::new(format!("CREATE DATABASE IF NOT EXISTS `{}`", server.database)))?;
        }
        server.run(&Query::new(format!(
            "CREATE TABLE IF NOT EXISTS installation (place String, version UInt64) ENGINE = MergeTree ORDER BY place
             SETTINGS {}",
            SETTINGS.join(", ")
        )))?;
    }
    let engine = match shard.is_replicated() {
        true => format!("ReplicatedReplacingMergeTree('/runfacts/{place}/{{table}}', '{}', version)", server.name),
        false => "ReplacingMergeTree(version)".into(),
    };
    for (version, step) in (1..).zip(STEPS).skip(version) {
        server.run(&Query::new(step.replace("{replacing}", &engine).replace("{settings}", &SETTINGS.join(", "))))?;
        server.run(&Query::new(format!("INSERT INTO installation SELECT '{place}', {version}")))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use runfacts_model::run::Run;
    use runfacts_model::summary::Summary;
    use serde_json::{Value, json};

    fn missing(name: &str, value: &Value) -> Vec<String> {
        match value {
            _ if super::STEPS.iter().any(|step| step.contains(&format!("   {name} "))) && !name.is_empty() => {
                Vec::new()
            }
            Value::Object(members) => {
                let below = |(member, value)| missing(format!("{name}__{member}").trim_start_matches('_'), value);
                members.iter().flat_map(below).collect()
            }
            Value::Array(items) if !items.is_empty() => missing(name, &items[0]),
            _ if super::STEPS.iter().any(|step| step.contains(&format!(" {name}__"))) => Vec::new(),
            _ => vec![name.into()],
        }
    }

    #[test]
    fn each_field_of_a_summary_has_a_column() {
        let (models, tools, sources) = (vec![Default::default()], vec![Default::default()], vec![Default::default()]);
        let run = Some(Box::new(Run { models, tools, sources, ..Run::default() }));
        let summary = Summary { run, actions: vec![Default::default()], ..Summary::default() };
        assert_eq!(missing("", &json!(summary)), [""; 0], "add them to summaries.sql, or in a new step");
    }
}
