//! One turn of the worker: it folds the homes that changed, seals their evidence, and tells the store.

use std::panic::{AssertUnwindSafe, catch_unwind};

use foldhash::HashSet;
use runfacts_fold::Folded;
use runfacts_model::limits::LINKED_RUNS;
use runfacts_model::query::{Condition, Items, List, Selection};
use runfacts_model::summary::Summary;
use runfacts_model::time::{MINUTE, SECOND};
use runfacts_model::{Home, Link, Nanos, Tenant, TraceId};

use super::Worker;
use crate::evidence::Unsealed;
use crate::storage::peers::Note;
use crate::{Error, Result, Service};

/// Bytes of packets sealed in one transaction.
const SEALED_AT_ONCE: usize = 8 << 20;

/// For a home that cannot be folded, as when its older records are in a damaged file.
const TRY_AGAIN_AFTER: Nanos = 10 * MINUTE;

impl Worker {
    pub fn note_too_wide(&self, tenant: Tenant, links: &HashSet<Link>) {
        links.iter().for_each(|link| _ = self.too_wide.lock().entry((tenant, *link)).or_insert(false));
    }

    fn take_newly_too_wide(&self, tenant: Tenant) -> Vec<Link> {
        let mut all = self.too_wide.lock();
        let of_tenant = all.iter_mut().filter(|((owner, _), _)| *owner == tenant);
        of_tenant
            .filter_map(|((_, link), is_handled)| (!std::mem::replace(is_handled, true)).then_some(*link))
            .collect()
    }
}

impl Service {
    pub(super) fn fold_turn(&self) -> Result<()> {
        let mut homes = self.telemetry.changes(self.now());
        homes.sort_by_key(|home| home.tenant);
        for homes in homes.chunk_by(|a, b| a.tenant == b.tenant) {
            self.fold_tenant(homes[0].tenant, &homes.iter().map(|home| home.id).collect::<Vec<_>>())?;
        }
        self.releases.save()?;
        Ok(self.telemetry.settle()?)
    }

    fn fold_tenant(&self, tenant: Tenant, ids: &[TraceId]) -> Result<()> {
        let (mut done, mut too_wide, mut unsealed) = (HashSet::default(), HashSet::default(), Vec::new());
        let mut left = self.telemetry.portions(tenant, ids);
        left.reverse();
        while let Some(mut ids) = left.pop() {
            ids.retain(|id| !done.contains(id));
            let fold =
                AssertUnwindSafe(|| self.fold_portion(tenant, &ids, &mut too_wide, |folded| self.digest(folded)));
            let bug = |_| Err(Error::Internal("this is a bug in runfacts".into()));
            let (summaries, packets) = match (catch_unwind(fold).unwrap_or_else(bug), &ids[..]) {
                (Ok(folded), _) => folded,
                (Err(away @ Error::Unavailable(_)), _) => return Err(away),
                (Err(error), &[id]) => (vec![self.postponed(Home { tenant, id }, &error)?], Vec::new()),
                (Err(error), []) => return Err(error),
                // One home that cannot be folded must not hold up the others.
                (Err(_), _) => {
                    left.extend(ids.chunks(ids.len().div_ceil(2)).rev().map(<[TraceId]>::to_vec));
                    continue;
                }
            };
            done.extend(summaries.iter().map(|summary| summary.id));
            self.releases.note_runs(&summaries);
            self.put_stamped(summaries)?;
            unsealed.extend(packets);
            if unsealed.iter().map(|unsealed| unsealed.packet.len()).sum::<usize>() >= SEALED_AT_ONCE {
                self.seal(tenant, std::mem::take(&mut unsealed))?;
            }
            // Runs that were folded together while there were few enough must now each be folded alone.
            for link in self.worker.take_newly_too_wide(tenant) {
                let homes: Vec<TraceId> =
                    self.telemetry.linked(tenant, &[link], 2 * LINKED_RUNS)?.into_iter().map(|(_, id)| id).collect();
                homes.iter().for_each(|id| _ = done.remove(id));
                left.extend(self.telemetry.portions(tenant, &homes));
            }
        }
        self.alerting.notice_change(tenant);
        self.seal(tenant, unsealed)
    }

    /// The home's last summary, with a time to try again. Its new records are kept, and intake goes on.
    fn postponed(&self, home: Home, error: &Error) -> Result<Summary> {
        let problem = format!(
            "trace {} cannot be folded, so lists, totals and evidence lack its newer records: {error}",
            home.id
        );
        tracing::error!("{problem}");
        self.note(Note::Unfolded { tenant: home.tenant, problem });
        let selection = Selection::all(home.tenant, Items::RUNS).with(Condition::Id("id", vec![home.id]));
        let last = match self.telemetry.list(&List { selection, after: None, limit: 1 }).map_err(Error::from) {
            Err(away @ Error::Unavailable(_)) => return Err(away),
            // A busy ClickHouse may fail for a summary that is sound, and a blank one would replace it.
            Err(error) if self.peers.is_some() => return Err(error),
            found => found.unwrap_or_default().pop(),
        };
        let mut summary = last.map_or_else(Summary::default, |(_, summary)| Summary::clone(&summary));
        // Its new records must not expire with the old.
        summary.stored.received_s = summary.stored.received_s.max(self.now() / SECOND);
        Ok(Summary { tenant: home.tenant, id: home.id, deadline: Some(self.now() + TRY_AGAIN_AFTER), ..summary })
    }

    fn digest(&self, folded: Folded<'_>) -> (Vec<Summary>, Vec<Unsealed>) {
        folded.full_homes().for_each(|Home { tenant, id }| self.note(Note::FullRun { tenant, id }));
        self.releases.note_announcements(&folded);
        let packets = folded.packets().map(Unsealed::from).collect();
        (folded.into_summaries(), packets)
    }

    pub(crate) fn seal(&self, tenant: Tenant, packets: Vec<Unsealed>) -> Result<()> {
        if packets.is_empty() {
            return Ok(());
        }
        Ok(self.ledger.seal_unless_poorer(tenant, packets, self.now(), self.runs_expired_before(tenant)?)?)
    }
}
