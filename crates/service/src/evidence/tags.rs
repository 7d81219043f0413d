//! The index of the ledger. Each entry bears a short keyed hash of its action, its task, its runs and its people.
//!
//! Without the signing secret a tag says nothing of its name, so one that lingers in a page after an erasure is harmless.
//!
//! Tags are random, so in one large index each new one would rewrite a page of its own. Only an action's must be found
//! at every sealing. The others are filed by the stretch of the log that they are in, and are looked for in each.

use runfacts_model::{TraceId, privacy};
use runfacts_store::control::ledger::Tag;
use serde::Deserialize;

use super::Unsealed;

/// The entries in a stretch.
const STRETCH: u64 = 8192;

/// What is stored for a tag of the entry at `index`.
fn filed(tag: Tag, index: u64) -> Tag {
    tag + (((index / STRETCH) as Tag) << i32::BITS)
}

/// All that may be stored for a tag in a log of this size.
pub fn filings(tag: Tag, size: u64) -> impl Iterator<Item = Tag> {
    (0..size).step_by(STRETCH as usize).map(move |index| filed(tag, index))
}

#[derive(Clone, Copy)]
pub struct Tags([u8; 32]);

impl Tags {
    pub fn new(signing_secret: &[u8; 32]) -> Self {
        Self(blake3::derive_key("runfacts 2027-01 ledger tag", signing_secret))
    }

    pub fn action(&self, id: &str) -> Tag {
        self.tag(b'a', id)
    }

    pub fn task(&self, id: &str) -> Tag {
        self.tag(b't', id)
    }

    /// A run that is its own task needs only one tag.
    pub fn run(&self, id: TraceId) -> Tag {
        self.task(&id.to_string())
    }

    pub fn person(&self, pseudonym: &str) -> Tag {
        self.tag(b'p', pseudonym)
    }

    /// What is stored for the entry at `index`.
    pub fn of(&self, facts: &Unsealed, index: u64) -> Vec<Tag> {
        let whose = facts.whose();
        let runs = whose.runs().iter().copied().chain(whose.named_run()).map(|id| self.run(id));
        let people = privacy::people_in_json(&facts.packet).map(|person| self.person(person));
        let others = runs.chain(people).chain([self.task(&facts.task_id)]).map(|tag| filed(tag, index));
        let mut tags: Vec<Tag> = others.chain([self.action(&facts.action_id)]).collect();
        tags.sort_unstable();
        tags.dedup();
        tags
    }

    /// With 100 million entries, one look-up in ten reads a chunk in vain.
    fn tag(&self, kind: u8, name: &str) -> Tag {
        let hash = blake3::Hasher::new_keyed(&self.0).update(&[kind]).update(name.as_bytes()).finalize();
        i32::from_le_bytes(*hash.as_bytes().first_chunk().expect("32 bytes")).into()
    }
}

/// What a packet says of whose it is.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Whose {
    runs: Fact<Vec<TraceId>>,
    run_id: Fact<Option<String>>,
    principal: Fact<Option<String>>,
}

#[derive(Default, Deserialize)]
struct Fact<T> {
    value: T,
}

impl Whose {
    pub fn runs(&self) -> &[TraceId] {
        &self.runs.value
    }

    /// The id that the application's own `run_id` maps to.
    pub fn named_run(&self) -> Option<TraceId> {
        self.run_id.value.as_deref().map(TraceId::from_name)
    }

    pub fn principal(&self) -> Option<&str> {
        self.principal.value.as_deref()
    }
}

impl Unsealed {
    pub(crate) fn whose(&self) -> Whose {
        serde_json::from_str(&self.packet).unwrap_or_default()
    }
}
