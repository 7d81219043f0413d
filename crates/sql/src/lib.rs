//! Read-only SQL over tables that the caller supplies, and the formats that rows leave in.
//!
//! A query runs in a process of its own. An engine's accounting misses what one expression or its planner may take, and
//! a process can be given hard limits, be killed, and give all its memory back.
//!
//! ```text
//! server: host::ask ── query, then batches on demand ──▶ child: engine::answer (DataFusion)
//!                   ◀── scans to open; the answer ──────
//! ```
//!
//! The child has no environment, can open no file or socket, and sees only the batches that it is handed.

pub mod engine;
pub mod host;
mod messages;
pub mod output;

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub time: Duration,
    pub memory_bytes: usize,
    pub rows: usize,
    pub answer_bytes: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Query {
    pub sql: String,
    pub format: output::Format,
    pub limits: Limits,
}

/// Something that every wanted row passes, on the column at that position. A scan may use it to read less.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Hint {
    Among(usize, Vec<String>),
    /// For a column of times, in nanoseconds.
    During(usize, Range<i64>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    /// The query is wrong, is not a read, or is past a limit.
    #[error("{0}")]
    Refused(String),
    #[error("the SQL engine failed: {0}")]
    Failed(String),
}

impl Error {
    fn failed(cause: impl ToString) -> Self {
        Self::Failed(cause.to_string())
    }

    fn out_of_memory(limits: &Limits) -> Self {
        Self::Refused(format!(
            "the query needs more than its limit of {} MiB of memory; narrow it with `from` and `to`, or select less",
            limits.memory_bytes >> 20
        ))
    }
}
