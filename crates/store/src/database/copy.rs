//! From a SQLite file into the same tables on PostgreSQL, whatever they are.

use super::{Database, Engine, Result, Sql, Value, sqlite};

const ROWS_AT_ONCE: usize = 5_000;
const BYTES_AT_ONCE: usize = 8 << 20;

impl Database {
    /// Those of a SQLite file, each after the tables that it refers to.
    pub fn tables(&self) -> Result<Vec<String>> {
        let select = "SELECT name FROM sqlite_schema
                      WHERE type = 'table' AND name != 'schemas' AND name NOT LIKE 'sqlite%' ORDER BY rowid";
        self.query(select, &[])?.iter().map(|row| row.get(0)).collect()
    }

    /// Rows that are there already stay, so it can be repeated. `progress` is told how many each step has copied.
    pub fn copy_table(&self, table: &str, to: &Self, progress: &mut dyn FnMut(u64)) -> Result<()> {
        let Engine::Sqlite(sqlite) = &self.0 else { return Ok(()) };
        let (mut names, mut nulls) = (Vec::new(), Vec::new());
        for column in self.query("SELECT name, type FROM pragma_table_info(?1) ORDER BY cid", &[&table])? {
            names.push(column.get::<String>(0)?);
            nulls.push(match &*column.get::<String>(1)? {
                "TEXT" => Value::Text(None),
                "BLOB" => Value::Blob(None),
                _ => Value::Integer(None),
            });
        }
        let into = format!("{table} ({})", names.join(", "));
        let mut store = |rows: Vec<Vec<Value>>| {
            to.insert_all(&into, &rows, "ON CONFLICT DO NOTHING").map(|()| progress(rows.len() as u64))
        };
        {
            let connection = sqlite.connection.lock();
            let mut select = connection.prepare(&format!("SELECT * FROM {table}"))?;
            let (mut found, mut rows, mut bytes) = (select.query([])?, Vec::new(), 0);
            while let Some(row) = found.next()? {
                let mut values = nulls.clone();
                for (at, value) in values.iter_mut().enumerate() {
                    let read = row.get_ref(at)?;
                    bytes += read.as_bytes().map_or(0, <[u8]>::len);
                    if let Some(read) = Some(sqlite::read(read)?).filter(|read| !read.is_null()) {
                        *value = read;
                    }
                }
                rows.push(values);
                if rows.len() == ROWS_AT_ONCE || bytes >= BYTES_AT_ONCE {
                    store(std::mem::take(&mut rows))?;
                    bytes = 0;
                }
            }
            store(rows)?;
        }
        // New ids go on from where they were.
        let has_ids = self.first("SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_sequence'", &[])?.is_some();
        let last = "SELECT seq FROM sqlite_sequence WHERE name = ?1 AND seq > 0";
        if has_ids && let Some(last) = self.first(last, &[&table])? {
            to.execute("SELECT setval(pg_get_serial_sequence(?1, 'id'), ?2)", &[&table, &last.get::<i64>(0)?])?;
        }
        Ok(())
    }
}
