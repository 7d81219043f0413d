//! What nodes tell each other of the state that they keep in memory. Every node reads every other's notes, in order.

use parking_lot::Mutex;

use crate::database::{Database, Result, Sql};

/// A node that is away for longer misses some.
const KEPT_MS: i64 = 600_000;

pub struct Notes {
    database: Database,
    last_read: Mutex<i64>,
}

impl Notes {
    /// From now on.
    pub(super) fn new(database: Database) -> Result<Self> {
        let last = database.one("SELECT coalesce(max(id), 0) FROM notes", &[])?.get(0)?;
        Ok(Self { database, last_read: Mutex::new(last) })
    }

    pub fn write(&self, body: &str) -> Result<()> {
        let write = "WITH old AS (DELETE FROM notes WHERE written < (SELECT now_ms() - ?3))
                     INSERT INTO notes (node, written, body) VALUES (?1, now_ms(), ?2)";
        // One at a time, so that none appears behind one that was read.
        self.database
            .transaction("notes", |sql| sql.execute(write, &[&self.database.node(), &body, &KEPT_MS]))
            .map(drop)
    }

    pub fn read(&self) -> Result<Vec<String>> {
        let select = "SELECT id, CASE WHEN node != ?2 THEN body END FROM notes WHERE id > ?1 ORDER BY id";
        let (mut last, mut bodies) = (self.last_read.lock(), Vec::new());
        for row in self.database.query(select, &[&*last, &self.database.node()])? {
            bodies.extend(row.get::<Option<String>>(1)?);
            *last = row.get(0)?;
        }
        if bodies.is_empty() {
            // The last notes of a cluster that has gone quiet must not stay for good.
            self.database.execute("DELETE FROM notes WHERE written < (SELECT now_ms() - ?1)", &[&KEPT_MS])?;
        }
        Ok(bodies)
    }
}
