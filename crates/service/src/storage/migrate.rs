//! Moves a data folder into an empty cluster. The folder is only read, once whatever a crash left is folded.

use std::fs;
use std::io::Write;
use std::path::Path;

use runfacts_model::query::{Items, Selection, Totals};
use runfacts_store::cluster::migrate::Migration;
use runfacts_store::content;
use runfacts_store::database::Sql;
use runfacts_store::telemetry::Telemetry;
use serde::Serialize;

use crate::{Clock, Config, Error, Result, Service, open_control};

/// In the folder from the start of its move. A server there and one in the cluster would fork the evidence log.
const MARK: &str = "moved-to-cluster";

#[derive(Debug, Default, Serialize)]
pub struct Moved {
    pub tenants: u64,
    pub traces: u64,
    pub evidence_entries: u64,
}

/// Told how much is done, of how much: rows of the control store, and traces.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64);

pub(crate) fn refuse_if_moved(data: &Path) -> Result<()> {
    match data.join(MARK).exists() {
        true => Err(Error::Setup(format!(
            "{} was moved to a cluster, or is being moved. To give up that cluster and serve the folder again, delete {}",
            data.display(),
            data.join(MARK).display()
        ))),
        false => Ok(()),
    }
}

/// `config` names the cluster. After an interruption, the same call goes on from where that one was.
pub fn migrate(data: &Path, config: &Config, clock: Clock, progress: Progress<'_>) -> Result<Moved> {
    let Some(shards) = &config.clickhouse_url else {
        return Err(Error::Setup("give --config, with the cluster's `clickhouse_url` and `postgres_url`".into()));
    };
    if !data.join("control.sqlite").exists() {
        return Err(Error::Setup(format!("{} is not a data folder; give the server's with --data", data.display())));
    }
    let (target, mark) = (config.open_control(data)?, data.join(MARK));
    let failed = |error: std::io::Error| Error::Setup(format!("{}: {error}", mark.display()));
    if !mark.exists() {
        let mut embedded = config.clone();
        (embedded.clickhouse_url, embedded.postgres_url) = (None, None);
        Service::open(data, embedded, clock.clone())?.close()?;
    }
    // It holds the folder's lock from here on.
    let (telemetry, control) = (config.open_embedded(data)?, open_control(data)?);
    let is_new = !mark.exists();
    if is_new {
        let mut file = fs::File::create(&mark).map_err(failed)?;
        writeln!(file, "{}", crate::system_time()).and_then(|()| file.sync_all()).map_err(failed)?;
        fs::File::open(data).and_then(|folder| folder.sync_all()).map_err(failed)?;
    }
    let name = fs::read_to_string(&mark).map_err(failed)?;
    let migration = Migration::begin(target.database(), &shards.urls(), &name);
    let migration = migration.inspect_err(|_| _ = is_new.then(|| fs::remove_file(&mark)))?;

    target.database().beside(&content::SCHEMA)?;
    let files = [control.database().clone(), control.database().beside(&content::SCHEMA)?];
    let (tenants, mut moved, mut rows) = (control.tenants()?, Moved::default(), 0);
    for file in &files {
        for table in file.tables()? {
            rows += file.one(&format!("SELECT count(*) FROM {table}"), &[])?.get::<u64>(0)?;
        }
    }
    for (tenant, _) in &tenants {
        let homes =
            Totals { selection: Selection::all(*tenant, Items::HOMES), group_by: Vec::new(), measures: Vec::new() };
        moved.tenants += 1;
        moved.traces += telemetry.totals(&homes)?.iter().map(|group| group.items).sum::<u64>();
        moved.evidence_entries += control.log_head(*tenant)?.map_or(0, |head| head.size);
    }
    if migration.is_finished()? {
        return Ok(moved);
    }

    let mut done = 0;
    let mut step = |more| {
        done += more;
        progress(done, rows + moved.traces);
    };
    files.iter().try_for_each(|file| migration.copy_tables(file, &mut step))?;
    for (tenant, name) in &tenants {
        migration.copy_telemetry(&telemetry, *tenant, &mut step)?;
        if control.log_head(*tenant)? != target.log_head(*tenant)? {
            return Err(Error::Internal(format!("the evidence log of `{name}` differs in the cluster")));
        }
    }
    migration.finish()?;
    Ok(moved)
}
