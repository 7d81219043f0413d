//! What a run used and what that cost, by model and by tool.

use foldhash::HashMap;
use runfacts_model::run::{ModelUse, Run, SourceUse, ToolUse};
use runfacts_model::time::MILLISECOND;
use runfacts_model::units::Usd;
use runfacts_model::vocabulary::{AttemptResult, Kind};
use runfacts_model::{Field, Nanos, Text};

use super::Scope;
use crate::Settings;
use crate::action::steps::SKEW;
use crate::action::{Attempt, FoldedAction};
use crate::trace::{Call, Search, Trace};

/// Stands for a tool or a source that gave no name.
pub const UNNAMED: &str = "(unnamed)";

pub fn count(scope: &Scope<'_, '_>, run: &mut Run) {
    count_models(scope.trace, scope.moment.settings, run);
    count_tools(scope, run);
    count_retrievals(scope, run);
}

/// Adds one charge to the run, and gives it.
fn charge(run: &mut Run, estimated: Option<Usd>, reported: Option<Usd>) -> Option<Usd> {
    Usd::add_known(&mut run.cost_usd, estimated.or(reported));
    Usd::add_known(&mut run.reported_cost_usd, reported);
    Usd::add_known(&mut run.unestimated_cost_usd, reported.filter(|_| estimated.is_none()));
    estimated.or(reported)
}

/// The entry for a key, in a list that is nearly always short and now and then very long.
struct Entries<K, V> {
    keys: Vec<K>,
    values: Vec<V>,
    index: HashMap<K, usize>,
}

impl<K: Copy + Eq + std::hash::Hash, V> Entries<K, V> {
    const SCANNED: usize = 16;

    fn with_room(room: usize) -> Self {
        Self { keys: Vec::with_capacity(room), values: Vec::with_capacity(room), index: HashMap::default() }
    }

    /// They will sit in memory until the next flush, so spare capacity goes.
    fn into_values(mut self) -> Vec<V> {
        self.values.shrink_to_fit();
        self.values
    }

    fn of(&mut self, key: K, new: impl FnOnce() -> V) -> &mut V {
        let found = self.keys.iter().position(|known| *known == key).or_else(|| self.index.get(&key).copied());
        let at = found.unwrap_or_else(|| {
            if self.keys.len() < Self::SCANNED {
                self.keys.push(key)
            } else {
                _ = self.index.insert(key, self.values.len())
            }
            self.values.push(new());
            self.values.len() - 1
        });
        &mut self.values[at]
    }
}

pub fn count_models(trace: &Trace<'_>, settings: &Settings, run: &mut Run) {
    let models = &trace.models;
    // An agent that reports the usage of its calls often leaves the model's name to them.
    let wrappers = models.wrappers.iter().map(|span| {
        let mut named = models.calls.iter().filter(|call| call.tokens().is_none()).map(|call| call.span);
        Call { span: *span, repeats: named.next().filter(|_| span.model().is_none()).into_iter().collect() }
    });
    let wrappers: Vec<Call<'_>> = wrappers.collect();

    let mut uses = Entries::with_room(1);
    if let Some((frozen, _)) = trace.thinned() {
        frozen.spend(run).for_each(|(key, usage)| _ = uses.of(key, || usage));
    }
    for (call, is_call) in models.calls.iter().map(|call| (call, true)).chain(wrappers.iter().map(|call| (call, false)))
    {
        let (provider, model, tokens) = (call.text(Field::Provider), call.model(), call.tokens());
        let new =
            || ModelUse { provider: provider.map(Text::from), model: model.map(Text::from), ..ModelUse::default() };
        let usage: &mut ModelUse = uses.of((provider, model), new);
        if is_call {
            usage.calls += 1;
            usage.errors += i64::from(call.failed());
            usage.duration_ms.push(call.span.duration());
            if let Some(millis) = call.number(Field::FirstChunkMs) {
                usage.first_chunk_ms.push((millis * MILLISECOND as f64) as Nanos);
            }
        }
        let estimated = tokens.and_then(|tokens| settings.prices.cost(call.product(), call.start(), tokens));
        // Libraries report 0 for a model that they do not know.
        let reported = call.number(Field::CostUsd).filter(|cost| *cost > 0.0).map(Usd::from_f64);
        let cost = charge(run, estimated, reported);
        Usd::add_known(&mut usage.cost_usd, cost);
        let should_have_a_cost = tokens.is_some() || !call.failed() && wrappers.is_empty();
        usage.unpriced_calls += i64::from(cost.is_none() && should_have_a_cost);

        let tokens = tokens.unwrap_or_default();
        usage.input_tokens += tokens.input;
        usage.cached_input_tokens += tokens.cached;
        usage.cache_write_tokens += tokens.written;
        usage.output_tokens += tokens.output;
        usage.reasoning_tokens += tokens.reasoning;
    }

    run.models = uses.into_values();
    run.model = run.models.iter().rev().max_by_key(|usage| usage.calls).and_then(|usage| usage.model.clone());
    if run.models.len() > 1 && run.models.iter().any(|usage| usage.errors > 0) {
        run.fallback_model = fallback_model(&models.calls).map(Text::from);
    }
    if let Some((closed, _)) = trace.closed() {
        run.fallback_model = closed.fallback_model.clone().or(run.fallback_model.take());
    }
    for usage in &run.models {
        run.model_calls += usage.calls;
        run.input_tokens += usage.input_tokens;
        run.cached_input_tokens += usage.cached_input_tokens;
        run.cache_write_tokens += usage.cache_write_tokens;
        run.output_tokens += usage.output_tokens;
        run.reasoning_tokens += usage.reasoning_tokens;
        run.unpriced_calls += usage.unpriced_calls;
    }
}

