//! What moved with an alert's trouble, and what held steady. It is a place to start, and no proof of a cause.

use runfacts_model::TraceId;
use runfacts_model::query::{Column, Condition, Group, Items, Measure, Measured, Selection};
use runfacts_model::vocabulary::Status;
use serde::{Deserialize, Serialize};

use super::metric::{Metric, Reading};
use super::rule::{MIN_SAMPLE, Watch};
use super::scope::{Scope, status_in};
use crate::Result;

/// What may be a cause, and is worth naming when it is not.
const VERSIONS: [Column; 8] = [
    "run.agent_version",
    "run.graph_version",
    "run.harness_version",
    "run.prompt_version",
    "run.policy_version",
    "run.index_version",
    "run.service_version",
    "run.model",
];
const SYMPTOMS: [Column; 2] = ["run.reason_code", "run.error_type"];

/// Runs named of each kind.
pub const EXAMPLES: usize = 3;

/// Standard errors from which something has moved, and the change of a share below which it has not.
const MOVED: f64 = 3.0;
const STEADY: f64 = 0.1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hypothesis {
    pub moved_with: Vec<String>,
    pub held_steady: Vec<String>,
    pub failed_runs: Vec<TraceId>,
    pub successful_runs: Vec<TraceId>,
}

impl Scope<'_> {
    /// What is too uncertain to call is in neither list. A rule on runs knows its failed runs, and gets none here.
    pub fn hypothesis(&self, compared: &[Selection; 2]) -> Result<Hypothesis> {
        let mut hypothesis = Hypothesis::default();
        let total = |measures: Vec<Measure>| -> Result<[Group; 2]> {
            let [own, others] = compared.clone().map(|selection| self.service.total(selection, measures.clone()));
            Ok([own?, others?])
        };
        // What a rule chooses its runs by says nothing about them.
        let is_chosen = |column: &Column| {
            let name = column.trim_start_matches("run.");
            matches!(self.rule.watch, Watch::Runs { .. }) && !self.filter(name).is_empty()
        };
        let columns = || VERSIONS.into_iter().chain(SYMPTOMS);
        let tallies = total(columns().map(Measure::Tally).collect())?;
        if tallies.iter().all(|group| group.items > 0) {
            columns().enumerate().for_each(|(at, column)| hypothesis.weigh_label(column, at, &tallies));
            hypothesis.moved_with.retain(|fact| !columns().filter(is_chosen).any(|column| is_about(fact, column)));
        }
        let watched = match &self.rule.watch {
            Watch::Change { watched, .. } => Some(watched.metric),
            Watch::Objective(objective) => Some(objective.metric),
            Watch::Runs { .. } | Watch::Intake { .. } => None,
        };
        if tallies.iter().all(|group| group.items >= MIN_SAMPLE) {
            for metric in Metric::OF_RUNS.into_iter().filter(|metric| Some(*metric) != watched) {
                if let [Some(after), Some(before)] = total(metric.measures())?.map(|group| metric.read(&group)) {
                    hypothesis.weigh_metric(metric, before, after);
                }
            }
        }

        let [own, others] = compared.clone();
        let newest = |selection: Selection| -> Result<Vec<TraceId>> {
            Ok(self.service.newest(selection, EXAMPLES)?.iter().map(|summary| summary.id).collect())
        };
        hypothesis.failed_runs = match watched {
            None => Vec::new(),
            Some(metric) => newest(own.clone().with(self.bad_example(metric, &own)?))?,
        };
        let is_shown = Condition::Id("id", hypothesis.failed_runs.clone());
        let successful = |selection: Selection| {
            let completed = selection.with(status_in(&[Status::Completed])).with(is_shown.clone().negated());
            newest(completed.with(Condition::flag("run.task_succeeded", true)))
        };
        // A success from the same time differs from the failures in fewer ways.
        let alike = if watched == Some(Metric::Success) { successful(own)? } else { Vec::new() };
        hypothesis.successful_runs = if alike.is_empty() { successful(others)? } else { alike };
        Ok(hypothesis)
    }

    /// The runs that show a metric at its worst.
    fn bad_example(&self, metric: Metric, own: &Selection) -> Result<Condition> {
        let column = match metric {
            Metric::Success => return Ok(Condition::flag("run.task_succeeded", false)),
            Metric::Score => return self.low_score(own),
            Metric::ToolErrors => return Ok(Condition::Within("run.tool_errors", 1..i64::MAX)),
            Metric::P95Duration => "run.duration_ms",
            Metric::TokensPerSuccess => "run.input_tokens",
            Metric::CostPerAccepted => "run.cost_usd",
        };
        let p95 = match &self.service.total(own.clone(), vec![Measure::Histogram(column)])?.measured[..] {
            [Measured::Histogram(values)] => values.quantile(0.95),
            _ => None,
        };
        // A quantile is right to 1%.
        Ok(Condition::Within(column, (0.99 * p95.unwrap_or_default()) as i64..i64::MAX))
    }

    /// In the lowest quarter of the range that the rule's evaluator gave.
    fn low_score(&self, own: &Selection) -> Result<Condition> {
        const SCORE: Column = "run.evaluations.score";
        let mut scores = Vec::from_iter(self.evaluations());
        let given = Selection { items: Items::EVALUATIONS, ..own.clone() }.with(Condition::All(scores.clone()));
        if let [Measured::Extremes(Some((least, greatest)))] =
            self.service.total(given, vec![Measure::Extremes(SCORE)])?.measured[..]
        {
            scores.push(Condition::Within(SCORE, least..least.saturating_add(greatest.saturating_sub(least) / 4 + 1)));
        }
        Ok(Condition::Has(Items::EVALUATIONS, Box::new(Condition::All(scores))))
    }
}

