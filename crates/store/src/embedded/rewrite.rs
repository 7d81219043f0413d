//! Changing homes where they lie: each segment that holds one is written anew, and one swap makes it all happen.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Listed, Shared, Work, find, flush};
use crate::telemetry::{Result, Rewrite};

/// Nothing is folded meanwhile. One home may need more, and gets them.
pub const SEGMENTS_AT_ONCE: usize = 4;

pub fn rewrite(shared: &Shared, work: &mut Work, changes: &[Rewrite]) -> Result<usize> {
    let candidates = {
        let state = shared.state.read();
        if !state.survives_a_crash() {
            return Ok(0);
        }
        find::holding(shared, &state, &Vec::from_iter(changes.iter().map(|change| change.before.home())))
    };

    // For each change: whether its home's summary is still `before`, and the segments that it would change.
    let mut found: Vec<(bool, Vec<&Listed>)> = vec![(false, Vec::new()); changes.len()];
    for (listed, position) in &candidates {
        let mut rows = listed.segment.rows_of(position)?;
        rows.retain(|row| !listed.removed.contains(*row));
        if rows.is_empty() {
            continue;
        }
        for (row, summary) in rows.iter().zip(listed.segment.summaries(&rows)?) {
            let (at, is_shown) = (position[&summary.home()], !listed.hidden.contains(*row));
            found[at].0 |= is_shown && summary == changes[at].before;
            found[at].1.extend((is_shown || !changes[at].removed.is_nothing()).then_some(listed));
        }
    }

    let (mut chosen, mut segments) = (HashMap::default(), BTreeMap::new());
    for (change, (_, needed)) in changes.iter().zip(found).filter(|(_, (is_current, _))| *is_current) {
        let more = needed.iter().filter(|listed| !segments.contains_key(&listed.segment.id())).count();
        if more == 0 || segments.is_empty() || segments.len() + more <= SEGMENTS_AT_ONCE {
            segments.extend(needed.into_iter().map(|listed| (listed.segment.id(), listed.clone())));
            chosen.insert(change.before.home(), change);
        }
    }
    if chosen.is_empty() {
        return Ok(0);
    }

    let (replaced, mut written): (Vec<Listed>, Vec<flush::Written>) = (segments.into_values().collect(), Vec::new());
    for listed in replaced.chunks(1) {
        let abandon = |_: &_| written.iter().for_each(|(listed, _)| listed.segment.remove_when_unused());
        let again = flush::merge(shared, work, listed, &chosen).inspect_err(abandon)?;
        written.extend(again);
    }
    flush::publish(shared, work, work.manifest_log, written, &replaced, |_| ())?;
    chosen.iter().for_each(|(home, change)| work.set_deadline(*home, change.after.deadline));
    Ok(chosen.len())
}
