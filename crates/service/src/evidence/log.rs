//! One tenant's log as it stood at some size. Entries appended later are out of its sight.

use foldhash::HashMap;
use runfacts_evidence::merkle::{self, Node, Tree};
use runfacts_evidence::{Checkpoint, Hash};
use runfacts_model::Tenant;
use runfacts_store::control::Control;
use runfacts_store::control::ledger::{Chunk, LogHead, Tag};

use super::chunk::{self, Body};
use super::tags::{self, Tags};
use super::{Error, Ledger, Result};

pub struct Log<'s> {
    store: &'s dyn Control,
    tenant: Tenant,
    pub head: LogHead,
    pub tags: Tags,
    nodes: HashMap<Node, Hash>,
    /// The chunk that was read last, so entries are best read in order.
    chunk: Option<Chunk>,
    /// Its bodies, once they have been asked for.
    bodies: Vec<Option<Body>>,
}

impl<'s> Log<'s> {
    pub fn new(ledger: &'s Ledger, tenant: Tenant, head: LogHead) -> Self {
        Self {
            store: &*ledger.store,
            tenant,
            head,
            tags: ledger.tags,
            nodes: HashMap::default(),
            chunk: None,
            bodies: Vec::new(),
        }
    }

    /// Goes back to a size that the log has had.
    pub fn rewind(&mut self, size: u64) -> Result<()> {
        if size > self.head.size {
            return Err(Error::BeyondEnd(self.head.size));
        }
        self.head.size = size;
        Ok(())
    }

    pub fn checkpoint(&mut self) -> Result<Checkpoint> {
        Ok(Checkpoint { log: self.head.name.clone(), size: self.head.size, root: self.root(self.head.size)? })
    }

    /// The entries that bear any of the tags, in the order of the log.
    pub fn tagged(&self, tags: impl IntoIterator<Item = Tag>) -> Result<Vec<u64>> {
        const ASKED_AT_ONCE: usize = 50_000;
        let mut filings = tags.into_iter().flat_map(|tag| tags::filings(tag, self.head.size)).peekable();
        let mut entries = Vec::new();
        while filings.peek().is_some() {
            entries.extend(self.filed_under(filings.by_ref().take(ASKED_AT_ONCE))?.into_iter().map(|(_, index)| index));
        }
        entries.sort_unstable();
        entries.dedup();
        Ok(entries)
    }

    /// The same for the tags of some actions.
    pub fn of_actions<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> Result<Vec<u64>> {
        let mut entries = self.filed_under(ids.into_iter().map(|id| self.tags.action(id)))?;
        // Another of an entry's tags may equal one of these.
        entries.dedup_by_key(|(_, index)| *index);
        Ok(entries.into_iter().map(|(_, index)| index).collect())
    }

    /// The same for tags as they are stored, which an action's is. Each entry comes with its tag.
    pub fn filed_under(&self, tags: impl IntoIterator<Item = Tag>) -> Result<Vec<(Tag, u64)>> {
        let mut entries = self.store.tagged_entries(self.tenant, &tags.into_iter().collect::<Vec<_>>())?;
        entries.retain(|(_, index)| *index < self.head.size);
        Ok(entries)
    }

    pub fn leaf(&mut self, index: u64) -> Result<Hash> {
        self.chunk_of(index)?.leaves.get(place(index)).copied().ok_or(Error::Damaged(index))
    }

    /// `None` if it was erased.
    pub fn body(&mut self, index: u64) -> Result<Option<&Body>> {
        self.chunk_of(index)?;
        if let Some(chunk) = self.chunk.as_ref().filter(|_| self.bodies.is_empty()) {
            self.bodies = chunk::decode(&chunk.bodies).ok_or(Error::Damaged(index))?;
        }
        self.bodies.get(place(index)).map(Option::as_ref).ok_or(Error::Damaged(index))
    }

    pub fn chunk_of(&mut self, index: u64) -> Result<&Chunk> {
        let number = index / chunk::ENTRIES;
        if self.chunk.as_ref().is_none_or(|chunk| chunk.number != number) {
            self.chunk = self.store.log_chunk(self.tenant, number)?;
            self.bodies.clear();
        }
        self.chunk.as_ref().ok_or(Error::Damaged(index))
    }
}

impl Tree for Log<'_> {
    type Error = Error;

    fn node(&mut self, node: Node) -> Result<Hash> {
        if let Some(hash) = self.nodes.get(&node) {
            return Ok(*hash);
        }
        let first = node.leaves().start;
        let hash = match node.level < chunk::LEVEL {
            true => {
                self.chunk_of(first)?.leaves.get(place(first)..place(first) + (1 << node.level)).map(merkle::root_of)
            }
            false => self.store.log_node(self.tenant, node)?,
        };
        Ok(*self.nodes.entry(node).or_insert(hash.ok_or(Error::Damaged(first))?))
    }
}

fn place(index: u64) -> usize {
    (index % chunk::ENTRIES) as usize
}
