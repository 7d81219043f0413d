//! Removing whole homes, in two steps: a swap of the manifest hides their rows, and later each segment that has such
//! rows is written anew without them.

use std::sync::Arc;

use runfacts_model::Home;
use runfacts_model::query::Selection;

use super::manifest::Manifest;
use super::rewrite::SEGMENTS_AT_ONCE;
use super::{Listed, Shared, Work, find, flush, open};
use crate::telemetry::{Error, Result};

pub fn hide(shared: &Shared, work: &mut Work, selection: &Selection) -> Result<()> {
    if !shared.state.read().survives_a_crash() {
        return Err(Error::Behind);
    }
    let mut homes = Vec::new();
    for table in shared.tables() {
        homes.extend(table.selected_homes(selection)?.into_iter().map(|(_, id)| Home { tenant: selection.tenant, id }));
    }
    if homes.is_empty() {
        return Ok(());
    }
    // A home's older records are behind hidden rows, in any number of segments.
    let (mut segments, candidates) = {
        let state = shared.state.read();
        (state.segments.clone(), find::holding(shared, &state, &homes))
    };
    for (mut listed, wanted) in candidates {
        let rows = listed.segment.rows_of(&wanted)?;
        Arc::make_mut(&mut listed.hidden).extend(&rows);
        Arc::make_mut(&mut listed.removed).extend(&rows);
        segments.insert(listed.segment.id(), listed);
    }
    Manifest::new(work.manifest_log, segments.values()).write(&shared.folder)?;

    let state = &mut *shared.state.write();
    state.segments = segments;
    for home in homes {
        work.set_deadline(home, None);
        // Its records in the buffer came after the flush, and are all that it has now.
        if state.pending.contains(home) {
            state.changed.insert(home);
        }
    }
    Ok(())
}

pub fn purge(shared: &Shared, work: &mut Work) -> Result<bool> {
    let mut due: Vec<Listed> = {
        let state = shared.state.read();
        let due: Vec<Listed> = state.segments.values().filter(|listed| !listed.removed.is_empty()).cloned().collect();
        if !due.is_empty() && !state.survives_a_crash() {
            return Ok(false);
        }
        due
    };
    // Those that need no writing go first, which makes room on a full disk.
    let whole: Vec<Listed> =
        due.extract_if(.., |listed| listed.removed.len() == u64::from(listed.segment.description.rows)).collect();
    if !whole.is_empty() {
        flush::publish(shared, work, work.manifest_log, None, &whole, |_| ())?;
    }
    drop(whole);
    let is_last = due.len() <= SEGMENTS_AT_ONCE;
    for listed in due.into_iter().take(SEGMENTS_AT_ONCE) {
        let written = flush::merge(shared, work, std::slice::from_ref(&listed), &Default::default())?;
        flush::publish(shared, work, work.manifest_log, written, &[listed], |_| ())?;
    }
    if !is_last || work.replaced.iter().any(|segment| segment.strong_count() > 0) {
        return Ok(false);
    }
    // After a swap that failed, the manifest on disk may lack segments that are still in use.
    if work.is_manifest_in_doubt {
        flush::publish(shared, work, work.manifest_log, None, &[], |_| ())?;
    }
    // Elsewhere a file that cannot be removed is left for the next start.
    open::remove_unlisted(&shared.folder, &Manifest::read(&shared.folder)?)?;
    super::files::sync_folder(&shared.folder).map(|()| true)
}
