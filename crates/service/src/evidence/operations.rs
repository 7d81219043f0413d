//! What a caller may ask of the ledger.

use runfacts_evidence::checkpoint::Consistency;
use runfacts_evidence::{Bundle, Checkpoint, Note};
use runfacts_model::units::Time;
use runfacts_model::{Class, Nanos, Tenant, TraceId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{BundlePage, Keys, LogPage, Selection};
use crate::access::Permission;
use crate::audit::Act;
use crate::read::Params;
use crate::{Caller, Error, Result, Service};

/// An entry is about 5 kB of JSON.
const DEFAULT_LIMIT: usize = 200;

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct SignedCheckpoint {
    pub checkpoint: Note,
    #[serde(flatten)]
    pub says: Checkpoint,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct MatchQuestion {
    /// The request's plain SHA-256, as a sender computes it.
    pub digest: String,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Matched {
    /// The packet has a digest, and all that it has are this request's.
    pub matches: bool,
    pub digests: Vec<MatchedDigest>,
}

#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct MatchedDigest {
    /// `request`, or the name of a step's event.
    pub at: String,
    pub matches: bool,
}

impl Service {
    /// It reflects every acknowledged record.
    pub fn action_evidence(&self, caller: &Caller, id: &str) -> Result<Bundle> {
        let tenant = self.sealed_for(caller)?;
        let id = self.as_stored(tenant, Class::Id, id);
        let page = self.ledger.export(tenant, &Selection::Action(id.clone()), None, 1)?;
        let bundle = Some(page.bundle).filter(|bundle| !bundle.actions.is_empty()).ok_or_else(no_evidence)?;
        self.audit(caller, Act::EvidenceRead, json!({"action_id": id})).map(|()| bundle)
    }

    /// The actions of `task_id`, or of the period `from` and `to`.
    pub fn evidence(&self, caller: &Caller, mut params: Params) -> Result<BundlePage> {
        let (tenant, now) = (self.sealed_for(caller)?, self.now());
        let task = params.take("task_id", "an id", |id| Some(self.as_stored(tenant, Class::Id, id)))?;
        let (from, to) = (params.take_time("from", now)?, params.take_time("to", now)?);
        let mut details = json!({"task_id": task, "from": from.map(Time), "to": to.map(Time)});
        let selection = match (task, from, to) {
            // A run without a task id is its own task.
            (Some(task), None, None) => Selection::Task(vec![TraceId::from_name(&task).to_string().into(), task]),
            (None, from, to) => Selection::Period(from.unwrap_or(Nanos::MIN)..to.unwrap_or(Nanos::MAX)),
            _ => return Err(Error::BadRequest("give either `task_id`, or `from` and `to`".into())),
        };
        let (cursor, limit) = paging(params)?;
        let page = self.ledger.export(tenant, &selection, cursor, limit)?;
        details["actions"] = page.bundle.actions.len().into();
        self.audit(caller, Act::EvidenceExported, details).map(|()| page)
    }

    /// Compares a request with the digests in the action's latest packet.
    pub fn match_request(&self, caller: &Caller, id: &str, question: &MatchQuestion) -> Result<Matched> {
        let tenant = self.sealed_for(caller)?;
        let id = self.as_stored(tenant, Class::Id, id);
        let packet = self.ledger.latest_packet(tenant, &id)?.ok_or_else(no_evidence)?;
        self.audit(caller, Act::EvidenceRead, json!({"action_id": id, "to_match": true}))?;
        let packet: Value = serde_json::from_str(&packet).map_err(|error| Error::Internal(error.to_string()))?;
        let keyed = self.as_stored(tenant, Class::Digest, &question.digest);

        let steps = packet["steps"].as_array().into_iter().flatten();
        let of_steps =
            steps.map(|step| (step["event_name"]["value"].as_str().unwrap_or("step"), &step["request_digest"]));
        let compare = |(at, digest): (&str, &Value)| {
            Some(MatchedDigest { at: at.into(), matches: digest["value"].as_str()? == keyed })
        };
        let all = [("request", &packet["request"]["digest"])].into_iter().chain(of_steps);
        let digests: Vec<_> = all.filter_map(compare).collect();
        Ok(Matched { matches: !digests.is_empty() && digests.iter().all(|digest| digest.matches), digests })
    }

    pub fn evidence_keys(&self, caller: &Caller) -> Result<Keys> {
        Ok(self.ledger.keys(caller.may(Permission::Evidence)?)?)
    }

    pub fn rotate_evidence_key(&self, caller: &Caller) -> Result<Keys> {
        let tenant = caller.may(Permission::Administer)?;
        self.audit(caller, Act::EvidenceKeyRotated, json!({}))?;
        Ok(self.ledger.rotate_key(tenant, self.now())?)
    }

    pub fn checkpoint(&self, caller: &Caller) -> Result<SignedCheckpoint> {
        let (says, checkpoint) = self.ledger.checkpoint(self.sealed_if_possible_for(caller)?)?;
        Ok(SignedCheckpoint { checkpoint, says })
    }

    pub fn consistency(&self, caller: &Caller, mut params: Params) -> Result<Consistency> {
        let tenant = self.sealed_if_possible_for(caller)?;
        let size = "the size of an earlier checkpoint";
        let from = params.take("from", size, |text| text.parse().ok())?;
        params.refuse_others()?;
        Ok(self.ledger.consistency(tenant, from.ok_or_else(|| Error::BadRequest(format!("give `from`, {size}")))?)?)
    }

    /// Every entry, in order. The cursor is an entry's index.
    pub fn evidence_log(&self, caller: &Caller, params: Params) -> Result<LogPage> {
        let tenant = caller.may(Permission::Evidence)?;
        let (from, limit) = paging(params)?;
        self.advance_erasures(tenant)?;
        let from = from.unwrap_or(0);
        let page = self.ledger.entries(tenant, from, limit)?;
        self.audit(caller, Act::EvidenceExported, json!({"log_from": from, "entries": page.entries.len()}))
            .map(|()| page)
    }

    /// The caller's tenant, once everything acknowledged is in its log and nothing erased is.
    fn sealed_for(&self, caller: &Caller) -> Result<Tenant> {
        let tenant = caller.may(Permission::Evidence)?;
        self.catch_up_on(tenant)?;
        self.advance_erasures(tenant).map(|()| tenant)
    }

    /// A damaged log may stop the sealing, and must still be open to an audit.
    fn sealed_if_possible_for(&self, caller: &Caller) -> Result<Tenant> {
        self.sealed_for(caller).or_else(|_| caller.may(Permission::Evidence))
    }
}

/// Takes `cursor` and `limit`, which must be all that is left.
fn paging<C: std::str::FromStr>(mut params: Params) -> Result<(Option<C>, usize)> {
    let cursor = params.take("cursor", "the `next` of an earlier page", |text| text.parse().ok())?;
    let limit = params.take_limit()?.unwrap_or(DEFAULT_LIMIT);
    params.refuse_others().map(|()| (cursor, limit))
}

fn no_evidence() -> Error {
    let why = "Only consequential actions have evidence, and one made from a tool span has it once its run has ended";
    Error::NotFound(format!("no action with this id has evidence. {why}"))
}

impl From<super::Error> for Error {
    fn from(error: super::Error) -> Self {
        match error {
            super::Error::BeyondEnd(_) => Self::Invalid(error.to_string()),
            super::Error::Store(error) => error.into(),
            _ => Self::Internal(error.to_string()),
        }
    }
}
