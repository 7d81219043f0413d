//! The runs that a rule is about, and the questions that alerting asks of them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use runfacts_model::query::{Condition, Group, Items, List, Measure, Selection, Totals};
use runfacts_model::summary::Summary;
use runfacts_model::time::{DAY, HOUR, MINUTE};
use runfacts_model::vocabulary::Status;
use runfacts_model::{Class, Nanos, Tenant, Text};

use super::alert::Cohort;
use super::metric::{Reading, Watched};
use super::rule::{Rule, Watch};
use crate::read::Params;
use crate::{Caller, Result, Service};

/// One rule, in one tenant, at one moment.
pub struct Scope<'a> {
    pub service: &'a Service,
    pub rule: &'a Rule,
    pub now: Nanos,
    /// Every run that passes the rule's filters.
    pub runs: Selection,
}

impl<'a> Scope<'a> {
    pub fn new(service: &'a Service, tenant: Tenant, rule: &'a Rule) -> Result<Self> {
        let runs = service.selection(&Caller::reader(tenant), Items::RUNS, rule.filters.clone())?;
        Ok(Self { service, rule, now: service.now(), runs })
    }

    /// It has no end, since a sender's clock may be ahead.
    pub fn last(&self, window: Nanos) -> Range<Nanos> {
        self.now.saturating_sub(window)..Nanos::MAX
    }

    /// Those that are over, so that work under way is not taken for failure.
    pub fn ended(&self, time: Range<Nanos>) -> Selection {
        Selection { time, ..self.runs.clone() }.with(status_in(&[Status::Running, Status::AwaitingHuman]).negated())
    }

    pub fn in_cohort(&self, mut selection: Selection, cohort: &Cohort) -> Selection {
        selection.conditions.extend(self.rule.group_by.iter().map(|(name, column)| match cohort.get(name) {
            Some(value) => Condition::Text(column, vec![value.clone()]),
            None => Condition::Present(column).negated(),
        }));
        selection
    }

    pub fn by_cohort(&self, selection: Selection, measures: Vec<Measure>) -> Result<BTreeMap<Cohort, Group>> {
        let group_by = self.rule.group_by.iter().map(|(_, column)| (*column).into()).collect();
        let groups = self.service.telemetry.totals(&Totals { selection, group_by, measures })?;
        let cohort = |group: &Group| {
            let values = self.rule.group_by.iter().zip(&group.key);
            values.filter_map(|((name, _), value)| Some((name.clone(), value.clone()?))).collect()
        };
        Ok(groups.into_iter().map(|group| (cohort(&group), group)).collect())
    }

    pub fn readings(&self, watched: &Watched, time: Range<Nanos>) -> Result<BTreeMap<Cohort, Reading>> {
        let mut selection = self.ended(time);
        if let Some(evaluations) = self.evaluations() {
            selection = Selection { items: Items::EVALUATIONS, ..selection }.with(evaluations);
        }
        let groups = self.by_cohort(selection, watched.metric.measures())?;
        Ok(groups.into_iter().filter_map(|(cohort, group)| Some((cohort, watched.metric.read(&group)?))).collect())
    }

    /// For a rule on a score, the evaluations of its evaluator's version.
    pub fn evaluations(&self) -> Option<Condition> {
        let Watch::Change { watched, .. } = &self.rule.watch else { return None };
        let (evaluator, version) = watched.evaluator.as_ref()?;
        let is = |column, typed: &str| {
            Condition::Text(column, vec![self.service.as_stored(self.runs.tenant, Class::Label, typed)])
        };
        Some(Condition::All(vec![
            is("run.evaluations.evaluator", evaluator),
            is("run.evaluations.evaluator_version", version),
        ]))
    }

    /// The values of one of the rule's filters.
    pub fn filter(&self, name: &str) -> Vec<String> {
        Params::take_all(&mut self.rule.filters.clone(), name)
    }
}

impl Service {
    pub(super) fn newest(&self, selection: Selection, limit: usize) -> Result<Vec<Arc<Summary>>> {
        let found = self.telemetry.list(&List { selection, after: None, limit })?;
        Ok(found.into_iter().map(|(_, summary)| summary).collect())
    }
}

pub fn status_in(statuses: &[Status]) -> Condition {
    Condition::Text("run.status", statuses.iter().map(|status| Text::new_static(status.as_str())).collect())
}

/// A length of time, as the config writes it.
pub fn length(time: Nanos) -> String {
    let units = [(DAY, 'd'), (HOUR, 'h'), (MINUTE, 'm')];
    let (unit, letter) = units.into_iter().find(|(unit, _)| time % unit == 0).unwrap_or((MINUTE, 'm'));
    format!("{}{letter}", time / unit)
}
