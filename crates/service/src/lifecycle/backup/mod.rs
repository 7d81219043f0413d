//! A backup is a folder: the control database, the telemetry, and a list of both with their hashes, written last.
//! It holds neither the two keys, nor captured content, nor the journal.

mod restore;

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Component, Path};

pub use restore::{Restored, Since, restore};
use runfacts_model::{Nanos, Tenant};
use runfacts_store::control::documents::{Kind, Which};
use runfacts_store::database::Sql;
use runfacts_store::durable;
use runfacts_store::embedded::copy;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::erasure::Case;
use super::journal;
use crate::audit::{self, Act};
use crate::documents::{At, Document};
use crate::{Error, Result, open_control};

pub const JOURNAL: &str = journal::NAME;
const LIST: &str = "backup.json";
const FORMAT: u32 = 1;
const CONTROL: &str = "control.sqlite";
const TELEMETRY: &str = "telemetry";

/// Without it a data folder does not open, so a restore writes it last.
const MANIFEST: &str = "telemetry/manifest.json";

#[derive(Debug, Serialize, Deserialize)]
pub struct Backup {
    format: u32,
    pub made: At,
    pub tenants: usize,
    pub bytes: u64,
    /// For each tenant that has had any erasure, the last one's id.
    erasures: Vec<(Tenant, u64)>,
    /// The BLAKE3 hash of each.
    pub files: BTreeMap<String, String>,
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Setup(format!("{}: {error}", path.display()))
}

/// Runs `fill` on a folder that is new or empty, and leaves it so again if that fails.
fn into_empty<T>(folder: &Path, fill: impl FnOnce() -> Result<T>) -> Result<T> {
    let is_new = !folder.exists();
    durable::create_folder(folder).map_err(at(folder))?;
    // A mount point has this one of its own.
    let entries = || {
        let all = fs::read_dir(folder).map_err(at(folder))?.flatten();
        Ok::<_, Error>(all.filter(|entry| entry.file_name() != "lost+found").map(|entry| entry.path()))
    };
    if entries()?.next().is_some() {
        return Err(Error::Setup(format!(
            "{} is not empty. Name a new folder; nothing is overwritten",
            folder.display()
        )));
    }
    let telemetry = folder.join(TELEMETRY);
    DirBuilder::new().mode(0o700).create(&telemetry).map_err(at(&telemetry))?;
    fill().inspect_err(|_| {
        entries()
            .into_iter()
            .flatten()
            .for_each(|path| _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)));
        _ = is_new && fs::remove_dir(folder).is_ok();
    })
}

fn create_private(path: &Path) -> Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path).map_err(at(path))
}

fn hash(path: &Path) -> Result<String> {
    let hashed = File::open(path).and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
    Ok(hashed.map_err(at(path))?.to_string())
}

/// Copies a data folder, whether or not a server has it open. The copy has all that was acknowledged before the call.
pub fn backup(data: &Path, to: &Path, now: Nanos) -> Result<Backup> {
    if !data.join(MANIFEST).exists() || !data.join(CONTROL).exists() {
        let advice = "Give --data or --config as for `serve`. A cluster is backed up with its databases' own tools";
        return Err(Error::Setup(format!("{} is not a data folder of runfacts. {advice}", data.display())));
    }
    into_empty(to, || {
        if to.canonicalize().map_err(at(to))?.starts_with(data.canonicalize().map_err(at(data))?) {
            return Err(Error::Setup(
                "a backup must be outside the data folder, where erasure would not reach it".into(),
            ));
        }
        let control = open_control(data)?;
        let (tenants, mut erasures) = (control.tenants()?, Vec::new());
        for (tenant, _) in &tenants {
            audit::record_offline(&*control, *tenant, now, Act::Backup, json!({}))?;
            let last = control.documents(*tenant, Kind::Erasure, Which::Newest(1))?.pop();
            erasures
                .extend(last.and_then(|last| serde_json::from_str(&last).ok()).map(|last: Case| (*tenant, last.id())));
        }
        let database = to.join(CONTROL);
        let target = database.to_str().ok_or(Error::Setup("the backup's path must be UTF-8".into()))?;
        copy::copy(&data.join(TELEMETRY), &to.join(TELEMETRY), || {
            _ = fs::remove_file(&database);
            let file = create_private(&database)?;
            control.database().execute("VACUUM INTO ?1", &[&target])?;
            file.sync_all().map_err(at(&database))
        })?;
        // Its records could be in the log and not its name in the database, and its id would pass to another tenant.
        if control.tenants()? != tenants {
            return Err(Error::Setup("a tenant was made during the backup. Run it again".into()));
        }

        let mut backup = Backup {
            format: FORMAT,
            made: At(now),
            tenants: tenants.len(),
            bytes: 0,
            erasures,
            files: BTreeMap::new(),
        };
        let of_telemetry = fs::read_dir(to.join(TELEMETRY)).map_err(at(to))?.flatten();
        for name in
            of_telemetry.map(|file| format!("{TELEMETRY}/{}", file.file_name().display())).chain([CONTROL.into()])
        {
            let path = to.join(&name);
            backup.bytes += fs::metadata(&path).map_err(at(&path))?.len();
            backup.files.insert(name, hash(&path)?);
        }
        durable::write(&to.join(LIST), &serde_json::to_vec_pretty(&backup).expect("plain data")).map_err(at(to))?;
        Ok(backup)
    })
}

impl Backup {
    fn read(folder: &Path) -> Result<Self> {
        let wrong = |problem: &str| Error::Setup(format!("{} {problem}", folder.display()));
        let list = fs::read(folder.join(LIST)).map_err(|_| wrong("is not a backup, or one that was never finished"))?;
        let backup: Self = serde_json::from_slice(&list).map_err(|_| wrong("has a damaged backup.json"))?;
        let is_inside = |name: &String| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        match backup.format {
            FORMAT if backup.files.keys().all(is_inside) && backup.files.contains_key(MANIFEST) => Ok(backup),
            FORMAT => Err(wrong("has a damaged backup.json")),
            _ => Err(wrong("was made by a newer runfacts; upgrade")),
        }
    }
}
