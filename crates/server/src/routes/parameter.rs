//! A route's query string, as its description gives it. The operation reads it, and refuses what it does not know.

use runfacts_model::Class;
use runfacts_model::limits::PAGE;
use runfacts_model::query::Items;
use runfacts_service::read::describe;
use serde_json::{Value, json};

use super::Declared;

pub(super) struct Parameter {
    pub name: String,
    pub about: &'static str,
    /// An array is written with commas.
    pub schema: Value,
    pub is_required: bool,
}

fn list_of(item: Value) -> Value {
    json!({"type": "array", "items": item})
}

impl Declared {
    /// An optional parameter, or the one in the path if it has that name. One that is declared already stays as it is.
    pub fn typed(mut self, name: &str, about: &'static str, schema: Value) -> Self {
        if self.parameters.iter().all(|known| known.name != name) {
            self.parameters.push(Parameter { name: name.into(), about, schema, is_required: false });
        }
        self
    }

    pub fn text(self, name: &str, about: &'static str) -> Self {
        self.typed(name, about, json!({"type": "string"}))
    }

    pub fn texts(self, name: &str, about: &'static str) -> Self {
        self.typed(name, about, list_of(json!({"type": "string"})))
    }

    pub fn word(self, name: &str, about: &'static str, words: &[&str]) -> Self {
        self.typed(name, about, json!({"type": "string", "enum": words}))
    }

    /// Any of some words.
    pub fn words(self, name: &str, about: &'static str, words: &[&str]) -> Self {
        self.typed(name, about, list_of(json!({"type": "string", "enum": words})))
    }

    /// Makes the parameter before it required.
    pub fn required(mut self) -> Self {
        self.parameters.last_mut().expect("a parameter").is_required = true;
        self
    }

    /// `from` and `to`.
    pub fn period(self) -> Self {
        let time = |example| json!({"type": "string", "examples": [example]});
        self.typed("from", "An RFC 3339 time, a date in UTC, or an age such as 15m, 24h or 7d", time("7d")).typed(
            "to",
            "Like `from`, and exclusive",
            time("1s"),
        )
    }

    pub fn limit(self) -> Self {
        self.typed("limit", "How many to give at most", json!({"type": "integer", "minimum": 1, "maximum": PAGE}))
    }

    /// `limit` and `cursor`.
    pub fn paged(self) -> Self {
        self.limit().text("cursor", "The `next` of the page before")
    }

    pub fn grouped(self, items: Items) -> Self {
        self.words("group_by", "What to group by", &describe::groupings(items))
    }

    /// `from`, `to`, and every filter of a list.
    pub fn filters(self, items: Items) -> Self {
        self.filters_under("", items)
    }

    pub fn filters_under(mut self, prefix: &str, items: Items) -> Self {
        self = match prefix {
            "" => self.period(),
            _ => self.text(&format!("{prefix}from"), "Like `from`").text(&format!("{prefix}to"), "Like `to`"),
        };
        for filter in describe::filters(items) {
            let name = format!("{prefix}{}", filter.name);
            let matching = |pattern| list_of(json!({"type": "string", "pattern": pattern}));
            self = match filter.class {
                Class::Word(words) => self.words(&name, "Any of these", &[words, &["(none)"]].concat()),
                Class::Flag => self.typed(&name, "Whether it holds", json!({"type": "boolean"})),
                Class::Count | Class::Number => self.typed(
                    &name,
                    "A number, or a range without its end, such as 2..5, 2.. or ..5",
                    matching(r"^(\(none\)|[0-9]+(\.[0-9]+)?|([0-9]+(\.[0-9]+)?)?\.\.([0-9]+(\.[0-9]+)?)?)$"),
                ),
                Class::Time => {
                    self.typed(&name, "An age such as 15m, 24h or 7d", matching(r"^[0-9]+(\.[0-9]+)?(ms|s|m|h|d|w)$"))
                }
                Class::Person => self.texts(&name, "Any of these people, by raw id or pseudonym"),
                _ => self.texts(&name, "Any of these"),
            };
        }
        self
    }
}
