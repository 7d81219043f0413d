//! Which cohorts break a rule just now.

use std::cmp::Reverse;

use runfacts_model::query::{Column, Condition, Group, Measure, Measured, Selection};
use runfacts_model::summary::Summary;
use runfacts_model::time::MINUTE;
use runfacts_model::vocabulary::{Finding, Status};
use runfacts_model::{Nanos, TraceId};

use super::alert::{Alert, Cohort};
use super::metric::{Reading, Watched};
use super::rule::Watch;
use super::scope::{Scope, length, status_in};
use crate::Result;
use crate::documents::At;

/// How long a missing record has to arrive.
const PATIENCE: Nanos = MINUTE;

/// The findings that a late receipt, approval or decision takes back.
const ON_MISSING_RECORDS: [Finding; 5] = [
    Finding::UnknownOutcome,
    Finding::ExecutedWithoutApproval,
    Finding::NoPolicyCheck,
    Finding::UnsafeRetry,
    Finding::FalseCompletion,
];

/// The filters of which a summary names only the values that its runs have.
const TALLIED: [(&str, Column); 2] = [("finding", "run.findings"), ("gap", "run.gaps")];

/// The most alerts that one rule has open.
pub const COHORTS: usize = 50;

/// An alert follows this many of its newest runs, and as many that it knew already.
const SUSPECTS: usize = 20;

/// A window is compared with so many of its lengths before it.
const BASELINE_WINDOWS: Nanos = 7;

/// Standard errors. Rules are tested all day in every cohort, so the usual two would raise alerts by chance.
const BEYOND_CHANCE: f64 = 4.0;

pub struct Breach {
    pub cohort: Cohort,
    pub summary: String,
    /// False while it waits for a missing record.
    pub is_certain: bool,
    pub suspects: Vec<(TraceId, At)>,
    /// The suspects that wait for nothing, newest first.
    pub culprits: Vec<TraceId>,
    /// The runs that it is about, and those to hold them against.
    pub compared: Option<[Selection; 2]>,
}

impl Breach {
    pub fn certain(cohort: Cohort, summary: String, compared: Option<[Selection; 2]>) -> Self {
        Self { cohort, summary, is_certain: true, suspects: Vec::new(), culprits: Vec::new(), compared }
    }
}

