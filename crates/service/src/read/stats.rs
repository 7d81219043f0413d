//! Totals of runs, model calls and tool executions.

use runfacts_model::Text;
use runfacts_model::limits::{GROUPS, OVERFLOW};
use runfacts_model::query::{Column, Group, Items, Measure, Measured, Selection, Totals};
use runfacts_model::units::Percentiles;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Params, dimensions};
use crate::access::Permission;
use crate::{Caller, Error, Result, Service};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Groups {
    /// Largest first.
    #[schemars(schema_with = "groups_schema")]
    pub groups: Vec<Map<String, Value>>,
}

/// One figure of a group, under the name that the answer gives it.
#[derive(Clone, Copy)]
enum Figure {
    Count(Column),
    /// How many items have a value.
    Present(Column),
    /// Null if nothing is priced.
    Dollars(Column),
    Millis(Column),
    Percentiles(Column),
    Tally(Column),
}

use Figure::{Count, Dollars, Millis, Present, Tally};

const OF_RUNS: &[(&str, Figure)] = &[
    ("spans", Count("run.span_count")),
    ("status", Tally("run.status")),
    ("findings", Tally("run.findings")),
    ("tasks", Present("run.task_succeeded")),
    ("succeeded_tasks", Count("run.task_succeeded")),
    ("model_calls", Count("run.model_calls")),
    ("input_tokens", Count("run.input_tokens")),
    ("cached_input_tokens", Count("run.cached_input_tokens")),
    ("output_tokens", Count("run.output_tokens")),
    ("tool_calls", Count("run.tool_executions")),
    ("tool_errors", Count("run.tool_errors")),
    ("cost_usd", Dollars("run.cost_usd")),
    ("unpriced_calls", Count("run.unpriced_calls")),
    ("total_ms", Millis("run.duration_ms")),
    ("duration_ms", Figure::Percentiles("run.duration_ms")),
];

const OF_MODELS: &[(&str, Figure)] = &[
    ("calls", Count("run.models.calls")),
    ("errors", Count("run.models.errors")),
    ("input_tokens", Count("run.models.input_tokens")),
    ("cached_input_tokens", Count("run.models.cached_input_tokens")),
    ("cache_write_tokens", Count("run.models.cache_write_tokens")),
    ("output_tokens", Count("run.models.output_tokens")),
    ("reasoning_tokens", Count("run.models.reasoning_tokens")),
    ("cost_usd", Dollars("run.models.cost_usd")),
    ("unpriced_calls", Count("run.models.unpriced_calls")),
    ("duration_ms", Figure::Percentiles("run.models.duration_ms")),
    ("first_chunk_ms", Figure::Percentiles("run.models.first_chunk_ms")),
];

const OF_TOOLS: &[(&str, Figure)] = &[
    ("calls", Count("run.tools.calls")),
    ("errors", Count("run.tools.errors")),
    ("cost_usd", Dollars("run.tools.cost_usd")),
    ("duration_ms", Figure::Percentiles("run.tools.duration_ms")),
];

impl Figure {
    fn measure(self) -> Measure {
        match self {
            Count(column) | Present(column) | Dollars(column) | Millis(column) => Measure::Sum(column),
            Self::Percentiles(column) => Measure::Histogram(column),
            Tally(column) => Measure::Tally(column),
        }
    }

    fn value(self, measured: Measured) -> Value {
        match (self, measured) {
            (Present(_), Measured::Sum { values, .. }) => values.into(),
            (Dollars(_), Measured::Sum { sum, values }) => (values > 0).then_some(sum as f64 / 1e9).into(),
            (Millis(_), Measured::Sum { sum, .. }) => (sum as f64 / 1e3).into(),
            (_, Measured::Sum { sum, .. }) => i64::try_from(sum).unwrap_or(i64::MAX).into(),
            (_, Measured::Histogram(histogram)) => json!(Percentiles::of(&histogram, 1e3)),
            (_, Measured::Tally(tally)) => json!(tally),
            (_, Measured::Extremes(ends)) => json!(ends),
        }
    }
}

