//! Actions: one by id, a page, and the receipts that wait for one.

use runfacts_fold::detail::{ActionDetail, ActionRow};
use runfacts_model::action::UnmatchedReceipt;
use runfacts_model::link::Named;
use runfacts_model::query::{Items, Position};
use runfacts_model::summary::Summary;
use runfacts_model::{Class, Link};
use serde::Serialize;

use super::Params;
use crate::access::Permission;
use crate::{Caller, Error, Result, Service};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct ActionPage {
    pub actions: Vec<ActionRow>,
    pub next: Option<String>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct ReceiptPage {
    pub receipts: Vec<UnmatchedReceipt>,
    pub next: Option<String>,
}

pub(crate) fn action_row(position: &Position, summary: &Summary) -> ActionRow {
    ActionRow::new(summary.actions[position.index as usize].clone(), summary.id, summary.run.as_deref())
}

impl Service {
    /// It reflects every acknowledged record.
    pub fn action<T>(&self, caller: &Caller, id: &str, take: impl FnOnce(ActionDetail<'_>) -> T) -> Result<T> {
        let tenant = caller.may(Permission::Read)?;
        let id = self.as_stored(tenant, Class::Id, id);
        let link = Link::new(tenant, Named::Action, id.as_bytes());
        // No record names an action that is made from a span, so only the fold can tell where it is.
        if self.telemetry.linked(tenant, &[link], 1)?.is_empty() {
            self.catch_up_on(tenant)?;
        }
        let found = self.fold(tenant, &[], &[link], |folded| {
            let mut action = folded.action(&id)?;
            action.links = self.links.of(tenant, || action.row.references());
            Some(take(action))
        })?;
        found.ok_or_else(|| Error::NotFound("no action has this id".into()))
    }

    pub fn actions(&self, caller: &Caller, params: Params) -> Result<ActionPage> {
        let page = self.page(caller, Items::ACTIONS, params)?;
        let rows = page.items.iter().map(|(position, summary)| action_row(position, summary));
        Ok(ActionPage { actions: rows.collect(), next: page.next })
    }

    pub fn unmatched_receipts(&self, caller: &Caller, params: Params) -> Result<ReceiptPage> {
        let page = self.page(caller, Items::RECEIPTS, params)?;
        let receipts = page.items.iter().map(|(position, summary)| summary.receipts[position.index as usize].clone());
        Ok(ReceiptPage { receipts: receipts.collect(), next: page.next })
    }
}
