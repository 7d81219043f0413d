//! The report of an erasure: a signed note whose second line is a JSON object.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rotation::Keyring;
use crate::{Check, Failure, Note, PublicKey, Signer};

const FIRST_LINE: &str = "runfacts erasure report v1\n";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Report {
    pub note: Note,
    /// They lead from any earlier key of the log to the one that signed.
    pub handovers: Vec<Note>,
}

impl Report {
    pub fn sign(says: &Value, signer: &Signer, handovers: Vec<Note>) -> Self {
        Self { note: Note::sign(format!("{FIRST_LINE}{says}\n"), &[signer]), handovers }
    }

    /// What it says, if `key` or a successor of it signed that.
    pub fn verify(&self, key: &PublicKey) -> Result<Value, Failure> {
        self.note
            .signer(Keyring::new(key, &self.handovers).current())
            .map_err(|failure| failure.within("the report"))?;
        let says = self.note.text().strip_prefix(FIRST_LINE).and_then(|json| serde_json::from_str(json).ok());
        says.ok_or_else(|| Check::Format.failed("it is signed, but is not the report of an erasure"))
    }
}
