//! An action's summary: one proposed tool call, with everything that followed from it.

use serde::{Deserialize, Serialize};

use crate::Text;
use crate::units::{Millis, Time};
use crate::vocabulary::{Approval, Decision, Effect, EffectClass, Finding, Gap, Receipt, Reporter, Stage};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Action {
    pub action_id: Text,
    /// When its first step happened.
    pub time: Time,
    pub tool: Option<Text>,
    pub tool_version: Option<Text>,
    pub effect_class: Option<EffectClass>,
    pub consequential: bool,
    /// Made from a plain tool span and the tool catalogue, not reported by events.
    pub derived: bool,
    pub valid: Option<bool>,
    pub amount: Option<f64>,
    pub currency: Option<Text>,

    pub decision: Option<Decision>,
    pub decided_by: Option<Reporter>,
    pub policy_version: Option<Text>,
    pub rule: Option<Text>,
    pub approval: Option<Approval>,
    pub approved_by: Option<Reporter>,
    /// From the first request for approval to the first answer or expiry, in whichever runs.
    pub approval_wait_ms: Option<Millis>,
    /// It was denied and never started: a control that worked.
    pub blocked: bool,

    pub system: Option<Text>,
    pub attempt_count: i64,
    /// Attempts that the provider recognised by their idempotency key and did not repeat.
    pub deduplicated: i64,
    pub idempotency_keys: Vec<Text>,

    pub effect: Effect,
    pub confirmed_by: Option<Reporter>,
    pub transaction_ids: Vec<Text>,
    /// Where it stopped, if it had no effect and will have none.
    pub failed_stage: Option<Stage>,
    /// The last reason code that any step gave.
    pub reason_code: Option<Text>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
}

/// A receipt that matches no action, or several.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct UnmatchedReceipt {
    pub time: Time,
    pub action_id: Option<Text>,
    pub idempotency_key: Option<Text>,
    pub system: Option<Text>,
    pub receipt: Receipt,
    pub transaction_id: Option<Text>,
    pub reported_by: Reporter,
    /// How many actions it could belong to.
    pub candidates: i64,
}
