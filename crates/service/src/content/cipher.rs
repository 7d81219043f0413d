//! Each grant's random key, and what it encrypts: XChaCha20-Poly1305, with a random nonce before each ciphertext.

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use runfacts_model::privacy::PseudonymKey;
use runfacts_model::{Tenant, TraceId};
use zeroize::Zeroizing;

use crate::{Error, Result};

const NONCE_BYTES: usize = 24;

/// Wiped from memory when dropped.
pub struct GrantKey(Zeroizing<[u8; 32]>);

impl GrantKey {
    pub fn random() -> Result<Self> {
        random().map(|key| Self(Zeroizing::new(key)))
    }

    /// As it is stored: encrypted under the installation's secret, so that a copy of the database alone opens nothing.
    pub fn wrapped(&self, secret: &PseudonymKey, tenant: Tenant, grant: u64) -> Result<Vec<u8>> {
        encrypt(&wrapping_key(secret, tenant), &grant.to_le_bytes(), &*self.0)
    }

    pub fn unwrapped(secret: &PseudonymKey, tenant: Tenant, grant: u64, wrapped: &[u8]) -> Option<Self> {
        let key = Zeroizing::new(decrypt(&wrapping_key(secret, tenant), &grant.to_le_bytes(), wrapped)?);
        Some(Self(Zeroizing::new(key[..].try_into().ok()?)))
    }

    /// The same for a value and its resend, and no help in guessing either once the key is gone.
    pub fn identify(&self, value: &[u8]) -> [u8; 16] {
        let key = Zeroizing::new(blake3::derive_key("runfacts 2027-01 content id", &*self.0));
        *blake3::keyed_hash(&key, value).as_bytes().first_chunk().expect("32 bytes")
    }

    /// It opens only as part of the same run.
    pub fn seal(&self, run: TraceId, value: &[u8]) -> Result<Vec<u8>> {
        encrypt(&self.0, &run.0, value)
    }

    pub fn open(&self, run: TraceId, sealed: &[u8]) -> Option<Vec<u8>> {
        decrypt(&self.0, &run.0, sealed)
    }
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| Error::Internal(error.to_string()))?;
    Ok(bytes)
}

fn wrapping_key(secret: &PseudonymKey, tenant: Tenant) -> Zeroizing<[u8; 32]> {
    Zeroizing::new(secret.for_server("runfacts 2027-01 content key wrapping", tenant))
}

fn encrypt(key: &[u8; 32], aad: &[u8], msg: &[u8]) -> Result<Vec<u8>> {
    let nonce = random::<NONCE_BYTES>()?;
    let sealed = XChaCha20Poly1305::new(&(*key).into()).encrypt(&nonce.into(), Payload { msg, aad });
    Ok([&nonce[..], &sealed.map_err(|_| Error::Internal("a value could not be encrypted".into()))?].concat())
}

fn decrypt(key: &[u8; 32], aad: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
    let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>()?;
    XChaCha20Poly1305::new(&(*key).into()).decrypt(&(*nonce).into(), Payload { msg, aad }).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_key_opens_only_for_its_installation_tenant_and_grant() {
        let (secret, tenant) = (PseudonymKey::new([7; 32]), Tenant(1));
        let wrapped = GrantKey::random().unwrap().wrapped(&secret, tenant, 1).unwrap();
        let opens =
            |secret: &PseudonymKey, tenant, grant| GrantKey::unwrapped(secret, tenant, grant, &wrapped).is_some();
        let of_relays = PseudonymKey::new(secret.for_tenant(tenant).secret());
        assert!(opens(&secret, tenant, 1));
        assert!(!opens(&secret, Tenant(2), 1) && !opens(&secret, tenant, 2) && !opens(&of_relays, tenant, 1));
    }
}
