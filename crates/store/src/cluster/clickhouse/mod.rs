//! ClickHouse over HTTP. A node sends each row to its shard itself and asks every shard each question, so the servers
//! need not know of each other unless they are replicas.

mod query;
mod server;
pub mod wire;

use std::sync::atomic::{AtomicUsize, Ordering};

pub use query::Query;
use runfacts_model::Home;
pub use server::Server;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::telemetry::{Error, Result};

pub struct Shards(pub Vec<Shard>);

pub struct Shard {
    pub number: usize,
    pub replicas: Vec<Server>,
    /// The replica that answered last.
    preferred: AtomicUsize,
}

impl Shards {
    /// For each shard, the URLs of its replicas.
    pub fn new(urls: &[Vec<String>]) -> Result<Self> {
        if urls.is_empty() || urls.iter().any(Vec::is_empty) {
            return Err(Error::Failed("clickhouse_url has an empty list".into()));
        }
        let shard = |(number, urls): (usize, &Vec<String>)| {
            let replicas = urls.iter().map(|url| Server::new(url, urls.len() > 1)).collect::<Result<_>>()?;
            Ok(Shard { number, replicas, preferred: AtomicUsize::new(0) })
        };
        urls.iter().enumerate().map(shard).collect::<Result<_>>().map(Self)
    }

    /// Part of the storage format.
    pub fn number_of(&self, home: Home) -> usize {
        (xxh3_64_with_seed(&home.id.0, home.tenant.0.into()) % self.0.len() as u64) as usize
    }

    /// One list for each shard.
    pub fn divide<T>(&self, items: impl IntoIterator<Item = T>, home: impl Fn(&T) -> Home) -> Vec<Vec<T>> {
        let mut lists: Vec<Vec<T>> = self.0.iter().map(|_| Vec::new()).collect();
        items.into_iter().for_each(|item| lists[self.number_of(home(&item))].push(item));
        lists
    }

    /// On all shards at once. It waits for all of them, even if one fails.
    pub fn each<T: Send>(&self, work: impl Fn(&Shard) -> Result<T> + Sync) -> Result<Vec<T>> {
        std::thread::scope(|scope| {
            let others: Vec<_> = self.0[1..].iter().map(|shard| scope.spawn(|| work(shard))).collect();
            let first = work(&self.0[0]);
            let join = |other: std::thread::ScopedJoinHandle<'_, _>| {
                other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            [first].into_iter().chain(others.into_iter().map(join)).collect()
        })
    }
}

impl Shard {
    pub fn is_replicated(&self) -> bool {
        self.replicas.len() > 1
    }

    /// From a replica that may be a moment behind.
    pub fn read(&self, query: &Query) -> Result<Vec<u8>> {
        self.on_any(|server| server.run(query))
    }

    /// From a replica that has all that was written to the `tables` before the call.
    pub fn read_latest(&self, tables: &[&str], query: &Query) -> Result<Vec<u8>> {
        self.on_any(|server| self.catch_up(server, tables).and_then(|()| server.run(query)))
    }

    /// Durable on return, on most replicas. It may be sent twice, so its rows must replace their own copies.
    /// `sources` are the tables that it reads.
    pub fn write(&self, sources: &[&str], query: Query) -> Result<()> {
        // Deduplication by a block's hash would drop rows that are written again after they were removed.
        let mut query = query.set("async_insert", 0).set("deduplicate_insert", "disable");
        query = query.set("deduplicate_insert_select", "disable");
        query = query.set("max_partitions_per_insert_block", 0).set("input_format_parallel_parsing", 0);
        query = query.set("max_threads", 1).set("max_insert_threads", 1).set("optimize_on_insert", 0);
        if self.is_replicated() {
            query = query.set("insert_quorum", "auto").set("insert_quorum_timeout", 10_000);
        }
        self.read_latest(sources, &query).map(drop)
    }

    /// A quorum leaves some replicas out, and `select_sequential_consistency` does not work with parallel inserts.
    pub fn catch_up(&self, server: &Server, tables: &[&str]) -> Result<()> {
        for table in tables.iter().filter(|_| self.is_replicated()) {
            server.run(&Query::new(format!("SYSTEM SYNC REPLICA {table} LIGHTWEIGHT")))?;
        }
        Ok(())
    }

    pub fn on_any<T>(&self, work: impl Fn(&Server) -> Result<T>) -> Result<T> {
        let first = self.preferred.load(Ordering::Relaxed);
        let mut outcome = work(&self.replicas[first]);
        for next in (1..self.replicas.len()).map(|step| (first + step) % self.replicas.len()) {
            if !matches!(outcome, Err(Error::Unavailable(_))) {
                break;
            }
            self.preferred.store(next, Ordering::Relaxed);
            outcome = work(&self.replicas[next]);
        }
        outcome
    }
}
