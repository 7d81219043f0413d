//! Reading what was captured. Nothing else in the service decrypts a value.

use std::collections::BTreeMap;

use foldhash::HashSet;
use runfacts_model::content::ContentField;
use runfacts_model::limits::PAGE;
use runfacts_model::vocabulary::Origin;
use runfacts_model::{Tenant, Text, TraceId};
use runfacts_store::content::SealedValue;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Live;
use crate::access::Permission;
use crate::audit::Act;
use crate::documents::At;
use crate::read::Params;
use crate::{Caller, Error, Result, Service};

const DEFAULT_LIMIT: usize = 200;

/// What is encrypted.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Captured {
    pub field: ContentField,
    /// The attribute or the event that held it.
    pub key: Text,
    pub span_id: Option<String>,
    /// The tool, model, event, action or document that it belongs to.
    pub about: BTreeMap<String, Text>,
    pub text: String,
    /// Whether the text was longer than the limit.
    pub cut: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ContentValue")]
pub struct ShownValue {
    pub time: At,
    pub grant: u64,
    /// `model` for a summary, whatever its event said.
    pub origin: Origin,
    /// To be shown with the text.
    pub caution: Option<&'static str>,
    #[serde(flatten)]
    pub captured: Captured,
}

#[derive(Serialize, JsonSchema)]
pub struct RunContent {
    pub run: TraceId,
    pub values: Vec<ShownValue>,
    pub next: Option<String>,
}

impl Service {
    /// In order of time. Each call is audited before it answers.
    pub fn run_content(&self, caller: &Caller, run: &str, mut params: Params) -> Result<RunContent> {
        let tenant = caller.may(Permission::Read)?;
        if !self.may_read_content(caller)? {
            return Err(Error::Forbidden(
                "reading content needs a permission that no role has by itself. An admin gives it with `runfacts content allow`"
                    .into(),
            ));
        }
        let limit = params.take_limit()?.unwrap_or(DEFAULT_LIMIT);
        let skip = params.take("cursor", "the `next` of an earlier page", |text| text.parse::<u32>().ok())?;
        let skip = skip.unwrap_or(0) as usize;
        params.refuse_others()?;
        let (run, name) = self.run(caller, run, |run| (run.row.id, run.row.run.run_id.clone()))?;
        let homes = [run, name.map_or(run, |name| TraceId::from_name(&name))];
        let mut sealed = self.content.store.values_of(tenant, homes, skip, limit + 1)?;
        let next = (sealed.len() > limit).then(|| (skip + limit).to_string());
        sealed.truncate(limit);

        // A record that came after a value may have put its run outside the grant.
        let known = self.known_of(tenant, HashSet::from_iter([run]))?;
        let mut grants = self.live_grants(tenant)?;
        grants.retain(|grant| !grant.terms.is_contradicted(&known[&run]));
        let values = Vec::from_iter(sealed.iter().filter_map(|value| shown(&grants, value)));
        let used = Vec::from_iter(
            grants.iter().map(|grant| grant.id).filter(|id| values.iter().any(|value| value.grant == *id)),
        );
        self.audit(caller, Act::ContentRead, json!({"run": run, "values": values.len(), "grants": used}))?;
        Ok(RunContent { run, values, next })
    }

    /// For a scan by someone who may read content.
    pub(crate) fn each_captured(&self, tenant: Tenant, mut take: impl FnMut(TraceId, &Captured)) -> Result<()> {
        let grants = self.live_grants(tenant)?;
        let mut last = None;
        loop {
            let mut page = self.content.store.values_after(tenant, last.as_ref(), PAGE)?;
            for value in &page {
                open(&grants, value).into_iter().for_each(|captured| take(value.run, &captured));
            }
            last = page.pop();
            if last.is_none() {
                return Ok(());
            }
        }
    }
}

fn open(grants: &[Live], value: &SealedValue) -> Option<Captured> {
    let grant = grants.iter().find(|grant| grant.id == value.grant)?;
    serde_json::from_slice(&grant.key.open(value.run, &value.sealed)?).ok()
}

fn shown(grants: &[Live], value: &SealedValue) -> Option<ShownValue> {
    let captured = open(grants, value)?;
    let is_summary = captured.field == ContentField::Summary;
    Some(ShownValue {
        time: At(value.time),
        grant: value.grant,
        origin: if is_summary { Origin::Model } else { Origin::Observed },
        caution: is_summary.then_some("The model's own words, not the cause of what happened"),
        captured,
    })
}
