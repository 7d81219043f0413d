//! The agents and tools that a run went through, in order.

use runfacts_model::vocabulary::Kind;
use runfacts_model::{EventName, Field, Nanos, Text, TraceId};

use crate::Folded;
use crate::run::{UNNAMED, executions_of};

#[derive(Debug, Clone, PartialEq)]
pub struct Visit {
    /// [`Kind::Agent`] or [`Kind::Tool`].
    pub kind: Kind,
    pub name: Text,
    pub failed: bool,
}

impl Folded<'_> {
    /// Each execution that `tool_calls` counts, and each time that another agent started or was handed the work.
    /// Empty if there is no such run.
    pub fn sequence(&self, id: TraceId) -> Vec<Visit> {
        let Some((at, run)) = self.position(id).and_then(|at| Some((at, self.runs[at].as_ref()?))) else {
            return Vec::new();
        };
        let trace = &self.traces[at];
        let takes_over = trace.tree.spans.iter().filter_map(|span| match span.kind() {
            Kind::Agent => Some((span.head.start, span.text(Field::Agent)?)),
            Kind::Handoff => Some((span.head.start, span.text(Field::ToAgent)?)),
            _ => None,
        });
        let handoffs = trace.events_named(EventName::Handoff);
        let mut agents: Vec<(Nanos, &str)> = takes_over
            .chain(handoffs.filter_map(|event| Some((event.head.start, event.text(Field::ToAgent)?))))
            .collect();
        // Only events may have named the agent that began.
        if !trace.tree.spans.iter().any(|span| span.kind() == Kind::Agent && span.has(Field::Agent)) {
            let admitted = trace.events_named(EventName::Admitted).find_map(|event| event.text(Field::Agent));
            agents.extend(admitted.or(run.summary.agent.as_deref()).map(|agent| (Nanos::MIN, agent)));
        }
        agents.sort_by_key(|(time, _)| *time);
        // A handoff and the span of the agent that it starts are one change.
        agents.dedup_by_key(|(_, agent)| *agent);

        let actions = run.actions.iter().map(|action| &self.actions[*action]);
        let attempts = actions.flat_map(|action| action.attempts.iter().map(move |attempt| (action, attempt)));
        let executions = executions_of(trace, attempts.filter(|(_, attempt)| attempt.start.trace == at));
        let visit = |kind, name: &str, failed| Visit { kind, name: name.into(), failed };
        let tools =
            executions.iter().map(|one| (one.start, visit(Kind::Tool, one.tool.unwrap_or(UNNAMED), one.failed)));
        let agents = agents.into_iter().map(|(time, agent)| (time, visit(Kind::Agent, agent, false)));
        let mut visits: Vec<(Nanos, Visit)> = agents.chain(tools).collect();
        visits.sort_by_key(|(time, _)| *time);
        visits.into_iter().map(|(_, visit)| visit).collect()
    }
}
