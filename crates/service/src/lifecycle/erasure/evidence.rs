//! What tombstones mean for the ledger. Evidence outlives its run, so each entry is judged by what it says itself.

use runfacts_model::{Nanos, TraceId};
use serde::Deserialize;

use super::sweep::Sweep;
use super::tombstones::{Name, Tombstones};
use super::{Erasure, cause};
use crate::Result;
use crate::evidence::{Fate, Removal, Removed, Sealed};

/// What a packet says of whose it is.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Whose {
    runs: Fact<Vec<TraceId>>,
    run_id: Fact<Option<String>>,
    principal: Fact<Option<String>>,
}

#[derive(Default, Deserialize)]
struct Fact<T> {
    value: T,
}

impl Tombstones {
    /// Whether the entry is of an erased run, and not merely names an erased person.
    fn owns(&self, Sealed { facts, sealed, .. }: &Sealed) -> bool {
        let Whose { runs, run_id, principal } = serde_json::from_str(&facts.packet).unwrap_or_default();
        let named = run_id.value.as_deref().map(TraceId::from_name).map(Name::Run);
        let of_runs = runs.value.iter().flat_map(|id| [Name::Home(*id), Name::Run(*id)]).chain(named);
        let mut names = of_runs
            .chain(principal.value.as_deref().map(Name::Person))
            .chain([Name::Action(&facts.action_id), Name::Task(&facts.task_id)]);
        names.any(|name| self.covers(name, facts.time.min(*sealed)))
            || self.covers(Name::Tenant, facts.time.saturating_add(1).min(*sealed))
    }

    fn concerns(&self, entry: &Sealed) -> bool {
        self.anonymised(&entry.facts.packet, entry.facts.time) != entry.facts.packet || self.owns(entry)
    }
}

impl Sweep<'_> {
    /// Notes in the erasure what is held. An action that is someone else's gets a new entry, without the name.
    pub fn erase_evidence(&self, erasure: &mut Erasure, dry_run: bool) -> Result<Removed> {
        let (service, tombstones) = (self.service, &self.tombstones);
        erasure.held.evidence_entries = 0;
        let cause = cause(erasure.id);
        let mut judge = |history: &[Sealed]| match (self.holds.on_evidence(history), history.last()) {
            _ if !history.iter().any(|entry| tombstones.concerns(entry)) => Fate::Keep,
            // Only a backup has these under a hold: their run was gone before it.
            (_, Some(latest)) if tombstones.covers(Name::Action(&latest.facts.action_id), Nanos::MIN) => Fate::Remove,
            (Some(hold), _) => {
                erasure.held.evidence_entries += history.len() as u64;
                erasure.note_holds([hold]);
                Fate::Keep
            }
            (None, Some(latest)) if !tombstones.owns(latest) => {
                Fate::Reseal(tombstones.anonymised(&latest.facts.packet, latest.facts.time).into())
            }
            (None, _) => Fate::Remove,
        };
        let removal = Removal {
            cause: &cause,
            sealed_before: Nanos::MAX,
            is_suspect: &|entry| tombstones.concerns(entry),
            go_on: &|| service.lifecycle.go_on().is_ok(),
            dry_run,
            now: service.now(),
        };
        let removed = service.ledger.remove(self.tenant, &removal, &mut judge)?;
        service.lifecycle.go_on()?;
        // The log itself has the count, whatever crashes there were.
        Ok(if dry_run { removed } else { service.ledger.removed_for(self.tenant, &cause)? })
    }
}
