//! The groups of one grouping: scanned, compared, put in order and written out.

use std::cmp::Reverse;

use foldhash::HashMap;
use runfacts_model::query::{Group, GroupBy, Selection, Totals};
use runfacts_model::units::Time;
use runfacts_model::{Class, Nanos, Text};
use serde::Serialize;
use serde_json::{Map, Number, Value, json};

use super::keys::Key;
use super::listing::Listing;
use super::plan::{Numbers, Plan};
use super::question::{Amount, Formula, Unit};
use crate::read::dimensions;
use crate::{Result, Service};

/// Periods of all the series of one grouping together.
const POINTS: usize = 3_000;

/// What is the same for each of an answer's groupings.
pub struct Asking {
    pub plan: Plan,
    pub selection: Selection,
    /// The same runs, with or without an item in the question's list.
    pub all_runs: Selection,
    pub listing: Listing,
    pub every: Option<Nanos>,
    pub limit: usize,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Breakdown {
    pub by: Vec<&'static str>,
    #[schemars(with = "Vec<super::schema::AnswerGroup>")]
    pub groups: Vec<Map<String, Value>>,
    /// The keys that are past the limit.
    pub left_out: usize,
}

struct Row {
    key: Vec<Option<Text>>,
    period: Option<Nanos>,
    first_seen: Option<Nanos>,
    items: u64,
    numbers: Vec<Numbers>,
    /// The key and the period that its changes are from.
    before: Option<(Vec<Option<Text>>, Option<Nanos>)>,
}

impl Asking {
    pub fn breakdown(&self, service: &Service, keys: &[Key]) -> Result<Breakdown> {
        let mut rows = self.scan(service, keys)?;
        self.compare(&mut rows);

        rows.sort_unstable_by(|a, b| (&a.key, a.period).cmp(&(&b.key, b.period)));
        let mut series: Vec<&[Row]> = rows.chunk_by(|a, b| a.key == b.key).collect();
        series.sort_by_cached_key(|rows| Reverse(rows.iter().map(|row| row.items).sum::<u64>()));
        if let (Some(figure), None) = (self.plan.question.ranked_by, self.every) {
            let at = self.plan.question.position(figure);
            let rank = |rows: &[Row]| rows[0].numbers[at].value.unwrap_or(f64::NEG_INFINITY);
            series.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        }

        let (mut groups, mut left_out) = (Vec::new(), series.len());
        for rows in series.into_iter().take(self.limit) {
            if groups.len() + rows.len() > POINTS {
                break;
            }
            groups.extend(rows.iter().map(|row| self.write(keys, row)));
            left_out -= 1;
        }
        Ok(Breakdown { by: keys.iter().map(|key| key.name).collect(), groups, left_out })
    }

    fn scan(&self, service: &Service, keys: &[Key]) -> Result<Vec<Row>> {
        let parts = keys.iter().map(|key| GroupBy::Text(key.filter.column)).chain(self.every.map(GroupBy::Time));
        let totals = Totals {
            selection: self.selection.clone(),
            group_by: parts.collect(),
            measures: self.plan.measures.clone(),
        };
        let mut groups = service.telemetry.totals(&totals)?;
        if groups.is_empty() && totals.group_by.is_empty() {
            groups.push(Group::empty(Vec::new(), &totals.measures));
        }

        let is_of_run = |at: &usize| keys.get(*at).is_none_or(|key| !key.is_of(self.selection.items));
        let shared: Vec<usize> = (0..totals.group_by.len()).filter(is_of_run).collect();
        let mut all_runs = HashMap::<_, Group>::default();
        if !self.plan.run_measures.is_empty() && !groups.is_empty() {
            let group_by = shared.iter().map(|at| totals.group_by[*at]).collect();
            let totals =
                Totals { selection: self.all_runs.clone(), group_by, measures: self.plan.run_measures.clone() };
            all_runs.extend(service.telemetry.totals(&totals)?.into_iter().map(|group| (group.key.clone(), group)));
        }

        let (no_runs, now) = (Group::empty(Vec::new(), &self.plan.run_measures), service.now());
        let row = |mut group: Group| {
            let runs_key = || Vec::from_iter(shared.iter().map(|at| group.key[*at].clone()));
            let of_runs = if all_runs.is_empty() { None } else { all_runs.get(&runs_key()) };
            let numbers = self.plan.numbers(&group, of_runs.unwrap_or(&no_runs), now);
            let (period, first_seen) = (group.time(keys.len()), self.plan.first_seen(&group));
            group.key.truncate(keys.len());
            Row { key: group.key, period, first_seen, items: group.items, numbers, before: None }
        };
        Ok(groups.into_iter().map(row).collect())
    }

