//! An alert: one rule's trouble in one cohort, from when it is first seen until it is over.

use std::collections::BTreeMap;

use runfacts_model::{Nanos, Text, TraceId};
use runfacts_store::control::documents::Kind;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::hypothesis::Hypothesis;
use crate::documents::{At, Document};

/// The values that a rule groups by. One that the runs lack is left out.
pub type Cohort = BTreeMap<String, Text>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AlertState")]
pub enum State {
    /// It rests on a missing record, which may yet arrive.
    Pending,
    Firing,
    Resolved,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Alert {
    pub id: u64,
    pub rule: String,
    pub cohort: Cohort,
    pub state: State,
    /// When it began to wait or, once it has fired, to fire.
    pub since: At,
    pub resolved_at: Option<At>,
    pub title: String,
    /// What moved.
    pub summary: String,
    pub owner: Option<String>,
    pub runbook: Option<String>,
    #[schemars(with = "super::schema::LinkedHypothesis")]
    pub hypothesis: Hypothesis,
    /// The parameters of `/runs` that list the runs behind it.
    pub filters: BTreeMap<String, String>,
    #[schemars(skip)]
    pub memory: Memory,
}

/// What only the server needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// Some of the runs that match now, each with when it was first seen to.
    pub suspects: Vec<(TraceId, At)>,
    /// The first and the latest runs that it has pointed to. Their labels say whether it was useful.
    pub named: Vec<TraceId>,
    /// When its hypothesis was last worked out.
    pub weighed: Option<At>,
    /// The window that its summary and its hypothesis are about.
    pub window: Option<Nanos>,
    /// Rises whenever there is news.
    pub revision: u64,
    /// By receiver.
    pub told: BTreeMap<String, Told>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Told {
    pub state: State,
    pub revision: u64,
    pub at: At,
}

impl Document for Alert {
    const KIND: Kind = Kind::Alert;

    fn id(&self) -> u64 {
        self.id
    }
}

impl Alert {
    /// The title, with the cohort.
    pub fn headline(&self) -> String {
        let cohort: Vec<String> = self.cohort.iter().map(|(name, value)| format!("{name} {value}")).collect();
        if cohort.is_empty() { self.title.clone() } else { format!("{} ({})", self.title, cohort.join(", ")) }
    }

    /// As the API and webhooks give it. Links start with `base`.
    pub fn shown(&self, base: &str) -> Value {
        let mut shown = json!(self);
        shown.as_object_mut().map(|members| members.shift_remove("memory"));
        let links = |runs: &[TraceId]| runs.iter().map(|id| json!({"id": id, "url": run_url(base, *id)})).collect();
        shown["hypothesis"]["failed_runs"] = links(&self.hypothesis.failed_runs);
        shown["hypothesis"]["successful_runs"] = links(&self.hypothesis.successful_runs);
        shown["url"] = self.url(base).into();
        shown["stop_url"] = self.stop_url(base).into();
        shown
    }

    pub fn url(&self, base: &str) -> String {
        format!("{base}/alerts/{}", self.id)
    }

    /// A POST to it asks the cohort's agent to stop.
    pub fn stop_url(&self, base: &str) -> Option<String> {
        self.cohort.contains_key("agent").then(|| format!("{base}/api/v1/alerts/{}/stop", self.id))
    }
}

pub fn run_url(base: &str, id: TraceId) -> String {
    format!("{base}/runs/{id}")
}
