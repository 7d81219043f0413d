//! The expiry of spans. The fold says what stays of them, and is run on that before anything is removed: if it would
//! give another summary or other evidence, more stays.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use runfacts_fold::Folded;
use runfacts_fold::sampling::Outline;
use runfacts_model::link::Named;
use runfacts_model::query::{Condition, List, Position};
use runfacts_model::summary::{Stored, Summary};
use runfacts_model::vocabulary::Status;
use runfacts_model::{Batch, Link, Nanos, Tenant, Text, TraceId};
use runfacts_store::telemetry::Rewrite;

use super::pass::{Pass, received_before};
use super::policy::{Policy, Purpose};
use crate::error::surviving_bugs;
use crate::lifecycle::counts::{homes, with_id};
use crate::lifecycle::edit;
use crate::{Result, Service};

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
    /// Adds to the passes' counts as it goes. Tenants share segments, so theirs are rewritten together.
    pub(super) fn expire_spans(&self, passes: &mut [Pass]) -> Result<()> {
        let (mut left, mut outcome) = (Vec::from_iter((0..passes.len()).rev().map(|at| (at, None))), Ok(()));
        while let Some(&(next, _)) = left.last() {
            let (turn, began) = (self.removal_turn(passes[next].tenant)?, Instant::now());
            let (mut pages, mut changes, mut room) = (Vec::new(), Vec::new(), HOMES_AT_ONCE);
            // A cluster changes one tenant at a time.
            while room > 0
                && let Some((at, after)) = left.pop_if(|(at, _)| self.peers.is_none() || *at == next)
            {
                let tenant = passes[at].tenant;
                let page = self.with_expired_spans(tenant, after, room).unwrap_or_else(|error| {
                    outcome = Err(error);
                    Vec::new()
                });
                let Some((last, _)) = page.last() else { continue };
                room = room.saturating_sub(page.len());
                left.extend((room == 0).then_some((at, Some(*last))));
                let page: Vec<Arc<Summary>> = page.into_iter().map(|(_, summary)| summary).collect();
                let mut parts = Vec::from_iter(page.chunks(FOLDED_TOGETHER));
                while let Some(some) = parts.pop() {
                    match surviving_bugs(|| self.without_spans(tenant, some)) {
                        Ok(more) => changes.extend(more),
                        Err(error) if some.len() == 1 => outcome = Err(error),
                        // One that cannot be read must not keep the spans of the others.
                        Err(_) => parts.extend(some.chunks(some.len().div_ceil(2))),
                    }
                    self.lifecycle.go_on()?;
                }
                pages.push((at, page));
            }
            outcome = self.rewrite_all(&changes).and(outcome);
            for (at, page) in pages {
                let ids = with_id(page.iter().map(|summary| summary.id));
                let staying = self.count_homes(homes(passes[at].tenant, ids))?.spans;
                let had: u64 = page.iter().map(|summary| summary.stored.spans as u64).sum();
                passes[at].outcome.removed.spans += had.saturating_sub(staying);
            }
            drop(turn);
            self.lifecycle.rest(if changes.is_empty() { Duration::ZERO } else { began.elapsed() })?;
        }
        outcome
    }

    fn with_expired_spans(
        &self,
        tenant: Tenant,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<(Position, Arc<Summary>)>> {
        let due = self.holds_in_force(tenant)?.spare(expiring(&self.retention_of(tenant)?, self.time_for_removal()));
        Ok(self.telemetry.list(&List { selection: homes(tenant, due), after, limit })?)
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
