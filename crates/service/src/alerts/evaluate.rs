//! Brings a tenant's alerts in line with what its rules find.

use runfacts_model::time::{self, MINUTE, SECOND};
use runfacts_model::{Nanos, Tenant};
use runfacts_store::control::documents::{Kind, Which};

use super::alert::{Alert, Memory, State};
use super::detect::{Breach, COHORTS};
use super::hypothesis::{EXAMPLES, Hypothesis};
use super::rule::{Rule, Watch};
use super::scope::Scope;
use crate::documents::At;
use crate::{Result, Service};

/// The most runs that an alert remembers having pointed to.
const NAMED: usize = 200;

/// A hypothesis takes a dozen scans, so a firing alert keeps its own for this long.
const WEIGH_EVERY: Nanos = 5 * MINUTE;

impl Service {
    /// Gives the states of the alerts that stay open.
    pub(super) fn evaluate(&self, tenant: Tenant) -> Result<Vec<State>> {
        let mut open: Vec<Alert> = self.load(tenant, Which::Open)?;
        open.retain(|alert| alert.state != State::Resolved);
        let (mut states, mut outcome) = (Vec::new(), Ok(()));
        for rule in &self.alerting.rules {
            let own = open.extract_if(.., |alert| alert.rule == rule.name).collect();
            // One rule that fails must not blind the others, nor resolve its own alerts.
            outcome = self.evaluate_rule(tenant, rule, own).map(|own| states.extend(own)).and(outcome);
        }
        // Their rules have left the config.
        open.into_iter().try_for_each(|alert| self.end(tenant, alert))?;
        outcome.map(|()| states)
    }

    fn evaluate_rule(&self, tenant: Tenant, rule: &Rule, mut open: Vec<Alert>) -> Result<Vec<State>> {
        let (scope, mut states) = (Scope::new(self, tenant, rule)?, Vec::new());
        let mut breaches = scope.breaches(&open)?;
        breaches.sort_by_key(|breach| open.iter().all(|alert| alert.cohort != breach.cohort));
        for breach in breaches.into_iter().take(COHORTS) {
            let known = open.extract_if(.., |alert| alert.cohort == breach.cohort).next();
            let mut alert = known.clone().map_or_else(|| scope.new_alert(&breach), Ok)?;
            if alert.state == State::Firing && !breach.is_certain {
                // What it fired for is over, and what is left has not had its minute.
                self.end(tenant, alert)?;
                alert = scope.new_alert(&breach)?;
            }
            scope.update(&mut alert, breach)?;
            if known.as_ref() != Some(&alert) {
                self.save(tenant, &alert, true)?;
            }
            states.push(alert.state);
        }
        open.into_iter().try_for_each(|alert| self.end(tenant, alert))?;
        Ok(states)
    }

    /// One that never fired leaves no trace. The others stay open until their receivers know.
    fn end(&self, tenant: Tenant, mut alert: Alert) -> Result<()> {
        if alert.state == State::Pending {
            return Ok(self.control.remove_document(tenant, Kind::Alert, alert.id)?);
        }
        (alert.state, alert.resolved_at) = (State::Resolved, Some(At(self.now())));
        alert.memory.suspects.clear();
        alert.memory.revision += 1;
        self.save(tenant, &alert, true)
    }
}

impl Scope<'_> {
    fn new_alert(&self, breach: &Breach) -> Result<Alert> {
        Ok(Alert {
            id: self.service.new_id::<Alert>(self.runs.tenant)?,
            rule: self.rule.name.clone(),
            cohort: breach.cohort.clone(),
            state: State::Pending,
            since: At(self.now),
            resolved_at: None,
            title: String::new(),
            summary: String::new(),
            owner: None,
            runbook: None,
            hypothesis: Hypothesis::default(),
            filters: Default::default(),
            memory: Memory::default(),
        })
    }

    fn update(&self, alert: &mut Alert, breach: Breach) -> Result<()> {
        let Rule { title, owner, runbook, filters, watch, .. } = self.rule.clone();
        (alert.title, alert.owner, alert.runbook) = (title, owner, runbook);
        let begins = breach.is_certain && alert.state == State::Pending;
        if begins {
            (alert.state, alert.since) = (State::Firing, At(self.now));
        }
        // A sliding window loses runs at its old end, so a count alone is not news.
        let has_news = begins || breach.culprits.iter().any(|id| !alert.memory.named.contains(id));
        alert.memory.revision += u64::from(has_news);
        alert.memory.suspects = breach.suspects;

        if let Some(compared) = breach.compared.as_ref().filter(|_| has_news || alert.summary != breach.summary) {
            let cohort = alert.cohort.iter().map(|(name, value)| (name.clone(), value.to_string()));
            let from = ("from".to_owned(), time::format(compared[0].time.start.max(0) / SECOND * SECOND));
            alert.filters = filters.0.into_iter().chain(cohort).chain([from]).collect();
            let window = Some(self.now.saturating_sub(compared[0].time.start));
            let is_stale =
                alert.memory.window != window || alert.memory.weighed.is_none_or(|at| self.now - at.0 >= WEIGH_EVERY);
            if breach.is_certain && is_stale {
                alert.memory.window = window;
                (alert.hypothesis, alert.memory.weighed) = (self.hypothesis(compared)?, Some(At(self.now)));
            }
        }
        if matches!(watch, Watch::Runs { .. }) {
            alert.hypothesis.failed_runs = breach.culprits.iter().take(EXAMPLES).copied().collect();
        }
        alert.summary = breach.summary;

        let named = &mut alert.memory.named;
        let pointed_to =
            if matches!(watch, Watch::Runs { .. }) { &breach.culprits } else { &alert.hypothesis.failed_runs };
        // Those that it fired with are kept, since they are the ones that people open.
        let new: Vec<_> = pointed_to.iter().filter(|id| !named.contains(id)).collect();
        named.extend(new);
        if let Some(excess) = named.len().checked_sub(NAMED) {
            named.drain(NAMED / 2..NAMED / 2 + excess);
        }
        Ok(())
    }
}
