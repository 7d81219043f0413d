//! What an alert looks like in the API, where links and deliveries are added to what is stored.

use std::collections::BTreeMap;

use runfacts_model::TraceId;
use runfacts_model::units::Time;
use schemars::JsonSchema;

use super::alert::Alert;

#[derive(JsonSchema)]
pub struct Alerts {
    /// Newest first.
    pub alerts: Vec<ShownAlert>,
}

#[derive(JsonSchema)]
#[schemars(rename = "Alert")]
pub struct ShownAlert {
    #[schemars(flatten)]
    pub alert: Alert,
    pub url: String,
    /// A POST to it asks the cohort's agent to stop.
    pub stop_url: Option<String>,
    pub silenced_by: Vec<u64>,
    /// When each receiver was last told.
    pub delivered: BTreeMap<String, Time>,
}

#[derive(JsonSchema)]
#[schemars(rename = "Hypothesis")]
pub struct LinkedHypothesis {
    pub moved_with: Vec<String>,
    pub held_steady: Vec<String>,
    pub failed_runs: Vec<RunLink>,
    pub successful_runs: Vec<RunLink>,
}

#[derive(JsonSchema)]
pub struct RunLink {
    pub id: TraceId,
    pub url: String,
}
