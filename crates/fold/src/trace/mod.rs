//! What one home's records say by themselves.

mod calls;
mod distinct;
mod ending;
mod facts;
mod searches;
mod states;
mod tools;
mod tree;

pub use calls::{Call, ModelCalls};
pub use distinct::Distinct;
pub use ending::Ending;
pub use facts::Facts;
use foldhash::{HashMap, HashSet};
use runfacts_model::record::Flags;
use runfacts_model::vocabulary::Kind;
use runfacts_model::{EventName, Field, Home, Nanos, Record, SpanId, TraceId};
pub use searches::Search;
pub use states::States;
pub use tree::Tree;

use crate::action::steps::{self, Step};
use crate::links::Links;
use crate::sampling::{Closed, Frozen, Sampled};
use crate::settings::Settings;

/// A record of the kind [`Kind::Event`], with its name read.
#[derive(Debug, Clone, Copy)]
pub struct Event<'a> {
    pub name: EventName,
    pub record: Record<'a>,
}

impl Event<'_> {
    pub fn time(&self) -> Nanos {
        self.record.head.start
    }
}

#[derive(Default)]
pub struct Trace<'a> {
    pub home: Home,
    pub tree: Tree<'a>,
    /// In order of time.
    pub events: Vec<Event<'a>>,
    /// Span links, logged model calls and marks of refused events.
    pub notes: Vec<Record<'a>>,
    pub sampled: Option<Box<Sampled<'a>>>,
    pub last_received: Nanos,
    pub is_run: bool,
    /// Its events name a `run_id` that several traces claim, or it is one of those traces.
    pub ambiguous: bool,
    /// The trace that claims this home's `run_id`, and so has its events.
    pub joined: Option<TraceId>,
    pub facts: Facts<'a>,
    pub models: ModelCalls<'a>,
    /// Once the spans have expired, the calls that the outline shows. What they used is frozen.
    outlined_calls: Option<Vec<Call<'a>>>,
    pub tools: Vec<Call<'a>>,
    pub ending: Ending<'a>,
    pub states: States<'a>,
    pub steps: Vec<Step<'a>>,
    pub links: Links,
}

/// Reads each home, after moving events that give only a `run_id` to the one trace that claims it.
pub fn gather<'a>(mut homes: Vec<(Home, Vec<Record<'a>>)>, settings: &Settings) -> Vec<Trace<'a>> {
    homes.sort_unstable_by_key(|(home, _)| *home);
    let mut claims: HashMap<&str, Vec<usize>> = HashMap::default();
    for (position, (_, records)) in homes.iter().enumerate() {
        for name in records.iter().filter_map(|record| record.text(Field::RunId)) {
            let claimants = claims.entry(name).or_default();
            if claimants.last() != Some(&position) {
                claimants.push(position);
            }
        }
    }
    let mut claims: Vec<_> = claims.into_iter().filter(|(_, claimants)| claimants.len() > 1).collect();
    claims.sort_unstable();

    let mut joined: HashMap<usize, Trace<'a>> = HashMap::default();
    let mut ambiguous: Vec<usize> = Vec::new();
    for (name, claimants) in claims {
        let named = TraceId::from_name(name);
        let is_untraced = |record: &Record<'_>| matches!(record.kind(), Kind::Event | Kind::Sampling);
        let is_bare = |at: &usize| homes[*at].0.id == named && homes[*at].1.iter().all(is_untraced);
        let (bare, traced): (Vec<usize>, Vec<usize>) = claimants.iter().copied().partition(is_bare);
        match (&bare[..], &traced[..]) {
            (&[from], &[to]) if !joined.contains_key(&to) => {
                let (home, records) = (homes[from].0, std::mem::take(&mut homes[from].1));
                let links = Links::of_records(home.tenant, &records);
                let last_received = records.iter().map(|record| record.head.received).min().unwrap_or(0);
                let to_whom = Some(homes[to].0.id);
                joined.insert(from, Trace { home, links, last_received, joined: to_whom, ..Trace::default() });
                homes[to].1.extend(records.into_iter().filter(|record| record.kind() == Kind::Event));
            }
            ([_], _) => ambiguous.extend(claimants),
            _ => {}
        }
    }
    ambiguous.sort_unstable();
    let read = |(position, (home, records))| match joined.remove(&position) {
        Some(emptied) => emptied,
        None => Trace { ambiguous: ambiguous.binary_search(&position).is_ok(), ..Trace::new(home, records, settings) },
    };
    homes.into_iter().enumerate().map(read).collect()
}

