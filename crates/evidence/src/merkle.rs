//! The Merkle tree of RFC 9162, section 2.1, over SHA-256.
//!
//! Roots and proofs are made from complete subtrees, which never change, so they cost time logarithmic in the size.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};

use crate::encoding::{self, Base64};

/// Base64 in text.
#[derive(Clone, Copy, PartialEq, Eq, schemars::JsonSchema)]
#[schemars(with = "String")]
pub struct Hash(pub [u8; 32]);

impl Hash {
    pub fn of_leaf(entry: &[u8]) -> Self {
        Self(Sha256::new().chain_update([0]).chain_update(entry).finalize().into())
    }

    fn of_children(left: Self, right: Self) -> Self {
        Self(Sha256::new().chain_update([1]).chain_update(left.0).chain_update(right.0).finalize().into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&encoding::encode(self.0))
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = Base64::deserialize(deserializer)?.0;
        bytes.try_into().map(Self).map_err(|_| de::Error::custom("expected a hash of 32 bytes"))
    }
}

/// The `index`th complete subtree of 2^`level` leaves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    pub level: u32,
    pub index: u64,
}

impl Node {
    pub fn leaves(self) -> Range<u64> {
        self.index << self.level..(self.index + 1) << self.level
    }
}

/// A log whose complete subtrees can be looked up.
pub trait Tree {
    type Error;

    fn node(&mut self, node: Node) -> Result<Hash, Self::Error>;

    /// The root at any size that the log has had.
    fn root(&mut self, size: u64) -> Result<Hash, Self::Error> {
        Ok(self.frontier(size)?.root())
    }

    fn frontier(&mut self, size: u64) -> Result<Frontier, Self::Error> {
        Ok(Frontier { size, peaks: peaks(self, 0..size)? })
    }

    /// `PATH(index, D[0:size])`, for `index < size`.
    fn inclusion_proof(&mut self, index: u64, size: u64) -> Result<Vec<Hash>, Self::Error> {
        let (mut subtree, mut ranges) = (0..size, Vec::new());
        while subtree.end - subtree.start > 1 {
            ranges.push(descend(&mut subtree, index));
        }
        ranges.into_iter().rev().map(|range| Ok(join(&peaks(self, range)?))).collect()
    }

    /// `PROOF(earlier, D[0:size])`, for `earlier <= size`. It is empty if `earlier` is 0 or `size`.
    fn consistency_proof(&mut self, earlier: u64, size: u64) -> Result<Vec<Hash>, Self::Error> {
        let (mut subtree, mut ranges) = (0..size, Vec::new());
        while 0 < earlier && earlier < subtree.end {
            ranges.push(descend(&mut subtree, earlier - 1));
        }
        // A subtree that starts at 0 is the earlier tree, whose root the verifier has.
        ranges.extend((subtree.start > 0).then_some(subtree));
        ranges.into_iter().rev().map(|range| Ok(join(&peaks(self, range)?))).collect()
    }
}

/// Leaves held in memory.
impl Tree for &[Hash] {
    type Error = std::convert::Infallible;

    fn node(&mut self, node: Node) -> Result<Hash, Self::Error> {
        let leaves = node.leaves();
        Ok(root_of(&self[leaves.start as usize..leaves.end as usize]))
    }
}

pub fn root_of(leaves: &[Hash]) -> Hash {
    let mut frontier = Frontier::default();
    leaves.iter().for_each(|leaf| frontier.push(*leaf, |_, _| {}));
    frontier.root()
}

/// Narrows a subtree of two or more leaves to the child that holds `leaf`, and returns the other child.
fn descend(subtree: &mut Range<u64>, leaf: u64) -> Range<u64> {
    let middle = subtree.start + (1 << (subtree.end - subtree.start - 1).ilog2());
    let (left, right) = (subtree.start..middle, middle..subtree.end);
    let (inside, outside) = if leaf < middle { (left, right) } else { (right, left) };
    *subtree = inside;
    outside
}

/// The complete subtrees that make up a subtree, largest first.
fn peaks<T: Tree + ?Sized>(tree: &mut T, mut rest: Range<u64>) -> Result<Vec<Hash>, T::Error> {
    let mut peaks = Vec::new();
    while !rest.is_empty() {
        let level = (rest.end - rest.start).ilog2();
        peaks.push(tree.node(Node { level, index: rest.start >> level })?);
        rest.start += 1 << level;
    }
    Ok(peaks)
}

fn join(peaks: &[Hash]) -> Hash {
    let root = peaks.iter().copied().rev().reduce(|right, left| Hash::of_children(left, right));
    root.unwrap_or_else(|| Hash(Sha256::digest([]).into()))
}

/// The right edge of a tree: all that is needed to append to it and to know its root.
#[derive(Debug, Default)]
pub struct Frontier {
    size: u64,
    peaks: Vec<Hash>,
}

impl Frontier {
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn root(&self) -> Hash {
        join(&self.peaks)
    }

    /// Appends a leaf, and reports each subtree above it that is now complete.
    pub fn push(&mut self, leaf: Hash, mut completed: impl FnMut(Node, Hash)) {
        let mut hash = leaf;
        for level in 1..=self.size.trailing_ones() {
            hash = Hash::of_children(self.peaks.pop().expect("a peak for each bit of the size"), hash);
            completed(Node { level, index: self.size >> level }, hash);
        }
        self.peaks.push(hash);
        self.size += 1;
    }
}

/// Section 2.1.3.2: is `leaf` at `index` in the tree of `size` leaves that has this root?
pub fn verify_inclusion(leaf: Hash, index: u64, size: u64, root: Hash, proof: &[Hash]) -> bool {
    index < size && climb(leaf, index, size - 1, proof).is_some_and(|(_, whole)| whole == root)
}

/// Section 2.1.4.2: is the tree with the earlier size and root a prefix of the later one?
pub fn verify_consistency(earlier: (u64, Hash), later: (u64, Hash), proof: &[Hash]) -> bool {
    let ((size, root), (later_size, later_root)) = (earlier, later);
    if size == 0 {
        return proof.is_empty() && root == join(&[]);
    }
    if size >= later_size {
        return proof.is_empty() && earlier == later;
    }
    let start = if size.is_power_of_two() { Some((&root, proof)) } else { proof.split_first() };
    let level = size.trailing_zeros();
    let roots = start.and_then(|(hash, path)| climb(*hash, (size - 1) >> level, (later_size - 1) >> level, path));
    roots == Some((root, later_root))
}

/// Follows `path` up from the node `at`, in a level whose last node is `last`. Gives the root of the tree that ends
/// with that node and the root of the whole, or `None` if the path has the wrong length.
fn climb(hash: Hash, mut at: u64, mut last: u64, path: &[Hash]) -> Option<(Hash, Hash)> {
    let (mut prefix, mut whole) = (hash, hash);
    for sibling in path {
        if last == 0 {
            return None;
        }
        if at & 1 == 1 || at == last {
            (prefix, whole) = (Hash::of_children(*sibling, prefix), Hash::of_children(*sibling, whole));
            // A last node without a sibling rises unchanged until it has one.
            let rise = at.trailing_zeros();
            (at, last) = (at >> rise, last >> rise);
        } else {
            whole = Hash::of_children(whole, *sibling);
        }
        (at, last) = (at >> 1, last >> 1);
    }
    (last == 0).then_some((prefix, whole))
}
