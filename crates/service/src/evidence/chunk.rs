//! The stored form of entries. Packets are much alike, so 64 neighbours are compressed together.
//!
//! ```text
//! chunk: version (1 byte), count (1 byte), a salt for each entry (16 bytes), length of the frame (u32, little-endian),
//!        a zstd frame of the text without its hex ids, those ids
//! text:  for each entry a line of JSON, [action_id, task_id, time, sealed, previous, length], then its packet
//! ```
//!
//! An erased entry has a salt of zeros and the line `null`. Leaves are stored beside all this, so erasure does not
//! touch the tree.
//!
//! Each writing of a chunk is encrypted with ChaCha20-Poly1305 under a new random key. The key is stored openly, in a
//! small table: a database leaves copies of old rows in its pages, and to end them an erasure need scrub only that.

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit};
use runfacts_evidence::statement::{Entry, Salt};
use runfacts_model::{Nanos, Text, time};
use runfacts_store::control::ledger::Ciphertext;

use super::{Error, Result, Unsealed, fill_random, hex_ids};

/// A full chunk is a complete subtree of this level, the lowest that is stored apart from the leaves.
pub const LEVEL: u32 = 6;
pub const ENTRIES: u64 = 1 << LEVEL;

const VERSION: u8 = 1;
const ZSTD_LEVEL: i32 = 2;

/// No key is used twice.
const NONCE: [u8; 12] = [0; 12];

type Line = Option<(Text, Text, Nanos, Nanos, Option<u64>, usize)>;

/// What erasure removes of an entry.
#[derive(Debug, Clone)]
pub struct Body {
    pub facts: Unsealed,
    pub sealed: Nanos,
    pub previous: Option<u64>,
    pub salt: Salt,
}

impl Body {
    /// Whether it tells of other entries' removal, and is of no action. Its `task_id` is then the cause.
    pub fn is_removal(&self) -> bool {
        self.facts.action_id.is_empty()
    }

    pub fn statement(&self, log: &str, index: u64) -> Vec<u8> {
        let Self { facts: Unsealed { action_id, packet, .. }, previous, salt, .. } = self;
        Entry { log, index, previous: *previous, sealed: &time::format(self.sealed), salt, action_id, packet }
            .statement()
    }
}

/// Keeps its buffers from one chunk to the next.
pub struct Encoder {
    compressor: zstd::bulk::Compressor<'static>,
    text: String,
}

impl Encoder {
    pub fn new() -> Result<Self> {
        Ok(Self { compressor: zstd::bulk::Compressor::new(ZSTD_LEVEL).map_err(Error::internal)?, text: String::new() })
    }

    pub fn encode(&mut self, bodies: &[Option<Body>]) -> Result<Ciphertext> {
        let mut head = vec![VERSION, bodies.len() as u8];
        self.text.clear();
        for body in bodies {
            head.extend(body.as_ref().map_or(Salt::default(), |body| body.salt));
            let line: Line = body.as_ref().map(|Body { facts, sealed, previous, .. }| {
                (facts.action_id.clone(), facts.task_id.clone(), facts.time, *sealed, *previous, facts.packet.len())
            });
            let packet = body.as_ref().map_or("", |body| &body.facts.packet);
            self.text.extend([&serde_json::to_string(&line).map_err(Error::internal)?, "\n", packet]);
        }
        let mut ids = Vec::new();
        let frame = self.compressor.compress(&hex_ids::extract(&self.text, &mut ids)).map_err(Error::internal)?;
        head.extend(u32::try_from(frame.len()).map_err(Error::internal)?.to_le_bytes());
        let (plain, mut key) = ([head, frame, ids].concat(), [0; 32]);
        fill_random(&mut key)?;
        let bytes = ChaCha20Poly1305::new(&key.into()).encrypt(&NONCE.into(), &plain[..]).map_err(Error::internal)?;
        Ok(Ciphertext { key, bytes })
    }
}

/// `None` if the bytes are damaged.
pub fn decode(stored: &Ciphertext) -> Option<Vec<Option<Body>>> {
    let bytes = ChaCha20Poly1305::new(&stored.key.into()).decrypt(&NONCE.into(), &stored.bytes[..]).ok()?;
    let (&[VERSION, count], rest) = bytes.split_first_chunk()? else { return None };
    let (salts, rest) = rest.split_at_checked(usize::from(count) * size_of::<Salt>())?;
    let (length, rest) = rest.split_first_chunk()?;
    let (frame, ids) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    let text = hex_ids::restore(&zstd::decode_all(frame).ok()?, ids)?;
    let mut rest = text.as_str();
    let mut next = |salt: &Salt| {
        let line;
        (line, rest) = rest.split_once('\n')?;
        let Some((action_id, task_id, time, sealed, previous, length)) = serde_json::from_str::<Line>(line).ok()?
        else {
            return Some(None);
        };
        let packet;
        (packet, rest) = rest.split_at_checked(length)?;
        let facts = Unsealed { action_id, task_id, time, packet: packet.into() };
        Some(Some(Body { facts, sealed, previous, salt: *salt }))
    };
    salts.as_chunks().0.iter().map(&mut next).collect()
}
