//! SQL that a user typed, over the tables of their tenant.

use std::process::Command;
use std::time::Duration;

use arrow::datatypes::DataType;
use runfacts_model::limits::{SQL_ANSWER_BYTES, SQL_BYTES, SQL_MEMORY_MIB, SQL_ROWS, SQL_SECONDS};
use runfacts_model::query::Items;
use runfacts_sql::{Limits, Query, host};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::catalogue::TABLES;
use super::examples::{EXAMPLES, Example};
use super::{Format, take_format, take_purpose};
use crate::access::Permission;
use crate::audit::Act;
use crate::read::Params;
use crate::uses::OPERATIONS;
use crate::{Caller, Error, Result, Service, config};

/// The hidden command of this binary that calls [`run_engine`](super::run_engine).
pub const ENGINE_COMMAND: &str = "sql-engine";

/// Below this, the engine cannot start.
const LEAST_MEMORY_MIB: u32 = 256;

/// Large enough that the engine plans for parallel work.
const GUESSED_RUNS: usize = 1_000_000;

/// `[sql]` in the config.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    timeout: Option<config::Duration>,
    #[serde(deserialize_with = "memory")]
    memory_mib: Option<u32>,
    rows: Option<usize>,
}

fn memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    let mib = u32::deserialize(deserializer).ok().filter(|mib| *mib >= LEAST_MEMORY_MIB);
    mib.map(Some).ok_or_else(|| de::Error::custom(format!("expected a number of MiB from {LEAST_MEMORY_MIB} up")))
}

impl Config {
    pub(super) fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(SQL_SECONDS), |timeout| Duration::from_nanos(timeout.0 as u64))
    }

    fn limits(&self) -> Limits {
        Limits {
            time: self.timeout(),
            memory_bytes: (self.memory_mib.unwrap_or(SQL_MEMORY_MIB) as usize) << 20,
            rows: self.rows.unwrap_or(SQL_ROWS),
            answer_bytes: SQL_ANSWER_BYTES,
        }
    }
}

pub struct Answer {
    pub format: Format,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "SqlSchema")]
pub struct Schema {
    pub tables: Vec<SqlTable>,
    pub examples: &'static [Example],
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct SqlTable {
    pub name: &'static str,
    pub about: &'static str,
    pub columns: Vec<SqlColumn>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct SqlColumn {
    pub name: String,
    pub r#type: &'static str,
    pub about: &'static str,
}

impl Service {
    /// `params` may give `format` and `purpose`, and the filters of runs, which narrow every table.
    pub fn sql(&self, caller: &Caller, sql: &str, mut params: Params) -> Result<Answer> {
        let tenant = caller.may(Permission::Read)?;
        if sql.len() > SQL_BYTES {
            return Err(Error::TooLarge(format!("a query is limited to {} KiB", SQL_BYTES >> 10)));
        }
        let format = take_format(&mut params)?;
        let purpose = take_purpose(&mut params)?;
        let purpose = purpose.as_deref().unwrap_or(OPERATIONS);
        let scope = self.scope(caller, Items::RUNS, purpose, params)?;
        let _slot = self.tables.queries.take(tenant)?;
        // A query that makes a file, or serves another purpose, is an export by another name.
        if format != Format::Json || !purpose.eq_ignore_ascii_case(OPERATIONS) {
            let details = serde_json::json!({"table": "sql", "purpose": purpose, "format": format.name()});
            self.audit(caller, Act::Export, details)?;
        }

        let tables: Vec<_> = TABLES
            .iter()
            .map(|table| host::Table {
                name: table.name,
                schema: table.schema.clone(),
                rows: table.rows_per_run * GUESSED_RUNS,
            })
            .collect();
        let query = Query { sql: sql.into(), format, limits: self.tables.config.limits() };
        let open = |table: usize, columns: &[usize], hints: &[_]| self.scan(&scope, &TABLES[table], columns, hints);
        Ok(Answer { format, bytes: host::ask(engine()?, &query, &tables, open)? })
    }

    pub fn sql_schema(&self, caller: &Caller) -> Result<Schema> {
        caller.may(Permission::Read)?;
        let tables = TABLES.iter().map(|table| {
            let columns = table.source.columns().into_iter();
            let columns = columns.map(|(field, about)| SqlColumn {
                name: field.name().clone(),
                r#type: type_name(field.data_type()),
                about,
            });
            SqlTable { name: table.name, about: table.about, columns: columns.collect() }
        });
        Ok(Schema { tables: tables.collect(), examples: EXAMPLES })
    }
}

fn engine() -> Result<Command> {
    // This stays the running program even after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    let mut command = Command::new(program.map_err(|error| Error::Internal(error.to_string()))?);
    command.arg(ENGINE_COMMAND);
    Ok(command)
}

fn type_name(data_type: &DataType) -> &'static str {
    match data_type {
        DataType::Int64 => "bigint",
        DataType::Float64 => "double",
        DataType::Boolean => "boolean",
        DataType::Timestamp(..) => "timestamp",
        DataType::List(_) => "text[]",
        DataType::Map(..) => "map",
        DataType::Struct(_) => "struct",
        _ => "text",
    }
}

impl From<runfacts_sql::Error> for Error {
    fn from(error: runfacts_sql::Error) -> Self {
        match error {
            runfacts_sql::Error::Refused(message) => Self::Invalid(message),
            failed => Self::Internal(failed.to_string()),
        }
    }
}
