//! The allowlist: what happens to each attribute key. Keys match exactly, never by prefix.

use foldhash::HashMap;
use hashbrown::HashTable;
use runfacts_model::{Class, Field};

use crate::dialect::reduction::Reduction;
use crate::dialect::{DIALECTS, Dialects};

/// Fields that only intake may set.
const RESERVED: &[Field] = &[Field::Dialect, Field::CapturePolicy, Field::Attributes, Field::EventName];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Use {
    /// Where several keys give one field, the lowest rank wins, whatever their order in the span.
    Keep { field: Field, rank: u16 },
    /// A dialect looks at the value, which is then dropped.
    Read(&'static str),
    /// Known content: dropped, and not suggested to users as a key to allow.
    Content,
    /// Only the config names it.
    Unknown,
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub usage: Use,
    /// The dialects that the key belongs to.
    pub dialects: Dialects,
    /// The key and its class, if the config allows it.
    pub allowed: Option<Box<(String, Class)>>,
}

pub struct Rules {
    by_key: HashTable<(Box<[u8]>, Rule)>,
}

/// One row of the allowlist, for the reference docs and the SDKs' source filter.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyRule {
    pub dialect: &'static str,
    /// An index in a flattened list is written `N`.
    pub key: String,
    /// The field that keeps the value.
    pub field: Option<Field>,
    /// Whether typed values are lifted out of it. With no `field` either, it is dropped unread.
    pub read: bool,
    /// What a sender's source filter leaves of the value.
    pub reduction: Reduction,
}

pub fn key_rules() -> Vec<KeyRule> {
    let row = |(dialect, key, usage): (Option<usize>, String, Use)| KeyRule {
        dialect: dialect.map_or("runfacts", |index| DIALECTS[index].name),
        reduction: match usage {
            Use::Keep { field, .. } => Reduction::As(field.class()),
            _ => {
                let mut reads = dialect.into_iter().flat_map(|index| DIALECTS[index].reads);
                reads.find(|read| read.0 == key).map_or(Reduction::Nothing, |read| read.1)
            }
        },
        key,
        field: if let Use::Keep { field, .. } = usage { Some(field) } else { None },
        read: matches!(usage, Use::Read(_)),
    };
    built_in().map(row).collect()
}

fn built_in() -> impl Iterator<Item = (Option<usize>, String, Use)> {
    let own = Field::ALL.iter().filter(|field| !RESERVED.contains(field));
    let own = own.map(|&field| (None, format!("runfacts.{}", field.name()), Use::Keep { field, rank: 0 }));
    // Dialects are listed from the specific to the standard, and the standard's keys win.
    let mut rank = 0;
    let theirs = DIALECTS.iter().enumerate().rev().flat_map(move |(index, dialect)| {
        let first = rank;
        rank += dialect.keeps.len() as u16;
        let keeps = dialect.keeps.iter().zip(first + 1..).map(|(&(key, field), rank)| (key, Use::Keep { field, rank }));
        let reads = dialect.reads.iter().map(|&(key, _)| (key, Use::Read(key)));
        let content = dialect.content.iter().map(|&key| (key, Use::Content));
        keeps.chain(reads).chain(content).map(move |(key, usage)| (Some(index), key.to_owned(), usage))
    });
    own.chain(theirs)
}

/// Senders only look keys up and cannot add any, so a hash of a key's two ends is good enough.
#[inline(always)]
fn hash(key: &[u8]) -> u64 {
    let ends = match (key.first_chunk(), key.last_chunk()) {
        (Some(first), Some(last)) => u64::from_le_bytes(*first).rotate_left(29) ^ u64::from_le_bytes(*last),
        _ => key.iter().fold(0, |all, byte| all << 8 | u64::from(*byte)),
    };
    let product = u128::from(ends ^ key.len() as u64) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// Nearly every key is of a length that two overlapping words cover, which saves a call.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    match a.len() {
        length if length != b.len() => false,
        8..16 => same_ends::<8>(a, b),
        16..=32 => same_ends::<16>(a, b),
        _ => a == b,
    }
}

impl Rules {
    pub fn new(allowed: impl IntoIterator<Item = (String, Class)>) -> Result<Self, String> {
        let mut by_key: HashMap<Box<[u8]>, Rule> = HashMap::default();
        for (dialect, key, usage) in built_in() {
            let rule = Rule { usage, dialects: dialect.map_or(Dialects::NONE, Dialects::of), allowed: None };
            let earlier = by_key.insert(key.as_bytes().into(), rule);
            assert!(earlier.is_none(), "`{key}` is listed twice");
        }
        for key in crate::otlp::relayed::KEYS {
            by_key
                .insert(key.as_bytes().into(), Rule { usage: Use::Read(key), dialects: Dialects::NONE, allowed: None });
        }
        for (key, class) in allowed {
            let unknown = Rule { usage: Use::Unknown, dialects: Dialects::NONE, allowed: None };
            let rule = by_key.entry(key.as_bytes().into()).or_insert(unknown);
            let hashed = matches!(class, Class::Person | Class::Digest);
            match rule.usage {
                Use::Keep { field, .. } => return Err(format!("`{key}` is already kept, as `{}`", field.name())),
                Use::Content | Use::Read(_) if !hashed => {
                    return Err(format!("`{key}` may hold content, so its class must be `person` or `digest`"));
                }
                _ => rule.allowed = Some(Box::new((key, class))),
            }
        }
        let mut table = HashTable::with_capacity(4 * by_key.len());
        by_key.into_iter().for_each(|entry| _ = table.insert_unique(hash(&entry.0), entry, |entry| hash(&entry.0)));
        Ok(Self { by_key: table })
    }

    pub fn allowed_keys(&self) -> impl Iterator<Item = &str> {
        self.by_key.iter().filter_map(|(_, rule)| Some(rule.allowed.as_ref()?.0.as_str()))
    }

    #[inline(always)]
    pub fn get(&self, key: &[u8]) -> Option<&Rule> {
        // `find` would not be inlined.
        for (known, rule) in self.by_key.iter_hash(hash(key)) {
            if is_same(known, key) {
                return Some(rule);
            }
        }
        None
    }

    /// The rule for a key of a flattened list, such as `retrieval.documents.3.document.id`, and its first index.
    /// What a list's rule does not single out goes by the rule for the whole item, such as `llm.tools.N`.
    pub fn get_indexed(&self, key: &[u8]) -> Option<(&Rule, u32)> {
        let digits = key.windows(2).position(|pair| pair[0] == b'.' && pair[1].is_ascii_digit())? + 1;
        let length = key[digits..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let index = str::from_utf8(&key[digits..digits + length]).ok()?.parse().ok()?;
        let pattern = [&key[..digits], b"N", &key[digits + length..]].concat();
        let rule = self.get(&pattern).or_else(|| self.get(&pattern[..=digits]))?;
        Some((rule, index))
    }
}