/// A failed call has only the name that was asked for, which the name in an answer often extends with a date.
fn fallback_model<'a>(calls: &[Call<'a>]) -> Option<&'a str> {
    let asked = |call: &Call<'a>| call.text(Field::RequestedModel).or_else(|| call.model());
    let mut calls: Vec<&Call<'a>> = calls.iter().filter(|call| call.span.kind() != Kind::Embedding).collect();
    calls.sort_by_key(|call| call.start());
    let differ = |pair: &[&Call<'a>]| asked(pair[0]).zip(asked(pair[1])).is_some_and(|(first, next)| first != next);
    calls.windows(2).find(|pair| pair[0].failed() && differ(pair))?[1].model()
}

/// One execution of a tool, as its span, its events or both report it.
pub struct Execution<'a> {
    pub start: Nanos,
    pub tool: Option<&'a str>,
    pub version: Option<&'a str>,
    pub digest: Option<&'a str>,
    pub duration: Option<Nanos>,
    pub failed: bool,
    reported_cost: Option<Usd>,
}

pub(super) fn executions<'a>(scope: &Scope<'_, 'a>) -> Vec<Execution<'a>> {
    executions_of(scope.trace, scope.attempts())
}

/// `attempts` are those that the trace's run started.
pub fn executions_of<'s, 'a: 's>(
    trace: &Trace<'a>,
    attempts: impl Iterator<Item = (&'s FoldedAction<'a>, &'s Attempt<'a>)>,
) -> Vec<Execution<'a>> {
    let of_span = |call: &Call<'a>| Execution {
        start: call.start(),
        tool: call.text(Field::Tool),
        version: call.text(Field::ToolVersion),
        digest: call.text(Field::RequestDigest),
        duration: Some(call.span.duration()),
        failed: call.failed(),
        reported_cost: call.number(Field::CostUsd).map(Usd::from_f64),
    };
    let mut executions: Vec<Execution<'a>> = trace.tools.iter().map(of_span).collect();
    let mut claimed = Vec::new();

    for (action, attempt) in attempts.filter(|(_, attempt)| !attempt.start.is_derived()) {
        claimed.resize(trace.tools.len(), false);
        let reported = Execution {
            start: attempt.start.time,
            tool: action.text(Field::Tool),
            version: action.text(Field::ToolVersion),
            digest: attempt.start.record.text(Field::RequestDigest).or(action.digest()),
            duration: attempt.duration(),
            failed: matches!(
                attempt.result(),
                Some(AttemptResult::Error | AttemptResult::Timeout | AttemptResult::Unknown)
            ),
            reported_cost: attempt
                .finish
                .as_ref()
                .and_then(|finish| finish.record.number(Field::CostUsd))
                .map(Usd::from_f64),
        };
        let Some(at) = span_of(attempt, reported.tool, &trace.tools, &claimed) else {
            executions.push(reported);
            continue;
        };
        claimed[at] = true;
        let execution = &mut executions[at];
        execution.version = execution.version.or(reported.version);
        execution.digest = reported.digest.or(execution.digest);
        execution.failed |= reported.failed;
        execution.reported_cost = execution.reported_cost.or(reported.reported_cost);
    }
    executions
}

