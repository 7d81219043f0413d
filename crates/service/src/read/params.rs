//! A question's parameters, as every door passes them: names with text values.

use std::sync::Arc;

use runfacts_model::limits::PAGE;
use runfacts_model::query::{Items, List, Position, Selection};
use runfacts_model::summary::Summary;
use runfacts_model::{Nanos, TraceId, time};

use crate::access::Permission;
use crate::{Caller, Error, Result, Service};

const DEFAULT_LIMIT: usize = 50;

/// A name may repeat, and a value may list several with commas; either means any of them. An empty value is ignored.
#[derive(Debug, Clone, Default, serde::Deserialize)]
#[serde(transparent)]
pub struct Params(pub Vec<(String, String)>);

impl<const N: usize> From<[(&str, &str); N]> for Params {
    fn from(pairs: [(&str, &str); N]) -> Self {
        Self(pairs.map(|(name, value)| (name.into(), value.into())).into())
    }
}

impl Params {
    /// Reads a query string that needs no decoding.
    pub(crate) fn written(filter: &str) -> Self {
        let pairs = filter.split('&').filter_map(|pair| pair.split_once('='));
        Self(pairs.map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// A path of the API that has these as its query string.
    pub(crate) fn path(&self, list: &str) -> String {
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish();
        format!("/api/v1/{list}?{}", query.replace("%2C", ",")).trim_end_matches('?').into()
    }

    /// Removes a parameter, and gives its values.
    pub fn take_all(&mut self, name: &str) -> Vec<String> {
        let values: Vec<String> = self.0.extract_if(.., |(known, _)| known == name).map(|(_, value)| value).collect();
        values
            .iter()
            .flat_map(|value| value.split(','))
            .map(str::trim)
            .filter(|value| !value.is_empty())
            .map(String::from)
            .collect()
    }

    /// Removes a parameter that has one value. `expected` says what `parse` takes.
    pub fn take<T>(&mut self, name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        match &self.take_all(name)[..] {
            [] => Ok(None),
            [value] => parse(value).map(Some).ok_or_else(|| Error::BadRequest(format!("`{name}` must be {expected}"))),
            _ => Err(Error::BadRequest(format!("`{name}` takes one value"))),
        }
    }

    /// For when all that an operation knows has been taken.
    pub fn refuse_others(&self) -> Result<()> {
        self.0.first().map_or(Ok(()), |(name, _)| Err(Error::BadRequest(format!("`{name}` is not a parameter here"))))
    }

    pub fn take_limit(&mut self) -> Result<Option<usize>> {
        let in_range = |text: &str| text.parse().ok().filter(|limit| (1..=PAGE).contains(limit));
        self.take("limit", &format!("a number from 1 to {PAGE}"), in_range)
    }

    pub fn take_time(&mut self, name: &str, now: Nanos) -> Result<Option<Nanos>> {
        self.take(name, "an RFC 3339 time, a date, or an age such as 15m, 24h or 7d", |text| {
            // A `+` that was not escaped in a URL arrives as a space.
            let at = || {
                [text.into(), text.replace(' ', "+"), format!("{text}T00:00:00Z")]
                    .iter()
                    .find_map(|text: &String| time::parse(text))
            };
            time::parse_duration(text).map(|age| now.saturating_sub(age)).or_else(at)
        })
    }
}

pub struct Page {
    pub items: Vec<(Position, Arc<Summary>)>,
    pub next: Option<String>,
}

impl Service {
    /// Takes `from`, `to` and the filters, and refuses whatever else is left.
    pub(crate) fn selection(&self, caller: &Caller, items: Items, mut params: Params) -> Result<Selection> {
        let (tenant, now) = (caller.may(Permission::Read)?, self.now());
        let mut selection = Selection::all(tenant, items);
        selection.time =
            params.take_time("from", now)?.unwrap_or(Nanos::MIN)..params.take_time("to", now)?.unwrap_or(Nanos::MAX);
        selection.conditions = self.conditions(tenant, items, params)?;
        Ok(selection)
    }

    /// Takes `limit` and `cursor` too.
    pub(crate) fn page(&self, caller: &Caller, items: Items, mut params: Params) -> Result<Page> {
        caller.may(Permission::Read)?;
        let limit = params.take_limit()?.unwrap_or(DEFAULT_LIMIT);
        let after = params.take("cursor", "the `next` of an earlier page", parse_cursor)?;
        let mut items = self.telemetry.list(&List {
            selection: self.selection(caller, items, params)?,
            after,
            limit: limit + 1,
        })?;
        let has_more = items.len() > limit;
        items.truncate(limit);
        let next = items.last().filter(|_| has_more).map(|(position, _)| cursor(position));
        Ok(Page { items, next })
    }
}

pub(crate) fn cursor(Position { time, id, index }: &Position) -> String {
    format!("{time}.{id}.{index}")
}

pub(crate) fn parse_cursor(text: &str) -> Option<Position> {
    let [time, id, index] = text.split('.').collect::<Vec<_>>()[..] else { return None };
    Some(Position { time: time.parse().ok()?, id: TraceId::from_hex(id.as_bytes())?, index: index.parse().ok()? })
}