/// A group has the figures of runs, of models or of tools.
fn groups_schema(generator: &mut SchemaGenerator) -> Schema {
    let mut properties = json!({
        "key": {"type": "object", "additionalProperties": {"type": ["string", "null"]}},
        "runs": {"type": "integer"},
        "cost_per_success_usd": {"type": ["number", "null"]},
    });
    for (name, figure) in [OF_RUNS, OF_MODELS, OF_TOOLS].concat() {
        properties[name] = match figure {
            Count(_) | Present(_) => json!({"type": "integer"}),
            Dollars(_) | Millis(_) => json!({"type": ["number", "null"]}),
            Figure::Percentiles(_) => generator.subschema_for::<Percentiles>().into(),
            Tally(_) => json!({"type": "object", "additionalProperties": {"type": "integer"}}),
        };
    }
    json_schema!({"type": "array", "items": {"type": "object", "required": ["key"], "properties": properties}})
}

impl Service {
    pub fn run_stats(&self, caller: &Caller, params: Params) -> Result<Groups> {
        let mut stats = self.stats(caller, Items::RUNS, None, OF_RUNS, params)?;
        for group in &mut stats.groups {
            let succeeded = group["succeeded_tasks"].as_f64().filter(|tasks| *tasks > 0.0);
            let per_success = group["cost_usd"].as_f64().zip(succeeded).map(|(cost, tasks)| cost / tasks);
            group.insert("cost_per_success_usd".into(), per_success.into());
        }
        Ok(stats)
    }

    pub fn model_stats(&self, caller: &Caller, params: Params) -> Result<Groups> {
        self.stats(caller, Items::MODELS, Some("model"), OF_MODELS, params)
    }

    pub fn tool_stats(&self, caller: &Caller, params: Params) -> Result<Groups> {
        self.stats(caller, Items::TOOLS, Some("tool"), OF_TOOLS, params)
    }

    /// The whole selection as one group.
    pub(crate) fn total(&self, selection: Selection, measures: Vec<Measure>) -> Result<Group> {
        let totals = Totals { selection, group_by: Vec::new(), measures };
        Ok(self.telemetry.totals(&totals)?.pop().unwrap_or_else(|| Group::empty(Vec::new(), &totals.measures)))
    }

    /// `always_by` is grouped by before whatever `group_by` adds.
    fn stats(
        &self,
        caller: &Caller,
        items: Items,
        always_by: Option<&str>,
        figures: &[(&str, Figure)],
        mut params: Params,
    ) -> Result<Groups> {
        caller.may(Permission::Read)?;
        let mut names: Vec<String> = always_by.into_iter().map(String::from).collect();
        for name in params.take_all("group_by") {
            names.extend((!names.contains(&name)).then_some(name));
        }
        let column = |name: &String| {
            let unknown = || {
                Error::BadRequest(format!("`group_by` takes {}", dimensions::names(dimensions::for_grouping(items))))
            };
            dimensions::for_grouping(items)
                .find(|dimension| dimension.name == name)
                .map(|dimension| dimension.column.into())
                .ok_or_else(unknown)
        };
        let totals = Totals {
            group_by: names.iter().map(column).collect::<Result<_>>()?,
            selection: self.selection(caller, items, params)?,
            measures: figures.iter().map(|(_, figure)| figure.measure()).collect(),
        };

        let answer = |group: Group| {
            let key: Map<_, _> = names.iter().cloned().zip(group.key.iter().map(|value| json!(value))).collect();
            let head = [("key", Value::Object(key))]
                .into_iter()
                .chain((items == Items::RUNS).then(|| ("runs", group.items.into())));
            let measured =
                figures.iter().zip(group.measured).map(|((name, figure), measured)| (*name, figure.value(measured)));
            head.chain(measured).map(|(name, value)| (name.to_owned(), value)).collect()
        };
        Ok(Groups { groups: capped(self.telemetry.totals(&totals)?, &totals).into_iter().map(answer).collect() })
    }
}

/// Largest first, with the smallest merged into one visible overflow group. Without a key there is always one group.
pub(crate) fn capped(mut groups: Vec<Group>, totals: &Totals) -> Vec<Group> {
    if totals.group_by.is_empty() && groups.is_empty() {
        groups.push(Group::empty(Vec::new(), &totals.measures));
    }
    groups.sort_unstable_by(|a, b| b.items.cmp(&a.items).then_with(|| a.key.cmp(&b.key)));
    if groups.len() > GROUPS {
        let mut rest = Group::empty(vec![Some(Text::new_static(OVERFLOW)); totals.group_by.len()], &totals.measures);
        groups.drain(GROUPS - 1..).for_each(|group| rest.merge(group));
        groups.push(rest);
    }
    groups
}
