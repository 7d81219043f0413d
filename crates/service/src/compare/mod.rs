//! Two cohorts of runs, or two runs, side by side. The baseline is side 0 of every pair, and the candidate side 1.
//!
//! | Module | Job |
//! |---|---|
//! | `cohort` | A cohort's totals in each stratum |
//! | `estimate` | Differences and their intervals |
//! | `gate` | The measures and the verdict |
//! | `changes` | Which endings, findings and tools became commoner or rarer |
//! | `sample` | Tool sequences and representative runs |
//! | `runs` | Two runs, step by step |

mod changes;
mod cohort;
mod estimate;
mod gate;
mod runs;
mod sample;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use runfacts_model::Text;
use runfacts_model::limits::GROUPS;
use runfacts_model::query::{GroupBy, Items, Selection, Totals};
use serde::Serialize;

use self::cohort::{FACTORS, Factor, Strata, Stratum};
use self::estimate::Difference;
pub use self::runs::RunComparison;
use crate::access::Permission;
use crate::read::Params;
use crate::{Caller, Error, Result, Service};

const SIDES: [&str; 2] = ["baseline", "candidate"];

/// Changes of one sort that an answer lists.
const LISTED: usize = 12;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Comparison {
    #[serde(flatten)]
    judgement: gate::Judgement,
    #[serde(flatten)]
    settings: gate::Settings,
    adjusted_for: Vec<&'static str>,
    baseline: Cohort,
    candidate: Cohort,
    runs_in_both: u64,
    /// Largest first.
    strata: Vec<Mix>,
    changes: Vec<changes::Shift>,
    sequences: Vec<sample::SequenceShift>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
struct Cohort {
    /// Each as `name=value`, as `/runs` takes it.
    filters: Vec<String>,
    /// Those that are over.
    runs: u64,
    /// Those of them in a stratum that the other cohort has too.
    comparable_runs: u64,
    unfinished_runs: u64,
    unpriced_calls: u64,
    representatives: Vec<sample::Representative>,
}

/// One stratum's runs and its success, unadjusted.
#[derive(Debug, Serialize, schemars::JsonSchema)]
struct Mix {
    key: BTreeMap<&'static str, Option<Text>>,
    runs: [u64; 2],
    #[schemars(with = "[Option<f64>; 2]")]
    task_success: [f64; 2],
}

/// A name and a value.
type Filter = (String, String);

struct Question {
    cohorts: [Selection; 2],
    filters: [Vec<Filter>; 2],
    factors: Vec<&'static Factor>,
    settings: gate::Settings,
}

impl Question {
    fn group_by(&self) -> impl Iterator<Item = GroupBy> {
        self.factors.iter().map(|factor| factor.column.into())
    }
}

impl Service {
    pub fn compare(&self, caller: &Caller, params: Params) -> Result<Comparison> {
        caller.may(Permission::Read)?;
        let question = self.comparison_asked(caller, params)?;
        let mut strata = Strata::new();
        for (side, selection) in question.cohorts.iter().enumerate() {
            let selection = selection.clone().with(cohort::is_over());
            let totals = Totals { selection, group_by: question.group_by().collect(), measures: Stratum::measures() };
            for mut group in self.telemetry.totals(&totals)?.into_iter().filter(|group| group.items > 0) {
                let pair = strata.entry(std::mem::take(&mut group.key)).or_default();
                pair[side] = Stratum::new(group);
            }
        }
        if strata.len() > GROUPS {
            let problem = format!("these runs fall into more than {GROUPS} strata; narrow them, or `adjust_for` less");
            return Err(Error::Invalid(problem));
        }

        let (sequences, [of_baseline, of_candidate]) = self.sample(&question, cohort::runs_per_task(&strata))?;
        let describe = |side: usize, representatives| -> Result<Cohort> {
            Ok(Cohort {
                filters: question.filters[side].iter().map(|(name, value)| format!("{name}={value}")).collect(),
                runs: cohort::total(strata.values(), |stratum| stratum.runs)[side] as u64,
                comparable_runs: cohort::total(cohort::shared(&strata), |stratum| stratum.runs)[side] as u64,
                unfinished_runs: self.runs_in(question.cohorts[side].clone().with(cohort::is_over().negated()))?,
                unpriced_calls: cohort::total(strata.values(), |stratum| stratum.unpriced_calls)[side] as u64,
                representatives,
            })
        };
        let [mut both, candidate] = question.cohorts.clone();
        both.time = both.time.start.max(candidate.time.start)..both.time.end.min(candidate.time.end);
        both.conditions.extend(candidate.conditions);
        Ok(Comparison {
            judgement: gate::judge(&strata, &question.settings),
            settings: question.settings.clone(),
            adjusted_for: question.factors.iter().map(|factor| factor.name).collect(),
            baseline: describe(0, of_baseline)?,
            candidate: describe(1, of_candidate)?,
            runs_in_both: if both.time.is_empty() { 0 } else { self.runs_in(both.with(cohort::is_over()))? },
            strata: mix(&strata, &question.factors),
            changes: self.shifts(&question, &strata)?,
            sequences,
        })
    }

    fn runs_in(&self, selection: Selection) -> Result<u64> {
        Ok(self.total(selection, Vec::new())?.items)
    }

    /// A plain filter is for both cohorts, unless a cohort has its own of that name.
    fn comparison_asked(&self, caller: &Caller, mut params: Params) -> Result<Question> {
        let settings = gate::Settings::take(&mut params)?;
        let adjust_for = params.take_all("adjust_for");
        params.0.retain(|(_, value)| !value.trim().is_empty());
        let filters = SIDES.map(|side| {
            let own =
                |(name, value): &Filter| Some((name.strip_prefix(side)?.strip_prefix('.')?.into(), value.clone()));
            let own: Vec<Filter> = params.0.iter().filter_map(own).collect();
            let is_shared = |(name, _): &&Filter| {
                name.split_once('.').is_none_or(|(side, _)| !SIDES.contains(&side)) && values(&own, name).is_empty()
            };
            own.iter().chain(params.0.iter().filter(is_shared)).cloned().collect::<Vec<_>>()
        });
        let select = |side: usize| self.selection(caller, Items::RUNS, Params(filters[side].clone()));
        let cohorts = [select(0)?, select(1)?];
        if filters[0] == filters[1] {
            return Err(Error::BadRequest(
                "the cohorts need different filters, such as baseline.agent_version=1 and candidate.agent_version=2"
                    .into(),
            ));
        }

        let factor = |name: &String| {
            FACTORS.iter().find(|factor| factor.name == name).ok_or_else(|| {
                let names: Vec<&str> = FACTORS.iter().map(|factor| factor.name).collect();
                Error::BadRequest(format!("`adjust_for` takes none, or any of {}", names.join(", ")))
            })
        };
        let task_type = &FACTORS[0];
        let factors = match &adjust_for[..] {
            // Cohorts that were chosen by task type are meant to differ in it.
            [] => Vec::from_iter(
                (values(&filters[0], task_type.name) == values(&filters[1], task_type.name)).then_some(task_type),
            ),
            [none] if none == "none" => Vec::new(),
            names => names.iter().map(factor).collect::<Result<_>>()?,
        };
        Ok(Question { cohorts, filters, factors, settings })
    }
}

fn values<'f>(filters: &'f [Filter], wanted: &str) -> Vec<&'f str> {
    filters.iter().filter(|(name, _)| name == wanted).map(|(_, value)| value.as_str()).collect()
}

fn mix(strata: &Strata, factors: &[&'static Factor]) -> Vec<Mix> {
    let describe = |(key, pair): (&cohort::Key, &[Stratum; 2])| Mix {
        key: factors.iter().map(|factor| factor.name).zip(key.iter().cloned()).collect(),
        runs: pair.each_ref().map(|stratum| stratum.runs as u64),
        task_success: pair.each_ref().map(|stratum| stratum.succeeded_tasks.part / stratum.succeeded_tasks.whole),
    };
    let mut mix: Vec<Mix> = strata.iter().map(describe).collect();
    mix.sort_by_key(|stratum| std::cmp::Reverse(stratum.runs[0] + stratum.runs[1]));
    mix
}

/// The largest of the differences whose intervals exclude zero.
fn clearest<T>(estimated: impl Iterator<Item = (Difference, T)>) -> Vec<(Difference, T)> {
    let mut clear: Vec<_> = estimated.filter(|(difference, _)| difference.excludes_zero()).collect();
    clear.sort_by(|(a, _), (b, _)| b.difference.abs().total_cmp(&a.difference.abs()));
    clear.truncate(LISTED);
    clear
}
