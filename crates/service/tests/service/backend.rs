//! Which stores the tests run on. With the variables that `tests/cluster/databases.py` prints, each test gets a new
//! cluster on those servers.

use std::sync::Arc;

use runfacts_service::Config;
use runfacts_store::database::{Database, Schema, Sql};

/// The default is a data folder.
#[derive(Clone, Default)]
pub struct Backend(Option<Arc<Cluster>>);

struct Cluster {
    name: String,
    postgres: String,
    shards: Vec<String>,
}

impl Backend {
    pub fn is_cluster_chosen() -> bool {
        std::env::var_os("RUNFACTS_TEST_CLICKHOUSE").is_some()
    }

    pub fn chosen() -> Self {
        if Self::is_cluster_chosen() { Self::cluster() } else { Self::default() }
    }

    pub fn cluster() -> Self {
        let variable = |name| std::env::var(name).expect("tests/cluster/databases.py has started the databases");
        let name = format!("test_{:x}", rand::random::<u64>());
        let shards = variable("RUNFACTS_TEST_CLICKHOUSE").split(',').map(String::from).collect();
        let cluster = Cluster { name, postgres: variable("RUNFACTS_TEST_POSTGRES"), shards };
        cluster.postgres().script(&format!("CREATE SCHEMA {}", cluster.name)).unwrap();
        Self(Some(Arc::new(cluster)))
    }

    pub fn is_cluster(&self) -> bool {
        self.0.is_some()
    }

    /// The lines of a config that name it.
    pub fn urls(&self) -> String {
        let Some(Cluster { name, postgres, shards }) = self.0.as_deref() else { return String::new() };
        let shards = Vec::from_iter(shards.iter().map(|url| format!("{url}/{name}")));
        format!("postgres_url = \"{postgres}/postgres?options=-csearch_path%3D{name}\"\nclickhouse_url = {shards:?}\n")
    }

    pub fn config(&self, rest: &str) -> Config {
        let keys = format!("pseudonym_key = \"{}\"\nsigning_key = \"{}\"\n", "1".repeat(64), "2".repeat(64));
        Config::parse(&format!("{}{}{rest}", self.urls(), if self.is_cluster() { &keys } else { "" })).unwrap()
    }

    /// The shards' answers, one after the other.
    pub fn on_shards(&self, sql: &str) -> Vec<u8> {
        let Some(Cluster { name, shards, .. }) = self.0.as_deref() else { return Vec::new() };
        let ask = |url| ask(&format!("{url}/?database={name}&default_format=RowBinary&apply_deleted_mask=0"), sql);
        shards.iter().flat_map(|url| ask(url).unwrap()).collect()
    }

    /// Every row in ClickHouse's parts, replaced and hidden ones too, and the files of PostgreSQL's tables and indexes.
    pub fn stored(&self) -> Vec<u8> {
        let Some(cluster) = self.0.as_deref() else { return Vec::new() };
        let files = "SELECT pg_read_binary_file(pg_relation_filepath(file)) FROM pg_class, unnest(ARRAY[oid, reltoastrelid]) AS file
                     WHERE relnamespace = ?1::regnamespace AND relkind IN ('r', 'i') AND file != 0";
        let postgres = cluster.postgres();
        postgres.script("CHECKPOINT").unwrap();
        let files =
            postgres.query(files, &[&cluster.name]).unwrap().into_iter().map(|row| row.get::<Vec<u8>>(0).unwrap());
        let tables =
            ["records", "summaries", "links", "doomed"].map(|table| self.on_shards(&format!("SELECT * FROM {table}")));
        files.chain(tables).collect::<Vec<_>>().concat()
    }
}

fn ask(url: &str, sql: &str) -> Result<Vec<u8>, ureq::Error> {
    ureq::post(url).config().proxy(None).build().send(sql)?.into_body().read_to_vec()
}

impl Cluster {
    fn postgres(&self) -> Database {
        let nothing = Schema { name: "nothing", migrations: &[] };
        Database::postgres(&format!("{}/postgres", self.postgres), &nothing).unwrap()
    }
}

/// Tables that nobody uses still take some of ClickHouse's time.
impl Drop for Cluster {
    fn drop(&mut self) {
        self.shards.iter().for_each(|url| _ = ask(url, &format!("DROP DATABASE IF EXISTS {} SYNC", self.name)));
    }
}
