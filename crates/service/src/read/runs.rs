//! Runs: one by id, or a page.

use runfacts_fold::Folded;
use runfacts_fold::detail::{RunDetail, RunRow};
use runfacts_model::link::Named;
use runfacts_model::query::Items;
use runfacts_model::summary::Summary;
use runfacts_model::{Class, Link, Tenant, TraceId};
use serde::Serialize;

use super::Params;
use crate::access::Permission;
use crate::{Caller, Error, Result, Service};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct RunPage {
    pub runs: Vec<RunRow>,
    pub next: Option<String>,
}

pub(crate) fn row(summary: &Summary) -> Option<RunRow> {
    Some(RunRow::new(summary.id, summary.run.as_deref()?.clone(), &summary.actions))
}

impl Service {
    /// By trace id or by the application's own `run_id`. It reflects every acknowledged record.
    pub fn run<T>(&self, caller: &Caller, name: &str, take: impl FnOnce(RunDetail<'_>) -> T) -> Result<T> {
        let tenant = caller.may(Permission::Read)?;
        self.with_run(tenant, name, |id, folded| {
            let run = folded.run(id)?;
            Some(take(RunDetail { links: self.links.of(tenant, || run.references()), ..run }))
        })
    }

    /// The same run as a list gives it, which spares writing out its spans.
    pub(crate) fn with_run_row<T>(
        &self,
        tenant: Tenant,
        name: &str,
        take: impl FnOnce(RunRow, &Folded<'_>) -> T,
    ) -> Result<T> {
        self.with_run(tenant, name, |id, folded| Some(take(folded.rows().find(|row| row.id == id)?, folded)))
    }

    fn with_run<T>(
        &self,
        tenant: Tenant,
        name: &str,
        take: impl FnOnce(TraceId, &Folded<'_>) -> Option<T>,
    ) -> Result<T> {
        let name = self.as_stored(tenant, Class::Id, name);
        let (id, link) = (TraceId::from_name(&name), Link::new(tenant, Named::Run, name.as_bytes()));
        let found = self.fold(tenant, &[id], &[link], |folded| take(folded.run_id(id, &name)?, &folded))?;
        found.ok_or_else(|| {
            Error::NotFound("no run has this id. A trace with no agent, model, tool or event in it is not a run".into())
        })
    }

    pub fn runs(&self, caller: &Caller, params: Params) -> Result<RunPage> {
        let page = self.page(caller, Items::RUNS, params)?;
        Ok(RunPage { runs: page.items.iter().filter_map(|(_, summary)| row(summary)).collect(), next: page.next })
    }
}