fn is_about(fact: &str, column: Column) -> bool {
    fact.split(' ').next() == column.strip_prefix("run.")
}

impl Hypothesis {
    fn weigh_label(&mut self, column: Column, at: usize, [own, others]: &[Group; 2]) {
        let (Measured::Tally(of_own), Measured::Tally(of_others)) = (&own.measured[at], &others.measured[at]) else {
            return;
        };
        let name = column.trim_start_matches("run.");
        let share = |count: Option<&u64>, runs: u64| Reading::share(*count.unwrap_or(&0) as f64, runs as f64, runs);
        let shares = |value| (share(of_others.get(value), others.items), share(of_own.get(value), own.items));
        let rise = |value| shares(value).1.value - shares(value).0.value;
        let Some(value) = of_own.keys().max_by(|a, b| rise(*a).total_cmp(&rise(*b))) else { return };
        let (before, after) = shares(value);
        if rise(value) >= STEADY && before.distance(after) >= MOVED {
            let [before, after] = [before, after].map(|share| (100.0 * share.value).round());
            let fact = format!(" {value} is in {after}% of these runs, against {before}%");
            // The SDKs give a failure's reason as its error type too.
            if column != "run.error_type" || !self.moved_with.iter().any(|known| known.ends_with(&fact)) {
                self.moved_with.push(format!("{name}{fact}"));
            }
        } else if rise(value) < STEADY && VERSIONS.contains(&column) {
            self.held_steady.push(if of_own.len() == 1 {
                format!("{name} {value}")
            } else {
                format!("the mix of {name}")
            });
        }
    }

    fn weigh_metric(&mut self, metric: Metric, before: Reading, after: Reading) {
        let change = metric.worsening(before, after).abs() / metric.notable_change();
        let (name, value) = (metric.name(), metric.show(after.value));
        if change >= 0.4 && before.distance(after) >= MOVED {
            self.moved_with.push(format!("{name} {value}, against {}", metric.show(before.value)));
        } else if change < 0.2 {
            self.held_steady.push(format!("{name} {value}"));
        }
    }
}
