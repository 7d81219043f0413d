//! What retention and erasure take from alerts, silences and stop requests.

use runfacts_model::privacy::ERASED;
use runfacts_model::{Nanos, Tenant, TraceId};
use runfacts_store::control::documents::Which;

use super::alert::Alert;
use super::silence::{Asked, Silence};
use super::stop::{Stop, Target};
use crate::documents::{At, Document};
use crate::{Result, Service};

/// What is erased.
pub(crate) struct Forgotten<'f> {
    /// Everything goes that began up to this time.
    pub all_until: Option<Nanos>,
    pub run: &'f dyn Fn(TraceId) -> bool,
    pub task: &'f dyn Fn(&str, Nanos) -> bool,
    /// Who did something at that time.
    pub person: &'f dyn Fn(&str, Nanos) -> bool,
}

impl Forgotten<'_> {
    pub fn spares(&self, began: At) -> bool {
        self.all_until.is_none_or(|until| until < began.0)
    }

    fn anonymise(&self, requested: &mut Asked, lifted: &mut Option<Asked>) {
        for asked in [requested].into_iter().chain(lifted) {
            if asked.by.as_ref().is_some_and(|by| (self.person)(by, asked.at.0)) {
                asked.by = Some(ERASED.into());
            }
        }
    }
}

impl Service {
    /// Removes those that were over before a time, and gives how many.
    pub(crate) fn expire_alerts(&self, tenant: Tenant, before: Nanos, dry_run: bool) -> Result<u64> {
        let stays =
            |until: Nanos, lifted: &Option<Asked>| lifted.as_ref().map_or(until, |lifted| lifted.at.0) >= before;
        let is_kept = |alert: &mut Alert| alert.resolved_at.is_none_or(|resolved| resolved.0 >= before);
        Ok(self.revise(tenant, dry_run, is_kept)?
            + self.revise(tenant, dry_run, |silence: &mut Silence| stays(silence.until.0, &silence.lifted))?
            + self.revise(tenant, dry_run, |stop: &mut Stop| stays(stop.until.0, &stop.lifted))?)
    }

    /// Gives how many were changed or removed.
    pub(crate) fn forget_in_alerts(&self, tenant: Tenant, forgotten: &Forgotten<'_>) -> Result<u64> {
        // Or an evaluation that began earlier would write the runs back.
        let _alone = (self.alerting.turn.lock(), self.control.database().wait_for_lease(super::LEASE)?);
        let stays = |id: &TraceId| !(forgotten.run)(*id);
        let alerts = self.revise(tenant, false, |alert: &mut Alert| {
            let Alert { hypothesis, memory, .. } = alert;
            for runs in [&mut hypothesis.failed_runs, &mut hypothesis.successful_runs, &mut memory.named] {
                runs.retain(stays);
            }
            memory.suspects.retain(|(id, _)| stays(id));
            forgotten.spares(alert.since)
        })?;
        let silences = self.revise(tenant, false, |silence: &mut Silence| {
            forgotten.anonymise(&mut silence.requested, &mut silence.lifted);
            forgotten.spares(silence.requested.at)
        })?;
        let stops = self.revise(tenant, false, |stop: &mut Stop| {
            forgotten.anonymise(&mut stop.requested, &mut stop.lifted);
            stop.runs.retain(stays);
            let is_kept = match &stop.target {
                Target::Run(id) => stays(id),
                Target::Task(task) => !(forgotten.task)(task, stop.requested.at.0) && stays(&TraceId::from_name(task)),
                Target::Agent(_) => true,
            };
            is_kept && forgotten.spares(stop.requested.at)
        })?;
        Ok(alerts + silences + stops)
    }

    /// `revise` may change a document, and says whether it stays.
    fn revise<T: Document>(&self, tenant: Tenant, dry_run: bool, revise: impl Fn(&mut T) -> bool) -> Result<u64> {
        let open = self.load::<T>(tenant, Which::Open)?;
        let mut count = 0;
        for mut document in self.load_all::<T>(tenant)? {
            let before = serde_json::json!(document);
            match revise(&mut document) {
                true if serde_json::json!(document) == before => continue,
                _ if dry_run => {}
                true => {
                    _ = self.change_document(tenant, &document.id().to_string(), |document: &mut T| {
                        revise(document);
                        open.iter().any(|open| open.id() == document.id())
                    })?
                }
                false => self.control.remove_document(tenant, T::KIND, document.id())?,
            }
            count += 1;
        }
        Ok(count)
    }
}
