//! Rules and objectives: as the config gives them, and as they are evaluated.

use std::collections::BTreeMap;

use runfacts_model::Nanos;
use runfacts_model::query::{Column, Items};
use runfacts_model::time::{DAY, HOUR, MINUTE, parse_duration};
use serde::Deserialize;
use toml::Value;

use super::intake::Sign;
use super::metric::{Metric, Watched};
use crate::config::Duration;
use crate::read::{Params, dimensions};

/// The rules that read intake's counts instead of runs.
const SIGNS: [(&str, Sign); 3] =
    [("telemetry_refused", Sign::Refused), ("sender_loss", Sign::LostBySenders), ("sender_silent", Sign::Silent)];

/// Fewer than this say nothing about a rate.
pub const MIN_SAMPLE: u64 = 20;

#[derive(Debug, Clone)]
pub struct Rule {
    pub name: String,
    pub title: String,
    pub owner: Option<String>,
    pub runbook: Option<String>,
    pub filters: Params,
    /// What makes a cohort. Each cohort has an alert of its own.
    pub group_by: Vec<(String, Column)>,
    pub watch: Watch,
}

#[derive(Debug, Clone)]
pub enum Watch {
    /// Any run that matches the filters.
    Runs {
        window: Nanos,
        older_than: Nanos,
    },
    /// A metric that is worse, by the share `by`, in one of the windows than before it.
    Change {
        watched: Watched,
        windows: Vec<Nanos>,
        by: f64,
        min_sample: u64,
    },
    Objective(Objective),
    Intake {
        sign: Sign,
        window: Nanos,
    },
}

#[derive(Debug, Clone)]
pub struct Objective {
    pub metric: Metric,
    /// In the metric's own unit.
    pub target: f64,
    pub min_sample: u64,
}

/// A table under `[alerts.rules]`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RuleTable {
    enabled: Option<bool>,
    title: Option<String>,
    owner: Option<String>,
    runbook: Option<String>,
    #[serde(rename = "where")]
    filters: BTreeMap<String, Value>,
    group_by: Option<Value>,
    window: Option<Value>,
    older_than: Option<Duration>,
    metric: Option<Metric>,
    worse_by: Option<f64>,
    min_sample: Option<u64>,
    evaluator: Option<Value>,
    evaluator_version: Option<Value>,
}

/// A table under `[alerts.objectives]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObjectiveTable {
    metric: Metric,
    target: Value,
    owner: Option<String>,
    runbook: Option<String>,
    #[serde(default, rename = "where")]
    filters: BTreeMap<String, Value>,
    group_by: Option<Value>,
    min_sample: Option<u64>,
}

impl RuleTable {
    pub fn defaults() -> BTreeMap<String, Self> {
        toml::from_str(include_str!("defaults.toml")).expect("the default rules are valid")
    }

    /// Takes from `default` what this table leaves out.
    pub fn over(self, mut default: Self) -> Self {
        default.filters.extend(self.filters);
        Self {
            title: self.title.or(default.title),
            filters: default.filters,
            window: self.window.or(default.window),
            metric: self.metric.or(default.metric),
            ..self
        }
    }

