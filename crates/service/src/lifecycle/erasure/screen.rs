//! Tombstones at intake, so that late and resent data does not bring back what was erased.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use parking_lot::RwLockReadGuard;
use runfacts_model::query::Condition;
use runfacts_model::record::Flags;
use runfacts_model::vocabulary::Kind;
use runfacts_model::{Batch, EventName, Field, Nanos, Record, SpanId, Tenant, TraceId};
use runfacts_store::telemetry::{self, Acknowledgement, Turns};

use super::tombstones::{Name, Tombstones};
use super::verdict::{Verdict, began};
use super::{Of, Subject};
use crate::lifecycle::counts::{homes, with_id};
use crate::lifecycle::holds::InForce;
use crate::{Error, Result, Service, ingest};

/// How an erasure waits for the inserts that other nodes have under way.
const LOOKS: usize = 50;
const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

/// A batch must be queued before this is dropped.
pub(crate) struct Screened<'s> {
    pub dropped_spans: u64,
    pub dropped_events: u64,
    _gate: RwLockReadGuard<'s, ()>,
}

/// What a home's records in one batch say of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Held,
    /// It is an erased subject's run, which nobody knew until now.
    Claimed,
    Ordinary,
}

/// Whether what the record says of its actor, task or run holds for its whole trace.
fn describes_its_run(record: Record<'_>) -> bool {
    let kind = record.kind();
    kind.is_agent()
        || kind.is_model_call()
        || kind.is_span() && record.head.parent == SpanId::NONE
        || record.event() == Some(EventName::Admitted)
}

/// Whether it heads a run of an erased person's task, and names no actor. The spans below the top seldom name one.
fn is_a_retry(tombstones: &Tombstones, record: Record<'_>) -> bool {
    let is_theirs = |task| tombstones.covers(Name::Retry(task), began(record));
    let is_top = record.head.parent == SpanId::NONE || record.head.is(Flags::REMOTE_PARENT);
    describes_its_run(record)
        && (is_top || record.kind() == Kind::Event)
        && !record.has(Field::Actor)
        && record.text(Field::TaskId).is_some_and(is_theirs)
}

/// An approval service or a webhook has traces of its own, whose events are facts about other people's runs.
fn is_from_outside(record: Record<'_>) -> bool {
    record.kind() == Kind::Event
        && (record.head.is(Flags::AUTHORITY)
            || matches!(record.event(), Some(EventName::Approval | EventName::Receipt)))
}

/// A batch as it was queued, and the tombstones that it had met. The gate does not reach other nodes.
pub(crate) struct Passed(Batch, u64);

impl Service {
    /// In a cluster, learns what other nodes have erased before a batch is screened, and gives a way to look again.
    pub(crate) fn before_screening(&self, tenant: Tenant) -> Result<Option<u64>> {
        if self.peers.is_none() {
            return Ok(None);
        }
        // Requests must not pile up behind a database that does not answer.
        self.telemetry.problem().map_or(Ok(()), |problem| Err(Error::Unavailable(problem)))?;
        self.refresh_tombstones_of(tenant).map(|()| Some(self.tombstones_seen(tenant)))
    }

    /// Queues a screened batch. `seen` is from [`before_screening`](Self::before_screening).
    pub(crate) fn enqueue(&self, batch: Batch, seen: Option<u64>) -> (Option<Passed>, Option<Acknowledgement>) {
        match seen {
            _ if batch.is_empty() => (None, None),
            None => (None, Some(self.telemetry.append(batch))),
            Some(seen) => (Some(Passed(batch.clone(), seen)), Some(self.telemetry.append_screened(batch, seen))),
        }
    }

    /// Takes the store's answer. Gives another to wait for, if the batch was turned back for an erasure that has
    /// nothing to do with it.
    pub(crate) fn after_storing(
        &self,
        tenant: Tenant,
        passed: &mut Option<Passed>,
        outcome: Option<telemetry::Result<()>>,
    ) -> Result<Option<Acknowledgement>> {
        let Some(Passed(batch, seen)) = passed else { return ingest::stored(outcome).map(|()| None) };
        let is_stale = matches!(outcome, Some(Err(telemetry::Error::Stale)));
        if !is_stale {
            ingest::stored(outcome)?;
        }
        let turned_back = || Err(Error::Unavailable(format!("{}; retry", telemetry::Error::Stale)));
        self.refresh_tombstones_of(tenant)?;
        if std::mem::replace(seen, self.tombstones_seen(tenant)) == *seen {
            return if is_stale { turned_back() } else { Ok(None) };
        }
        let mut kept = batch.clone();
        self.screen(tenant, &mut kept)?;
        let is_touched = !kept.iter().map(Record::fingerprint).eq(batch.iter().map(Record::fingerprint));
        match (is_stale, is_touched) {
            (true, true) => turned_back(),
            (true, false) => Ok(Some(self.telemetry.append_screened(kept, *seen))),
            // An erasure waits only a minute for a node that has stalled in its insert.
            (false, true) => {
                self.follow_up(tenant, Of::LateData, Subject::Any, runfacts_evidence::trail::SERVER.into(), None)?;
                self.lifecycle.wake();
                Ok(None)
            }
            (false, false) => Ok(None),
        }
    }

