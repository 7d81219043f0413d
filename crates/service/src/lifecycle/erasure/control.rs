//! What tombstones mean for the control store, apart from the ledger.

use runfacts_model::Nanos;
use runfacts_store::control::documents::Kind;

use super::sweep::{GRACE, Sweep};
use super::tombstones::Name;
use super::{Case, Subject};
use crate::Result;
use crate::alerts::Forgotten;
use crate::audit::Alias;
use crate::content::Reader;
use crate::lifecycle::counts::{homes, is_a_run};
use crate::storage::peers::Note;

impl Sweep<'_> {
    /// Adds to the erasure's counts.
    pub fn erase_control_state(&self, case: &mut Case, everything: bool) -> Result<()> {
        let Self { service, tenant, tombstones, holds } = self;
        // A backup has what an earlier erasure of the tenant took, and a hold may have made that leave it.
        let until = if everything { Some(Nanos::MAX) } else { tombstones.tenant_until() };
        let forgotten = Forgotten {
            all_until: until.filter(|_| holds.is_empty()),
            run: &|id| tombstones.covers(Name::Home(id), Nanos::MIN),
            task: &|task, time| {
                tombstones.covers(Name::Task(task), time) || tombstones.covers(Name::Vacated(task), time)
            },
            person: &|name, time| tombstones.covers(Name::Person(name), time) && !holds.cover_person(name),
        };
        if everything || until.is_some() && service.count_homes(homes(*tenant, is_a_run()))?.is_nothing() {
            // The counters of `/metrics` have its agents' and tools' names.
            service.control.remove_document(*tenant, Kind::Retired, 1)?;
        }
        service.releases.forget(*tenant, forgotten.all_until, forgotten.run)?;
        if forgotten.all_until.is_some() {
            service.note(Note::ReleasesErased);
        }
        service.forget_in_reviews(*tenant, &forgotten)?;
        case.erasure.removed.alerts += service.forget_in_alerts(*tenant, &forgotten)?;
        service.end_sessions_of(*tenant, forgotten.person)?;
        service.remove_keyed(*tenant, |reader: &Reader| (forgotten.person)(&reader.reader, reader.added_at.0))?;
        self.erase_aliases(case)
    }

    fn erase_aliases(&self, case: &mut Case) -> Result<()> {
        let Self { service, tenant, tombstones, holds } = self;
        case.erasure.held.audit_entries = 0;
        for alias in service.all_keyed::<Alias>(*tenant)? {
            // No grace: someone who signs in after their erasure answers for what they do from then on.
            if !tombstones.covers(Name::Person(&alias.person), alias.since.0.saturating_add(GRACE)) {
                continue;
            }
            let is_this_cases = match &case.subject {
                Some(Subject::Person(person)) => *person == alias.person,
                subject => matches!(subject, Some(Subject::Any | Subject::Restored { .. })),
            };
            if !is_this_cases {
                continue;
            }
            let entries = service.audit_entries_by(*tenant, &alias)?;
            match holds.on_author(&alias.person, alias.since) {
                None => {
                    service.erase_alias(*tenant, &alias)?;
                    case.erasure.removed.audit_entries += entries;
                }
                hold => {
                    case.erasure.held.audit_entries += entries;
                    case.erasure.note_holds(hold);
                }
            }
        }
        Ok(())
    }
}
