//! Giving a home other records, or none.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::{HashMap, HashSet};
use runfacts_model::query::{List, Selection};
use runfacts_model::summary::Summary;
use runfacts_model::{Batch, Home, Record, Tenant, TraceId};
use runfacts_store::telemetry::{Removed, Rewrite, Turns};

use crate::{Result, Service};

/// The change that turns a home's records from `old` into `new`.
pub(super) fn rewrite(before: Arc<Summary>, after: Summary, old: &Batch, new: &Batch) -> Rewrite {
    let fingerprints = |batch: &Batch| batch.iter().map(Record::fingerprint).collect::<HashSet<u128>>();
    let (had, has) = (fingerprints(old), fingerprints(new));
    let mut removed: Vec<u128> = had.difference(&has).copied().collect();
    removed.sort_unstable();
    let added = new.iter().filter(|record| !had.contains(&record.fingerprint())).collect();
    Rewrite { before, after: Arc::new(after), added, removed: Removed::Records(removed) }
}

impl Service {
    /// A copy of each home's records.
    pub(super) fn records_of(&self, tenant: Tenant, ids: &[TraceId]) -> Result<HashMap<TraceId, Batch>> {
        let records = self.telemetry.records(&ids.iter().map(|id| Home { tenant, id: *id }).collect::<Vec<_>>())?;
        Ok(records.by_home().map(|(home, records)| (home.id, records.into_iter().collect())).collect())
    }

    /// The summaries of all the homes that are selected.
    pub(super) fn summaries_of(&self, selection: Selection) -> Result<Vec<Arc<Summary>>> {
        let mut all = Vec::new();
        self.for_each_summary(selection, |summary| all.push(summary)).map(|()| all)
    }

    pub(super) fn for_each_summary(&self, selection: Selection, mut each: impl FnMut(Arc<Summary>)) -> Result<()> {
        const AT_ONCE: usize = 20_000;
        self.for_each_page(selection, AT_ONCE, |page| {
            page.into_iter().for_each(&mut each);
            Ok(())
        })
    }

    /// Each page is listed once `each` is done with the one before, which it may remove.
    pub(crate) fn for_each_page(
        &self,
        selection: Selection,
        limit: usize,
        mut each: impl FnMut(Vec<Arc<Summary>>) -> Result<()>,
    ) -> Result<()> {
        let mut list = List { selection, after: None, limit };
        loop {
            let page = self.telemetry.list(&list)?;
            list.after = page.last().filter(|_| page.len() == limit).map(|(position, _)| *position);
            each(page.into_iter().map(|(_, summary)| summary).collect())?;
            if list.after.is_none() {
                return Ok(());
            }
        }
    }

    /// At once and durably. Their bytes leave the disk in the background.
    pub(super) fn remove_homes(&self, selection: &Selection) -> Result<()> {
        self.with_all_written(Turns::Of(selection.tenant), || self.hide_homes(selection))?;
        self.lifecycle.owes_purge.store(true, Ordering::Relaxed);
        self.alerting.notice_change(selection.tenant);
        // A home that had just got another record is now that record alone.
        self.catch_up_on(selection.tenant)
    }

    /// Makes the changes a few files at a time, with the fold's turn between. Gives how many were made: not those
    /// whose home has changed since.
    pub(super) fn rewrite_all(&self, changes: &[Rewrite]) -> Result<usize> {
        let mut made = 0;
        while made < changes.len() {
            self.lifecycle.go_on()?;
            match self.rewrite(changes)? {
                0 => break,
                more => made += more,
            }
            self.lifecycle.owes_purge.store(true, Ordering::Relaxed);
        }
        Ok(made)
    }
}
