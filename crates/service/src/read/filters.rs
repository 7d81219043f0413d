//! Filters to conditions. `docs/reference/api.md` gives the syntax.

use std::ops::Range;

use runfacts_model::query::{Condition, FRACTION, Items};
use runfacts_model::{Class, Raw, Tenant, Text, TraceId, time};

use super::Params;
use super::dimensions::{self, Dimension};
use crate::lifecycle::naming_person;
use crate::{Error, Result, Service};

/// The value that stands for having none. No label can look like it.
pub const NONE: &str = "(none)";

/// Before a name: it must hold beside another filter of that name, not instead of it.
pub const ALSO: &str = "also.";

/// Before some names: leave out what passes all of these.
pub const WITHOUT: &str = "without.";

/// After a name: none of the values.
pub const NOT: &str = "!";

pub(super) const OLDER_THAN: &str = "older_than";

/// What LangGraph, the OpenAI Agents SDKs, smolagents and ADK raise at their limit, with and without the module.
const STEP_LIMIT_ERRORS: &str = "error_type=GraphRecursionError,langgraph.errors.GraphRecursionError,\
    MaxTurnsExceeded,agents.exceptions.MaxTurnsExceeded,MaxTurnsExceededError,\
    AgentMaxStepsError,smolagents.utils.AgentMaxStepsError,\
    LlmCallsLimitExceededError,google.adk.agents.invocation_context.LlmCallsLimitExceededError";

/// Flags that hold where any of some filters does, and the items that they are about.
const ANY_OF: &[(&str, Items, &[&str])] = &[
    ("escalated", Items::RUNS, &["outcome=needs_review", "incident=escalated"]),
    ("corrected", Items::RUNS, &["outcome=corrected", "incident=corrected"]),
    ("reversed", Items::RUNS, &["outcome=reversed", "effect=reversed"]),
    ("invalid_arguments", Items::RUNS, &["valid=false", "reason_code=INVALID_TOOL_SCHEMA"]),
    ("step_limit", Items::RUNS, &["reason_code=MAX_STEPS", STEP_LIMIT_ERRORS]),
    ("needed_approval", Items::ACTIONS, &["decision=require_approval", "approval!=(none)"]),
];

pub(super) fn flags_of(items: Items) -> impl Iterator<Item = &'static (&'static str, Items, &'static [&'static str])> {
    ANY_OF.iter().filter(move |(_, of, _)| *of == items || *of == Items::RUNS && items != Items::RECEIPTS)
}

/// Conditions that must all hold. Those on one of a run's lists must hold for the same item of it.
#[derive(Default)]
struct Clause {
    plain: Vec<Condition>,
    on_lists: Vec<OnList>,
}

struct OnList {
    list: Items,
    conditions: Vec<Condition>,
    /// Each of the conditions accepts [`NONE`].
    may_be_empty: bool,
}

impl Clause {
    fn add(&mut self, condition: Condition, list: Option<Items>, accepts_none: bool) {
        let Some(list) = list else { return self.plain.push(condition) };
        match self.on_lists.iter_mut().find(|known| known.list == list) {
            Some(known) => {
                known.conditions.push(condition);
                known.may_be_empty &= accepts_none;
            }
            None => self.on_lists.push(OnList { list, conditions: vec![condition], may_be_empty: accepts_none }),
        }
    }

    fn conditions(self) -> impl Iterator<Item = Condition> {
        self.plain.into_iter().chain(self.on_lists.into_iter().map(|OnList { list, conditions, may_be_empty }| {
            if conditions.len() == 1 && !may_be_empty {
                // Any value may pass it, which needs one column less.
                return all(conditions);
            }
            let has = Condition::Has(list, Box::new(all(conditions)));
            if may_be_empty { Condition::Any(vec![has, Condition::Present(list.always).negated()]) } else { has }
        }))
    }
}

pub fn all(mut conditions: Vec<Condition>) -> Condition {
    if conditions.len() == 1 { conditions.remove(0) } else { Condition::All(conditions) }
}

impl Service {
    /// Refuses a parameter that is not a filter.
    pub(crate) fn conditions(&self, tenant: Tenant, items: Items, mut params: Params) -> Result<Vec<Condition>> {
        let [mut plain, mut also, mut without] = <[Clause; 3]>::default();
        while let Some((written, _)) = params.0.first().cloned() {
            let (clause, name, values) = match (written.strip_prefix(ALSO), written.strip_prefix(WITHOUT)) {
                (Some(name), _) => (&mut also, name, Params(vec![params.0.remove(0)]).take_all(&written)),
                (_, Some(name)) => (&mut without, name, params.take_all(&written)),
                _ => (&mut plain, written.as_str(), params.take_all(&written)),
            };
            let (name, is_negated) = name.strip_suffix(NOT).map_or((name, false), |name| (name, true));
            let condition = self.filter(tenant, items, name, &values)?;
            if values.is_empty() {
                continue;
            }
            let list = dimensions::named(items, name).and_then(|dimension| Items::holding(dimension.column));
            match is_negated {
                true => clause.plain.push(condition.negated()),
                false => clause.add(condition, list.filter(|list| *list != items), values.iter().any(|v| v == NONE)),
            }
        }
        let left_out: Vec<Condition> = without.conditions().collect();
        let left_out = (!left_out.is_empty()).then(|| all(left_out).negated());
        Ok(plain.conditions().chain(also.conditions()).chain(left_out).collect())
    }

