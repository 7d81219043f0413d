//! What a run was allowed, and what it spent.

use runfacts_model::event::BUDGETS;
use runfacts_model::run::Run;
use runfacts_model::{EventName, Field};
use serde::Serialize;

use crate::trace::Trace;

#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Budget {
    pub dimension: &'static str,
    /// At admission.
    pub allowed: Option<f64>,
    /// What transitions reported or, if it is more, what the run's records show.
    pub spent: f64,
    pub remaining: Option<f64>,
    pub exceeded: bool,
}

pub fn is_set(trace: &Trace<'_>) -> bool {
    BUDGETS.iter().any(|(allowance, _)| trace.facts.has(*allowance))
}

/// One for each dimension that the run was given or reported on.
pub fn of(trace: &Trace<'_>, run: &Run) -> Vec<Budget> {
    let budget = |(allowance, delta): (Field, Field)| {
        let allowed = trace.facts.source(allowance).and_then(|record| record.number(allowance));
        let deltas = || trace.states.transitions.iter().filter_map(|transition| transition.record.number(delta));
        if allowed.is_none() && deltas().next().is_none() {
            return None;
        }
        // Sums of fractions of a cent must not exceed a budget by their rounding.
        let round = |amount: f64| (amount * 1e9).round() / 1e9;
        let spent = round(
            deltas()
                .filter(|delta| *delta < 0.0)
                .fold(0.0, |sum, delta| sum - delta)
                .max(observed(allowance, trace, run)),
        );
        let granted_later: f64 = deltas().filter(|delta| *delta > 0.0).sum();
        let remaining = allowed.map(|allowed| round(allowed + granted_later - spent));
        let dimension = allowance.name().trim_start_matches("budget.");
        Some(Budget { dimension, allowed, spent, remaining, exceeded: remaining.is_some_and(|left| left < 0.0) })
    };
    BUDGETS.into_iter().filter_map(budget).collect()
}

fn observed(allowance: Field, trace: &Trace<'_>, run: &Run) -> f64 {
    match allowance {
        Field::BudgetModelCalls => run.model_calls as f64,
        Field::BudgetToolCalls => run.tool_executions as f64,
        Field::BudgetRetrievals => run.retrievals as f64,
        Field::BudgetDocuments => trace.events_named(EventName::Document).count() as f64,
        Field::BudgetRetries => run.retries.len() as f64,
        Field::BudgetInputTokens => run.input_tokens as f64,
        Field::BudgetOutputTokens => run.output_tokens as f64,
        // Waiting for a person is not the agent's time.
        Field::BudgetMilliseconds => run.duration_ms.to_f64() - run.time_ms.approval.to_f64(),
        _ => run.cost_usd.unwrap_or_default().to_f64(),
    }
}
