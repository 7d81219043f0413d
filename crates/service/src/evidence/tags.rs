//! The index of the ledger. Each entry bears a short keyed hash of its action, its task, its runs and its people.
//!
//! Without the signing secret a tag says nothing of its name, so one that lingers in a page after an erasure is harmless.

use runfacts_model::{TraceId, privacy};
use runfacts_store::control::ledger::Tag;
use serde::Deserialize;

use super::Unsealed;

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

    pub fn of(&self, facts: &Unsealed) -> Vec<Tag> {
        let whose = facts.whose();
        let mut tags = vec![self.action(&facts.action_id), self.task(&facts.task_id)];
        tags.extend(whose.runs().iter().copied().chain(whose.named_run()).map(|id| self.run(id)));
        tags.extend(privacy::people_in_json(&facts.packet).map(|person| self.person(person)));
        tags.sort_unstable();
        tags.dedup();
        tags
    }

    /// With 100 million entries, one look-up in ten reads a chunk in vain.
    fn tag(&self, kind: u8, name: &str) -> Tag {
        let hash = blake3::Hasher::new_keyed(&self.0).update(&[kind]).update(name.as_bytes()).finalize();
        Tag::from_le_bytes(*hash.as_bytes().first_chunk().expect("32 bytes"))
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
