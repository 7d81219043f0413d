//! The expiry of spans. The fold says what stays of them, and is run on that before anything is removed: if it would
//! give another summary or other evidence, more stays.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use runfacts_fold::Folded;
use runfacts_fold::sampling::Outline;
use runfacts_model::link::Named;
use runfacts_model::query::{Condition, List};
use runfacts_model::summary::{Stored, Summary};
use runfacts_model::vocabulary::Status;
use runfacts_model::{Batch, Link, Nanos, Tenant, Text, TraceId};
use runfacts_store::telemetry::Rewrite;

use super::policy::{Policy, Purpose};
use super::received_before;
use crate::lifecycle::counts::{homes, with_id};
use crate::lifecycle::edit;
use crate::{Error, Result, Service};

/// About a full segment's runs, so that it is written anew once.
const HOMES_AT_ONCE: usize = 20_000;
const FOLDED_TOGETHER: usize = 1024;

pub(super) fn expiring(policy: &Policy, now: Nanos) -> Condition {
    let before = policy.expired_before(Purpose::Spans, now).unwrap_or(Nanos::MIN);
    let is_running = Condition::among("run.status", &[Status::Running.as_str()]);
    Condition::All(vec![received_before("stored.spans_received_s", before), is_running.negated()])
}

/// What a fold gives that must not change.
struct Said {
    summaries: HashMap<TraceId, Summary>,
    packets: HashMap<Text, String>,
}

impl Said {
    fn by(folded: Folded<'_>) -> Self {
        let packets = folded.packets().map(|packet| (packet.action_id, packet.json)).collect();
        Self { packets, summaries: folded.into_summaries().into_iter().map(|summary| (summary.id, summary)).collect() }
    }
}

impl Service {
    /// Adds to `removed` as it goes.
    pub(super) fn expire_spans(&self, tenant: Tenant, removed: &mut u64) -> Result<()> {
        let (mut after, mut outcome) = (None, Ok(()));
        loop {
            let (turn, began) = (self.removal_turn()?, Instant::now());
            let due =
                self.holds_in_force(tenant)?.spare(expiring(&self.retention_of(tenant)?, self.time_for_removal()));
            let page =
                self.telemetry.list(&List { selection: homes(tenant, due.clone()), after, limit: HOMES_AT_ONCE })?;
            after = page.last().map(|(position, _)| *position);
            let page: Vec<Arc<Summary>> = page.into_iter().map(|(_, summary)| summary).collect();
            if page.is_empty() {
                return outcome;
            }
            let (mut changes, mut left) = (Vec::new(), Vec::from_iter(page.chunks(FOLDED_TOGETHER)));
            while let Some(some) = left.pop() {
                let bug = |_| Err(Error::Internal("this is a bug in runfacts".into()));
                match catch_unwind(AssertUnwindSafe(|| self.without_spans(tenant, some))).unwrap_or_else(bug) {
                    Ok(more) => changes.extend(more),
                    Err(error) if some.len() == 1 => outcome = Err(error),
                    // One that cannot be read must not keep the spans of the others.
                    Err(_) => left.extend(some.chunks(some.len().div_ceil(2))),
                }
                self.lifecycle.go_on()?;
            }
            self.rewrite_all(&changes)?;
            let ids = with_id(page.iter().map(|summary| summary.id));
            let staying = self.count_homes(homes(tenant, ids))?.spans;
            *removed += page.iter().map(|summary| summary.stored.spans as u64).sum::<u64>().saturating_sub(staying);
            drop(turn);
            self.lifecycle.rest(began.elapsed())?;
        }
    }

    fn without_spans(&self, tenant: Tenant, stored: &[Arc<Summary>]) -> Result<Vec<Rewrite>> {
        let ids: Vec<TraceId> = stored.iter().map(|summary| summary.id).collect();
        let old = self.records_of(tenant, &ids)?;
        let expired = |folded: &Folded<'_>, summary: &Summary, outline| -> Option<(TraceId, Batch)> {
            let records: Vec<_> = old.get(&summary.id)?.iter().collect();
            Some((summary.id, folded.expire(summary, outline, &self.settings)?.applied_to(&records)))
        };
        let (mut new, before) = self.fold_instead(tenant, &ids, &old, |folded| {
            let new = stored.iter().filter_map(|summary| expired(&folded, summary, Outline::Needed));
            (new.collect::<HashMap<_, _>>(), Said::by(folded))
        })?;
        let mut after = self.fold_instead(tenant, &ids, &new, Said::by)?;

        let poorer = before.packets.iter().filter(|(action, packet)| after.packets.get(*action) != Some(packet));
        let poorer: Vec<Link> = poorer.map(|(action, _)| Link::new(tenant, Named::Action, action.as_bytes())).collect();
        let is_exact = |summary: &Summary| {
            let Some(new) = after.summaries.get(&summary.id) else { return summary.run.is_none() };
            // The two differ where prices have changed since it was stored.
            let mut either = before.summaries.get(&summary.id).into_iter().chain([summary]);
            either.any(|old| (&old.run, &old.actions, &old.receipts) == (&new.run, &new.actions, &new.receipts))
                && !summary.links.iter().any(|link| poorer.contains(link))
        };
        let inexact: Vec<_> = stored.iter().filter(|summary| !is_exact(summary)).collect();
        if !inexact.is_empty() {
            self.fold_instead(tenant, &ids, &old, |folded| {
                new.extend(inexact.iter().filter_map(|summary| expired(&folded, summary, Outline::All)));
            })?;
            after = self.fold_instead(tenant, &ids, &new, Said::by)?;
        }

        let change = |summary: &Arc<Summary>| {
            // Its figures are not touched at all.
            let (spans, spans_received_s) = (0, None);
            let names = after.summaries.get(&summary.id).map(|after| after.stored.names.clone()).unwrap_or_default();
            let stored = Stored { spans, spans_received_s, names, ..summary.stored.clone() };
            let after = Summary { stored, ..Summary::clone(summary) };
            Some(edit::rewrite(summary.clone(), after, old.get(&summary.id)?, new.get(&summary.id)?))
        };
        Ok(stored.iter().filter_map(change).collect())
    }
}
