//! The audit log's format: a hash chain, and a signed note of its head.
//!
//! What is hashed has an [`alias`] for each person. So a person can be erased, and the chain stays as it is.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Check, Failure, Hash, Note, PublicKey, Signer};

const HEAD: &str = "runfacts audit head v1";

/// The act by which the server says that retention has dropped every entry `through` some number.
pub const TRIMMED: &str = "audit.trimmed";

/// The act by which the server says that an erasure has taken the name behind an `alias`.
pub const ANONYMISED: &str = "audit.anonymised";

/// How an [`alias`] begins.
pub const ALIAS: &str = "person:";

/// Who an entry is by, if nobody asked for its act.
pub const SERVER: &str = "server";

/// It can stand for only this pseudonym, and without the salt nobody can tell which that is.
pub fn alias(pseudonym: &str, salt: &str) -> String {
    format!("{ALIAS}{}", hex::encode(&Sha256::digest(format!("{salt}:{pseudonym}"))[..12]))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "AuditEntry")]
pub struct Entry {
    /// From 1.
    pub number: u64,
    pub time: String,
    pub act: String,
    pub by: String,
    pub details: Value,
    /// For each pseudonym in it, the salt of the alias that is hashed in its place.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub salts: BTreeMap<String, String>,
    pub previous: Hash,
    pub hash: Hash,
}

impl Entry {
    pub fn after(head: Head, time: String, act: &str, by: &str, details: Value) -> Self {
        let (number, previous) = (head.number + 1, head.hash);
        let entry = Self {
            number,
            time,
            act: act.into(),
            by: by.into(),
            details,
            salts: BTreeMap::new(),
            previous,
            hash: previous,
        };
        Self { hash: entry.true_hash(), ..entry }
    }

    /// The SHA-256 of the other members, as RFC 8785 writes them, with aliases for pseudonyms.
    fn true_hash(&self) -> Hash {
        let Self { number, time, act, by, details, previous, .. } = self;
        let members =
            json!({"number": number, "time": time, "act": act, "by": by, "details": details, "previous": previous});
        let mut text = serde_json_canonicalizer::to_string(&members).expect("plain data");
        for (pseudonym, salt) in &self.salts {
            text = text.replace(&json!(pseudonym).to_string(), &json!(alias(pseudonym, salt)).to_string());
        }
        Hash(Sha256::digest(text).into())
    }

    pub fn head(&self) -> Head {
        Head { number: self.number, hash: self.hash }
    }
}

/// The last entry at some time, whose hash depends on every entry before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Head {
    pub number: u64,
    pub hash: Hash,
}

impl Head {
    pub const EMPTY: Self = Self { number: 0, hash: Hash([0; 32]) };

    pub fn sign(self, signer: &Signer) -> Note {
        Note::sign(format!("{HEAD}\n{}\n{self}\n", signer.public().log()), &[signer])
    }

    /// Checks that one of `keys` signed it.
    pub fn open(note: &Note, keys: &[PublicKey]) -> Result<Self, Failure> {
        let head = note.text().strip_prefix(HEAD).and_then(|rest| rest.lines().nth(2)).and_then(Self::parse);
        let head = head.ok_or_else(|| Check::Format.failed("it is not the head of an audit log"))?;
        note.signer(keys).map(|_| head)
    }

    /// Reads `NUMBER:HASH`, with the hash in hex.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, hash) = text.split_once(':')?;
        Some(Self { number: number.parse().ok()?, hash: Hash(hex::FromHex::from_hex(hash).ok()?) })
    }
}

impl std::fmt::Display for Head {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.number, hex::encode(self.hash.0))
    }
}

/// Checks entries as they come, oldest first.
pub struct Chain {
    /// Heads that the log must pass through.
    expected: Vec<Head>,
    /// What the first entry follows.
    start: Option<Head>,
    head: Head,
    trimmed_through: u64,
    /// The first entry by each alias that came without its name.
    nameless: BTreeMap<String, u64>,
    anonymised: HashSet<String>,
}

impl Chain {
    pub fn through(expected: impl IntoIterator<Item = Head>) -> Self {
        let (expected, nameless, anonymised) = (Vec::from_iter(expected), BTreeMap::new(), HashSet::new());
        Self { expected, start: None, head: Head::EMPTY, trimmed_through: 0, nameless, anonymised }
    }

    pub fn push(&mut self, entry: &Entry) -> Result<(), Failure> {
        let number = entry.number;
        let before = Head { number: number.saturating_sub(1), hash: entry.previous };
        if entry.hash != entry.true_hash() {
            return Err(Check::Inclusion.failed(format!("entry {number} was edited")));
        }
        if self.start.is_some() && before != self.head {
            let last = self.head.number;
            return Err(Check::History.failed(format!("entry {number} does not follow entry {last}")));
        }
        for head in [before, entry.head()] {
            if self.expected.iter().any(|expected| expected.number == head.number && *expected != head) {
                let problem = format!("the log up to entry {} is not what it was: it was rewritten", head.number);
                return Err(Check::Consistency.failed(problem));
            }
        }
        if entry.act == TRIMMED && entry.by == SERVER {
            self.trimmed_through = self.trimmed_through.max(entry.details["through"].as_u64().unwrap_or(0));
        }
        if entry.act == ANONYMISED && entry.by == SERVER {
            self.anonymised.extend(entry.details["alias"].as_str().map(String::from));
        }
        if entry.by.starts_with(ALIAS) {
            self.nameless.entry(entry.by.clone()).or_insert(number);
        }
        self.start.get_or_insert(before);
        self.head = entry.head();
        Ok(())
    }

    /// How many entries came before the first one that was pushed.
    pub fn dropped(&self) -> u64 {
        self.start.map_or(0, |start| start.number)
    }

    pub fn finish(&self) -> Result<Head, Failure> {
        if self.dropped() > self.trimmed_through {
            let (from, to) = (self.trimmed_through + 1, self.dropped());
            return Err(Check::History.failed(format!("entries {from} to {to} are gone, and not by retention")));
        }
        if let Some((_, number)) = self.nameless.iter().find(|(alias, _)| !self.anonymised.contains(*alias)) {
            return Err(Check::History.failed(format!("entry {number} has lost its author, and not by an erasure")));
        }
        match self.expected.iter().map(|head| head.number).max().filter(|number| *number > self.head.number) {
            Some(then) => {
                let now = self.head.number;
                Err(Check::Consistency.failed(format!("the log was cut: it reached entry {then}, and ends at {now}")))
            }
            None => Ok(self.head),
        }
    }
}
