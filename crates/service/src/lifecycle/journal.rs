//! The journal: every tenant's tombstones, erasures, holds, retention and rights, in one small file.
//!
//! A backup is out of date on all of these. The journal is written anew whenever they change, and can be kept apart
//! from the data. A server learns from it at every start, so data that was rolled back in any way is erased again.

use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use runfacts_model::Tenant;
use runfacts_store::control::documents::Which;
use runfacts_store::durable;
use serde::{Deserialize, Serialize};

use super::Hold;
use super::erasure::{Case, Tombstone};
use super::retention::Chosen;
use super::rights::Rights;
use crate::documents::{At, Document};
use crate::{Error, Result, Service};

pub const NAME: &str = "journal.json";
const FORMAT: u32 = 1;

pub(super) struct Journal {
    path: Option<PathBuf>,
    /// The hash of the tenants as last written.
    written: Mutex<Option<blake3::Hash>>,
}

impl Journal {
    pub fn at(path: Option<PathBuf>) -> Self {
        Self { path, written: Mutex::default() }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    format: u32,
    /// A keyed hash, the same for as long as the pseudonym key is.
    installation: String,
    pub written: At,
    tenants: Vec<OfTenant>,
}

#[derive(Serialize, Deserialize)]
struct OfTenant {
    id: Tenant,
    name: String,
    retention: Chosen,
    holds: Vec<Hold>,
    erasures: Vec<Case>,
    tombstones: Vec<Tombstone>,
    #[serde(default)]
    rights: Rights,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self> {
        let wrong = |problem: String| Error::Setup(format!("the journal {} {problem}", path.display()));
        let bytes = fs::read(path).map_err(|error| wrong(format!("cannot be read: {error}")))?;
        let contents: Self = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|error| wrong(format!("is damaged, or is no journal of runfacts: {error}")))?;
        match contents.format {
            FORMAT => Ok(contents),
            _ => Err(wrong("was written by a newer runfacts; upgrade".into())),
        }
    }

    /// The highest id of an erasure, for each tenant.
    pub fn last_erasure(&self, tenant: Tenant) -> u64 {
        let own = self.tenants.iter().filter(|known| known.id == tenant);
        own.flat_map(|own| &own.erasures).map(Case::id).max().unwrap_or(0)
    }
}

impl Service {
    fn installation(&self) -> String {
        let secret = self.pseudonym_key.for_tenant(Tenant::DEFAULT).secret();
        hex::encode(&blake3::derive_key("runfacts 2027-01 installation", &secret)[..16])
    }

    /// After a change.
    pub(crate) fn write_journal(&self) -> Result<()> {
        let lacks = "This is in force, but a restore would not learn of it";
        self.bring_journal_up_to_date().map_err(|error| match error {
            Error::Internal(problem) => Error::Internal(format!("{problem}. {lacks}")),
            other => other,
        })
    }

    pub(super) fn bring_journal_up_to_date(&self) -> Result<()> {
        let Journal { path: Some(path), written } = &self.lifecycle.journal else { return Ok(()) };
        let mut written = written.lock();
        // Nodes share the file, and one must not replace it with what it read before another's change.
        let _alone = self.control.database().wait_for_lease("journal")?;
        let of_tenant = |(id, name): (Tenant, String)| {
            Ok(OfTenant {
                id,
                name,
                retention: self.chosen_retention(id)?,
                holds: self.load_all(id)?,
                erasures: self.load_all(id)?.into_iter().map(Case::without_names).collect(),
                tombstones: self.tombstones(id)?.all(),
                rights: self.rights(id)?,
            })
        };
        let tenants = self.control.tenants()?.into_iter().map(of_tenant).collect::<Result<Vec<_>>>()?;
        let hash = blake3::hash(&serde_json::to_vec(&tenants).expect("plain data"));
        if *written != Some(hash) {
            let contents =
                Contents { format: FORMAT, installation: self.installation(), written: At(self.now()), tenants };
            durable::write(path, &serde_json::to_vec(&contents).expect("plain data")).map_err(|error| {
                Error::Internal(format!("the journal {} cannot be written: {error}", path.display()))
            })?;
            *written = Some(hash);
        }
        Ok(())
    }

    pub(super) fn learn_from_own_journal(&self) -> Result<()> {
        let Some(path) = &self.lifecycle.journal.path else { return Ok(()) };
        if path.exists() {
            return self.learn_from(&Contents::read(path)?, path);
        }
        // A place that cannot be written to is a mistake in the config.
        if self.lifecycle.config.journal.is_some() {
            self.bring_journal_up_to_date().map_err(Error::setup)
        } else {
            Ok(())
        }
    }

    /// Takes over whatever the journal has that is later than the control store's.
    pub(super) fn learn_from(&self, contents: &Contents, path: &Path) -> Result<()> {
        let foreign = || {
            let advice = "Give this installation's own journal, or if the data folder is new, move that file away";
            Error::Setup(format!("the journal {} is that of another installation. {advice}", path.display()))
        };
        if contents.installation != self.installation() {
            return Err(foreign());
        }
        for OfTenant { id, name, retention, holds, erasures, tombstones, rights } in &contents.tenants {
            // A tenant that was made since gets its id again, on which its pseudonyms and tombstones depend.
            if self.control.ensure_tenant(name)? != *id {
                return Err(foreign());
            }
            if retention.revision > self.chosen_retention(*id)?.revision {
                self.save(*id, retention, false)?;
            }
            self.adopt_rights(*id, rights)?;
            self.adopt(*id, erasures, Case::is_open)?;
            let known = self.tombstones(*id)?;
            let new: Vec<Tombstone> = tombstones.iter().copied().filter(|tombstone| known.is_news(tombstone)).collect();
            if !new.is_empty() {
                // A hold that an erasure met is in that erasure's report.
                let met = erasures.iter().flat_map(|case| case.erasure.holds.iter().copied());
                let earlier: Vec<u64> = self.load_all(*id)?.iter().map(Hold::id).chain(met).collect();
                let later = holds.iter().map(Hold::id).filter(|hold| !earlier.contains(hold));
                // First, so that no crash can leave tombstones that were never applied.
                self.follow_up_on_restore(*id, later.collect())?;
            }
            self.adopt(*id, holds, |hold| hold.released.is_none())?;
            self.lay(*id, &new, &[])?;
        }
        Ok(())
    }

    /// Takes the documents that are not known, and those that have been closed since.
    fn adopt<T: Document>(&self, tenant: Tenant, documents: &[T], is_open: fn(&T) -> bool) -> Result<()> {
        for document in documents.iter().rev() {
            let known: Option<T> = self.load(tenant, Which::Id(document.id()))?.pop();
            if known.is_none() {
                while self.new_id::<T>(tenant)? < document.id() {}
            }
            if known.is_none_or(|known| is_open(&known) && !is_open(document)) {
                self.save(tenant, document, is_open(document))?;
            }
        }
        Ok(())
    }
}
