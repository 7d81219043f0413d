//! The vocabulary that every other crate shares. Nothing here does I/O.
//!
//! | Module | Holds |
//! |---|---|
//! | [`field`], [`event`] | The registry: every field and event that can be kept |
//! | [`privacy`] | The rule of each field class, and the keys for pseudonyms and digests |
//! | [`record`] | What is stored: spans and events, in batches that only the filter can fill |
//! | [`content`] | The fields that a grant of the content lane can name |
//! | [`link`] | What ties the records of different traces together |
//! | [`run`], [`action`], [`summary`] | What the fold derives |
//! | [`query`] | Questions over summaries, in a form that any store can answer |

pub mod action;
pub mod content;
pub mod event;
pub mod field;
pub mod histogram;
pub mod id;
pub mod limits;
pub mod link;
pub mod privacy;
pub mod query;
pub mod record;
pub mod run;
mod schema;
pub mod summary;
pub mod time;
pub mod units;
pub mod vocabulary;

pub use event::EventName;
pub use field::{Class, Field};
pub use id::{Home, Sender, SpanId, Tenant, TraceId};
pub use link::Link;
pub use record::{Batch, BatchBuilder, Head, Raw, Record, Value};
pub use smol_str::SmolStr as Text;
pub use time::Nanos;