    /// Takes out of a batch what is erased.
    pub(crate) fn screen(&self, tenant: Tenant, batch: &mut Batch) -> Result<Screened<'_>> {
        let all = &self.lifecycle.tombstones;
        let mut screened = Screened { dropped_spans: 0, dropped_events: 0, _gate: all.gate.read() };
        let Some(known) = all.of(tenant) else { return Ok(screened) };
        let tombstones = known.read();
        let is_touched = |record: &Record<'_>| {
            tombstones.verdict(*record, false) != Verdict::Keep || is_a_retry(&tombstones, *record)
        };
        let touched: HashSet<TraceId> = batch.iter().filter(is_touched).map(|record| record.head.trace).collect();
        if touched.is_empty() {
            return Ok(screened);
        }

        let mut by_home: HashMap<TraceId, Vec<Record<'_>>> = HashMap::default();
        for record in batch.iter().filter(|record| touched.contains(&record.head.trace)) {
            by_home.entry(record.head.trace).or_default().push(record);
        }
        let standing = self.standings(tenant, &tombstones, &self.holds_in_force(tenant)?, &by_home)?;
        let (mut claimed, mut new) = (Vec::new(), Vec::new());
        for (id, records) in by_home.iter().filter(|(id, _)| standing[*id] == Standing::Claimed) {
            let own = records.iter().filter(|record| matches!(record.event(), Some(EventName::Proposed)));
            let actions = own.filter_map(|record| record.text(Field::ActionId)).map(Name::Action);
            new.extend(actions.chain([Name::Home(*id)]).map(|name| tombstones.tombstone(name, Nanos::MAX)));
            claimed.push(*id);
        }
        let ordinary = by_home.iter().filter(|(id, _)| standing[*id] == Standing::Ordinary);
        new.extend(tombstones.against_resends(ordinary.flat_map(|(_, records)| records.iter().copied())));
        let judged = batch.iter().map(|record| match standing.get(&record.head.trace) {
            None => (record, Verdict::Keep),
            Some(Standing::Claimed) => (record, Verdict::Drop),
            Some(standing) => (record, tombstones.verdict(record, *standing == Standing::Held)),
        });
        let kept = tombstones.applied(judged.inspect(|(record, verdict)| {
            screened.dropped_spans += u64::from(*verdict == Verdict::Drop && record.kind().is_span());
            screened.dropped_events += u64::from(*verdict == Verdict::Drop && record.kind() == Kind::Event);
        }));
        drop((by_home, tombstones));
        *batch = kept;
        if !new.is_empty() {
            self.lay(tenant, &new, &claimed)?;
            self.lifecycle.wake();
        }
        Ok(screened)
    }

    fn standings(
        &self,
        tenant: Tenant,
        tombstones: &Tombstones,
        holds: &InForce,
        by_home: &HashMap<TraceId, Vec<Record<'_>>>,
    ) -> Result<HashMap<TraceId, Standing>> {
        let undecided = by_home.iter().filter(|(_, records)| !records.iter().all(|record| tombstones.is_gone(*record)));
        let undecided: Vec<TraceId> = undecided.map(|(id, _)| *id).collect();
        let stored = |condition: Option<Condition>| match condition.filter(|_| !undecided.is_empty()) {
            Some(condition) => self.summaries_of(homes(tenant, with_id(undecided.iter().copied())).with(condition)),
            None => Ok(Vec::new()),
        };
        let held: HashSet<TraceId> = stored(holds.homes())?.iter().map(|summary| summary.id).collect();
        let with_actor = stored(Some(Condition::Present("run.actor")))?;
        let of_others = with_actor.iter().filter(|summary| !tombstones.is_a_persons(summary));
        let of_others: HashSet<TraceId> = of_others.map(|summary| summary.id).collect();

        let standing = |(id, records): (&TraceId, &Vec<Record<'_>>)| {
            let describing = || records.iter().copied().filter(|record| describes_its_run(*record));
            let is_erased =
                |record: Record<'_>| Some(tombstones.covers(Name::Person(record.text(Field::Actor)?), began(record)));
            let is_theirs = describing()
                .any(|record| is_erased(record) == Some(true) || is_a_retry(tombstones, record))
                && !describing().any(|record| is_erased(record) == Some(false))
                && !of_others.contains(id);
            let is_a_service = records.iter().any(|record| is_from_outside(*record))
                && describing().all(|record| record.kind() == Kind::Other);
            let is_claimed =
                !is_a_service && (is_theirs || describing().any(|record| tombstones.names_erased_work(record)));
            let standing = if tombstones.covers(Name::Home(*id), records[0].head.start) {
                Standing::Ordinary
            } else if held.contains(id) || records.iter().any(|record| holds.cover_record(*record)) {
                Standing::Held
            } else if is_claimed {
                Standing::Claimed
            } else {
                Standing::Ordinary
            };
            (*id, standing)
        };
        Ok(by_home.iter().map(standing).collect())
    }

    /// On return, every batch that did not meet the newest tombstones is in the summaries.
    pub(super) fn wait_for_intake(&self, tenant: Tenant) -> Result<()> {
        drop(self.lifecycle.tombstones.gate.write());
        // An insert whose node has died is folded only a minute later, and nobody screens it again.
        let mut awaited = self.telemetry.unfolded_inserts(tenant)?;
        for _ in 0..LOOKS {
            self.with_all_written(Turns::Of(tenant), || Ok(()))?;
            let unfolded: HashSet<u64> = self.telemetry.unfolded_inserts(tenant)?.into_iter().collect();
            awaited.retain(|insert| unfolded.contains(insert));
            if awaited.is_empty() {
                return Ok(());
            }
            self.lifecycle.go_on()?;
            std::thread::sleep(BETWEEN_LOOKS);
        }
        let problem =
            "an earlier insert is unfinished, and may hold what is erased; the erasure goes on in the background";
        Err(Error::Unavailable(problem.into()))
    }
}