    /// `None` if it is turned off.
    pub fn compile(self, name: &str) -> Result<Option<Rule>, String> {
        let length = |text: &String| parse_duration(text).filter(|length| *length >= MINUTE);
        let windows: Option<Vec<Nanos>> = self.window.iter().flat_map(texts).map(|text| length(&text)).collect();
        let windows = windows.ok_or(r#"`window` must be a minute or more, in quotes, such as "15m" or "7d""#)?;
        let sign = SIGNS.iter().find(|(known, _)| *known == name).map(|(_, sign)| *sign);
        let (watch, cohort): (_, &[&str]) = match self.metric {
            Some(metric) => (self.change(metric, windows)?, &["agent", "task_type"]),
            None if self.worse_by.is_some() || self.min_sample.is_some() || self.evaluator.is_some() => {
                return Err("`worse_by`, `min_sample` and `evaluator` need a `metric`".into());
            }
            None if windows.len() > 1 => return Err("only a rule with a `metric` takes several windows".into()),
            None if sign.is_some() && !self.filters.is_empty() => return Err("it takes no `where`".into()),
            None if let Some(sign) = sign => {
                (Watch::Intake { sign, window: windows.first().copied().unwrap_or(HOUR) }, &[])
            }
            None if self.filters.is_empty() => {
                let defaults = Vec::from_iter(Self::defaults().into_keys()).join(", ");
                return Err(format!("a new rule needs `where` or `metric`. The default rules are {defaults}"));
            }
            None => {
                let (window, older_than) =
                    (windows.first().copied().unwrap_or(DAY), self.older_than.map_or(0, |age| age.0));
                if older_than >= window {
                    return Err("`older_than` must be shorter than `window`".into());
                }
                (Watch::Runs { window, older_than }, &["agent"])
            }
        };
        let rule = Rule {
            name: name.into(),
            title: self.title.unwrap_or_else(|| name.into()),
            owner: self.owner,
            runbook: self.runbook,
            filters: filters(&self.filters)?,
            group_by: group_by(self.group_by.as_ref(), cohort)?,
            watch,
        };
        Ok((self.enabled != Some(false)).then_some(rule))
    }

    fn change(&self, metric: Metric, windows: Vec<Nanos>) -> Result<Watch, String> {
        let one = |value: &Option<Value>| <[String; 1]>::try_from(texts(value.as_ref()?)).ok().map(|[text]| text);
        let evaluator = one(&self.evaluator).zip(one(&self.evaluator_version));
        if metric == Metric::Score && evaluator.is_none() {
            return Err("a rule on a score needs one `evaluator` and one `evaluator_version`, since two versions' scores do not compare".into());
        }
        if metric != Metric::Score && (self.evaluator.is_some() || self.evaluator_version.is_some()) {
            return Err(r#"`evaluator` and `evaluator_version` go with `metric = "score"`"#.into());
        }
        if self.older_than.is_some() {
            return Err("`older_than` does not go with a `metric`".into());
        }
        let by = self.worse_by.unwrap_or(metric.notable_change());
        if !(by > 0.0 && by.is_finite()) || metric.is_share() && by >= 1.0 {
            return Err("`worse_by` must be a share above 0, such as 0.1 for a tenth".into());
        }
        Ok(Watch::Change {
            watched: Watched { metric, evaluator },
            windows: if windows.is_empty() { vec![HOUR, DAY, 3 * DAY] } else { windows },
            by,
            min_sample: self.min_sample.unwrap_or(MIN_SAMPLE),
        })
    }
}

impl ObjectiveTable {
    pub fn compile(self, name: &str) -> Result<Rule, String> {
        let number = self.target.as_float().or(self.target.as_integer().map(|whole| whole as f64));
        let (target, expected) = match self.metric {
            Metric::Success | Metric::ToolErrors => {
                (number.filter(|share| *share < 1.0), "a share between 0 and 1, such as 0.95")
            }
            Metric::P95Duration => {
                let millis = self.target.as_str().and_then(parse_duration).map(|nanos| nanos as f64 / 1e6);
                (millis, r#"a length of time in quotes, such as "30s""#)
            }
            Metric::CostPerAccepted => (number, "a number of dollars above 0"),
            Metric::TokensPerSuccess => (number, "a number of tokens above 0"),
            Metric::Score => return Err("a score has no error budget; watch it with a rule".into()),
        };
        let target = target.filter(|target| *target > 0.0).ok_or(format!("`target` must be {expected}"))?;
        Ok(Rule {
            name: name.into(),
            title: format!("The objective {name} is burning its budget"),
            owner: self.owner,
            runbook: self.runbook,
            filters: filters(&self.filters)?,
            group_by: group_by(self.group_by.as_ref(), &[])?,
            watch: Watch::Objective(Objective {
                metric: self.metric,
                target,
                min_sample: self.min_sample.unwrap_or(MIN_SAMPLE),
            }),
        })
    }
}

/// One value or a list, with or without quotes.
fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Array(values) => values.iter().flat_map(texts).collect(),
        Value::String(text) => vec![text.trim().into()],
        other => vec![other.to_string()],
    }
}

fn filters(table: &BTreeMap<String, Value>) -> Result<Params, String> {
    let pair = |(name, value): (&String, &Value)| match texts(value).join(",") {
        _ if name == "from" || name == "to" => Err(format!("`where` takes no `{name}`; the window says when")),
        // An empty filter would match every run.
        values if values.trim_matches([',', ' ']).is_empty() => Err(format!("`{name}` in `where` is empty")),
        values => Ok((name.clone(), values)),
    };
    table.iter().map(pair).collect::<Result<_, _>>().map(Params)
}

fn group_by(given: Option<&Value>, default: &[&str]) -> Result<Vec<(String, Column)>, String> {
    let known = || dimensions::for_grouping(Items::RUNS).filter(|dimension| dimension.single_for == Some(Items::RUNS));
    let column = |name: String| match known().find(|dimension| dimension.name == name) {
        Some(dimension) => Ok((name, dimension.column)),
        None => Err(format!("`group_by` takes {}", dimensions::names(known()))),
    };
    given.map_or_else(|| default.iter().map(|name| name.to_string()).collect(), texts).into_iter().map(column).collect()
}
