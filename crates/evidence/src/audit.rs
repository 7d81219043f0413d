//! The audit of a whole log. It trusts no stored hash: each leaf and root is computed again from the statements.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::merkle::Frontier;
use crate::rotation::Keyring;
use crate::statement::{REMOVAL_TYPE, Removal, Statement};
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
    /// Entries without a body, until a later entry tells of their removal.
    unexplained: BTreeSet<u64>,
    removed: u64,
}

/// What an audit proves.
#[derive(Debug, Serialize)]
pub struct Audited {
    pub checkpoint: Checkpoint,
    pub earlier: Option<Checkpoint>,
    pub actions: usize,
    /// Entries whose bodies retention or an erasure removed, as the log itself says.
    pub removed: u64,
}

impl Audit {
    /// Without `earlier`, an audit shows only that the log agrees with the checkpoint that it signs today.
    pub fn begin(checkpoint: &Note, earlier: Option<&Note>, keys: &Keyring) -> Result<Self, Failure> {
        let open = |note, keys, name| Ok(Checkpoint::open(note, keys).map_err(|failure| failure.within(name))?.0);
        let checkpoint: Checkpoint = open(checkpoint, keys.current(), "the current checkpoint")?;
        let earlier = earlier.map(|note| open(note, keys.all(), "the earlier checkpoint")).transpose()?;
        earlier.iter().try_for_each(|earlier| checkpoint.may_follow(earlier))?;
        let (latest, unexplained) = (HashMap::new(), BTreeSet::new());
        let audit = Self { checkpoint, earlier, tree: Frontier::default(), latest, unexplained, removed: 0 };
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
        let lost = self.check(index, entry).map_err(|failure| failure.within(format_args!("entry {index}")))?;
        lost.map_or(Ok(()), |lost| Err(without_body(lost)))?;
        self.tree.push(entry.leaf, |_, _| {});
        self.compare_with_earlier()
    }

    pub fn finish(self) -> Result<Audited, Failure> {
        if let Some(index) = self.due() {
            return Err(missing().within(format_args!("entry {index}")));
        }
        if let Some(index) = self.unexplained.first() {
            return Err(without_body(*index));
        }
        if self.tree.root() != self.checkpoint.root {
            return Err(Check::Inclusion.failed("the entries do not add up to the current checkpoint's root"));
        }
        Ok(Audited {
            checkpoint: self.checkpoint,
            earlier: self.earlier,
            actions: self.latest.len(),
            removed: self.removed,
        })
    }

    /// Gives the entry before it of its action, if that has no body. An action's entries are only removed together.
    fn check(&mut self, index: u64, entry: &LogEntry) -> Result<Option<u64>, Failure> {
        if entry.index != index {
            return Err(missing());
        }
        let Some(Base64(bytes)) = &entry.payload else {
            self.unexplained.insert(index);
            return Ok(None);
        };
        if Hash::of_leaf(bytes) != entry.leaf {
            return Err(Check::Inclusion.failed("it does not match its leaf, so it was edited or moved"));
        }
        let log = &self.checkpoint.log;
        let read = Statement::read(bytes, log, index);
        if read.is_err()
            && let Ok(removal) = Statement::read_as(REMOVAL_TYPE, bytes, log, index)
            && let Ok(Removal { entries, .. }) = serde_json::from_str(removal.packet.get())
        {
            self.removed += entries.iter().filter(|entry| self.unexplained.remove(entry)).count() as u64;
            return Ok(None);
        }
        let statement = read?;
        match statement.previous.filter(|previous| self.unexplained.contains(previous)) {
            None => statement.follows(self.latest.insert(statement.action_id.clone(), index)).map(|()| None),
            lost => Ok(lost),
        }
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

fn without_body(index: u64) -> Failure {
    let problem = "its leaf is there, but its body was removed or damaged, and no entry tells of a removal. If an \
                   erasure or retention ran during this audit, run it again";
    Check::History.failed(problem).within(format_args!("entry {index}"))
}

fn missing() -> Failure {
    Check::History.failed("it is missing or out of order")
}
