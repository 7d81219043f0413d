//! Where each tenant's evidence log is kept. What its bytes mean is the sequencer's business.
//!
//! A log only grows, so a reader that has learnt its size may read anything below that size without a transaction.

use std::ops::Range;

use runfacts_evidence::Hash;
use runfacts_evidence::merkle::Node;
use runfacts_model::{Nanos, Tenant};

use super::Result;
use crate::database::{Database, Sql, ToValue, Value};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogHead {
    pub name: String,
    /// With the installation's secret, it gives the log's current signing key.
    pub key_seed: [u8; 32],
    /// A JSON array of the handovers between its keys.
    pub handovers: String,
    pub size: u64,
}

/// Neighbouring entries, stored as one row. A log's last chunk is replaced as it fills, and any when a body
/// is removed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Chunk {
    pub number: u64,
    /// The span of its actions' times.
    pub earliest: Nanos,
    pub latest: Nanos,
    pub leaves: Vec<Hash>,
    pub bodies: Ciphertext,
}

/// The key is kept in `ledger_keys`, so that a scrub of that small table ends every earlier copy of a chunk.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Ciphertext {
    pub key: [u8; 32],
    pub bytes: Vec<u8>,
}

/// A short hash of a name by which entries are found. Different names may share one.
pub type Tag = i64;

#[derive(Debug, Default)]
pub struct Append {
    /// The positions of the new entries. They start at the size that the writer saw.
    pub positions: Range<u64>,
    pub chunks: Vec<Chunk>,
    pub nodes: Vec<(Node, Hash)>,
    pub tags: Vec<(Tag, u64)>,
    /// Those of the entries whose bodies the chunks no longer have.
    pub untagged: Vec<(Tag, u64)>,
}

pub trait LedgerStore: Send + Sync {
    fn log_head(&self, tenant: Tenant) -> Result<Option<LogHead>>;

    /// Starts an empty log. Does nothing if the tenant has one.
    fn create_log(&self, tenant: Tenant, name: &str, key_seed: [u8; 32]) -> Result<()>;

    /// Overwrites the seed and the handovers. False, and no change, if the seed is no longer `old_seed`.
    fn replace_log_key(&self, tenant: Tenant, old_seed: [u8; 32], new_seed: [u8; 32], handovers: &str) -> Result<bool>;

    /// Stores all of it or none. False, and no change, if another writer has appended meanwhile.
    fn append_to_log(&self, tenant: Tenant, append: &Append) -> Result<bool>;

    fn log_chunk(&self, tenant: Tenant, number: u64) -> Result<Option<Chunk>>;

    fn log_node(&self, tenant: Tenant, node: Node) -> Result<Option<Hash>>;

    /// The entries that bear any of the tags, in the order of the log.
    fn tagged_entries(&self, tenant: Tenant, tags: &[Tag]) -> Result<Vec<(Tag, u64)>>;

    /// The first chunk, from the number `first` on, whose times overlap the period.
    fn next_chunk_during(&self, tenant: Tenant, first: u64, period: Range<Nanos>) -> Result<Option<u64>>;
}

impl LedgerStore for Database {
    fn log_head(&self, tenant: Tenant) -> Result<Option<LogHead>> {
        let select = "SELECT name, key_seed, handovers, size FROM ledger_logs WHERE tenant = ?1";
        let Some(row) = self.first(select, &[&tenant])? else { return Ok(None) };
        Ok(Some(LogHead { name: row.get(0)?, key_seed: row.get(1)?, handovers: row.get(2)?, size: row.get(3)? }))
    }

    fn create_log(&self, tenant: Tenant, name: &str, key_seed: [u8; 32]) -> Result<()> {
        let insert = "INSERT INTO ledger_logs (tenant, name, key_seed) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        self.execute(insert, &[&tenant, &name, &key_seed]).map(drop)
    }

    fn replace_log_key(&self, tenant: Tenant, old_seed: [u8; 32], new_seed: [u8; 32], handovers: &str) -> Result<bool> {
        let update = "UPDATE ledger_logs SET key_seed = ?1, handovers = ?2 WHERE tenant = ?3 AND key_seed = ?4";
        Ok(self.execute(update, &[&new_seed, &handovers, &tenant, &old_seed])? == 1)
    }

