//! When each version was announced or first seen.

use runfacts_model::{Nanos, Tenant, Text, TraceId};

use super::Result;
use crate::database::{Database, Row, Sql};

/// One version of one part of an agent or a service. A name that is not known is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Version {
    pub owner: Text,
    pub environment: Text,
    /// The field that holds it, such as `prompt_version`.
    pub component: Text,
    pub version: Text,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sighting {
    pub version: Version,
    /// Whether its owner is a service, and not an agent.
    pub of_service: bool,
    pub time: Nanos,
    /// The first run that had it. `None` for an announcement.
    pub run: Option<TraceId>,
    /// The settings in force when it was stored, as JSON.
    pub sampling: String,
}

pub trait ReleaseStore {
    /// A version has one first run, which an earlier one replaces, and one announcement for each time. Its `sampling`
    /// stays as first stored. Past `limit` sightings in the tenant, those stored longest ago go.
    fn add_sightings(&self, tenant: Tenant, sightings: &[Sighting], limit: usize) -> Result<()>;

    /// In order of time.
    fn sightings(&self, tenant: Tenant) -> Result<Vec<Sighting>>;

    /// Where a run was a version's first, an id of zeros takes its place.
    fn forget_first_run(&self, tenant: Tenant, run: TraceId) -> Result<()>;

    fn remove_sightings(&self, tenant: Tenant, until: Nanos) -> Result<()>;
}

impl ReleaseStore for Database {
    fn add_sightings(&self, tenant: Tenant, sightings: &[Sighting], limit: usize) -> Result<()> {
        let add = "INSERT INTO releases
                       (tenant, owner, environment, component, version, of_service, announced, time, run, sampling)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
                   ON CONFLICT (tenant, owner, environment, component, version, of_service, announced)
                   DO UPDATE SET time = ?8, run = ?9 WHERE ?8 < releases.time";
        let trim = "DELETE FROM releases
                    WHERE tenant = ?1 AND id <= (SELECT id FROM releases WHERE tenant = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)";
        self.transaction("releases", |sql| {
            for Sighting { version, of_service, time, run, sampling } in sightings {
                let Version { owner, environment, component, version } = version;
                let announced = if run.is_some() { 0 } else { *time };
                sql.execute(
                    add,
                    &[&tenant, owner, environment, component, version, of_service, &announced, time, run, sampling],
                )?;
            }
            sql.execute(trim, &[&tenant, &limit]).map(drop)
        })
    }

    fn sightings(&self, tenant: Tenant) -> Result<Vec<Sighting>> {
        let select = "SELECT owner, environment, component, version, of_service, time, run, sampling FROM releases
                      WHERE tenant = ?1 ORDER BY time, id";
        self.query(select, &[&tenant])?.iter().map(sighting).collect()
    }

    fn forget_first_run(&self, tenant: Tenant, run: TraceId) -> Result<()> {
        let forget = "UPDATE releases SET run = ?3 WHERE tenant = ?1 AND run = ?2";
        self.execute(forget, &[&tenant, &run, &TraceId::default()]).map(drop)
    }

    fn remove_sightings(&self, tenant: Tenant, until: Nanos) -> Result<()> {
        self.execute("DELETE FROM releases WHERE tenant = ?1 AND time <= ?2", &[&tenant, &until]).map(drop)
    }
}

fn sighting(row: &Row) -> Result<Sighting> {
    Ok(Sighting {
        version: Version { owner: row.get(0)?, environment: row.get(1)?, component: row.get(2)?, version: row.get(3)? },
        of_service: row.get(4)?,
        time: row.get(5)?,
        run: row.get(6)?,
        sampling: row.get(7)?,
    })
}