/// The tool span that reports the same execution: the one that carried the event, or the nearest of that tool
/// around it that no other attempt has.
fn span_of(attempt: &Attempt<'_>, tool: Option<&str>, calls: &[Call<'_>], claimed: &[bool]) -> Option<usize> {
    /// How many tool calls may be under way at once.
    const PARALLEL: usize = 256;
    let time = attempt.start.time;
    let begun = calls.partition_point(|call| call.start() - SKEW <= time);
    let exactly = calls.partition_point(|call| call.start() <= time);
    let nearby = exactly.saturating_sub(PARALLEL)..begun.min(exactly + PARALLEL);
    let free = nearby.filter(|at| !claimed[*at]);
    let carried = |at: &usize| calls[*at].spans().any(|span| span.head.span == attempt.start.record.head.span);
    let distance = |at: &usize| (calls[*at].start() - time).max(time - calls[*at].end()).max(0);
    let fits = |at: &usize| match tool {
        Some(_) => calls[*at].text(Field::Tool) == tool && distance(at) <= SKEW,
        None => carried(at),
    };
    free.filter(fits).min_by_key(|at| (!carried(at), distance(at)))
}

fn count_tools(scope: &Scope<'_, '_>, run: &mut Run) {
    let mut uses = Entries::with_room(scope.trace.tools.len().min(4));
    let mut executions = executions(scope);
    for execution in &executions {
        let tool = execution.tool.unwrap_or(UNNAMED);
        let new =
            || ToolUse { tool: tool.into(), tool_version: execution.version.map(Text::from), ..ToolUse::default() };
        let usage: &mut ToolUse = uses.of((tool, execution.version), new);
        usage.calls += 1;
        usage.errors += i64::from(execution.failed);
        if let Some(duration) = execution.duration {
            usage.duration_ms.push(duration);
        }
        // A tool's own figure is what was charged, so the catalogue's price only stands in for it.
        let listed = scope.moment.settings.tools.get(tool).and_then(|tool| tool.price_usd).map(Usd::from_f64);
        let cost = charge(run, listed.filter(|_| execution.reported_cost.is_none()), execution.reported_cost);
        Usd::add_known(&mut usage.cost_usd, cost);
        run.tool_executions += 1;
        run.tool_errors += i64::from(execution.failed);
    }
    run.tools = uses.into_values();

    if executions.len() > run.tools.len() {
        executions.retain(|execution| execution.tool.is_some() && execution.digest.is_some());
        executions.sort_unstable_by_key(|execution| (execution.digest, execution.tool));
        let repeats = |pair: &&[Execution<'_>]| (pair[0].digest, pair[0].tool) == (pair[1].digest, pair[1].tool);
        run.repeated_calls = Some(executions.windows(2).filter(repeats).count() as i64).filter(|repeats| *repeats > 0);
    }
}

fn count_retrievals(scope: &Scope<'_, '_>, run: &mut Run) {
    let add =
        |sum: &mut Option<i64>, part: Option<i64>| *sum = part.into_iter().chain(*sum).reduce(i64::saturating_add);
    let mut uses = Entries::with_room(0);
    for Search { query, documents, .. } in scope.trace.searches() {
        run.retrievals += i64::from(query.is_some());
        charge(run, None, query.and_then(|query| query.number(Field::CostUsd)).map(Usd::from_f64));

        let source = query.and_then(|query| query.text(Field::Source));
        let listed = (!documents.is_empty()).then_some(documents.len() as i64);
        let found = query.and_then(|query| query.int(Field::Documents)).max(listed);
        if source.is_none() && found.is_none() {
            continue;
        }
        let source = source.unwrap_or(UNNAMED);
        let usage: &mut SourceUse = uses.of(source, || SourceUse { source: source.into(), ..SourceUse::default() });
        add(&mut usage.documents, found);
        for document in documents {
            add(&mut usage.cited, document.flag(Field::Cited).map(i64::from));
            usage.best_score = document.number(Field::Score).into_iter().chain(usage.best_score).reduce(f64::max);
        }
    }
    run.sources = uses.into_values();
}
