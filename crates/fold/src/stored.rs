//! What retention, holds and erasure need to know of each home.
//!
//! A receipt, an outcome or a later step may be filed apart from its run. Its home then bears the run's names and time
//! of receipt, so that the two are held, erased and expired together.

use runfacts_model::record::{FieldSet, Flags};
use runfacts_model::summary::Stored;
use runfacts_model::time::SECOND;
use runfacts_model::{Field, Record, Text, privacy};

use crate::Folded;
use crate::trace::Trace;

/// The runs of one action that each of its homes names. An id that senders reuse may tie thousands together.
const RUNS_NAMED: usize = 16;

impl Folded<'_> {
    /// In the order of the traces.
    pub(crate) fn stored(&self) -> Vec<Stored> {
        let mut all: Vec<Stored> = self.traces.iter().map(own).collect();
        let mut ties = Vec::new();
        for action in self.actions.iter().filter(|action| action.traces.len() > 1) {
            let runs = action.traces.iter().filter(|at| self.runs[**at].is_some()).take(RUNS_NAMED);
            ties.extend(runs.flat_map(|run| action.traces.iter().map(|home| (*home, *run))));
        }
        for (at, (trace, run)) in self.traces.iter().zip(&self.runs).enumerate() {
            ties.extend(trace.joined.and_then(|id| self.position(id)).map(|to| (at, to)));
            let adopted = run.iter().flat_map(|run| &run.adopted);
            ties.extend(adopted.filter_map(|event| Some((self.position(event.record.head.trace)?, at))));
        }
        ties.retain(|(home, to)| home != to);
        ties.sort_unstable();
        ties.dedup();
        for &(home, to) in &ties {
            share_receipts(&mut all, home, to);
            if self.runs[home].is_none() {
                let named = all[home].names.clone();
                all[to].names.extend(named.into_iter().filter(|name| name.starts_with("p_")));
            }
        }
        let people =
            |stored: &Stored| Vec::from_iter(stored.names.iter().filter(|name| name.starts_with("p_")).cloned());
        let of_runs: Vec<Vec<Text>> = ties.iter().map(|(_, to)| people(&all[*to])).collect();
        for (&(home, to), people) in ties.iter().zip(of_runs) {
            let Some(run) = &self.runs[to] else { continue };
            let (summary, id) = (&run.summary, Text::from(self.traces[to].home.id.to_string()));
            let names = [Some(id), summary.actor.clone(), summary.task_id.clone()].into_iter().flatten();
            all[home].names.extend(names.chain(people));
            all[home].starts.push(summary.start.0);
        }
        ties.iter().for_each(|(home, to)| share_receipts(&mut all, *to, *home));

        for (stored, run) in all.iter_mut().zip(&self.runs).filter(|(stored, _)| !stored.names.is_empty()) {
            let own = run.as_ref().map_or([None; 2], |run| [run.summary.actor.as_ref(), run.summary.task_id.as_ref()]);
            stored.names.retain(|name| !own.contains(&Some(name)));
            stored.names.sort_unstable();
            stored.names.dedup();
            stored.starts.sort_unstable();
            stored.starts.dedup();
        }
        all
    }
}

fn share_receipts(all: &mut [Stored], from: usize, to: usize) {
    all[to].received_s = all[to].received_s.max(all[from].received_s);
    all[to].first_received_s = all[to].first_received_s.min(all[from].first_received_s);
}

fn own(trace: &Trace<'_>) -> Stored {
    const NAMING: FieldSet =
        FieldSet::of(&[Field::Actor, Field::Approver, Field::By, Field::TaskId, Field::Attributes]);
    let of_run = |field| trace.facts.text(field).filter(|_| trace.is_run);
    let (known, mut names) = ([of_run(Field::Actor), of_run(Field::TaskId)], Vec::<Text>::new());
    let mut note = |record: Record<'_>| {
        for name in privacy::people_in(record).chain(record.text(Field::TaskId)) {
            if !known.contains(&Some(name)) && names.last().is_none_or(|last| last != name) {
                names.push(name.into());
            }
        }
    };
    let mut first_received = trace.last_received;
    trace.records().for_each(|record| {
        first_received = first_received.min(record.head.received);
        if !(record.fields() & NAMING).is_empty() {
            note(record);
        }
    });

    let (mut spans, mut spans_received) = (0, trace.sampled.as_ref().and_then(|sampled| sampled.resent));
    for span in trace.tree.spans.iter().filter(|span| !span.head.is(Flags::OUTLINE)) {
        (spans, spans_received) = (spans + 1, spans_received.max(Some(span.head.received)));
    }
    Stored {
        received_s: trace.last_received.div_euclid(SECOND),
        first_received_s: first_received.div_euclid(SECOND),
        spans_received_s: spans_received.map(|received| received.div_euclid(SECOND)),
        spans,
        events: trace.events.len() as i64,
        names,
        starts: Vec::new(),
    }
}
