//! Ed25519 keys, named after their log as C2SP signed notes name them.

use std::fmt;
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer as _, SigningKey, VerifyingKey};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};

use crate::{Check, Failure, encoding};

/// The signature type of Ed25519 in a signed note.
const ED25519: u8 = 1;

/// In text, a note verifier key: `log+id+base64(0x01 || key)`.
#[derive(Debug, Clone, PartialEq, Eq, schemars::JsonSchema)]
#[schemars(with = "String")]
pub struct PublicKey {
    log: String,
    id: [u8; 4],
    key: VerifyingKey,
}

impl PublicKey {
    fn new(log: &str, key: VerifyingKey) -> Self {
        let hash = Sha256::new().chain_update(log).chain_update([b'\n', ED25519]).chain_update(key).finalize();
        Self { log: log.into(), id: [hash[0], hash[1], hash[2], hash[3]], key }
    }

    /// The name of the log that it signs for.
    pub fn log(&self) -> &str {
        &self.log
    }

    pub(crate) fn id(&self) -> [u8; 4] {
        self.id
    }

    /// `log+id`: enough to tell it from others, not to verify with.
    pub fn label(&self) -> String {
        label(&self.log, &self.id)
    }

    pub(crate) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature).is_ok_and(|signature| self.key.verify_strict(message, &signature).is_ok())
    }
}

pub(crate) fn label(log: &str, id: &[u8]) -> String {
    format!("{log}+{}", hex::encode(id))
}

pub(crate) fn is_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c == '+' || c.is_whitespace() || c.is_control())
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}", self.label(), encoding::encode([&[ED25519], &self.key.as_bytes()[..]].concat()))
    }
}

impl Serialize for PublicKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for PublicKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl FromStr for PublicKey {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        let parse = || {
            let (log, rest) = text.trim().split_once('+').filter(|(log, _)| is_name(log))?;
            let (id, key) = rest.split_once('+')?;
            let key = VerifyingKey::try_from(encoding::decode(key)?.strip_prefix(&[ED25519])?).ok()?;
            Some(Self::new(log, key)).filter(|key| hex::encode(key.id).eq_ignore_ascii_case(id))
        };
        let advice = "the public key is incomplete or mistyped. It is the one line that `runfacts evidence key` prints";
        parse().ok_or_else(|| Check::Format.failed(advice))
    }
}

pub struct Signer {
    secret: SigningKey,
    public: PublicKey,
}

impl Signer {
    /// `log` has no spaces and no `+`.
    pub fn new(log: &str, secret: &[u8; 32]) -> Self {
        debug_assert!(is_name(log));
        let secret = SigningKey::from_bytes(secret);
        Self { public: PublicKey::new(log, secret.verifying_key()), secret }
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }

    pub(crate) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.secret.sign(message).to_bytes().into()
    }
}
