//! What the tools take. The comments here are what a model reads.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::Query;

const DEFAULT_LIMIT: usize = 10;
const LIMIT: usize = 25;

/// Names with values, such as {"status": "failed,timed_out", "from": "24h"}. All must hold; commas mean any of several.
/// `from` and `to` take RFC 3339 or an age (15m, 24h, 7d). `name!` negates, and numbers take ranges such as "1000..".
/// Common names: status, finding, agent, agent_version, prompt_version, task_type, environment, service, model, tool,
/// reason_code, error_type, actor, duration_ms, cost_usd. An unknown name is refused with a list of them all.
#[derive(Default, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Filters(#[schemars(with = "BTreeMap<String, String>")] BTreeMap<String, Value>);

impl Filters {
    /// Models often write a number, a flag or a list where text is asked for, and mean the same.
    pub fn query(self, prefix: &str) -> Query {
        fn texts(value: Value) -> Vec<String> {
            match value {
                Value::String(text) => vec![text],
                Value::Array(values) => values.into_iter().flat_map(texts).collect(),
                Value::Null => Vec::new(),
                other => vec![other.to_string()],
            }
        }
        let pairs = |(name, value)| texts(value).into_iter().map(move |text| (format!("{prefix}{name}"), text));
        self.0.into_iter().flat_map(pairs).collect()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Filtered {
    #[serde(default)]
    pub filters: Filters,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Id {
    /// The whole id, exactly as it was given or shown.
    pub id: String,
}

impl Id {
    /// As one segment of a path, so that no id can lead to another route.
    pub fn segment(&self) -> Result<String, &'static str> {
        let id = Some(self.id.trim()).filter(|id| !id.is_empty()).ok_or("`id` is empty")?;
        Ok(utf8_percent_encode(id, NON_ALPHANUMERIC).to_string())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    #[serde(default)]
    filters: Filters,
    /// 10 by default.
    #[schemars(range(min = 1, max = LIMIT))]
    limit: Option<usize>,
    /// The `next` of the answer before, to go on from there.
    cursor: Option<String>,
}

impl Listing {
    pub fn query(self) -> Query {
        let mut query = self.filters.query("");
        query.push(("limit".into(), self.limit.unwrap_or(DEFAULT_LIMIT).min(LIMIT).to_string()));
        query.extend(self.cursor.map(|cursor| ("cursor".into(), cursor)));
        query
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Subject {
    #[default]
    Runs,
    Models,
    Tools,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Totals {
    /// Runs by default.
    #[serde(default)]
    pub of: Subject,
    /// Names of filters, such as ["agent_version"] or ["task_type", "error_type"].
    #[serde(default)]
    pub group_by: Vec<String>,
    #[serde(default)]
    pub filters: Filters,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cohorts {
    /// The filters of the cohort to compare with, such as {"agent_version": "1"}.
    pub baseline: Filters,
    /// The filters of the cohort under suspicion, such as {"agent_version": "2"}.
    pub candidate: Filters,
    /// Filters for both, such as {"agent": "support"}.
    #[serde(default)]
    pub filters: Filters,
}
