//! What needs whole runs, and so comes from the newest of each cohort: tool sequences and representative runs.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use runfacts_model::limits::PAGE;
use runfacts_model::run::Run;
use runfacts_model::units::{Millis, Usd};
use runfacts_model::vocabulary::{Kind, Sampling, Status};
use runfacts_model::{Text, TraceId};
use serde::Serialize;

use super::cohort::{self, Key};
use super::estimate::{self, Difference, Precision, Share};
use super::{Question, clearest};
use crate::investigate::Walked;
use crate::{Result, Service};

/// A sequence in fewer runs than this cannot have changed clearly, and would only widen the others' intervals.
const FEWEST_RUNS: usize = 5;

/// Every execution of a tool, in order, with those of one tool in a row counted together.
type Sequence = Vec<Calls>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, schemars::JsonSchema)]
pub struct Calls {
    tool: Text,
    calls: i64,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct SequenceShift {
    pub tools: Sequence,
    #[serde(flatten)]
    pub difference: Difference,
    /// The newest such run of the cohort in which they are commoner.
    pub example: Option<TraceId>,
}

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
pub struct Representative {
    /// `typical`, `slow` or `unsuccessful`.
    pub role: &'static str,
    pub id: TraceId,
    status: Status,
    reason_code: Option<Text>,
    duration_ms: Millis,
    cost_usd: Option<Usd>,
    tools: Sequence,
}

struct Sampled<'s> {
    id: TraceId,
    run: &'s Run,
    stratum: Key,
    sequence: Sequence,
}

impl Service {
    pub(super) fn sample(
        &self,
        question: &Question,
        runs_per_task: [f64; 2],
    ) -> Result<(Vec<SequenceShift>, [Vec<Representative>; 2])> {
        let newest = |side: usize| self.walk(question.cohorts[side].clone().with(cohort::is_over()), PAGE, None);
        let pages = [newest(0)?, newest(1)?];
        let sides = pages.each_ref().map(|page| Vec::from_iter(page.iter().filter_map(|row| sampled(row, question))));
        let mut sizes: BTreeMap<&Key, [f64; 2]> = BTreeMap::new();
        for (side, runs) in sides.iter().enumerate() {
            runs.iter().for_each(|run| sizes.entry(&run.stratum).or_default()[side] += 1.0);
        }
        let main = sizes.iter().max_by_key(|(_, [a, b])| a.min(*b) as u64).map(|(key, _)| *key);
        let precision = |tested| Precision::new(question.settings.confidence, tested, runs_per_task);
        Ok((changed_sequences(&sides, &sizes, precision), sides.each_ref().map(|runs| representatives(runs, main))))
    }
}

fn sampled<'s>(walked: &'s Walked, question: &Question) -> Option<Sampled<'s>> {
    let run = walked.summary.run.as_deref()?;
    let stratum = question.factors.iter().map(|factor| (factor.of)(run).clone()).collect();
    let tools = walked.visits.iter().filter(|visit| visit.kind == Kind::Tool).map(|visit| &visit.name);
    let tools: Vec<&Text> = tools.collect();
    let in_a_row = tools.chunk_by(|a, b| a == b).map(|row| Calls { tool: row[0].clone(), calls: row.len() as i64 });
    Some(Sampled { id: walked.summary.id, run, stratum, sequence: in_a_row.collect() })
}

fn changed_sequences(
    sides: &[Vec<Sampled<'_>>; 2],
    sizes: &BTreeMap<&Key, [f64; 2]>,
    precision: impl FnOnce(usize) -> Precision,
) -> Vec<SequenceShift> {
    let mut runs_of: BTreeMap<&Sequence, [Vec<&Sampled<'_>>; 2]> = BTreeMap::new();
    for (side, runs) in sides.iter().enumerate() {
        runs.iter().for_each(|run| runs_of.entry(&run.sequence).or_default()[side].push(run));
    }
    runs_of.retain(|_, [a, b]| a.len() + b.len() >= FEWEST_RUNS);
    let precision = precision(runs_of.len());
    let estimated = runs_of.into_iter().filter_map(|(sequence, runs)| {
        let share = |key: &Key, side: usize, whole: f64| Share {
            part: runs[side].iter().filter(|run| run.stratum == *key).count() as f64,
            whole,
        };
        let shares: Vec<_> = sizes.iter().map(|(key, size)| [0, 1].map(|side| share(key, side, size[side]))).collect();
        let difference = estimate::rate(&shares, precision)?;
        Some((difference, (sequence, runs[usize::from(difference.difference > 0.0)].first().map(|run| run.id))))
    });
    let shift = |(difference, (tools, example)): (_, (&Sequence, _))| SequenceShift {
        tools: tools.clone(),
        difference,
        example,
    };
    clearest(estimated).into_iter().map(shift).collect()
}

/// The typical runs of both cohorts come from the `main` stratum, so that they can be compared step by step.
fn representatives(runs: &[Sampled<'_>], main: Option<&Key>) -> Vec<Representative> {
    let mut alike: Vec<_> = runs.iter().filter(|run| Some(&run.stratum) == main).collect();
    if alike.is_empty() {
        alike.extend(runs);
    }
    let unsuccessful = runs.iter().filter(|run| !matches!(run.run.status, Status::Completed | Status::Continued));
    let chosen = [
        ("typical", commonest(alike, |run| (run.run.status, &run.sequence)), 0.5),
        ("slow", runs.iter().collect(), 0.95),
        (
            "unsuccessful",
            commonest(unsuccessful, |run| (run.run.status, &run.run.reason_code, &run.run.error_type)),
            0.5,
        ),
    ];
    let pick = |(role, mut runs, q): (&'static str, Vec<&Sampled<'_>>, f64)| {
        runs.sort_by_key(|run| run.run.duration_ms);
        // The nearest to that rank which still has its spans to show.
        let rank = (q * runs.len() as f64) as usize;
        let fit = |at: &usize| (runs[*at].run.sampling == Some(Sampling::Thinned), at.abs_diff(rank));
        let Sampled { id, run, sequence, .. } = runs[(0..runs.len()).min_by_key(fit)?];
        Some(Representative {
            role,
            id: *id,
            status: run.status,
            reason_code: run.reason_code.clone(),
            duration_ms: run.duration_ms,
            cost_usd: run.cost_usd,
            tools: sequence.clone(),
        })
    };
    chosen.into_iter().filter_map(pick).collect()
}

/// The items that have the commonest key.
fn commonest<'i, T, K: Ord>(items: impl IntoIterator<Item = &'i T>, key: impl Fn(&'i T) -> K) -> Vec<&'i T> {
    let mut groups: BTreeMap<K, Vec<&T>> = BTreeMap::new();
    items.into_iter().for_each(|item| groups.entry(key(item)).or_default().push(item));
    groups.into_values().min_by_key(|group| Reverse(group.len())).unwrap_or_default()
}
