//! A whole table, for a named purpose, written as it is read.

use std::io::Write;

use runfacts_model::query::Items;
use runfacts_sql::output::Writer;
use serde_json::json;

use super::catalogue::{TABLES, Table};
use super::scan::Scope;
use super::{Format, take_format, take_purpose};
use crate::access::Permission;
use crate::audit::Act;
use crate::quotas::Slot;
use crate::read::Params;
use crate::{Caller, Error, Result, Service};

/// An export that is allowed, and has its slot.
pub struct Export<'a> {
    pub format: Format,
    service: &'a Service,
    table: &'static Table,
    scope: Scope,
    limit: usize,
    _slot: Slot<'a>,
}

impl Service {
    /// `params` give `purpose`, and may give `format`, `limit` and filters: those of actions for that table, else of runs.
    pub fn export(&self, caller: &Caller, table: &str, mut params: Params) -> Result<Export<'_>> {
        let tenant = caller.may(Permission::Read)?;
        let table = TABLES.iter().find(|known| known.name == table).ok_or_else(|| {
            let names: Vec<_> = TABLES.iter().map(|table| table.name).collect();
            Error::NotFound(format!("there is no such table. The tables are {}", names.join(", ")))
        })?;
        let format = take_format(&mut params)?;
        let limit = params.take("limit", "a number of rows", |limit| limit.parse().ok())?.unwrap_or(usize::MAX);
        let purpose = take_purpose(&mut params)?;
        let purpose =
            purpose.ok_or_else(|| Error::BadRequest("an export names its `purpose`, such as operations".into()))?;
        let items = if table.name == "actions" { Items::ACTIONS } else { Items::RUNS };
        // A filter's value may be a person's id, so only its name is audited.
        let filters = Vec::from_iter(params.0.iter().map(|(name, _)| name.clone()));
        let scope = self.scope(caller, items, &purpose, params)?;
        let slot = self.tables.exports.take(tenant)?;
        let details = json!({"table": table.name, "purpose": purpose, "format": format.name(), "filters": filters});
        self.audit(caller, Act::Export, details)?;
        Ok(Export { format, service: self, table, scope, limit, _slot: slot })
    }

    /// What the filters of `items` choose, of what the tenant allows for the purpose.
    pub(super) fn scope(&self, caller: &Caller, items: Items, purpose: &str, params: Params) -> Result<Scope> {
        let of_runs = self.permit_use(caller, purpose)?;
        let selection = self.selection(caller, items, params)?;
        let mut scope = Scope { tenant: selection.tenant, time: selection.time, of_runs, of_actions: Vec::new() };
        if items == Items::ACTIONS { &mut scope.of_actions } else { &mut scope.of_runs }.extend(selection.conditions);
        Ok(scope)
    }
}

impl Export<'_> {
    pub fn file_name(&self) -> String {
        format!("{}.{}", self.table.name, self.format.name())
    }

    /// On an error, what was written is incomplete.
    pub fn write(self, out: impl Write + Send) -> Result<()> {
        let columns: Vec<usize> = (0..self.table.schema.fields().len()).collect();
        let (mut writer, mut left) = (Writer::new(self.format, self.table.schema.clone(), out)?, self.limit);
        for batch in self.service.scan(&self.scope, self.table, &columns, &[])? {
            let batch = batch?;
            let rows = batch.num_rows().min(left);
            writer.write(&batch.slice(0, rows))?;
            left -= rows;
            if left == 0 {
                break;
            }
        }
        writer.finish()?.flush().map_err(|error| Error::Internal(error.to_string()))
    }
}
