//! An entry of the log: an in-toto Statement v1 whose subject is an action and whose predicate is its packet.
//!
//! The leaf is the hash of these bytes, without any signature. The ledger stores the parts and writes the statement
//! again for each export, so what [`Entry::statement`] writes for this predicate type can never change.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::{Check, Failure};

pub const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
pub const PREDICATE_TYPE: &str = "urn:runfacts:action:v1";
pub const REMOVAL_TYPE: &str = "urn:runfacts:removal:v1";

/// The predicate of an entry that tells of other entries' removal. Their leaves stay.
#[derive(Debug, Serialize, Deserialize)]
pub struct Removal {
    /// `retention`, or `erasure` and its id.
    pub cause: String,
    pub entries: Vec<u64>,
    /// How many of their actions begin anew in the entries that follow this one.
    pub resealed: u64,
}

/// Random bytes, so that no one can test guesses against a leaf: a neighbour's in a proof, or an erased one.
pub type Salt = [u8; 16];

/// The parts of a statement.
#[derive(Debug, Clone, Copy)]
pub struct Entry<'a> {
    pub log: &'a str,
    /// Its position in the log, from 0.
    pub index: u64,
    /// The position of the action's entry before this one.
    pub previous: Option<u64>,
    /// When it was appended, in RFC 3339.
    pub sealed: &'a str,
    pub salt: &'a Salt,
    /// Empty for a removal.
    pub action_id: &'a str,
    /// A JSON object.
    pub packet: &'a str,
}

impl Entry<'_> {
    pub fn statement(&self) -> Vec<u8> {
        let Self { index, packet, .. } = self;
        let (subject, kind) =
            if self.action_id.is_empty() { ("removal", REMOVAL_TYPE) } else { (self.action_id, PREDICATE_TYPE) };
        let [name, log, sealed] = [subject, self.log, self.sealed].map(Value::from);
        let (digest, salt) = (hex::encode(Sha256::digest(subject)), hex::encode(self.salt));
        let previous = Value::from(self.previous);
        let head = format!(
            "{{\"_type\":\"{STATEMENT_TYPE}\",\"subject\":[{{\"name\":{name},\"digest\":{{\"sha256\":\"{digest}\"}},\
             \"annotations\":{{\"log\":{log},\"index\":{index},\"previous\":{previous},\"sealed\":{sealed},\
             \"salt\":\"{salt}\"}}}}],\"predicateType\":\"{kind}\",\"predicate\":"
        );
        [head.as_bytes(), packet.as_bytes(), b"}"].concat()
    }
}

/// What a verifier needs of a statement.
#[derive(Debug)]
pub struct Statement {
    pub action_id: String,
    pub previous: Option<u64>,
    pub sealed: String,
    pub packet: Box<RawValue>,
}

impl Statement {
    /// Reads the statement that stands at `index` in `log`, and checks that it says so itself.
    pub fn read(bytes: &[u8], log: &str, index: u64) -> Result<Self, Failure> {
        Self::read_as(PREDICATE_TYPE, bytes, log, index)
    }

    pub(crate) fn read_as(kind: &str, bytes: &[u8], log: &str, index: u64) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Whole {
            #[serde(rename = "_type")]
            kind: String,
            subject: [Subject; 1],
            predicate_type: String,
            predicate: Box<RawValue>,
        }
        #[derive(Deserialize)]
        struct Subject {
            name: String,
            annotations: Place,
        }
        #[derive(Deserialize)]
        struct Place {
            log: String,
            index: u64,
            previous: Option<u64>,
            sealed: String,
        }

        let whole = serde_json::from_slice::<Whole>(bytes).ok();
        let whole = whole.filter(|whole| whole.kind == STATEMENT_TYPE && whole.predicate_type == kind);
        let whole = whole.ok_or_else(|| Check::Format.failed(format!("it is not a statement of {kind}")))?;
        let [Subject { name, annotations: place }] = whole.subject;
        if place.log != log {
            return Err(Check::Inclusion.failed("it was sealed in another log"));
        }
        if place.index != index {
            let moved = format!("it was sealed as entry {}, so entries were removed or reordered", place.index);
            return Err(Check::History.failed(moved));
        }
        Ok(Self { action_id: name, previous: place.previous, sealed: place.sealed, packet: whole.predicate })
    }

    /// Fails unless it points to `previous`, the last entry of its action that the verifier has seen.
    pub(crate) fn follows(&self, previous: Option<u64>) -> Result<(), Failure> {
        match (self.previous, previous) {
            (claimed, seen) if claimed == seen => Ok(()),
            (Some(claimed), _) => Err(format!("it follows entry {claimed}, which is missing or out of order")),
            (None, _) => Err("it claims to be its action's first entry, and is not".into()),
        }
        .map_err(|message| Check::History.failed(message))
    }
}