    /// Fills in the changes.
    fn compare(&self, rows: &mut [Row]) {
        let question = self.plan.question;
        let changes = question.figures.iter().enumerate().filter_map(|(at, (_, formula))| match formula {
            Formula::Change(of) => Some((at, question.position(of), question.unit(*formula))),
            _ => None,
        });
        let changes: Vec<_> = changes.collect();
        if changes.is_empty() {
            return;
        }
        let stem = rows.first().map_or(0, |row| row.key.len().saturating_sub(usize::from(self.every.is_none())));
        // A run that names no version is of none, so it comes neither before nor after one.
        let is_unversioned = |row: &Row| self.every.is_none() && row.key.last().is_none_or(Option::is_none);
        let age = |row: &Row| (!is_unversioned(row), row.first_seen);
        rows.sort_unstable_by(|a, b| (&a.key[..stem], age(a), &a.key).cmp(&(&b.key[..stem], age(b), &b.key)));
        for at in 1..rows.len() {
            let [before, row] = &mut rows[at - 1..=at] else { continue };
            if before.key[..stem] != row.key[..stem] || is_unversioned(before) {
                continue;
            }
            row.before = Some((before.key.clone(), before.period));
            for &(at, of, unit) in &changes {
                let both = before.numbers[of].value.zip(row.numbers[of].value);
                let change = both.map(|(old, new)| if unit == Unit::ShareChange { new - old } else { new / old - 1.0 });
                row.numbers[at].value = change.filter(|change| change.is_finite());
            }
        }
    }

    fn listing(&self, keys: &[Key], key: &[Option<Text>], period: Option<Nanos>) -> Listing {
        let listing = self.listing.clone().of_group(keys, key);
        match period.zip(self.every) {
            Some((start, length)) => listing.during(start..start.saturating_add(length)),
            None => listing,
        }
    }

    fn write(&self, keys: &[Key], row: &Row) -> Map<String, Value> {
        let named = |key: &[Option<Text>]| -> Map<_, _> {
            keys.iter().zip(key).map(|(key, value)| (key.name.to_owned(), json!(value))).collect()
        };
        let listing = self.listing(keys, &row.key, row.period);
        let list = |amount: Amount| match amount.of_all_runs {
            true => listing.clone().of_all_runs().and(amount.filter),
            false => listing.clone().and(amount.filter),
        };
        let figure = |formula: Formula, Numbers { value, parts, spread }: Numbers| {
            let ratio = |top: Listing, bottom: Amount| {
                let (numerator, denominator) = parts.unwrap_or_default();
                json!({
                    "value": value, "numerator": number(numerator), "denominator": number(denominator),
                    "list": top.path(), "denominator_list": list(bottom).path(),
                })
            };
            match formula {
                Formula::Total(amount) | Formula::Oldest(amount) => {
                    json!({"value": number(value), "list": list(amount).path()})
                }
                Formula::Share(part, whole) => ratio(list(part).and(whole.filter), whole),
                Formula::Lacking(part, whole) => ratio(list(part).lacking().and(whole.filter), whole),
                Formula::Per(top, bottom) => ratio(list(top), bottom),
                Formula::Spread(amount) => {
                    let (spread, count) = spread.unwrap_or_default();
                    let tail = spread.p95.and_then(|p95| self.tail(amount, p95));
                    json!({
                        "count": count, "p50": spread.p50, "p95": spread.p95, "p99": spread.p99, "max": spread.max,
                        "list": list(amount).path(), "tail_list": tail.map(|tail| list(amount).and(&tail).path()),
                    })
                }
                Formula::Change(_) => {
                    let before = row.before.as_ref();
                    json!({
                        "value": value, "list": listing.path(),
                        "before": before.map(|(key, period)| json!({"key": named(key), "start": period.map(Time)})),
                        "before_list": before.map(|(key, period)| self.listing(keys, key, *period).path()),
                    })
                }
            }
        };
        let figures = self.plan.question.figures.iter().zip(&row.numbers);
        let figures = figures.map(|((name, formula), numbers)| ((*name).to_owned(), figure(*formula, *numbers)));
        let mut group = Map::from_iter([("key".to_owned(), Value::Object(named(&row.key)))]);
        group.extend(row.period.map(|start| ("start".to_owned(), json!(Time(start)))));
        group.insert("figures".into(), Value::Object(figures.collect()));
        group
    }

    /// The filter for the values from the 95th percentile up, if the column has one.
    fn tail(&self, amount: Amount, p95: f64) -> Option<String> {
        let filter = dimensions::of(self.selection.items).find(|filter| Some(filter.column) == amount.column)?;
        // A percentile is within 1%, so the item that it stands for may be that much below it.
        let scale = amount.unit.scale();
        let least = if filter.class == Class::Count { (p95 * 0.99).ceil().max(1.0) } else { p95 * 0.99 };
        Some(format!("{}={}..", filter.name, (least * scale).floor() / scale))
    }
}

/// A whole number is written as one.
fn number(value: Option<f64>) -> Option<Number> {
    value.and_then(
        |value| if value as i64 as f64 == value { Some((value as i64).into()) } else { Number::from_f64(value) },
    )
}
