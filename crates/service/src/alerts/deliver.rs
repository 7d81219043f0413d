//! Tells each receiver what it does not know yet.
//!
//! There is no queue. An alert records what each receiver was last told, so whatever is owed after a failure or a
//! restart can be worked out again. A notice may arrive twice, if its receiver's answer was lost, or if its
//! node died or stalled before it could record that answer.

use std::collections::BTreeMap;

use runfacts_model::time::{DAY, MINUTE, SECOND};
use runfacts_model::{Nanos, Tenant, TraceId};
use runfacts_store::control::documents::Which;
use serde::{Deserialize, Serialize};

use super::alert::{Alert, State, Told};
use super::notice;
use super::receiver::{Format, Receiver};
use crate::documents::At;
use crate::storage::peers::Note;
use crate::{Result, Service};

/// More runs in a firing alert are announced at most this often.
const NEWS_EVERY: Nanos = 15 * MINUTE;

/// Alertmanager forgets everything when it restarts. It must keep hearing that an alert fires and, for a while, that it
/// has resolved.
const RENEW_EVERY: Nanos = MINUTE;
const RENEW_RESOLVED_FOR: Nanos = 5 * MINUTE;

/// The wait after a failure doubles from the first of these to the second.
const RETRY: [Nanos; 2] = [5 * SECOND, 5 * MINUTE];

/// How long after an alert is resolved its notice is still worth sending.
const GIVE_UP: Nanos = DAY;

/// Keeps a message within Slack's 40,000 characters.
const ALERTS_AT_ONCE: usize = 15;

/// How a receiver has fared since the server started.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "ReceiverStanding")]
pub struct Line {
    pub last_delivery: Option<At>,
    /// In a row.
    pub failures: u32,
    pub problem: Option<String>,
    pub next_attempt: Option<At>,
}

impl Receiver {
    /// Whether it is to hear again of an alert that has resolved.
    fn awaits_repeats(&self, alert: &Alert, now: Nanos) -> bool {
        self.format == Format::Alertmanager
            && alert.memory.told.contains_key(&self.name)
            && alert.resolved_at.is_some_and(|resolved| now - resolved.0 < RENEW_RESOLVED_FOR)
    }

    fn is_owed(&self, alert: &Alert, is_silenced: bool, now: Nanos) -> bool {
        let told = alert.memory.told.get(&self.name);
        self.wants(&alert.rule)
            && match (alert.state, told) {
                (State::Pending, _) => false,
                // Even if it is over already: an outage of the receiver must not hide an incident.
                (_, None) => !is_silenced,
                (State::Resolved, Some(told)) => told.state != State::Resolved,
                (State::Firing, Some(_)) if is_silenced => false,
                (State::Firing, Some(told)) if self.format == Format::Alertmanager => now - told.at.0 >= RENEW_EVERY,
                (State::Firing, Some(told)) => told.revision < alert.memory.revision && now - told.at.0 >= NEWS_EVERY,
            }
    }
}

impl Service {
    pub(super) fn deliver(&self, tenant: Tenant, tenant_name: &str) -> Result<()> {
        let mut alerts: Vec<Alert> = self.load(tenant, Which::Open)?;
        if alerts.is_empty() {
            return Ok(());
        }
        // Oldest first, so that an alert's end comes before the start of the next in its cohort.
        alerts.reverse();
        let (silences, now) = (self.silences_in_force(tenant)?, self.now());
        // The next alert of a cohort has the same labels, so a repeat of the last one's end would end it too.
        let fired = alerts.iter().filter(|alert| alert.state != State::Pending);
        let newest: BTreeMap<_, _> = fired.map(|alert| ((&alert.rule, &alert.cohort), alert.id)).collect();
        let newest = Vec::from_iter(newest.into_values());
        let repeats =
            |receiver: &Receiver, alert: &Alert| receiver.awaits_repeats(alert, now) && newest.contains(&alert.id);
        let is_owed = |receiver: &Receiver, alert: &Alert| {
            receiver.is_owed(alert, silences.iter().any(|silence| silence.covers(alert)), now)
                || repeats(receiver, alert) && now - alert.memory.told[&receiver.name].at.0 >= RENEW_EVERY
        };
        let receivers = || self.alerting.receivers.iter().filter(|receiver| receiver.tenant == tenant_name);
        for receiver in receivers() {
            let mut owed: Vec<&mut Alert> = alerts.iter_mut().filter(|alert| is_owed(receiver, alert)).collect();
            for group in owed.chunks_mut(ALERTS_AT_ONCE) {
                if !self.tell(tenant, receiver, group)? {
                    break;
                }
            }
        }
        for alert in &alerts {
            let waits = |receiver: &Receiver| is_owed(receiver, alert) || repeats(receiver, alert);
            let is_done = |resolved: At| now - resolved.0 > GIVE_UP || !receivers().any(waits);
            if alert.resolved_at.is_some_and(is_done) {
                self.save(tenant, alert, false)?;
            }
        }
        Ok(())
    }

    /// False if it failed, or it is too soon to try again.
    fn tell(&self, tenant: Tenant, receiver: &Receiver, alerts: &mut [&mut Alert]) -> Result<bool> {
        let now = self.now();
        let line = self.alerting.lines.lock().get(&receiver.name).cloned().unwrap_or_default();
        if line.next_attempt > Some(At(now)) {
            return Ok(false);
        }
        // A node that has stalled must not send what another has overtaken.
        self.control.database().check_leases()?;
        let is_sent = self.notify(receiver, line, &Vec::from_iter(alerts.iter().map(|alert| &**alert)));
        for alert in alerts.iter_mut().filter(|_| is_sent) {
            let told = Told { state: alert.state, revision: alert.memory.revision, at: At(now) };
            alert.memory.told.insert(receiver.name.clone(), told);
            self.save(tenant, &**alert, true)?;
        }
        Ok(is_sent)
    }

    fn notify(&self, receiver: &Receiver, line: Line, alerts: &[&Alert]) -> bool {
        let (name, now) = (&receiver.name, self.now());
        let versions = alerts.iter().map(|alert| format!("{}.{}.{} ", alert.id, alert.since.0, alert.memory.revision));
        let id = format!("msg_{}", TraceId::derive(&[&receiver.tenant, name, &String::from_iter(versions)]));
        let sent = receiver.send(&id, &notice::body(receiver, alerts, &self.alerting.url, now).to_string(), now);
        let line = match &sent {
            Ok(()) => Line { last_delivery: Some(At(now)), ..Line::default() },
            Err(problem) => {
                let wait = (RETRY[0] << line.failures.min(16)).min(RETRY[1]);
                tracing::warn!(
                    "the alert receiver {name} was not told: {problem}. Trying again in {} s",
                    wait / SECOND
                );
                let next_attempt = Some(At(now + wait));
                Line { failures: line.failures + 1, problem: Some(problem.clone()), next_attempt, ..line }
            }
        };
        self.note(Note::Receiver { name: name.clone(), line });
        sent.is_ok()
    }
}
