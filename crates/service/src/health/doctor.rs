//! How much of the minimal contract each service's runs meet, and what it should add next.

use std::collections::BTreeMap;

use runfacts_model::Text;
use runfacts_model::query::{Column, Condition, Group, Items, Measure, Totals};
use serde::Serialize;

use super::is_over;
use crate::read::{Params, capped};
use crate::{Caller, Result, Service};

/// Some runs always fall short, such as those that crashed or whose outcome is still to come.
const ENOUGH: f64 = 0.9;

const NO_RUNS: &str = "It sends telemetry, but none of it in this period is a run. Instrument its agent, model and tool \
                       calls, or send its events with a run_id.";

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Diagnosis {
    /// Those with most runs first.
    pub services: Vec<ServiceDiagnosis>,
}

#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct ServiceDiagnosis {
    pub service: Option<Text>,
    pub runs: u64,
    /// From 0 to 100: the mean share of the checks that apply.
    pub score: Option<u8>,
    pub checks: Vec<Checked>,
    /// The advice of the first check that does not pass.
    pub next: Option<&'static str>,
    /// Since the server started.
    pub dropped_keys: BTreeMap<Text, u64>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Checked {
    pub check: &'static str,
    /// The runs that it applies to, and those of them that meet it.
    pub runs: u64,
    pub met: u64,
    /// `None` if it applies to no run.
    pub passes: Option<bool>,
    pub advice: &'static str,
}

struct Check {
    name: &'static str,
    applies: Condition,
    met: Condition,
    advice: &'static str,
}

/// In the order in which they are worth adding.
fn checks() -> [Check; 10] {
    use Condition::{All, Any, Present};
    let some = |column: Column| Condition::Within(column, 1..i64::MAX);
    let of_all = |name, met, advice| Check { name, applies: All(Vec::new()), met, advice };
    let consequential = |effects| {
        let action =
            All(vec![Condition::flag("actions.consequential", true), Condition::among("actions.effect", effects)]);
        Condition::Has(Items::ACTIONS, Box::new(action))
    };
    let of_code = ["run.agent_version", "run.service_version", "run.graph_version", "run.harness_version"].map(Present);
    [
        of_all(
            "ids",
            All(vec![Present("run.task_id"), Present("run.task_type")]),
            "Set runfacts.task_id and runfacts.task_type on the root span, or in agent.run.admitted, so that retries \
             of one task count together.",
        ),
        of_all(
            "versions",
            Any(of_code.into()),
            "Set service.version on the resource, or runfacts.agent_version, so that releases can be compared.",
        ),
        Check {
            name: "prompt_version",
            applies: some("run.model_calls"),
            met: Present("run.prompt_version"),
            advice: "Set runfacts.prompt_version, so that a change of prompt is told from a change of code.",
        },
        of_all(
            "actor",
            Present("run.actor"),
            "Set user.id or runfacts.actor to the person that the agent acts for. It is kept as a pseudonym.",
        ),
        Check {
            name: "outcome",
            applies: Present("run.task_succeeded"),
            met: Present("run.task_outcome"),
            advice: "Send agent.outcome when the business knows how a task went. Without it, a run that ends counts \
                     as a success.",
        },
        Check {
            name: "actions",
            applies: some("run.tool_executions"),
            met: Present("actions.time"),
            advice: "Give each tool its effect_class under [tools] in the config, or send the agent.action events, so \
                     that writes are told from reads.",
        },
        Check {
            name: "receipts",
            applies: consequential(&["confirmed", "reversed", "unconfirmed", "unknown"]),
            met: consequential(&["unconfirmed", "unknown"]).negated(),
            advice: "Send agent.action.receipt with the provider's transaction_id, so that an effect rests on more \
                     than the tool's word.",
        },
        of_all(
            "transitions",
            Present("run.state"),
            "Send agent.state.transition, at least for the terminal state, so that a denial, a cancellation and a \
             timeout are told apart.",
        ),
        Check {
            name: "evidence_references",
            applies: some("run.retrievals"),
            met: some("run.documents"),
            advice: "Send agent.retrieval.document with the id of each result, so that an answer leads to its sources.",
        },
        of_all(
            "budgets",
            Present("run.budgeted"),
            "Put the run's limits, such as budget.tool_calls and budget.cost_usd, in agent.run.admitted, so that \
             overspending is a finding.",
        ),
    ]
}

impl Service {
    /// Takes the filters of runs. A run that is still going is not judged.
    pub fn doctor(&self, caller: &Caller, params: Params) -> Result<Diagnosis> {
        let (selection, checks) = (self.selection(caller, Items::RUNS, params)?, checks());
        let (tenant, is_filtered) = (selection.tenant, !selection.conditions.is_empty());
        let measures = checks.iter().flat_map(|check| {
            let met = Condition::All(vec![check.applies.clone(), check.met.clone()]);
            [check.applies.clone(), met]
                .map(|condition| Measure::Count.only(Condition::All(vec![is_over(), condition])))
        });
        let measures = measures.chain([Measure::Count.only(is_over())]).collect();
        let totals = Totals { selection, group_by: vec!["run.service".into()], measures };
        let groups = capped(self.telemetry.totals(&totals)?, &totals);
        let mut services: Vec<_> = groups.iter().map(|group| diagnose(group, &checks)).collect();

        for sender in self.health.read(tenant, |of| of.senders.all(self.now(), self.settings.silence)) {
            match services.iter_mut().find(|known| known.service == sender.service) {
                Some(known) => known.dropped_keys = sender.dropped_keys,
                // What names no service may well be events of another service's runs.
                None if is_filtered || sender.accepted == 0 || sender.service.is_none() => {}
                None => services.push(ServiceDiagnosis {
                    service: sender.service,
                    next: Some(NO_RUNS),
                    dropped_keys: sender.dropped_keys,
                    ..ServiceDiagnosis::default()
                }),
            }
        }
        Ok(Diagnosis { services })
    }
}

fn diagnose(group: &Group, checks: &[Check]) -> ServiceDiagnosis {
    let count = |at: usize| group.measured[at].sum() as u64;
    let share = |runs: u64, met: u64| (runs > 0).then(|| met as f64 / runs as f64);
    let checked = |(at, check): (usize, &Check)| {
        let (runs, met) = (count(2 * at), count(2 * at + 1));
        let passes = share(runs, met).map(|share| share >= ENOUGH);
        Checked { check: check.name, runs, met, passes, advice: check.advice }
    };
    let checks: Vec<Checked> = checks.iter().enumerate().map(checked).collect();
    let shares: Vec<f64> = checks.iter().filter_map(|check| share(check.runs, check.met)).collect();
    ServiceDiagnosis {
        service: group.key[0].clone(),
        runs: count(2 * checks.len()),
        score: (!shares.is_empty()).then(|| (100.0 * shares.iter().sum::<f64>() / shares.len() as f64) as u8),
        next: checks.iter().find(|check| check.passes == Some(false)).map(|check| check.advice),
        checks,
        dropped_keys: BTreeMap::new(),
    }
}
