//! Writing new segments: from the frozen buffer, and from small segments that have piled up.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use runfacts_model::record::FieldSet;
use runfacts_model::summary::Summary;
use runfacts_model::{Home, Record};

use super::link_index::LinkIndex;
use super::manifest::Manifest;
use super::pending::Pending;
use super::segment::Draft;
use super::{Frozen, Listed, Shared, State, Work, files, log};
use crate::telemetry::{Result, Rewrite};

/// This many segments of like size are merged, so a record is rewritten once for each time that its segment grows so.
const MERGED_TOGETHER: usize = 4;

/// The smallest sizes are all alike.
const TINY_BYTES: u64 = 64 << 10;

/// A new segment, with its entries for the index of links.
pub type Written = (Listed, Vec<u64>);

/// The part of the frozen buffer's segment that is encoded already. Dropping it loses only that work.
pub struct HeadStart {
    draft: Draft,
    homes: HashSet<Home>,
}

impl HeadStart {
    fn new(frozen: &Frozen) -> Self {
        Self { draft: Draft::new(frozen.buffer.fields()), homes: HashSet::default() }
    }
}

/// Encodes the homes that were just folded. By the flush their records would have left the processor's cache.
pub fn begin_with(shared: &Shared, work: &mut Work, summaries: &[Summary]) {
    let Some(frozen) = &work.covered else { return };
    let rows: Vec<&Summary> = summaries.iter().filter(|summary| frozen.buffer.contains(summary.home())).collect();

    let begun = work.head_start.get_or_insert_with(|| HeadStart::new(frozen));
    if rows.iter().all(|summary| begun.homes.insert(summary.home())) {
        add_frozen(shared, frozen, &mut begun.draft, rows);
    } else {
        // A row that is encoded cannot be replaced.
        work.head_start = None;
    }
}

fn add_frozen(shared: &Shared, frozen: &Frozen, draft: &mut Draft, rows: Vec<&Summary>) {
    let state = shared.state.read();
    let is_under_way = |summary: &&&Summary| summary.deadline.is_some() || state.active.contains(summary.home());
    let due_again = rows.iter().filter(is_under_way).map(|summary| summary.home()).collect();
    drop(state);
    draft.add(rows, &due_again, |home, records| frozen.buffer.read(home, records));
}

/// Writes the frozen buffer and the pending summaries as one segment, and drops the log files that it replaces.
pub fn flush(shared: &Shared, work: &mut Work, frozen: Arc<Frozen>) -> Result<()> {
    let HeadStart { mut draft, homes: encoded } = work.head_start.take().unwrap_or_else(|| HeadStart::new(&frozen));
    let (mut rest, mut still_pending) = (Vec::new(), Pending::default());
    {
        let state = shared.state.read();
        for (home, summary) in state.pending.by_home() {
            // The next segment will have records of this home, and needs a row to find them by.
            let stays = state.active.contains(home);
            if stays {
                // A copy, because the few that stay would keep the allocator from reusing any of their neighbours' pages.
                still_pending.put(Arc::new(Summary::clone(summary)));
            }
            if !encoded.contains(&home) && (!stays || frozen.buffer.contains(home)) {
                rest.push(summary.clone());
            }
        }
        assert!(
            frozen.buffer.homes().all(|home| state.pending.contains(home)),
            "a changed home was settled without a summary"
        );
    }
    add_frozen(shared, &frozen, &mut draft, rest.iter().map(|summary| &**summary).collect());
    let written = write(shared, work, draft, |home| still_pending.contains(home))?;
    let replaced_logs = work.manifest_log..frozen.next_log;
    let old = publish(shared, work, frozen.next_log, written, &[], |state| {
        state.frozen = None;
        std::mem::replace(&mut state.pending, still_pending)
    })?;
    // Freed before the writer may fill another buffer, and outside the lock.
    drop((old, rest, frozen));
    shared.set_frozen(false);
    // One that stays is removed at the next start.
    replaced_logs.for_each(|number| _ = fs::remove_file(files::path(&shared.folder, number, log::SUFFIX)));
    Ok(())
}

/// Merges small segments, which restarts and quiet hours leave, until no size has too many.
pub fn compact(shared: &Shared, work: &mut Work) -> Result<()> {
    while let Some(merged) = next_merge(shared) {
        let written = merge(shared, work, &merged, &HashMap::default())?;
        publish(shared, work, work.manifest_log, written, &merged, |_| ())?;
    }
    Ok(())
}

struct Row {
    summary: Arc<Summary>,
    hidden: bool,
}

