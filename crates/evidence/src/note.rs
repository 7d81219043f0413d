//! Signed notes (c2sp.org/signed-note): text, an empty line, and a line for each signature.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Check, Failure, PublicKey, Signer, encoding, key};

/// The specification asks for a limit, of at least 16.
const MAX_SIGNATURES: usize = 100;

/// A note that is well formed. Its text means nothing until [`Note::signer`] has accepted it.
#[derive(Debug, Clone, PartialEq, Eq, schemars::JsonSchema)]
#[schemars(with = "String")]
pub struct Note {
    text: String,
    signatures: Vec<Signature>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Signature {
    name: String,
    key_id: [u8; 4],
    bytes: Vec<u8>,
}

impl Note {
    /// `text` ends with a newline.
    pub(crate) fn sign(text: String, signers: &[&Signer]) -> Self {
        let sign = |signer: &&Signer| {
            let key = signer.public();
            Signature { name: key.log().into(), key_id: key.id(), bytes: signer.sign(text.as_bytes()) }
        };
        Self { signatures: signers.iter().map(sign).collect(), text }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The one of `keys` that signed it. Signatures by other keys are ignored, and a bad one by these is fatal.
    pub fn signer<'k>(&self, keys: &'k [PublicKey]) -> Result<&'k PublicKey, Failure> {
        let mut signer = None;
        for signature in &self.signatures {
            for key in keys.iter().filter(|key| key.log() == signature.name && key.id() == signature.key_id) {
                if !key.has_signed(self.text.as_bytes(), &signature.bytes) {
                    return Err(Check::Signature.failed("it was changed after it was signed"));
                }
                signer = Some(key);
            }
        }
        signer.ok_or_else(|| {
            let Signature { name, key_id, .. } = &self.signatures[0];
            Check::Key.failed(format!("it is signed by {}, not by the given key", key::label(name, key_id)))
        })
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.text)?;
        self.signatures.iter().try_for_each(|Signature { name, key_id, bytes }| {
            writeln!(f, "— {name} {}", encoding::encode([&key_id[..], bytes].concat()))
        })
    }
}

impl FromStr for Note {
    type Err = Failure;

    fn from_str(note: &str) -> Result<Self, Failure> {
        let signature = |line: &str| {
            let (name, encoded) = line.strip_prefix("— ")?.split_once(' ').filter(|(name, _)| key::is_name(name))?;
            let decoded = encoding::decode(encoded)?;
            let (key_id, bytes) = decoded.split_first_chunk()?;
            Some(Signature { name: name.into(), key_id: *key_id, bytes: bytes.into() })
        };
        let parse = || {
            let (text, lines) = note.rsplit_once("\n\n")?;
            let signatures = lines.strip_suffix('\n')?.split('\n').map(signature).collect::<Option<Vec<_>>>()?;
            let is_valid = signatures.len() <= MAX_SIGNATURES && !text.contains(|c| c < ' ' && c != '\n');
            is_valid.then(|| Self { text: format!("{text}\n"), signatures })
        };
        let expected = "expected a signed note: text, an empty line, and a signature on a line that begins with —";
        parse().ok_or_else(|| Check::Format.failed(expected))
    }
}

impl Serialize for Note {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Note {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
