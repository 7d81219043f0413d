//! Restoring a backup, and bringing it up to date with the journal and with retention.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use runfacts_model::Nanos;
use runfacts_model::query::{Items, Selection};
use serde::Serialize;
use serde_json::json;

use super::{Backup, MANIFEST, TELEMETRY, at, create_private, hash, into_empty};
use crate::audit::Act;
use crate::documents::At;
use crate::lifecycle::erasure::{Case, Of};
use crate::lifecycle::journal::{self, Contents};
use crate::lifecycle::{Counts, Erasure};
use crate::storage::secrets;
use crate::{Clock, Config, Error, Result, Service};

/// Where a restore learns of what was erased, held and changed since the backup.
#[derive(Debug, Clone)]
pub enum Since {
    /// The journal that the config names.
    Configured,
    Journal(PathBuf),
    /// The operator says that there is none.
    Nothing,
}

#[derive(Debug, Serialize)]
pub struct Restored {
    pub made: At,
    pub journal_written: Option<At>,
    pub erased: Counts,
    pub expired: Counts,
    /// What is there now.
    pub stored: Counts,
}

/// Restores a backup into a folder that is new or empty, and applies the erasures and the retention that are due.
/// The keys come from the environment, else from the folder `keys`.
pub fn restore(
    from: &Path,
    data: &Path,
    keys: Option<&Path>,
    since: Since,
    config: Config,
    clock: Clock,
) -> Result<Restored> {
    let backup = Backup::read(from)?;
    let journal = match since {
        Since::Journal(path) => Some(path),
        Since::Nothing => None,
        Since::Configured => {
            Some(config.retention.journal.clone().filter(|path| path.exists()).ok_or(Error::Setup(format!(
                "a backup knows nothing of later erasures and holds. Give --journal with the newest {} of this \
             installation, from its data folder or wherever `retention.journal` puts it. If there is none, say so with \
             --no-journal: whatever was erased since the backup then comes back",
                journal::NAME
            )))?)
        }
    };
    let contents = journal.as_deref().map(Contents::read).transpose()?;
    let is_older =
        |contents: &Contents| backup.erasures.iter().any(|(tenant, last)| contents.last_erasure(*tenant) < *last);
    if contents.as_ref().is_some_and(is_older) {
        return Err(Error::Setup("the journal lacks erasures that the backup has, so it is not the newest".into()));
    }
    if config.is_cluster() {
        return Err(Error::Setup("a backup is restored to a data folder, and the config names a cluster".into()));
    }
    let key_files = secrets::files_in(keys)?;

    into_empty(data, || {
        for file in &key_files {
            copy_private(file, &data.join(file.file_name().unwrap_or_default()))?;
        }
        // Should the restore be cut short, the first start learns from this.
        let own_journal = data.join(journal::NAME);
        journal.iter().try_for_each(|journal| copy_private(journal, &own_journal))?;
        let (last, first): (Vec<_>, Vec<_>) = backup.files.iter().partition(|(name, _)| *name == MANIFEST);
        for (name, expected) in first.into_iter().chain(last) {
            copy_private(&from.join(name), &data.join(name))?;
            if hash(&data.join(name))? != *expected {
                return Err(Error::Setup(format!("{} is damaged: its hash has changed", from.join(name).display())));
            }
        }
        [data.join(TELEMETRY).as_path(), data]
            .iter()
            .try_for_each(|folder| File::open(folder)?.sync_all())
            .map_err(at(data))?;

        let (is_kept_apart, began) = (config.retention.journal.is_some(), clock());
        let service = Service::open(data, config, clock)?;
        if let Some((contents, path)) = contents.as_ref().zip(journal.as_deref()) {
            service.learn_from(contents, path)?;
        }
        let restored = service.bring_up_to_date(&backup, contents.map(|contents| contents.written), began)?;
        service.close()?;
        if is_kept_apart {
            _ = fs::remove_file(&own_journal);
        }
        Ok(restored)
    })
}

fn copy_private(from: &Path, to: &Path) -> Result<()> {
    let (mut source, mut target) = (File::open(from).map_err(at(from))?, create_private(to)?);
    io::copy(&mut source, &mut target).and_then(|_| target.sync_all()).map_err(at(to))
}

impl Service {
    fn bring_up_to_date(&self, backup: &Backup, journal_written: Option<At>, began: Nanos) -> Result<Restored> {
        let tenants = self.control.tenants()?;
        let is_this = |erasure: &Erasure| erasure.of == Of::Restore && erasure.requested.0 >= began;
        for (tenant, _) in &tenants {
            self.audit_own(*tenant, Act::Restore, json!({"made": backup.made, "journal_written": journal_written}))?;
            self.forget_sessions_and_readers(*tenant)?;
            // An erasure may have run between the copy of the telemetry and that of its tombstones.
            let is_swept = self.load_all::<Case>(*tenant)?.iter().any(|case| is_this(&case.erasure));
            if !is_swept && !self.tombstones(*tenant)?.all().is_empty() {
                self.follow_up_on_restore(*tenant, Vec::new())?;
            }
        }
        while !self.tend_lifecycle()? {}
        self.write_journal()?;

        let none = Counts::default();
        let mut restored = Restored { made: backup.made, journal_written, erased: none, expired: none, stored: none };
        for (tenant, _) in tenants {
            let erasures = self.load_all::<Case>(tenant)?.into_iter().map(|case| case.erasure);
            erasures.filter(is_this).for_each(|erasure| restored.erased += erasure.removed);
            restored.expired += self.expired_since(tenant, began)?;
            restored.stored += self.count_homes(Selection::all(tenant, Items::HOMES))?;
        }
        Ok(restored)
    }
}