/// Writes some segments as one, with the changes made. Nobody sees it until it is published.
pub fn merge(
    shared: &Shared,
    work: &mut Work,
    merged: &[Listed],
    changes: &HashMap<Home, &Rewrite>,
) -> Result<Option<Written>> {
    let mut rows: HashMap<Home, Row> = HashMap::default();
    let mut batches = Vec::new();
    for Listed { segment, hidden, removed } in merged {
        let all: Vec<u32> = (0..segment.description.rows).filter(|row| !removed.contains(*row)).collect();
        if all.is_empty() {
            continue;
        }
        for (&row, summary) in all.iter().zip(segment.summaries(&all)?) {
            // A hidden row stays if it is the only way to its records.
            if rows.get(&summary.home()).is_none_or(|known| known.hidden) {
                rows.insert(summary.home(), Row { summary, hidden: hidden.contains(row) });
            }
        }
        batches.push(segment.records(&all)?);
    }
    let is_removed =
        |record: &Record<'_>| changes.get(&record.home()).is_some_and(|change| change.removed.includes(*record));
    let mut by_home: HashMap<Home, Vec<Record<'_>>> = HashMap::default();
    for record in batches.iter().flat_map(|batch| batch.iter()).filter(|record| !is_removed(record)) {
        by_home.entry(record.home()).or_default().push(record);
    }
    for (home, change) in changes {
        let Some(row) = rows.get_mut(home) else { continue };
        // A hidden row too, since it may say what was removed.
        row.summary = change.after.clone();
        if !row.hidden {
            by_home.entry(*home).or_default().extend(change.added.iter());
        }
    }
    rows.retain(|home, row| !row.hidden || by_home.contains_key(home));

    let mut draft = Draft::new(by_home.values().flatten().fold(FieldSet::EMPTY, |all, record| all | record.fields()));
    let summaries = rows.values().map(|row| &*row.summary).collect();
    draft.add(summaries, &HashSet::default(), |home, records| *records = by_home.remove(&home).unwrap_or_default());
    write(shared, work, draft, |home| rows[&home].hidden)
}

fn next_merge(shared: &Shared) -> Option<Vec<Listed>> {
    let mut by_size: BTreeMap<u32, Vec<Listed>> = BTreeMap::new();
    for listed in shared.state.read().segments.values() {
        let weight = listed.segment.description.weight;
        if weight < (shared.options.buffer_bytes / MERGED_TOGETHER) as u64 {
            by_size.entry(weight.max(TINY_BYTES).ilog(MERGED_TOGETHER as u64)).or_default().push(listed.clone());
        }
    }
    by_size.into_values().find_map(|alike| alike.get(..MERGED_TOGETHER).map(<[Listed]>::to_vec))
}

/// `None` if there is nothing to write.
fn write(shared: &Shared, work: &mut Work, draft: Draft, is_hidden: impl Fn(Home) -> bool) -> Result<Option<Written>> {
    if draft.homes().is_empty() {
        return Ok(None);
    }
    let id = work.next_segment;
    work.next_segment += 1;
    let hidden = (0..).zip(draft.homes()).filter(|(_, home)| is_hidden(**home)).map(|(row, _)| row).collect();
    let (segment, links) = draft.finish(&shared.folder, id, shared.cache.clone())?;
    let listed = Listed { segment: Arc::new(segment), hidden: Arc::new(hidden), removed: Arc::default() };
    Ok(Some((listed, LinkIndex::entries(id, links.into_iter()))))
}

/// Swaps the manifest, and then what readers see. `also` changes the state in the same step.
pub fn publish<T>(
    shared: &Shared,
    work: &mut Work,
    log: u64,
    added: impl IntoIterator<Item = Written>,
    removed: &[Listed],
    also: impl FnOnce(&mut State) -> T,
) -> Result<T> {
    let added: Vec<Written> = added.into_iter().collect();
    let mut segments = shared.state.read().segments.clone();
    removed.iter().for_each(|listed| _ = segments.remove(&listed.segment.id()));
    segments.extend(added.iter().map(|(listed, _)| (listed.segment.id(), listed.clone())));
    work.is_manifest_in_doubt = true;
    Manifest::new(log, segments.values()).write(&shared.folder).inspect_err(|_| {
        // Each try would leave a segment behind. It can go only if the swap is seen not to have happened.
        let is_unlisted = |id| {
            Manifest::read(&shared.folder)
                .is_ok_and(|manifest| manifest.segments.iter().all(|entry| entry.description.id != id))
        };
        added
            .iter()
            .map(|(listed, _)| &listed.segment)
            .filter(|segment| is_unlisted(segment.id()))
            .for_each(|segment| segment.remove_when_unused());
    })?;
    (work.manifest_log, work.is_manifest_in_doubt) = (log, false);

    shared.index.write().add(added.into_iter().flat_map(|(_, links)| links).collect(), false);
    shared.cache.leave_room_for(shared.index.read().size());
    let in_use: Vec<u64> = segments.keys().map(|id| LinkIndex::short_id(*id)).collect();
    let result = {
        let mut state = shared.state.write();
        state.segments = segments;
        also(&mut state)
    };
    let gone: Vec<u64> = removed
        .iter()
        .map(|listed| LinkIndex::short_id(listed.segment.id()))
        .filter(|id| !in_use.contains(id))
        .collect();
    if !gone.is_empty() {
        shared.index.write().remove(|id| gone.contains(&id));
    }
    removed.iter().for_each(|listed| listed.segment.remove_when_unused());
    work.replaced.retain(|segment| segment.strong_count() > 0);
    work.replaced.extend(removed.iter().map(|listed| Arc::downgrade(&listed.segment)));
    Ok(result)
}