    fn append_to_log(&self, tenant: Tenant, append: &Append) -> Result<bool> {
        self.transaction(&format!("{} ledger", tenant.0), |sql| {
            let grow = "UPDATE ledger_logs SET size = ?1 WHERE tenant = ?2 AND size = ?3";
            if sql.execute(grow, &[&append.positions.end, &tenant, &append.positions.start])? != 1 {
                return Ok(false);
            }
            let put = "INSERT INTO ledger_chunks VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                       ON CONFLICT (tenant, number) DO UPDATE SET earliest = ?3, latest = ?4, leaves = ?5, bodies = ?6";
            let put_key =
                "INSERT INTO ledger_keys VALUES (?1, ?2, ?3) ON CONFLICT (tenant, number) DO UPDATE SET key = ?3";
            for Chunk { number, earliest, latest, leaves, bodies } in &append.chunks {
                let leaves = leaves.iter().map(|leaf| leaf.0).collect::<Vec<_>>().into_flattened();
                sql.execute(put, &[&tenant, number, earliest, latest, &leaves, &bodies.bytes])?;
                sql.execute(put_key, &[&tenant, number, &bodies.key])?;
            }
            let nodes = append.nodes.iter();
            let nodes: Vec<Vec<Value>> = nodes
                .map(|(node, hash)| vec![tenant.value(), node.level.value(), node.index.value(), hash.0.value()])
                .collect();
            sql.insert_all("ledger_nodes", &nodes, "")?;
            let tags: Vec<Vec<Value>> =
                append.tags.iter().map(|(tag, position)| vec![tenant.value(), tag.value(), position.value()]).collect();
            sql.insert_all("ledger_tags", &tags, "")?;
            for (tag, position) in &append.untagged {
                let untag = "DELETE FROM ledger_tags WHERE tenant = ?1 AND tag = ?2 AND position = ?3";
                sql.execute(untag, &[&tenant, tag, position])?;
            }
            Ok(true)
        })
    }

    fn log_chunk(&self, tenant: Tenant, number: u64) -> Result<Option<Chunk>> {
        let select =
            "SELECT earliest, latest, leaves, bodies, key FROM ledger_chunks JOIN ledger_keys USING (tenant, number)
                      WHERE tenant = ?1 AND number = ?2";
        let Some(row) = self.first(select, &[&tenant, &number])? else { return Ok(None) };
        let leaves = row.get::<Vec<u8>>(2)?.as_chunks().0.iter().copied().map(Hash).collect();
        let bodies = Ciphertext { bytes: row.get(3)?, key: row.get(4)? };
        Ok(Some(Chunk { number, earliest: row.get(0)?, latest: row.get(1)?, leaves, bodies }))
    }

    fn log_node(&self, tenant: Tenant, node: Node) -> Result<Option<Hash>> {
        let select = "SELECT hash FROM ledger_nodes WHERE tenant = ?1 AND level = ?2 AND number = ?3";
        self.first(select, &[&tenant, &node.level, &node.index])?.map(|row| row.get(0).map(Hash)).transpose()
    }

    fn tagged_entries(&self, tenant: Tenant, tags: &[Tag]) -> Result<Vec<(Tag, u64)>> {
        let select = "SELECT tag, position FROM ledger_tags
                      WHERE tenant = ?1 AND tag IN (SELECT value FROM json_each(?2)) ORDER BY position";
        let tags = tags.to_vec();
        self.query(select, &[&tenant, &tags])?.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    fn next_chunk_during(&self, tenant: Tenant, first: u64, period: Range<Nanos>) -> Result<Option<u64>> {
        let select = "SELECT number FROM ledger_chunks INDEXED BY ledger_chunk_times
                      WHERE tenant = ?1 AND number >= ?2 AND latest >= ?3 AND earliest < ?4 ORDER BY number LIMIT 1";
        self.first(select, &[&tenant, &first, &period.start, &period.end])?.map(|row| row.get(0)).transpose()
    }
}
