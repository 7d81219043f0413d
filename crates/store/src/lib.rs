//! Durable state. Nothing here knows HTTP or judges a run.
//!
//! | What | Interface | Embedded back end |
//! |---|---|---|
//! | Records and summaries | [`telemetry::Telemetry`] | [`embedded::Embedded`]: a log and Parquet |
//! | Tenants, keys and the evidence ledger | [`control::Control`] | [`database::Database`] on SQLite |
//! | Content grants and what they captured | [`content::ContentStore`] | A SQLite file of its own |

pub mod content;
pub mod control;
pub mod database;
pub mod embedded;
pub mod telemetry;