impl Scope<'_> {
    /// `open` are the rule's alerts that are pending or firing.
    pub fn breaches(&self, open: &[Alert]) -> Result<Vec<Breach>> {
        match &self.rule.watch {
            Watch::Runs { window, older_than } => self.matching_runs(*window, *older_than, open),
            Watch::Change { watched, windows, by, min_sample } => {
                let mut breaches: Vec<Breach> = Vec::new();
                for window in windows {
                    for new in self.changes(watched, *window, *by, *min_sample, open)? {
                        // An alert keeps to its window while that holds, though a shorter one may pass the eased test.
                        let is_its_own =
                            |alert: &Alert| alert.cohort == new.cohort && alert.memory.window == Some(*window);
                        match breaches.iter_mut().find(|known| known.cohort == new.cohort) {
                            Some(known) if open.iter().any(is_its_own) => *known = new,
                            Some(_) => {}
                            None => breaches.push(new),
                        }
                    }
                }
                Ok(breaches)
            }
            Watch::Objective(objective) => self.burning(objective, open),
            Watch::Intake { sign, window } => Ok(self.signs_at_intake(*sign, *window)),
        }
    }

    /// The cohort's ended runs in the last `window`, and in the baseline before it.
    pub fn now_and_before(&self, cohort: &Cohort, window: Nanos) -> [Selection; 2] {
        [self.last(window), self.baseline(window)].map(|time| self.in_cohort(self.ended(time), cohort))
    }

    fn baseline(&self, window: Nanos) -> std::ops::Range<Nanos> {
        self.last(window.saturating_mul(BASELINE_WINDOWS + 1)).start..self.last(window).start
    }

    fn matching_runs(&self, window: Nanos, older_than: Nanos, open: &[Alert]) -> Result<Vec<Breach>> {
        let mut time = self.last(window);
        time.end = if older_than > 0 { self.now - older_than } else { time.end };
        let others = Selection { time: time.clone(), conditions: Vec::new(), ..self.runs.clone() }
            .with(Condition::All(self.runs.conditions.clone()).negated());
        let findings: Vec<Finding> = self.filter("finding").iter().filter_map(|word| word.parse().ok()).collect();
        let is_about_gaps = !self.filter("gap").is_empty();

        // A label says that a person has seen to the run. It does not say where the money went.
        let mut unhandled = vec![Condition::Present("run.incidents").negated()];
        if findings.contains(&Finding::UnknownOutcome) {
            unhandled.push(Condition::among("run.findings", &[Finding::UnknownOutcome.as_str()]));
        }
        let mut matching = Selection { time, ..self.runs.clone() }.with(Condition::Any(unhandled));
        if is_about_gaps {
            // A span that is still open has not been sent.
            matching.conditions.push(status_in(&[Status::Running]).negated());
        }
        let lacks_a_record = |summary: &Summary| {
            let mut own = summary.run.iter().flat_map(|run| &run.findings).filter(|own| findings.contains(own));
            is_about_gaps || !findings.is_empty() && own.all(|own| ON_MISSING_RECORDS.contains(own))
        };

        let alert_of = |cohort: &Cohort| open.iter().find(|alert| alert.cohort == *cohort);
        let mut cohorts =
            Vec::from_iter(self.by_cohort(matching.clone(), TALLIED.map(|(_, column)| Measure::Tally(column)).into())?);
        cohorts.sort_by_key(|(cohort, group)| Reverse((alert_of(cohort).is_some(), group.items)));
        let mut breaches = Vec::new();
        for (cohort, group) in cohorts.into_iter().take(COHORTS) {
            let own = self.in_cohort(matching.clone(), &cohort);
            let known = alert_of(&cohort).map_or(&[][..], |alert| &alert.memory.suspects);
            let (mut suspects, mut culprits) = (Vec::new(), Vec::new());
            for summary in self.suspects(&own, known, group.items)? {
                let first_seen = known.iter().find(|(id, _)| *id == summary.id).map_or(At(self.now), |known| known.1);
                suspects.push((summary.id, first_seen));
                if !lacks_a_record(&summary) || self.now - first_seen.0 >= PATIENCE {
                    culprits.push(summary.id);
                }
            }
            let runs = if group.items == 1 { "1 run".into() } else { format!("{} runs", group.items) };
            let filters = self.rule.filters.0.iter().map(|(name, values)| describe(name, values, &group));
            let summary =
                format!("{runs} in the last {} with {}", length(window), Vec::from_iter(filters).join(" and "));
            let compared = Some([own, self.in_cohort(others.clone(), &cohort)]);
            breaches.push(Breach { cohort, summary, is_certain: !culprits.is_empty(), suspects, culprits, compared });
        }
        Ok(breaches)
    }

    /// The newest, and those known longest, so that a flood of new ones cannot keep each from having its minute.
    fn suspects(&self, own: &Selection, known: &[(TraceId, At)], all: u64) -> Result<Vec<std::sync::Arc<Summary>>> {
        let mut suspects = self.service.newest(own.clone(), SUSPECTS)?;
        let mut older = known.to_vec();
        older.retain(|(id, _)| suspects.iter().all(|newest| newest.id != *id));
        older.sort_by_key(|(_, first_seen)| *first_seen);
        if all > SUSPECTS as u64 && !older.is_empty() {
            let ids = older.iter().take(SUSPECTS).map(|(id, _)| *id).collect();
            suspects.extend(self.service.newest(own.clone().with(Condition::Id("id", ids)), SUSPECTS)?);
        }
        Ok(suspects)
    }

    fn changes(
        &self,
        watched: &Watched,
        window: Nanos,
        by: f64,
        min_sample: u64,
        open: &[Alert],
    ) -> Result<Vec<Breach>> {
        let metric = watched.metric;
        let mut baselines = self.readings(watched, self.baseline(window))?;
        baselines.retain(|_, before| before.sample >= min_sample);
        if baselines.is_empty() {
            return Ok(Vec::new());
        }
        let is_open = |cohort: &Cohort| open.iter().any(|alert| alert.cohort == *cohort);
        let mut worse: Vec<(Cohort, Reading, Reading)> = Vec::new();
        for (cohort, after) in self.readings(watched, self.last(window))? {
            let Some(&before) = baselines.get(&cohort) else { continue };
            // Half as much keeps an alert firing, so that it does not flap at the threshold.
            let ease = if is_open(&cohort) { 0.5 } else { 1.0 };
            if after.sample as f64 >= ease * min_sample as f64
                && metric.worsening(before, after) >= ease * by
                && before.distance(after) >= ease * BEYOND_CHANCE
            {
                worse.push((cohort, before, after));
            }
        }
        if worse.is_empty() {
            return Ok(Vec::new());
        }
        // Sustained: it shows in both halves of the window. Only the later half keeps an alert firing.
        let late = self.last(window / 2);
        let [early, late] =
            [self.readings(watched, self.last(window).start..late.start)?, self.readings(watched, late)?];
        worse.retain(|(cohort, before, _)| {
            let shows = |half: Option<&Reading>, by: f64| half.map(|half| metric.worsening(*before, *half) >= by);
            match is_open(cohort) {
                true => shows(late.get(cohort), by / 4.0) != Some(false),
                false => [&early, &late].iter().all(|half| shows(half.get(cohort), by / 2.0) == Some(true)),
            }
        });
        let of = watched.evaluator.as_ref().map(|(evaluator, version)| format!(" of {evaluator} {version}"));
        let breach = |(cohort, before, after): (Cohort, Reading, Reading)| {
            let summary = format!(
                "{}{} is {} in the last {} (n={}), against {} in the {} before (n={})",
                metric.name(),
                of.as_deref().unwrap_or_default(),
                metric.show(after.value),
                length(window),
                after.sample,
                metric.show(before.value),
                length(window.saturating_mul(BASELINE_WINDOWS)),
                before.sample,
            );
            let compared = Some(self.now_and_before(&cohort, window));
            Breach::certain(cohort, summary, compared)
        };
        Ok(worse.into_iter().map(breach).collect())
    }
}

/// A filter in words. `runs` has a measure for each of [`TALLIED`].
fn describe(name: &str, values: &str, runs: &Group) -> String {
    let mut values: Vec<&str> = values.split(',').map(str::trim).collect();
    let tally = TALLIED.iter().position(|(tallied, _)| *tallied == name).map(|at| &runs.measured[at]);
    if let Some(Measured::Tally(seen)) = tally
        && values.iter().any(|value| seen.contains_key(*value))
    {
        values.retain(|value| seen.contains_key(*value));
    }
    format!("{name} {}", values.join(" or "))
}
