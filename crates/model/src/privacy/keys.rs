//! Keyed stand-ins for values that may not be kept.

use std::sync::Arc;

use foldhash::HashMap;
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use crate::field::Class;
use crate::id::Tenant;

/// 96 bits: no two of a trillion values are likely to collide.
const STAND_IN_BYTES: usize = 12;
pub(super) const STAND_IN_LENGTH: usize = 2 + 2 * STAND_IN_BYTES;

/// Frameworks' own tools, whose names read like sentences.
const BUILT_IN_NAMES: &[&str] = &[
    "Delegate work to coworker",
    "Ask question to coworker",
    "Search the internet",
    "Search the internet with Serper",
];

/// Labels that are kept although they fail the rule, by their SHA-256.
type Vouched = Arc<HashMap<[u8; 32], SmolStr>>;

/// The installation's secret, from which each tenant's key is derived.
#[derive(Clone)]
pub struct PseudonymKey([u8; 32], Vouched);

impl PseudonymKey {
    pub fn new(secret: [u8; 32]) -> Self {
        Self::vouching_for(secret, [])
    }

    /// `names` are labels that the operator wrote down, and so are no one's content.
    pub fn vouching_for<'n>(secret: [u8; 32], names: impl IntoIterator<Item = &'n str>) -> Self {
        let names = names.into_iter().chain(BUILT_IN_NAMES.iter().copied());
        Self(secret, Arc::new(names.map(|name| (Sha256::digest(name).into(), name.into())).collect()))
    }

    pub fn for_tenant(&self, tenant: Tenant) -> TenantKey {
        let secret = *blake3::keyed_hash(&self.0, &tenant.0.to_le_bytes()).as_bytes();
        TenantKey { secret, vouched: self.1.clone(), keeps_stand_ins: false }
    }

    /// A key for one purpose. It does not follow from the tenant's key, which the tenant's relays have too.
    pub fn for_server(&self, purpose: &str, tenant: Tenant) -> [u8; 32] {
        blake3::derive_key(purpose, &[&self.0[..], &tenant.0.to_le_bytes()[..]].concat())
    }
}

/// Makes one tenant's pseudonyms and digests, which mean nothing in another tenant.
#[derive(Clone)]
pub struct TenantKey {
    secret: [u8; 32],
    vouched: Vouched,
    /// The sender is a relay that has this key, and has made the stand-ins already.
    pub(crate) keeps_stand_ins: bool,
}

/// A letter for the class, an underscore and hex digits.
pub struct StandIn([u8; 2 + 2 * STAND_IN_BYTES]);

impl StandIn {
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("ASCII")
    }
}

/// Whether a text has the form of a [`StandIn`].
pub fn is_stand_in(text: &str) -> bool {
    as_stand_in(text.as_bytes()).is_some()
}

fn as_stand_in(text: &[u8]) -> Option<StandIn> {
    let made @ [b'p' | b'd' | b'h', b'_', ..] = <[u8; 2 + 2 * STAND_IN_BYTES]>::try_from(text).ok()? else {
        return None;
    };
    made[2..].iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')).then_some(StandIn(made))
}

/// The SHA-256 that an SDK's source filter sent in place of a value. Stand-ins are made from this hash, so that
/// searches, joins and erasure find the value however it came.
pub fn hashed_at_source(text: &[u8]) -> Option<[u8; 32]> {
    hex::FromHex::from_hex(text.strip_prefix(b"#sha256:")?).ok()
}

fn plain_hash(text: &[u8]) -> [u8; 32] {
    hashed_at_source(text).unwrap_or_else(|| Sha256::digest(text).into())
}

impl TenantKey {
    /// The name that a label which failed its rule is kept as, if it is vouched for.
    pub fn vouched(&self, class: Class, text: &[u8]) -> Option<&SmolStr> {
        (class == Class::Label).then(|| self.vouched.get(&plain_hash(text))).flatten()
    }

    pub fn from_secret(secret: [u8; 32]) -> Self {
        Self { secret, vouched: PseudonymKey::new(secret).1, keeps_stand_ins: false }
    }

    /// For the tenant's relays.
    pub fn secret(&self) -> [u8; 32] {
        self.secret
    }

    /// `p_…` for a person, `d_…` for a digest, and `h_…` for a value that failed its class's rule.
    pub fn stand_in(&self, class: Class, text: &[u8]) -> StandIn {
        if self.keeps_stand_ins
            && let Some(made) = as_stand_in(text)
        {
            return made;
        }

        match class {
            Class::Person => self.hash(b'p', &plain_hash(text)),
            Class::Digest
                if text.len() == 64
                    && text.iter().fold(true, |all, byte| all & !byte.is_ascii_uppercase() & (*byte != b':')) =>
            {
                self.hash(b'd', text)
            }
            Class::Digest => {
                let lower = text.to_ascii_lowercase();
                self.hash(b'd', lower.strip_prefix(b"sha256:").unwrap_or(&lower))
            }
            _ => self.hash(b'h', &plain_hash(text)),
        }
    }

    fn hash(&self, letter: u8, text: &[u8]) -> StandIn {
        // One key for each letter, so that a hashed id cannot be matched to a person's pseudonym.
        let mut key = self.secret;
        key[0] ^= letter;
        let mut stand_in = [b'_'; 2 + 2 * STAND_IN_BYTES];
        stand_in[0] = letter;
        let hash = blake3::keyed_hash(&key, text);
        hex::encode_to_slice(&hash.as_bytes()[..STAND_IN_BYTES], &mut stand_in[2..]).expect("two digits a byte");
        StandIn(stand_in)
    }
}
