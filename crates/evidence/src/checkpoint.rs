//! Checkpoints (c2sp.org/tlog-checkpoint): a log's name, size and root, as a signed note.

use serde::{Deserialize, Serialize};

use crate::rotation::Keyring;
use crate::{Check, Failure, Hash, Note, PublicKey, Signer, encoding, merkle};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
pub struct Checkpoint {
    pub log: String,
    pub size: u64,
    pub root: Hash,
}

impl Checkpoint {
    pub fn sign(&self, signer: &Signer) -> Note {
        Note::sign(format!("{}\n{}\n{}\n", self.log, self.size, self.root), &[signer])
    }

    /// Checks the signature, and says which of `keys` made it.
    pub fn open<'k>(note: &Note, keys: &'k [PublicKey]) -> Result<(Self, &'k PublicKey), Failure> {
        let (checkpoint, key) = (Self::read_unverified(note)?, note.signer(keys)?);
        if checkpoint.log != key.log() {
            return Err(Check::Key.failed("it is of another log than the key's"));
        }
        Ok((checkpoint, key))
    }

    /// What the note claims, whoever signed it. Extension lines are ignored.
    pub fn read_unverified(note: &Note) -> Result<Self, Failure> {
        let parse = || {
            let mut lines = note.text().lines();
            let (log, digits, root) = (lines.next()?, lines.next()?, lines.next()?);
            let size = digits.parse::<u64>().ok().filter(|size| size.to_string() == digits)?;
            Some(Self { log: log.into(), size, root: Hash(encoding::decode(root)?.try_into().ok()?) })
        };
        parse().ok_or_else(|| Check::Format.failed("expected three lines: the log's name, its size and its root"))
    }

    /// Fails unless this could continue `earlier`, as far as names and sizes tell.
    pub(crate) fn may_follow(&self, earlier: &Self) -> Result<(), Failure> {
        if self.log != earlier.log {
            return Err(Check::Consistency.failed(format!("the log is {}, not {}", self.log, earlier.log)));
        }
        if self.size < earlier.size {
            let (now, then) = (self.size, earlier.size);
            return Err(Check::Consistency.failed(format!("the log was cut: its size was {then} and is {now}")));
        }
        Ok(())
    }

    pub(crate) fn rewritten(&self) -> Failure {
        Check::Consistency.failed(format!(
            "the log no longer begins as it did at size {}: an entry was edited, removed or reordered",
            self.size
        ))
    }
}

/// A later checkpoint, with the proof that the log has only grown since it had `from` entries.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Consistency {
    pub from: u64,
    pub checkpoint: Note,
    pub proof: Vec<Hash>,
    pub handovers: Vec<Note>,
}

impl Consistency {
    /// Checks that the later checkpoint is signed by a current key and continues `earlier`, and returns it.
    pub fn verify(&self, earlier: &Checkpoint, keys: &Keyring) -> Result<Checkpoint, Failure> {
        let opened = Checkpoint::open(&self.checkpoint, keys.current());
        let (later, _) = opened.map_err(|failure| failure.within("the later checkpoint"))?;
        later.may_follow(earlier)?;
        if self.from != earlier.size {
            let (from, size) = (self.from, earlier.size);
            return Err(Check::Consistency.failed(format!("the consistency proof is from size {from}, not {size}")));
        }
        if !merkle::verify_consistency((earlier.size, earlier.root), (later.size, later.root), &self.proof) {
            return Err(earlier.rewritten());
        }
        Ok(later)
    }
}
