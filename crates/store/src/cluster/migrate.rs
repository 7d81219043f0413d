//! Filling an empty cluster from an embedded installation. Each step can be repeated, and PostgreSQL notes which are done.

use runfacts_model::query::{Items, List, Measure, Position, Selection, Totals};
use runfacts_model::{Home, Tenant, TraceId};

use super::pieces::{self, Piece};
use super::schema::{fact, set_fact};
use super::summaries::{self, Place};
use super::{Shared, changes, questions};
use crate::database::{Database, Sql};
use crate::telemetry::{Error, Result, Telemetry};

const HOMES_AT_ONCE: usize = 4096;

/// Below that of any turn.
const VERSION: u64 = 1;

pub struct Migration(Shared);

pub(super) fn refuse_if_unfinished(database: &Database) -> Result<()> {
    match fact(database, "migration")?.is_some() && fact(database, "migrated")?.is_none() {
        true => Err(Error::Failed("this cluster is half filled; run `runfacts migrate` again to finish".into())),
        false => Ok(()),
    }
}

impl Migration {
    /// `name` stands for the source as it is now. Nodes refuse to start from here until [`finish`](Self::finish).
    pub fn begin(control: &Database, urls: &[Vec<String>], name: &str) -> Result<Self> {
        let shared = Shared::open(control, urls)?;
        let is_used = "SELECT EXISTS (SELECT FROM fingerprints) OR EXISTS (SELECT FROM keys)";
        match fact(&shared.database, "migration")? {
            Some(begun) if begun == name => {}
            None if !shared.database.one(is_used, &[])?.get::<bool>(0)? => {
                set_fact(&shared.database, "migration", name)?
            }
            _ => {
                return Err(Error::Failed(
                    "the cluster is not empty: a node or `key create` has used it, or another migration has. Give it a \
                     new database in PostgreSQL and in ClickHouse"
                        .into(),
                ));
            }
        }
        Ok(Self(shared))
    }

    pub fn is_finished(&self) -> Result<bool> {
        Ok(fact(&self.0.database, "migrated")?.is_some())
    }

    /// The tables exist in PostgreSQL already. `progress` is told of rows.
    pub fn copy_tables(&self, from: &Database, progress: &mut dyn FnMut(u64)) -> Result<()> {
        for table in from.tables()? {
            let done = format!("migrated {table}");
            if fact(&self.0.database, &done)?.is_none() {
                from.copy_table(&table, &self.0.database, progress)?;
                set_fact(&self.0.database, &done, "")?;
            }
        }
        Ok(())
    }

    /// Summaries are copied and not folded anew, so that every answer stays as it was. `progress` is told of homes.
    pub fn copy_telemetry(&self, from: &dyn Telemetry, tenant: Tenant, progress: &mut dyn FnMut(u64)) -> Result<()> {
        let (shared, cursor) = (&self.0, format!("migrated tenant {}", tenant.0));
        let selection = Selection::all(tenant, Items::HOMES);
        let mut after = None;
        let mut copied = 0;
        if let Some((time, id, count)) =
            fact(&shared.database, &cursor)?.and_then(|noted| serde_json::from_str(&noted).ok())
        {
            (after, copied) = (Some(Position { time, id, index: 0 }), count);
            progress(copied);
        }
        loop {
            let page = from.list(&List { selection: selection.clone(), after, limit: HOMES_AT_ONCE })?;
            let Some((last, _)) = page.last() else { break };
            let records = from.records(&Vec::from_iter(page.iter().map(|(_, summary)| summary.home())))?;
            let mut records: foldhash::HashMap<Home, _> = records.by_home().collect();
            let (mut rows, mut placed) = (vec![Vec::new(); shared.shards.0.len()], Vec::new());
            for (_, summary) in &page {
                let piece = Piece::new(summary.home(), 0, &records.remove(&summary.home()).unwrap_or_default());
                piece.encode(&mut rows[shared.shards.number_of(piece.home)]);
                placed.push((&**summary, Place::of(&[piece], 0)));
            }
            pieces::insert(shared, rows)?;
            summaries::insert(shared, tenant, placed, VERSION)?;
            let deadlines: Vec<(TraceId, _)> = page.iter().map(|(_, summary)| (summary.id, summary.deadline)).collect();
            changes::settle(&shared.database, tenant, &[], &deadlines)?;
            (after, copied) = (Some(*last), copied + page.len() as u64);
            set_fact(&shared.database, &cursor, &serde_json::json!((last.time, last.id, copied)).to_string())?;
            progress(page.len() as u64);
        }
        let sums = ["stored.spans", "stored.events", "run.input_tokens", "run.cost_usd"].map(Measure::Sum);
        let totals = Totals { selection, group_by: Vec::new(), measures: sums.into() };
        match from.totals(&totals)? == questions::totals(shared, &totals)? {
            true => Ok(()),
            false => {
                Err(Error::Failed(format!("the cluster's totals for tenant {} differ from the folder's", tenant.0)))
            }
        }
    }

    pub fn finish(self) -> Result<()> {
        set_fact(&self.0.database, "migrated", "")
    }
}
