//! Durable state. Nothing here knows HTTP or judges a run.
//!
//! | What | Interface | Embedded | In a cluster |
//! |---|---|---|---|
//! | Records and summaries | [`telemetry::Telemetry`] | [`embedded`]: a log and Parquet | [`cluster`]: ClickHouse |
//! | Tenants, keys and the evidence ledger | [`control::Control`] | [`database`] on SQLite | The same on PostgreSQL |
//! | Content grants and what they captured | [`content::ContentStore`] | A SQLite file of its own | Tables of its own |

pub mod cluster;
pub mod content;
pub mod control;
pub mod database;
pub mod durable;
pub mod embedded;
pub mod telemetry;
