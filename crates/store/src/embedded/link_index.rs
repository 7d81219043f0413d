//! Which segments hold a home or offer a link. Every new trace asks, so it is one search however many segments there are.

use rayon::prelude::*;
use runfacts_model::Link;

/// A link's first bits choose its shard, so an entry needs only the others, and then the low bits of a segment's id.
const SHARD_BITS: u32 = 16;
const SEGMENT_BITS: u32 = 16;
const ENTRY_BITS: u32 = Link::BITS - SHARD_BITS + SEGMENT_BITS;

/// The shards that one thread adds to.
const SHARDS_TOGETHER: usize = 4096;

/// Big-endian. There are some for every run, so each byte counts.
type Entry = [u8; ENTRY_BITS as usize / 8];

/// Each shard is sorted.
pub struct LinkIndex {
    shards: Vec<Vec<Entry>>,
    entries: usize,
}

impl Default for LinkIndex {
    fn default() -> Self {
        Self { shards: vec![Vec::new(); 1 << SHARD_BITS], entries: 0 }
    }
}

fn pack(entry: u64) -> Entry {
    *entry.to_be_bytes().last_chunk().expect("an entry is shorter")
}

fn unpack(&[a, b, c, d, e]: &Entry) -> u64 {
    u64::from_be_bytes([0, 0, 0, a, b, c, d, e])
}

impl LinkIndex {
    /// Two segments with the same short id only cost each other a needless look.
    pub fn short_id(segment: u64) -> u64 {
        segment & ((1 << SEGMENT_BITS) - 1)
    }

    /// The entries for one segment's links, with their shards in front, ready for [`add`](Self::add).
    pub fn entries(segment: u64, links: impl Iterator<Item = Link>) -> Vec<u64> {
        links.map(|link| link.0 << SEGMENT_BITS | Self::short_id(segment)).collect()
    }

    /// About its bytes in memory.
    pub fn size(&self) -> u64 {
        (self.entries * size_of::<Entry>() * 9 / 8) as u64
    }

    /// `in_parallel` is for the start. Later, the other threads could be waiting for the index.
    pub fn add(&mut self, mut entries: Vec<u64>, in_parallel: bool) {
        if in_parallel {
            entries.par_sort_unstable()
        } else {
            entries.sort_unstable()
        }
        entries.dedup();
        self.entries += entries.len();

        let add_to = |(part, shards): (usize, &mut [Vec<Entry>])| {
            let (first, shard_of) = (part * SHARDS_TOGETHER, |entry: &u64| (entry >> ENTRY_BITS) as usize);
            let from = |shard| entries.partition_point(|entry| shard_of(entry) < shard);
            for new in entries[from(first)..from(first + shards.len())].chunk_by(|a, b| shard_of(a) == shard_of(b)) {
                merge(&mut shards[shard_of(&new[0]) - first], new);
            }
        };
        match in_parallel {
            true => self.shards.par_chunks_mut(SHARDS_TOGETHER).enumerate().for_each(add_to),
            false => self.shards.chunks_mut(SHARDS_TOGETHER).enumerate().for_each(add_to),
        }
    }

    pub fn remove(&mut self, is_gone: impl Fn(u64) -> bool) {
        self.shards.iter_mut().for_each(|shard| shard.retain(|entry| !is_gone(Self::short_id(unpack(entry)))));
        self.entries = self.shards.iter().map(Vec::len).sum();
    }

    /// Visits the position of each link with the short id of each segment that has it.
    pub fn find(&self, links: &[Link], mut visit: impl FnMut(usize, u64)) {
        let start = |link: &Link| {
            let whole = link.0 << SEGMENT_BITS;
            (&self.shards[(whole >> ENTRY_BITS) as usize][..], whole & ((1 << ENTRY_BITS) - 1))
        };
        // Each search waits for memory. Asked for together, the waits overlap.
        let near = links.iter().map(start).filter_map(|(shard, least)| shard.get(guess(shard.len(), least)));
        std::hint::black_box(near.fold(0, |all, entry| all ^ entry[0]));

        for (at, (shard, least)) in links.iter().map(start).enumerate() {
            let from = shard[place(shard, shard.len(), least)..].iter().map(unpack);
            let of_link = from.take_while(|entry| entry >> SEGMENT_BITS == least >> SEGMENT_BITS);
            of_link.for_each(|entry| visit(at, Self::short_id(entry)));
        }
    }
}

/// `new` are sorted, and of this shard.
fn merge(shard: &mut Vec<Entry>, new: &[u64]) {
    // Growing by a little wastes less than doubling, and this is the store's largest structure.
    if shard.capacity() < shard.len() + new.len() {
        shard.reserve_exact(new.len() + (shard.len() / 16).max(8));
    }
    let (old, mut unmoved) = (shard.len(), shard.len());
    shard.resize(old + new.len(), Entry::default());
    for (before, entry) in new.iter().map(|entry| pack(*entry)).enumerate().rev() {
        let at = place(&shard[..unmoved], old, unpack(&entry));
        shard.copy_within(at..unmoved, at + before + 1);
        shard[at + before] = entry;
        unmoved = at;
    }
}

/// About where an entry lies among so many, since links are spread evenly.
fn guess(among: usize, entry: u64) -> usize {
    ((u128::from(entry) * among as u128) >> ENTRY_BITS) as usize
}

/// How many entries are less than this one. `shard` is the first of `all` entries. A guess and a few steps touch less
/// memory than a search by halves.
fn place(shard: &[Entry], all: usize, entry: u64) -> usize {
    let guess = guess(all, entry).min(shard.len());
    let at = guess - shard[..guess].iter().rev().take_while(|old| unpack(old) >= entry).count();
    at + shard[at..].iter().take_while(|old| unpack(old) < entry).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_segment_that_was_added_and_not_removed() {
        // Some in each of a few shards.
        let link = |n: u64| Link(n * n % 1000 * 79_190 + ((n % 2) << 39));
        let mut index = LinkIndex::default();
        for segment in 1..=9 {
            index.add(LinkIndex::entries(segment, (0..300).filter(|n| n % segment == 0).map(link)), segment % 2 == 0);
        }
        index.remove(|segment| segment == 3);
        for n in 0..300 {
            let offers = |segment: &u64| *segment != 3 && (0..300).any(|m| m % segment == 0 && link(m) == link(n));
            let mut found = Vec::new();
            index.find(&[link(n)], |_, segment| found.push(segment));
            assert_eq!(found, (1..=9).filter(offers).collect::<Vec<_>>());
        }
    }
}
