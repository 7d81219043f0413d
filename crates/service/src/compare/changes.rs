//! What happens more or less often in the candidate: endings, findings, and each tool's use and errors.

use std::collections::{BTreeMap, BTreeSet};

use runfacts_model::query::{Condition, Items, List, Measure, Selection, Totals};
use runfacts_model::vocabulary::Status;
use runfacts_model::{Text, TraceId};
use serde::Serialize;

use super::cohort::{self, Key, Strata, TALLIES};
use super::estimate::{self, Difference, Precision, Share};
use super::{Question, clearest};
use crate::{Result, Service};

/// Of each kind, so many values at most are tested: the commonest.
const VALUES_TESTED: usize = 100;

/// So many of the newest runs in which a tool failed are read, for the types of its errors.
const RUNS_READ: usize = 20;

/// The measures have these, and rates leave the last out.
const NOT_LISTED: [Status; 4] = [Status::Completed, Status::Failed, Status::TimedOut, Status::Continued];

const TOOL_ERROR: &str = "tool_error";

/// A share of runs.
#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Shift {
    pub kind: &'static str,
    pub value: Text,
    #[serde(flatten)]
    pub difference: Difference,
    /// The newest such run of the cohort in which they are commoner.
    pub example: Option<TraceId>,
    /// For a tool's errors: how its calls failed, in the newest such runs of that cohort.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub error_types: BTreeMap<String, u64>,
}

/// For each value, its runs by stratum and side.
type Counts<'k> = BTreeMap<Text, BTreeMap<&'k Key, [f64; 2]>>;

impl Service {
    pub(super) fn shifts(&self, question: &Question, strata: &Strata) -> Result<Vec<Shift>> {
        let mut kinds: Vec<(&'static str, Counts<'_>)> = self.tool_counts(question, strata)?.into();
        for (at, (kind, _)) in TALLIES.into_iter().enumerate() {
            let mut counts = Counts::new();
            for (key, pair) in strata {
                let values: BTreeSet<&Text> = pair.iter().flat_map(|stratum| stratum.tallies[at].keys()).collect();
                for value in values {
                    let runs = pair.each_ref().map(|stratum| stratum.tallied(at, value));
                    counts.entry(value.clone()).or_default().insert(key, runs);
                }
            }
            counts.retain(|value, _| kind != "status" || NOT_LISTED.iter().all(|status| status.as_str() != value));
            kinds.push((kind, counts));
        }

        // A run's reason code is often its error's type as well, and once is enough.
        let of_kind = |wanted| kinds.iter().position(|(kind, _)| *kind == wanted);
        if let Some((reasons, errors)) = of_kind("reason_code").zip(of_kind("error_type")) {
            let reasons = kinds[reasons].1.clone();
            kinds[errors].1.retain(|value, runs| reasons.get(value) != Some(runs));
        }

        let mut tested = Vec::new();
        for (kind, counts) in kinds {
            let mut values: Vec<_> = counts.into_iter().collect();
            values.sort_by_cached_key(|(_, runs)| -(runs.values().flatten().sum::<f64>() as i64));
            tested.extend(values.into_iter().take(VALUES_TESTED).map(|(value, runs)| (kind, value, runs)));
        }
        let precision = Precision::new(question.settings.confidence, tested.len(), cohort::runs_per_task(strata));
        let estimated = tested.into_iter().filter_map(|(kind, value, runs)| {
            let share = |key: &Key, side: usize, stratum: &cohort::Stratum| match kind {
                "status" => stratum.ended_as(&value),
                _ => stratum.share(runs.get(key).map_or(0.0, |runs| runs[side])),
            };
            let shares: Vec<[Share; 2]> =
                strata.iter().map(|(key, pair)| [0, 1].map(|side| share(key, side, &pair[side]))).collect();
            Some((estimate::rate(&shares, precision)?, (kind, value)))
        });
        let explain = |(difference, (kind, value))| self.explained(question, kind, value, difference);
        clearest(estimated).into_iter().map(explain).collect()
    }

    fn tool_counts<'k>(&self, question: &Question, strata: &'k Strata) -> Result<[(&'static str, Counts<'k>); 2]> {
        let mut kinds = [(TOOL_ERROR, Counts::new()), ("tool", Counts::new())];
        for (side, runs) in question.cohorts.iter().enumerate() {
            // A filter on a tool chooses runs, and then all their tools count.
            let of_run =
                Condition::Has(Items::RUNS, Box::new(Condition::All(runs.clone().with(cohort::is_over()).conditions)));
            let totals = Totals {
                selection: Selection { items: Items::TOOLS, conditions: vec![of_run], ..runs.clone() },
                group_by: question.group_by().chain(["run.tools.tool".into()]).collect(),
                measures: vec![Measure::Count.only(has_errors()), Measure::Count],
            };
            for mut group in self.telemetry.totals(&totals)? {
                let (Some(tool), Some((key, _))) = (group.key.pop().flatten(), strata.get_key_value(&group.key)) else {
                    continue;
                };
                for ((_, counts), runs) in kinds.iter_mut().zip(&group.measured).filter(|(_, runs)| runs.sum() > 0) {
                    counts.entry(tool.clone()).or_default().entry(key).or_default()[side] = runs.sum() as f64;
                }
            }
        }
        Ok(kinds)
    }

    fn explained(&self, question: &Question, kind: &'static str, value: Text, difference: Difference) -> Result<Shift> {
        let column = TALLIES.iter().find(|(name, _)| *name == kind).map_or("run.tools.tool", |(_, column)| column);
        let named = Condition::among(column, &[&value]);
        let (condition, limit) = match kind {
            TOOL_ERROR => {
                (Condition::Has(Items::TOOLS, Box::new(Condition::All(vec![named, has_errors()]))), RUNS_READ)
            }
            _ => (named, 1),
        };
        let commoner = question.cohorts[usize::from(difference.difference > 0.0)].clone();
        let (tenant, selection) = (commoner.tenant, commoner.with(cohort::is_over()).with(condition));
        let newest = self.telemetry.list(&List { selection, after: None, limit })?;
        let ids: Vec<TraceId> = newest.iter().map(|(_, summary)| summary.id).collect();

        let mut error_types = BTreeMap::new();
        if kind == TOOL_ERROR {
            let steps: Vec<_> =
                self.fold(tenant, &ids, &[], |folded| ids.iter().map(|id| folded.course(*id)).collect())?;
            let of_tool = steps.into_iter().flatten().filter(|step| step.kind == "tool" && step.name == value);
            for error in of_tool.filter(|step| step.failed).filter_map(|step| step.result) {
                *error_types.entry(error.into()).or_default() += 1;
            }
        }
        Ok(Shift { kind, value, difference, example: ids.first().copied(), error_types })
    }
}

fn has_errors() -> Condition {
    Condition::Within("run.tools.errors", 1..i64::MAX)
}
