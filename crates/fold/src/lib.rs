//! Records to runs and actions.
//!
//! The fold is pure: the same set of records gives the same result, whatever their order, batching or resends.
//! It does no I/O, and the time is an argument.
//!
//! | Step | Module | Gives |
//! |---|---|---|
//! | [`Group::new`] | `trace` | Each home's distinct records, span tree, model calls and tool executions |
//! | [`Group::seeks`] | `links` | The links to other homes that must be in the group before it is folded |
//! | [`Group::fold`] | `action`, `run`, `task` | Effects and findings; then each run; then what runs say of each other |
//! | [`Folded`] | `detail`, `packet` | Summaries to store, whole runs and actions to show, evidence to seal |
//! | [`Folded::decide`], [`Folded::expire`] | [`sampling`] | Whether a settled run keeps all its spans; what stays when they expire |

mod action;
pub mod course;
pub mod detail;
mod links;
mod packet;
mod prices;
pub mod references;
pub mod rows;
mod run;
pub mod sampling;
pub mod sequence;
mod settings;
mod stored;
mod task;
mod trace;

use foldhash::HashSet;
pub use packet::Packet;
pub use prices::{Price, Prices};
use runfacts_model::action::UnmatchedReceipt;
use runfacts_model::limits::SPANS_PER_RUN;
use runfacts_model::summary::Summary;
use runfacts_model::{Home, Link, Nanos, Record};
pub use settings::{Settings, Tool};

use crate::action::FoldedAction;
use crate::run::FoldedRun;
use crate::trace::Trace;

/// A list that lives for a moment and, for most runs, needs no allocation.
type Few<T> = smallvec::SmallVec<[T; 32]>;

/// Some homes of one tenant, each with all its records.
pub struct Group<'a> {
    settings: &'a Settings,
    traces: Vec<Trace<'a>>,
}

pub struct Folded<'a> {
    traces: Vec<Trace<'a>>,
    /// In the order of `traces`.
    runs: Vec<Option<FoldedRun<'a>>>,
    actions: Vec<FoldedAction<'a>>,
    /// Each with the position of its trace.
    unmatched: Vec<(usize, UnmatchedReceipt)>,
}

/// What the fold needs to know beside the records.
struct Moment<'m> {
    settings: &'m Settings,
    now: Nanos,
}

impl<'a> Group<'a> {
    pub fn new(homes: Vec<(Home, Vec<Record<'a>>)>, settings: &'a Settings) -> Self {
        Self { settings, traces: trace::gather(homes, settings) }
    }

    /// The fold of a home is right once every home that offers one of these links is in the group.
    pub fn seeks(&self) -> impl Iterator<Item = Link> {
        self.traces.iter().flat_map(|trace| trace.links.seeks.iter().copied())
    }

    /// `too_wide` are sought links that too many homes offer. They tie nothing together, and give a gap.
    pub fn fold(self, too_wide: &HashSet<Link>, now: Nanos) -> Folded<'a> {
        let Self { settings, mut traces } = self;
        let moment = Moment { settings, now };
        if !too_wide.is_empty() {
            traces.iter_mut().for_each(|trace| trace.links.cut(too_wide));
        }
        let (mut actions, unmatched) = action::fold(&traces, &moment);
        let mut runs = run::fold(&traces, &mut actions, &moment);
        task::fold(&traces, &mut runs, &actions);
        Folded { traces, runs, actions, unmatched }
    }
}

impl Folded<'_> {
    /// The homes that have reached the limit on spans.
    pub fn full_homes(&self) -> impl Iterator<Item = Home> {
        self.traces.iter().filter(|trace| trace.tree.spans.len() >= SPANS_PER_RUN).map(|trace| trace.home)
    }

    /// The `agent.release` events of the group.
    pub fn release_events(&self) -> impl Iterator<Item = Record<'_>> {
        self.traces.iter().flat_map(|trace| trace.events_named(runfacts_model::EventName::Release))
    }

    /// One for each home of the group.
    pub fn into_summaries(self) -> Vec<Summary> {
        let mut stored = self.stored().into_iter();
        let summarise = |(trace, run): (Trace<'_>, Option<FoldedRun<'_>>)| Summary {
            changed: 0,
            stored: stored.next().unwrap_or_default(),
            tenant: trace.home.tenant,
            id: trace.home.id,
            links: trace.links.offers,
            deadline: run.as_ref().and_then(|run| run.deadline),
            run: run.map(|run| run.summary),
            ..Summary::default()
        };
        let mut summaries: Vec<Summary> = self.traces.into_iter().zip(self.runs).map(summarise).collect();
        for action in self.actions {
            let summary = &mut summaries[action.owner];
            summary.deadline = summary.deadline.into_iter().chain(action.deadline).min();
            summary.actions.push(action.summary);
        }
        for (trace, receipt) in self.unmatched {
            summaries[trace].receipts.push(receipt);
        }
        summaries
    }
}
