//! Runs as they come and change, with none missed.
//!
//! Each summary is stamped as it is put. A reader takes a mark, below which nothing will be put any more, and lists the
//! stamps between its last mark and that one. A run that changes again meanwhile moves on to the next such window.

use parking_lot::Mutex;
use runfacts_model::Tenant;
use runfacts_model::query::{Condition, Items, List, Position};
use runfacts_model::summary::Summary;
use runfacts_model::time::MILLISECOND;
use serde::Serialize;

use crate::read::{self, Params, RunRow};
use crate::{Caller, Result, Service};

const DEFAULT_LIMIT: usize = 200;

/// The latest stamp or mark. It is held during a put, so that a mark is never taken between a stamp and its put.
#[derive(Default)]
pub(crate) struct Stamps(Mutex<i64>);

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Changes {
    /// Each as it now stands, latest start first. One may come again although nothing in it differs.
    pub runs: Vec<RunRow>,
    /// The cursor for the next call.
    pub next: String,
    /// More are waiting, so the next call need not.
    pub more: bool,
}

struct Cursor {
    since: i64,
    /// In a window that took more than one page: its end, and the last position given.
    within: Option<(i64, Position)>,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let (since, within) = match text.splitn(3, '_').collect::<Vec<_>>()[..] {
            [since] => (since, None),
            [since, until, position] => (since, Some((until.parse().ok()?, read::parse_cursor(position)?))),
            _ => return None,
        };
        Some(Self { since: since.parse().ok()?, within })
    }
}

impl Service {
    pub(crate) fn put_stamped(&self, mut summaries: Vec<Summary>) -> Result<()> {
        let mut latest = self.stamps.0.lock();
        *latest = (*latest + 1).max(self.now() / MILLISECOND);
        summaries.iter_mut().for_each(|summary| summary.changed = *latest);
        Ok(self.telemetry.put(summaries)?)
    }

    /// Every summary with a stamp up to this is visible, and none will be put.
    fn mark(&self, tenant: Tenant) -> Result<i64> {
        let mut latest = self.stamps.0.lock();
        // The millisecond under way is left open, for a server that is restarted within it.
        *latest = (*latest).max(self.now() / MILLISECOND - 1);
        let mark = *latest;
        drop(latest);
        Ok(mark - self.telemetry.visible_after(tenant)? / MILLISECOND)
    }

    /// Takes `cursor`, `limit` and the filters of runs. Without a cursor it gives no runs, and the cursor for now.
    pub fn changes(&self, caller: &Caller, mut params: Params) -> Result<Changes> {
        let limit = params.take_limit()?.unwrap_or(DEFAULT_LIMIT);
        let cursor = params.take("cursor", "the `next` of an earlier answer", Cursor::parse)?;
        let selection = self.selection(caller, Items::RUNS, params)?;
        let Some(Cursor { since, within }) = cursor else {
            return Ok(Changes { runs: Vec::new(), next: self.mark(selection.tenant)?.to_string(), more: false });
        };
        let until = match within {
            Some((until, _)) => until,
            None => self.mark(selection.tenant)?.max(since),
        };
        let window = Condition::Within("changed", since.saturating_add(1)..until.saturating_add(1));
        let list = List { selection: selection.with(window), after: within.map(|(_, after)| after), limit: limit + 1 };
        let mut items = self.telemetry.list(&list)?;
        let more = items.len() > limit;
        items.truncate(limit);
        let next = match items.last().filter(|_| more) {
            Some((position, _)) => format!("{since}_{until}_{}", read::cursor(position)),
            None => until.to_string(),
        };
        Ok(Changes { runs: items.iter().filter_map(|(_, summary)| read::row(summary)).collect(), next, more })
    }
}
