//! The DSSE envelope, version 1.

use serde::{Deserialize, Serialize};

use crate::{Base64, Check, Failure, PublicKey, Signer};

pub const IN_TOTO: &str = "application/vnd.in-toto+json";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    pub payload: Base64,
    pub payload_type: String,
    pub signatures: Vec<Signature>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Signature {
    /// An unauthenticated hint, which verification ignores.
    #[serde(default)]
    pub keyid: String,
    pub sig: Base64,
}

impl Envelope {
    pub fn sign(statement: Vec<u8>, signer: &Signer) -> Self {
        let sig = Base64(signer.sign(&pre_authentication_encoding(IN_TOTO, &statement)));
        let signatures = vec![Signature { keyid: signer.public().label(), sig }];
        Self { payload: Base64(statement), payload_type: IN_TOTO.into(), signatures }
    }

    /// The statement, if `key` signed it.
    pub fn open(&self, key: &PublicKey) -> Result<&[u8], Failure> {
        let message = pre_authentication_encoding(&self.payload_type, &self.payload.0);
        if !self.signatures.iter().any(|signature| key.has_signed(&message, &signature.sig.0)) {
            return Err(Check::Signature.failed("its signature does not match: it was changed after it was signed"));
        }
        if self.payload_type != IN_TOTO {
            return Err(Check::Format.failed("its payload is not an in-toto statement"));
        }
        Ok(&self.payload.0)
    }
}

fn pre_authentication_encoding(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_specifications_example_encodes_as_it_says() {
        let encoded = super::pre_authentication_encoding("http://example.com/HelloWorld", b"hello world");
        assert_eq!(encoded, b"DSSEv1 29 http://example.com/HelloWorld 11 hello world");
    }
}
