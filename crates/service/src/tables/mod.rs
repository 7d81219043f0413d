//! A tenant's data as tables: for SQL, and for exports.
//!
//! | Module | Job |
//! |---|---|
//! | `catalogue` | The tables and their columns |
//! | `summaries`, `records` | Stored columns, or records, to those columns |
//! | `scan`, `record_scan` | One table's rows, a batch at a time |
//! | `sql`, `export` | The operations |

mod catalogue;
mod examples;
mod export;
mod record_scan;
mod records;
mod scan;
mod sql;
mod summaries;

pub use export::Export;
pub use runfacts_sql::engine::answer as run_engine;
pub use runfacts_sql::output::Format;
pub use sql::{Answer, Config, ENGINE_COMMAND, Schema};

use crate::Result;
use crate::quotas::Slots;
use crate::read::Params;

pub(crate) struct Tables {
    config: Config,
    queries: Slots,
    exports: Slots,
}

impl Tables {
    pub fn new(config: Config) -> Self {
        Self {
            config,
            queries: Slots::new("SQL queries", config.timeout()),
            exports: Slots::new("exports", Default::default()),
        }
    }
}

fn take_format(params: &mut Params) -> Result<Format> {
    Ok(params.take("format", "json, jsonl, csv or parquet", Format::named)?.unwrap_or_default())
}

fn take_purpose(params: &mut Params) -> Result<Option<String>> {
    params.take("purpose", "a name", |name| Some(name.to_owned()))
}
