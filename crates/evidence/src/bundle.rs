//! The bundle: the whole history of some actions, with all that is needed to verify it but the public key.
//!
//! Whatever is signed or hashed is a string in it, so the JSON may be reformatted freely.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::checkpoint::Consistency;
use crate::dsse::Envelope;
use crate::rotation::Keyring;
use crate::statement::Statement;
use crate::{Check, Checkpoint, Failure, Hash, Note, PublicKey, Signer, merkle};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Bundle {
    pub format: Format,
    pub checkpoint: Note,
    /// Oldest first. They let an earlier key verify this bundle.
    pub handovers: Vec<Note>,
    pub actions: Vec<History>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub enum Format {
    #[serde(rename = "runfacts/bundle/v1")]
    V1,
}

/// Every entry of one action, oldest first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct History {
    pub entries: Vec<Proven>,
    /// The log's word that the last entry was the action's latest. Proofs alone would let a holder drop a reversal.
    pub latest: Note,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Proven {
    pub index: u64,
    pub envelope: Envelope,
    /// The inclusion proof, from the leaf up to the checkpoint's root.
    pub proof: Vec<Hash>,
}

/// What a bundle proves.
#[derive(Debug, Serialize)]
pub struct Verified {
    pub checkpoint: Checkpoint,
    /// The checkpoint of the consistency proof, if one was given.
    pub continued_by: Option<Checkpoint>,
    pub actions: Vec<VerifiedAction>,
}

#[derive(Debug, Serialize)]
pub struct VerifiedAction {
    pub action_id: String,
    pub entries: Vec<VerifiedEntry>,
}

#[derive(Debug, Serialize)]
pub struct VerifiedEntry {
    pub index: u64,
    pub sealed: String,
    pub packet: Box<RawValue>,
}

fn latest_text(checkpoint: &Checkpoint, index: u64) -> String {
    format!("runfacts latest entry v1\n{}\n{}\n{}\n{index}\n", checkpoint.log, checkpoint.size, checkpoint.root)
}

impl History {
    /// `entries` are all that the action has under `checkpoint`, and there is at least one.
    pub fn sign(entries: Vec<Proven>, checkpoint: &Checkpoint, signer: &Signer) -> Self {
        let last = entries.last().expect("an action has an entry").index;
        Self { entries, latest: Note::sign(latest_text(checkpoint, last), &[signer]) }
    }

    fn verify(&self, checkpoint: &Checkpoint, key: &PublicKey) -> Result<VerifiedAction, Failure> {
        let mut action = VerifiedAction { action_id: String::new(), entries: Vec::new() };
        for entry in &self.entries {
            let within = |failure: Failure| failure.within(format_args!("entry {}", entry.index));
            let statement = entry.verify(checkpoint, key).map_err(within)?;
            statement.follows(action.entries.last().map(|previous| previous.index)).map_err(within)?;
            if !action.entries.is_empty() && action.action_id != statement.action_id {
                return Err(within(Check::History.failed("it follows an entry of another action")));
            }
            action.action_id = statement.action_id;
            action.entries.push(VerifiedEntry {
                index: entry.index,
                sealed: statement.sealed,
                packet: statement.packet,
            });
        }
        let last = action.entries.last().ok_or_else(|| Check::History.failed("an action has no entries"))?.index;
        let place = format!("action {}", action.action_id);
        let signed = self.latest.signer(std::slice::from_ref(key));
        signed.map_err(|failure| failure.within("the note of its latest entry").within(&place))?;
        if self.latest.text() != latest_text(checkpoint, last) {
            let cut = format!("entry {last} is not the latest that the log signed for, so later ones are missing");
            return Err(Check::History.failed(cut).within(place));
        }
        Ok(action)
    }
}

impl Proven {
    fn verify(&self, checkpoint: &Checkpoint, key: &PublicKey) -> Result<Statement, Failure> {
        let bytes = self.envelope.open(key)?;
        if !merkle::verify_inclusion(Hash::of_leaf(bytes), self.index, checkpoint.size, checkpoint.root, &self.proof) {
            return Err(Check::Inclusion.failed("its inclusion proof does not lead to the checkpoint's root"));
        }
        Statement::read(bytes, &checkpoint.log, self.index)
    }
}

impl Bundle {
    pub fn from_json(json: &str) -> Result<Self, Failure> {
        serde_json::from_str(json)
            .map_err(|error| Check::Format.failed(format!("it is not an evidence bundle: {error}")))
    }

    /// Verifies everything in it against `key`, which is the key that signed it or an earlier key of its log. With a
    /// proof that the log continues the bundle's checkpoint, `key` may be a later one too.
    pub fn verify(&self, key: &PublicKey, consistency: Option<&Consistency>) -> Result<Verified, Failure> {
        let keyring = Keyring::new(key, consistency.map_or(&self.handovers, |later| &later.handovers));
        let keys = if consistency.is_some() { keyring.all() } else { keyring.current() };
        let (checkpoint, signer) = Checkpoint::open(&self.checkpoint, keys).map_err(|failure| {
            let same_log = Checkpoint::read_unverified(&self.checkpoint).is_ok_and(|claim| claim.log == key.log());
            let advice = if same_log && failure.check == Check::Key { ROTATED } else { "" };
            failure.check.failed(format!("the checkpoint: {failure}{advice}"))
        })?;
        let continued_by = consistency.map(|later| later.verify(&checkpoint, &keyring)).transpose()?;

        let actions = self.actions.iter().map(|history| history.verify(&checkpoint, signer));
        let actions = actions.collect::<Result<Vec<_>, _>>()?;
        if actions.is_empty() {
            return Err(Check::History.failed("the bundle holds no actions"));
        }
        let mut seen = HashSet::new();
        if let Some(twice) = actions.iter().find(|action| !seen.insert(&action.action_id)) {
            return Err(Check::History.failed(format!("action {} is in the bundle twice", twice.action_id)));
        }
        Ok(Verified { checkpoint, continued_by, actions })
    }
}

const ROTATED: &str = ". If the key was rotated since the export, give the earlier key, or add a consistency proof";
