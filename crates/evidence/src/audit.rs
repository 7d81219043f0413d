//! The audit of a whole log. It trusts no stored hash: each leaf and root is computed again from the statements.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::merkle::Frontier;
use crate::rotation::Keyring;
use crate::statement::Statement;
use crate::{Base64, Check, Checkpoint, Failure, Hash, Note};

/// An entry as the log holds it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct LogEntry {
    pub index: u64,
    pub leaf: Hash,
    /// The statement. A leaf outlasts its body.
    pub payload: Option<Base64>,
}

/// An audit in progress, to be given every entry in order.
#[derive(Debug)]
pub struct Audit {
    checkpoint: Checkpoint,
    earlier: Option<Checkpoint>,
    tree: Frontier,
    latest: HashMap<String, u64>,
}

/// What an audit proves.
#[derive(Debug, Serialize)]
pub struct Audited {
    pub checkpoint: Checkpoint,
    pub earlier: Option<Checkpoint>,
    pub actions: usize,
}

impl Audit {
    /// Without `earlier`, an audit shows only that the log agrees with the checkpoint that it signs today.
    pub fn begin(checkpoint: &Note, earlier: Option<&Note>, keys: &Keyring) -> Result<Self, Failure> {
        let open = |note, keys, name| Ok(Checkpoint::open(note, keys).map_err(|failure| failure.within(name))?.0);
        let checkpoint: Checkpoint = open(checkpoint, keys.current(), "the current checkpoint")?;
        let earlier = earlier.map(|note| open(note, keys.all(), "the earlier checkpoint")).transpose()?;
        earlier.iter().try_for_each(|earlier| checkpoint.may_follow(earlier))?;
        let audit = Self { checkpoint, earlier, tree: Frontier::default(), latest: HashMap::new() };
        audit.compare_with_earlier()?;
        Ok(audit)
    }

    /// The position of the entry that is due, until all under the checkpoint have been seen.
    pub fn due(&self) -> Option<u64> {
        Some(self.tree.size()).filter(|seen| *seen < self.checkpoint.size)
    }

    /// Entries appended since the checkpoint are ignored.
    pub fn push(&mut self, entry: &LogEntry) -> Result<(), Failure> {
        let Some(index) = self.due() else { return Ok(()) };
        self.check(index, entry).map_err(|failure| failure.within(format_args!("entry {index}")))?;
        self.tree.push(entry.leaf, |_, _| {});
        self.compare_with_earlier()
    }

    pub fn finish(self) -> Result<Audited, Failure> {
        if let Some(index) = self.due() {
            return Err(missing().within(format_args!("entry {index}")));
        }
        if self.tree.root() != self.checkpoint.root {
            return Err(Check::Inclusion.failed("the entries do not add up to the current checkpoint's root"));
        }
        Ok(Audited { checkpoint: self.checkpoint, earlier: self.earlier, actions: self.latest.len() })
    }

    fn check(&mut self, index: u64, entry: &LogEntry) -> Result<(), Failure> {
        if entry.index != index {
            return Err(missing());
        }
        let Some(Base64(bytes)) = &entry.payload else {
            return Err(Check::History.failed("its leaf is there, but its body was removed or damaged"));
        };
        if Hash::of_leaf(bytes) != entry.leaf {
            return Err(Check::Inclusion.failed("it does not match its leaf, so it was edited or moved"));
        }
        let statement = Statement::read(bytes, &self.checkpoint.log, index)?;
        statement.follows(self.latest.insert(statement.action_id.clone(), index))
    }

    fn compare_with_earlier(&self) -> Result<(), Failure> {
        match &self.earlier {
            Some(earlier) if earlier.size == self.tree.size() && earlier.root != self.tree.root() => {
                Err(earlier.rewritten())
            }
            _ => Ok(()),
        }
    }
}

fn missing() -> Failure {
    Check::History.failed("it is missing or out of order")
}