    fn filter(&self, tenant: Tenant, items: Items, name: &str, values: &[String]) -> Result<Condition> {
        if let Some(dimension) = dimensions::named(items, name) {
            let given: Vec<String> = values.iter().filter(|value| *value != NONE).cloned().collect();
            let condition = self.condition(tenant, dimension, &given)?;
            return Ok(match given.len() < values.len() {
                true => Condition::Any(vec![condition, Condition::Present(dimension.column).negated()]),
                false => condition,
            });
        }
        if let Some((_, of, filters)) = flags_of(items).find(|flag| flag.0 == name) {
            let holds = filters.iter().map(|filter| self.conditions(tenant, *of, Params::written(filter)).map(all));
            let holds = Condition::Any(holds.collect::<Result<_>>()?);
            let flag = |on: bool| if on { holds.clone() } else { holds.clone().negated() };
            return any(name, "true or false", values, |value| Raw::from(value).as_bool().map(flag));
        }
        if name == OLDER_THAN {
            let before = |age| Condition::Within(items.time, i64::MIN..self.now().saturating_sub(age));
            return any(name, "an age such as 15m, 24h or 7d", values, |age| time::parse_duration(age).map(before));
        }
        let flags: String = flags_of(items).map(|(name, ..)| format!(", {name}")).collect();
        let filters = dimensions::names(dimensions::of(items));
        Err(Error::BadRequest(format!(
            "`{name}` is not a parameter here. The filters are from, to, {filters}{flags}, {OLDER_THAN}"
        )))
    }

    fn condition(&self, tenant: Tenant, dimension: &Dimension, values: &[String]) -> Result<Condition> {
        let Dimension { name, column, class, .. } = *dimension;
        let wrong = |expected: String| Error::BadRequest(format!("`{name}` must be {expected}"));
        let stored = || values.iter().map(|value| self.as_stored(tenant, class, value));
        let as_typed_or_stored = || Condition::Text(column, values.iter().map(Text::from).chain(stored()).collect());
        let as_run = |column| Condition::Id(column, stored().map(|name| TraceId::from_name(&name)).collect());
        Ok(match (name, class) {
            (_, Class::Word(words)) => {
                let word = |value: &String| {
                    words.iter().find(|word| word.eq_ignore_ascii_case(value)).map(|word| Text::new_static(word))
                };
                Condition::Text(
                    column,
                    values
                        .iter()
                        .map(word)
                        .collect::<Option<_>>()
                        .ok_or_else(|| wrong(format!("one of {}", words.join(", "))))?,
                )
            }
            (_, Class::Flag) => any(name, "true or false", values, |value| {
                Raw::from(value).as_bool().map(|on| Condition::flag(column, on))
            })?,
            (_, Class::Count | Class::Number) => {
                any(name, "a number, or a range such as 2..5, 2.. or ..5", values, |value| {
                    range(value, scale(dimension)).map(|range| Condition::Within(column, range))
                })?
            }
            ("parent_id", _) => as_run(column),
            ("person", _) => Condition::Any(
                values
                    .iter()
                    .flat_map(|value| self.pseudonyms(tenant, value))
                    .map(|person| naming_person(&person))
                    .collect(),
            ),
            // A run's id is its other name, and its task's if it has no other.
            ("run_id" | "task_id", _) => Condition::Any(vec![as_typed_or_stored(), as_run("id")]),
            _ => as_typed_or_stored(),
        })
    }
}

fn any(name: &str, expected: &str, values: &[String], parse: impl Fn(&str) -> Option<Condition>) -> Result<Condition> {
    let conditions = values.iter().map(|value| parse(value)).collect::<Option<Vec<_>>>();
    let mut conditions = conditions.ok_or_else(|| Error::BadRequest(format!("`{name}` must be {expected}")))?;
    Ok(if conditions.len() == 1 { conditions.remove(0) } else { Condition::Any(conditions) })
}

/// The stored units in one that users type.
fn scale(dimension: &Dimension) -> f64 {
    match dimension.class {
        Class::Count => 1.0,
        _ if dimension.name.ends_with("_ms") => 1e3,
        _ if dimension.name.ends_with("_usd") => 1e9,
        _ => FRACTION,
    }
}

/// Its end is exclusive, as `to` is.
fn range(text: &str, scale: f64) -> Option<Range<i64>> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    // The product may be a hair above the whole number that was meant.
    let stored = |text: &str| number(text).map(|number| (number * scale - 1e-4).ceil() as i64);
    let bound = |text: &str, open: i64| if text.is_empty() { Some(open) } else { stored(text) };
    match text.split_once("..") {
        Some((from, to)) => Some(bound(from, i64::MIN)?..bound(to, i64::MAX)?),
        None => stored(text).map(|only| only..only.saturating_add(1)),
    }
}
