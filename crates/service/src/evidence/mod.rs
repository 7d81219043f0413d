//! The evidence ledger: one Merkle log for each tenant, in the control store.
//!
//! | File | Job |
//! |---|---|
//! | `seal` | The sequencer, which appends what is new |
//! | `chunk`, `hex_ids` | The stored form of entries |
//! | `tags` | The index by which they are found |
//! | `log` | One log as it stood at some size: its entries and its tree |
//! | `removal` | Taking bodies out, for retention and erasure |
//! | `keys` | The name and the signing key of each log |
//! | `export` | Bundles, consistency proofs and the listing for an audit |
//! | `operations` | The same for a caller, with the role check |
//! | `publish` | Checkpoints to a folder or a webhook |

mod chunk;
mod export;
mod hex_ids;
mod keys;
mod log;
mod operations;
mod publish;
mod removal;
mod seal;
mod tags;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use chunk::Body as Sealed;
pub use export::{BundlePage, Cursor, LogPage, Selection};
pub use keys::Keys;
pub use operations::{MatchQuestion, Matched, MatchedDigest, SignedCheckpoint};
use parking_lot::Mutex;
pub use publish::Config;
pub(crate) use publish::Publishers;
pub(crate) use removal::{Fate, Removal, Removed};
use runfacts_model::{Nanos, Text};
use runfacts_store::control::{self, Control};

/// A packet that may or may not be in the log yet.
#[derive(Debug, Clone)]
pub struct Unsealed {
    pub action_id: Text,
    /// Empty if there is none.
    pub task_id: Text,
    /// The action's first step.
    pub time: Nanos,
    /// A JSON object. The same facts give the same bytes.
    pub packet: String,
}

impl From<runfacts_fold::Packet> for Unsealed {
    fn from(packet: runfacts_fold::Packet) -> Self {
        let task_id = packet.task_id.unwrap_or_default();
        Self { action_id: packet.action_id, task_id, time: packet.time, packet: packet.json }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] control::Error),
    #[error("the evidence log is damaged at entry {0}. Run `runfacts evidence audit`, and restore it from a backup")]
    Damaged(u64),
    #[error("the evidence log has only {0} entries. If it once had more, it was cut")]
    BeyondEnd(u64),
    #[error("the evidence ledger failed: {0}")]
    Internal(String),
}

impl Error {
    fn internal(cause: impl ToString) -> Self {
        Self::Internal(cause.to_string())
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// Every call blocks.
pub struct Ledger {
    store: Arc<dyn Control>,
    secret: [u8; 32],
    pub(crate) tags: tags::Tags,
    /// Spares this process's writers the retries by which the store keeps those of several processes in order.
    sequencer: Mutex<()>,
}

impl Ledger {
    /// `secret` is the installation's signing key, from which each log's key is derived.
    pub fn new(store: Arc<dyn Control>, secret: [u8; 32]) -> Self {
        Self { store, secret, tags: tags::Tags::new(&secret), sequencer: Mutex::new(()) }
    }
}

fn fill_random(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(Error::internal)
}
