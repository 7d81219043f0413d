//! What a group of an answer looks like in the API. Its figures are named by the question.

use std::collections::BTreeMap;

use runfacts_model::units::Time;
use schemars::JsonSchema;

#[derive(JsonSchema)]
pub struct AnswerGroup {
    pub key: BTreeMap<String, Option<String>>,
    /// Where its period starts, with `every`.
    #[schemars(skip_serializing_if = "Option::is_none")]
    pub start: Option<Time>,
    pub figures: BTreeMap<String, AnswerFigure>,
}

/// Each `list` is the path of the API that lists what is behind the number.
#[derive(JsonSchema)]
#[schemars(untagged)]
pub enum AnswerFigure {
    Ratio {
        value: Option<f64>,
        numerator: Option<f64>,
        denominator: Option<f64>,
        list: String,
        denominator_list: String,
    },
    Spread {
        count: u64,
        p50: Option<f64>,
        p95: Option<f64>,
        p99: Option<f64>,
        max: Option<f64>,
        list: String,
        tail_list: Option<String>,
    },
    Change {
        value: Option<f64>,
        list: String,
        before: Option<serde_json::Value>,
        before_list: Option<String>,
    },
    Total {
        value: Option<f64>,
        list: String,
    },
}
