//! Addresses of pages. What a page shows (its filter, time range and selection) is all in its address.

use std::fmt;

use maud::Render;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use runfacts_service::read::Params;

/// Addresses are pasted into chats, so whatever is harmless stays readable.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b',').remove(b'!');

/// The value of `from` that stands for all time. Without a `from`, most pages show a week.
pub const ALL_TIME: &str = "all";

pub const PAGING: &[&str] = &["cursor", "limit"];

const TRACKING: &[&str] = &["utm_", "mc_", "mkt_", "_"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub path: String,
    pub query: Vec<(String, String)>,
}

/// `target` is a path, with or without a query string.
pub fn at(target: &str) -> Address {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let pairs = url::form_urlencoded::parse(query.as_bytes()).into_owned();
    Address { path: path.into(), query: pairs.filter(|(_, value)| !value.trim().is_empty()).collect() }
}

/// The page of one thing in a list, such as `/runs`.
pub fn of(list: &str, id: &str) -> Address {
    at(list).below(id)
}

impl Address {
    pub fn below(mut self, segment: &str) -> Self {
        self.path = format!("{}/{}", self.path, utf8_percent_encode(segment, ESCAPED));
        self
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(known, _)| known == name).map(|(_, value)| value.trim())
    }

    /// Sets a parameter, in place of any of that name.
    pub fn with(&self, name: &str, value: impl Into<String>) -> Self {
        self.without(&[name]).and([(name.into(), value.into())])
    }

    pub fn and(mut self, pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        self.query.extend(pairs);
        self
    }

    pub fn without(&self, names: &[&str]) -> Self {
        self.keeping(|(name, _)| !names.contains(&name.as_str()))
    }

    pub fn only(&self, names: &[&str]) -> Self {
        self.keeping(|(name, _)| names.contains(&name.as_str()))
    }

    pub fn keeping(&self, keep: impl Fn(&(String, String)) -> bool) -> Self {
        Self { path: self.path.clone(), query: self.query.iter().filter(|pair| keep(pair)).cloned().collect() }
    }

    /// Another page, with the same parameters.
    pub fn moved(&self, target: &str) -> Self {
        at(target).and(self.query.clone())
    }

    /// Without what mail, chat and advertising add to a link in order to count its clicks.
    pub fn untracked(&self) -> Self {
        self.keeping(|(name, _)| !name.ends_with("clid") && !TRACKING.iter().any(|start| name.starts_with(start)))
    }

    /// As the service takes them, for which all time is no `from` at all.
    pub fn params(&self) -> Params {
        Params(self.keeping(|(name, value)| name != "from" || value != ALL_TIME).query)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        for (at, (name, value)) in self.query.iter().enumerate() {
            let [name, value] = [name, value].map(|text| utf8_percent_encode(text, ESCAPED));
            write!(f, "{}{name}={value}", if at == 0 { '?' } else { '&' })?;
        }
        Ok(())
    }
}

impl Render for Address {
    fn render_to(&self, buffer: &mut String) {
        self.to_string().render_to(buffer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_or_a_value_cannot_change_the_address_around_it() {
        let address = of("/tasks", "../a?b#c").with("agent!", "x&y=z +");
        assert_eq!(address.to_string(), "/tasks/..%2Fa%3Fb%23c?agent!=x%26y%3Dz%20%2B");
        assert_eq!(at(&address.to_string()), address);
    }
}
