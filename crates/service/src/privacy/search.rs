//! Goes through everything that is stored for a tenant, decoded. A search of the files could not see into Parquet,
//! the ledger's chunks or the content lane.

use std::collections::BTreeMap;

use regex::Regex;
use runfacts_model::limits::PAGE;
use runfacts_model::query::{Items, Selection};
use runfacts_model::{Home, Tenant, TraceId, Value};
use runfacts_store::control::texts;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use crate::{Caller, Error, Result, Service};

/// Each page of a list looks at every home, so the pages are large.
const SUMMARIES_AT_ONCE: usize = 20_000;

/// Homes whose records are in memory together.
const HOMES_AT_ONCE: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ScannedStore")]
pub enum Store {
    Records,
    Summaries,
    Ledger,
    /// Keys' names, alerts, the audit log and the rest of the control store, and the terms of grants.
    Control,
    /// What this node has counted in memory, such as the names of dropped keys.
    Health,
    Content,
}

/// Is told the store, the field, the run and what matched.
type Note<'a> = &'a mut dyn FnMut(Store, &str, Option<TraceId>, &str);

pub struct Search<'a> {
    pattern: &'a Regex,
    note: Note<'a>,
    searched: BTreeMap<Store, u64>,
}

impl<'a> Search<'a> {
    pub fn new(pattern: &'a Regex, note: Note<'a>) -> Self {
        let always = [Store::Records, Store::Summaries, Store::Ledger, Store::Control, Store::Health];
        Self { pattern, note, searched: always.map(|store| (store, 0)).into() }
    }

    fn count(&mut self, store: Store) {
        *self.searched.entry(store).or_default() += 1;
    }

    fn text(&mut self, store: Store, field: &str, run: Option<TraceId>, text: &str) {
        // Escapes may hide a match in a text that holds JSON.
        if text.contains('\\')
            && let Ok(json) = serde_json::from_str::<Json>(text)
        {
            return self.inside(store, field, run, &json);
        }
        self.pattern.find_iter(text).for_each(|found| (self.note)(store, field, run, found.as_str()));
    }

    fn inside(&mut self, store: Store, field: &str, run: Option<TraceId>, json: &Json) {
        match json {
            Json::String(text) => self.text(store, field, run, text),
            Json::Number(number) => self.text(store, field, run, &number.to_string()),
            Json::Array(items) => items.iter().for_each(|item| self.inside(store, field, run, item)),
            Json::Object(members) => members.iter().for_each(|(name, value)| {
                self.text(store, field, run, name);
                self.inside(store, field, run, value);
            }),
            Json::Null | Json::Bool(_) => {}
        }
    }

    /// For JSON whose members are all named by runfacts, so that a match can be reported by its path.
    fn by_path(&mut self, store: Store, path: &str, run: Option<TraceId>, json: &Json) {
        match json {
            Json::Array(items) => items.iter().for_each(|item| self.by_path(store, path, run, item)),
            Json::Object(members) => members.iter().for_each(|(name, value)| {
                self.by_path(store, format!("{path}.{name}").trim_start_matches('.'), run, value);
            }),
            _ => self.inside(store, path, run, json),
        }
    }
}

impl Service {
    /// Gives how many items of each store it searched.
    pub(super) fn search_everything(
        &self,
        tenant: Tenant,
        with_content: bool,
        mut search: Search<'_>,
    ) -> Result<BTreeMap<Store, u64>> {
        self.catch_up_on(tenant)?;
        self.advance_erasures(tenant)?;
        self.search_telemetry(tenant, &mut search)?;
        self.search_ledger(tenant, &mut search)?;

        let mut control = |table: &str, text: &str| {
            search.count(Store::Control);
            search.text(Store::Control, table, None, text);
        };
        texts::each_text(self.control.database(), tenant, &mut control)?;
        for grant in self.grants(&Caller::reader(tenant))?.grants {
            control("grants", &to_json(&grant.terms).to_string());
        }

        let health = self.health(&Caller::reader(tenant))?;
        search.count(Store::Health);
        search.inside(Store::Health, "health", None, &to_json(&health));
        for sender in &health.senders {
            search.inside(Store::Health, "dropped_keys", None, &to_json(&sender.dropped_keys));
        }

        if with_content {
            search.searched.insert(Store::Content, 0);
            self.each_captured(tenant, |run, captured| {
                search.count(Store::Content);
                search.text(Store::Content, captured.field.as_str(), Some(run), &captured.text);
            })?;
        }
        Ok(search.searched)
    }

    fn search_telemetry(&self, tenant: Tenant, search: &mut Search<'_>) -> Result<()> {
        self.for_each_page(Selection::all(tenant, Items::HOMES), SUMMARIES_AT_ONCE, |page| {
            for summary in &page {
                search.count(Store::Summaries);
                // Most have no match, and writing one out is far cheaper than walking it.
                let written = serde_json::to_string(&**summary).expect("a summary is plain data");
                if written.contains('\\') || search.pattern.is_match(&written) {
                    search.by_path(Store::Summaries, "", Some(summary.id), &to_json(&**summary));
                }
            }
            let homes = Vec::from_iter(page.iter().map(|summary| summary.home()));
            homes.chunks(HOMES_AT_ONCE).try_for_each(|homes| self.search_records(homes, search))
        })
    }

    fn search_records(&self, homes: &[Home], search: &mut Search<'_>) -> Result<()> {
        for (home, records) in self.telemetry.records(homes)?.by_home() {
            for record in records {
                search.count(Store::Records);
                for (field, value) in record.entries() {
                    let mut look = |text: &str| search.text(Store::Records, field.name(), Some(home.id), text);
                    match value {
                        Value::Text(text) => look(text),
                        Value::Int(int) => look(&int.to_string()),
                        Value::Float(float) => look(&float.to_string()),
                        Value::Bool(_) => {}
                    }
                }
            }
        }
        Ok(())
    }

    fn search_ledger(&self, tenant: Tenant, search: &mut Search<'_>) -> Result<()> {
        let size = self.control.log_head(tenant)?.map_or(0, |head| head.size);
        for from in (0..size).step_by(PAGE) {
            let page = self.ledger.entries(tenant, from, PAGE).map_err(|error| Error::Internal(error.to_string()))?;
            for payload in page.entries.iter().filter_map(|entry| entry.payload.as_ref()) {
                search.count(Store::Ledger);
                search.text(Store::Ledger, "packet", None, &String::from_utf8_lossy(&payload.0));
            }
        }
        Ok(())
    }
}

fn to_json(value: &impl Serialize) -> Json {
    serde_json::to_value(value).expect("what is stored is plain data")
}