impl<'a> Trace<'a> {
    fn new(home: Home, records: Vec<Record<'a>>, settings: &Settings) -> Self {
        let Distinct { spans, events, notes, sampled, last_received } = Distinct::of(records);
        let tree = Tree::new(spans);
        let thinned = sampled.as_ref().and_then(|sampled| Some((sampled.frozen.as_ref()?, sampled.record)));
        let (models, facts) = match thinned {
            None => (ModelCalls::of(&tree, &notes), Facts::of(&tree.spans, &events, &notes)),
            Some((frozen, record)) => {
                // The record speaks for the spans below the root, or for all that have expired.
                let speaks = |span: &Record<'_>| span.head.parent == SpanId::NONE && frozen.closed.is_none();
                let (roots, others): (Vec<_>, _) = tree.spans.iter().copied().partition(speaks);
                (
                    frozen.further_calls(record.head, &tree, &notes),
                    Facts::of(&[roots, vec![record], others].concat(), &events, &notes),
                )
            }
        };
        let has_expired = thinned.is_some_and(|(frozen, _)| frozen.closed.is_some());
        let outlined_calls = has_expired.then(|| ModelCalls::of(&tree, &notes).calls);
        let calls = outlined_calls.as_ref().unwrap_or(&models.calls);
        let tools = tools::executions(&tree, calls);
        let mut trace = Self {
            home,
            last_received,
            is_run: tree.spans.iter().any(|span| span.kind() != Kind::Other)
                || !models.calls.is_empty()
                || !models.wrappers.is_empty()
                || thinned.is_some()
                || events.iter().any(makes_a_run),
            facts,
            ending: Ending::of(&tree, calls, &tools),
            states: States::of(&events),
            tree,
            events,
            notes,
            sampled,
            models,
            outlined_calls,
            tools,
            ..Self::default()
        };
        trace.steps = steps::of(&trace, settings);
        trace.links = Links::of(&trace);
        trace
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'a>> {
        self.tree
            .spans
            .iter()
            .copied()
            .chain(self.events.iter().map(|event| event.record))
            .chain(self.notes.iter().copied())
            .chain(self.thinned().map(|(_, record)| record))
    }

    /// What stands for the spans that thinning removed, and the record that holds it.
    pub fn thinned(&self) -> Option<(&Frozen, Record<'a>)> {
        let sampled = self.sampled.as_ref()?;
        Some((sampled.frozen.as_ref()?, sampled.record))
    }

    /// What its expired spans left, if they have.
    pub fn closed(&self) -> Option<(&Closed, Record<'a>)> {
        self.thinned().and_then(|(frozen, record)| Some((frozen.closed.as_ref()?, record)))
    }

    /// The model calls that there are spans of, whether or not their usage is frozen. In order of start.
    pub fn calls_seen(&self) -> &[Call<'a>] {
        self.outlined_calls.as_ref().unwrap_or(&self.models.calls)
    }

    pub fn thinned_spans(&self) -> usize {
        self.thinned().map_or(0, |(frozen, _)| frozen.span_count())
    }

    pub fn events_named(&self, name: EventName) -> impl DoubleEndedIterator<Item = Record<'a>> {
        self.events.iter().filter(move |event| event.name == name).map(|event| event.record)
    }

    /// Each retrieval once: its event if it has one, else its outermost span.
    pub fn retrievals(&self) -> Vec<Record<'a>> {
        let (spans, mut found): (_, Vec<_>) = (&self.tree.spans, self.events_named(EventName::Retrieval).collect());
        if spans.iter().any(|span| span.kind() == Kind::Retrieval) {
            let carriers: HashSet<SpanId> = found.iter().map(|event| event.head.span).collect();
            let is_nested = |at| self.tree.parent(at).is_some_and(|parent| spans[parent].kind() == Kind::Retrieval);
            let is_own = |at: &usize| {
                spans[*at].kind() == Kind::Retrieval && !is_nested(*at) && !carriers.contains(&spans[*at].head.span)
            };
            found.extend((0..spans.len()).filter(is_own).map(|at| spans[at]));
        }
        found
    }

    /// When it falls silent, unless more arrives.
    pub fn silent_from(&self, settings: &Settings) -> Nanos {
        self.last_received.saturating_add(settings.silence)
    }

    /// The task that its runs share, if the group holds them all.
    pub fn task(&self) -> Option<&'a str> {
        let reached = |task: &&str| self.links.reaches(self.home.tenant, runfacts_model::link::Named::Task, task);
        self.facts.text(Field::TaskId).filter(reached)
    }
}

/// A webhook or an approval service has traces of its own, which are no agent's runs.
fn makes_a_run(event: &Event<'_>) -> bool {
    let head = event.record.head;
    let from_outside = head.is(Flags::AUTHORITY)
        || matches!(event.name, EventName::Receipt | EventName::Approval | EventName::Release);
    !(head.is(Flags::RUNLESS) || from_outside && head.span != SpanId::NONE)
}
