//! What an id names.

use runfacts_model::action::UnmatchedReceipt;
use runfacts_model::limits::ID_BYTES;
use runfacts_model::query::{Condition, Items, List, Selection};
use runfacts_model::summary::Summary;
use runfacts_model::{Class, Link, Tenant, Text, TraceId, link};
use serde::Serialize;

use crate::access::Permission;
use crate::lifecycle::naming_person;
use crate::read::{self, ActionRow, Params, RunRow};
use crate::{Caller, Error, Result, Service};

/// The items that one match shows.
const SHOWN: usize = 10;

/// The fewest digits by which a run is found.
const SHORTEST_START: usize = 8;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Found {
    /// One for each kind of thing that has this id, most specific first.
    pub matches: Vec<Match>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Named {
    Run,
    Action,
    Task,
    Transaction,
    IdempotencyKey,
    Conversation,
    Person,
    /// A receipt with this id in any of its fields waits for its action.
    UnmatchedReceipt,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Match {
    pub kind: Named,
    /// As it is stored: a pseudonym for a person.
    pub id: Text,
    /// The path of the API that gives all of it.
    pub path: String,
    /// The newest ten at most, as for the next two.
    pub runs: Vec<RunRow>,
    pub actions: Vec<ActionRow>,
    pub receipts: Vec<UnmatchedReceipt>,
    /// There are more than those.
    pub more: bool,
}

impl Match {
    fn new(kind: Named, id: &str, path: String) -> Self {
        Self { kind, id: id.into(), path, runs: Vec::new(), actions: Vec::new(), receipts: Vec::new(), more: false }
    }

    fn by_id(kind: Named, collection: &str, id: &str) -> Self {
        let segment: String = url::form_urlencoded::byte_serialize(id.as_bytes()).collect();
        Self::new(kind, id, format!("/api/v1/{collection}/{}", segment.replace('+', "%20")))
    }
}

/// An id that no index has, and so needs a scan of one column.
struct Scan {
    kind: Named,
    items: Items,
    column: &'static str,
    /// The list and the filter that find the same.
    list: &'static str,
    filter: &'static str,
}

const fn scan(kind: Named, items: Items, column: &'static str, list: &'static str, filter: &'static str) -> Scan {
    Scan { kind, items, column, list, filter }
}

const RECEIPTS: &str = "receipts/unmatched";

const SCANS: &[Scan] = &[
    scan(Named::Transaction, Items::ACTIONS, "actions.transaction_ids", "actions", "transaction_id"),
    scan(Named::IdempotencyKey, Items::ACTIONS, "actions.idempotency_keys", "actions", "idempotency_key"),
    scan(Named::Conversation, Items::RUNS, "run.conversation_id", "runs", "conversation_id"),
    scan(Named::Person, Items::RUNS, "run.actor", "runs", "person"),
    scan(Named::UnmatchedReceipt, Items::RECEIPTS, "receipts.transaction_id", RECEIPTS, "transaction_id"),
    scan(Named::UnmatchedReceipt, Items::RECEIPTS, "receipts.idempotency_key", RECEIPTS, "idempotency_key"),
    scan(Named::UnmatchedReceipt, Items::RECEIPTS, "receipts.action_id", RECEIPTS, "action_id"),
];

impl Service {
    /// Takes `q`, whole: a comma is part of the id.
    pub fn search(&self, caller: &Caller, params: Params) -> Result<Found> {
        let tenant = caller.may(Permission::Read)?;
        let typed = match &params.0[..] {
            [(name, typed)] if name == "q" && !typed.trim().is_empty() && typed.len() <= 4 * ID_BYTES => typed.trim(),
            _ => return Err(Error::BadRequest(format!("this takes only `q`, an id of up to {} bytes", 4 * ID_BYTES))),
        };
        let id = self.as_stored(tenant, Class::Id, typed);
        let person = self.pseudonyms(tenant, typed);
        let mut matches = self.indexed(tenant, &id)?;
        std::thread::scope(|scope| {
            let start = |scan: &'static Scan| {
                let stored = if scan.kind == Named::Person { &person[..] } else { std::slice::from_ref(&id) };
                scope.spawn(move || self.scanned(tenant, scan, stored))
            };
            for scan in Vec::from_iter(SCANS.iter().map(start)) {
                matches.extend(scan.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            if matches.is_empty() {
                matches = self.runs_starting_with(tenant, typed)?;
            }
            Ok(Found { matches })
        })
    }

    fn indexed(&self, tenant: Tenant, id: &Text) -> Result<Vec<Match>> {
        let as_trace = TraceId::from_name(id);
        let links = [link::Named::Run, link::Named::Task, link::Named::Action];
        self.fold(tenant, &[as_trace], &links.map(|named| Link::new(tenant, named, id.as_bytes())), |folded| {
            let run = folded.run_id(as_trace, id).and_then(|id| folded.rows().find(|row| row.id == id));
            let run = run
                .map(|row| Match { runs: vec![row.clone()], ..Match::by_id(Named::Run, "runs", &row.id.to_string()) });
            let action = folded.action(id);
            let action =
                action.map(|action| Match { actions: vec![action.row], ..Match::by_id(Named::Action, "actions", id) });

            // A run that is its own task is no second match.
            let of_task = |row: &RunRow| row.run.task_id.as_ref() == Some(id) && row.id.to_string() != *id;
            let mut runs: Vec<RunRow> = folded.rows().filter(of_task).collect();
            runs.sort_by_key(|row| std::cmp::Reverse((row.run.start, row.id)));
            let more = runs.len() > SHOWN;
            runs.truncate(SHOWN);
            let task = (!runs.is_empty()).then(|| Match { runs, more, ..Match::by_id(Named::Task, "tasks", id) });
            [run, action, task].into_iter().flatten().collect()
        })
    }

    /// Lists show only the first digits of a run's id.
    fn runs_starting_with(&self, tenant: Tenant, typed: &str) -> Result<Vec<Match>> {
        let digits = typed.trim_end_matches(['…', '.']);
        let padded = [format!("{digits:0<32}"), format!("{digits:f<32}")].map(|id| TraceId::from_hex(id.as_bytes()));
        let (SHORTEST_START.., [least, Some(most)]) = (digits.len(), padded) else { return Ok(Vec::new()) };
        let selection =
            Selection::all(tenant, Items::RUNS).with(Condition::IdBetween("id", least.unwrap_or_default(), most));
        let found = self.telemetry.list(&List { selection, after: None, limit: SHOWN })?;
        let matched =
            |row: RunRow| Match { runs: vec![row.clone()], ..Match::by_id(Named::Run, "runs", &row.id.to_string()) };
        Ok(found.iter().filter_map(|(_, summary)| read::row(summary)).map(matched).collect())
    }

    fn scanned(&self, tenant: Tenant, scan: &Scan, any_of: &[Text]) -> Result<Option<Match>> {
        let selection = Selection::all(tenant, scan.items).with(match scan.kind {
            Named::Person => Condition::Any(any_of.iter().map(naming_person).collect()),
            _ => Condition::Text(scan.column, any_of.to_vec()),
        });
        let items = self.telemetry.list(&List { selection, after: None, limit: SHOWN + 1 })?;
        let names = |id: &&Text| {
            let is_actor = |summary: &Summary| summary.run.as_ref().is_some_and(|run| run.actor.as_ref() == Some(id));
            items.iter().any(|(_, summary)| is_actor(summary) || summary.stored.names.contains(id))
        };
        let id = any_of.iter().find(names).unwrap_or(&any_of[0]);
        let mut found = match scan.kind {
            Named::Conversation => Match::by_id(scan.kind, "conversations", id),
            kind => Match::new(kind, id, Params::from([(scan.filter, id.as_str())]).path(scan.list)),
        };
        found.more = items.len() > SHOWN;
        for (position, summary) in items.iter().take(SHOWN) {
            match scan.items {
                Items::RUNS => found.runs.extend(read::row(summary)),
                Items::ACTIONS => found.actions.push(read::action_row(position, summary)),
                _ => found.receipts.push(summary.receipts[position.index as usize].clone()),
            }
        }
        Ok((!items.is_empty()).then_some(found))
    }
}
