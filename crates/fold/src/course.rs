//! A run's course: its calls and turning points in order of time, each once, for comparing it with another.

use foldhash::HashMap;
use runfacts_model::record::Flags;
use runfacts_model::units::Millis;
use runfacts_model::vocabulary::{AttemptResult, State};
use runfacts_model::{EventName, Field, Nanos, Record, Text, TraceId};
use serde::Serialize;

use crate::Folded;
use crate::trace::{Call, Event};

#[derive(Debug, Clone, Default, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Step {
    #[serde(skip)]
    time: Nanos,
    pub kind: &'static str,
    pub name: Text,
    pub version: Option<Text>,
    /// What came of it: a decision, a verdict, or the type of an error.
    pub result: Option<Text>,
    pub failed: bool,
    duration_ms: Option<Millis>,
    input_tokens: Option<i64>,
    output_tokens: Option<i64>,
}

impl Step {
    fn new(time: Nanos, kind: &'static str, name: Option<&str>, result: Option<&str>) -> Self {
        Self { time, kind, name: name.unwrap_or_default().into(), result: result.map(Text::from), ..Self::default() }
    }

    fn of_call(call: &Call<'_>, kind: &'static str, name: Option<&str>) -> Self {
        let (error, tokens) = (call.failed().then(|| call.text(Field::ErrorType).unwrap_or("error")), call.tokens());
        Self {
            version: call.text(Field::ToolVersion).map(Text::from),
            failed: error.is_some(),
            duration_ms: Some(Millis::from_nanos(call.span.duration())),
            input_tokens: tokens.map(|tokens| tokens.input),
            output_tokens: tokens.map(|tokens| tokens.output),
            ..Self::new(call.start(), kind, name, error)
        }
    }

    fn of_retrieval(record: Record<'_>) -> Self {
        let error = record.head.is(Flags::ERROR).then(|| record.text(Field::ErrorType).unwrap_or("error"));
        Self {
            version: record.text(Field::IndexVersion).map(Text::from),
            failed: error.is_some(),
            duration_ms: record.kind().is_span().then(|| Millis::from_nanos(record.duration())),
            ..Self::new(record.head.start, "retrieval", record.text(Field::Source), error)
        }
    }
}

impl<'a> Folded<'a> {
    /// Empty if there is no such run.
    pub fn course(&self, id: TraceId) -> Vec<Step> {
        let Some((at, run)) = self.position(id).and_then(|at| Some((at, self.runs[at].as_ref()?))) else {
            return Vec::new();
        };
        let trace = &self.traces[at];
        let actions = || run.actions.iter().map(|action| &self.actions[*action]);
        let mut steps: Vec<Step> =
            trace.models.calls.iter().map(|call| Step::of_call(call, "model", call.model())).collect();
        steps.extend(trace.retrievals().into_iter().map(Step::of_retrieval));

        // For each tool: its executions as its spans report them, and as its events do.
        let mut executions: HashMap<Option<&str>, [Vec<Step>; 2]> = HashMap::default();
        for call in &trace.tools {
            let tool = call.text(Field::Tool);
            executions.entry(tool).or_default()[0].push(Step::of_call(call, "tool", tool));
        }
        for action in actions() {
            for attempt in action.attempts.iter().filter(|one| one.start.trace == at && !one.start.is_derived()) {
                let error_type = attempt.finish.as_ref().and_then(|finish| finish.record.text(Field::ErrorType));
                let result = match attempt.result() {
                    None => Some("unfinished"),
                    Some(AttemptResult::Ok) => None,
                    Some(AttemptResult::Error) => error_type.or(Some("error")),
                    Some(other) => Some(other.as_str()),
                };
                let tool = action.text(Field::Tool);
                executions.entry(tool).or_default()[1].push(Step {
                    version: action.text(Field::ToolVersion).map(Text::from),
                    failed: attempt.result().is_some() && !attempt.succeeded(),
                    duration_ms: attempt.duration().map(Millis::from_nanos),
                    ..Step::new(attempt.start.time, "tool", tool, result)
                });
            }
        }
        let mut executions: Vec<_> = executions.into_iter().collect();
        executions.sort_by_key(|(tool, _)| *tool);

        let tools: HashMap<&str, &str> =
            actions().filter_map(|action| Some((&*action.summary.action_id, action.text(Field::Tool)?))).collect();
        let (before, after): (Vec<Step>, Vec<Step>) = (trace.events.iter().chain(&run.adopted))
            .filter_map(|event| turning_point(event, &tools))
            .partition(|step| matches!(step.kind, "validation" | "policy" | "approval"));
        // Clocks are coarse, so steps of one instant keep the order in which they must have happened.
        steps.extend(before);
        for (_, [spans, events]) in executions {
            steps.extend(if events.len() >= spans.len() { events } else { spans });
        }
        steps.extend(after);
        steps.sort_by_key(|step| step.time);
        steps
    }
}

/// `tools` has the tool of each action.
fn turning_point(event: &Event<'_>, tools: &HashMap<&str, &str>) -> Option<Step> {
    let text = |field| event.record.text(field);
    let tool = text(Field::ActionId).and_then(|action| tools.get(action).copied()).or(text(Field::Tool));
    let (kind, name, result) = match event.name {
        EventName::Proposed if event.record.flag(Field::Valid) == Some(false) => ("validation", tool, Some("invalid")),
        EventName::Decided => ("policy", tool, text(Field::Decision)),
        EventName::Approval => ("approval", tool, text(Field::Approval)),
        EventName::Receipt => ("receipt", tool, text(Field::Receipt)),
        EventName::Guardrail => ("guardrail", text(Field::Guardrail), text(Field::Verdict)),
        EventName::Handoff => ("handoff", text(Field::ToAgent), None),
        EventName::Outcome => ("outcome", None, text(Field::Outcome)),
        EventName::Transition if event.record.word(Field::To).is_some_and(State::is_terminal) => {
            ("end", None, text(Field::To))
        }
        _ => return None,
    };
    Some(Step::new(event.time(), kind, name, result))
}
