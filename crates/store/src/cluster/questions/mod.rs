//! Questions as ClickHouse SQL. Each shard answers for its own homes, and the node merges the answers.
//!
//! The answers equal those of the embedded store's scan. So a condition may be NULL, which counts as false, and every
//! number is read as a whole one.

mod any;
mod list;
mod scan;
mod totals;

use std::collections::BTreeSet;

pub use list::list;
use runfacts_model::Nanos;
use runfacts_model::query::{Column, Condition, FRACTION, Items, Selection};
pub use scan::parts;
pub use totals::totals;

use super::clickhouse::{Query, wire};
use super::summaries::{Kind, Layout};

/// A longer list of texts, ids or ranges travels as a table.
const INLINE_VALUES: usize = 16;

/// One statement as it is built.
pub struct Translation<'a> {
    layout: &'a Layout,
    query: Query,
    /// The selection's items, and then those of each `Has` that is being translated.
    scopes: Vec<Scope>,
    /// `ARRAY JOIN`s for groups.
    joins: String,
}

struct Scope {
    items: Items,
    /// The items' own columns that were asked for.
    used: BTreeSet<String>,
}

/// What a column holds for one item.
struct Values {
    sql: String,
    is_many: bool,
    kind: Kind,
}

fn is_list(items: Items) -> bool {
    Items::holding(items.always) == Some(items)
}

impl Values {
    fn map(&self, each: impl Fn(&str) -> String) -> String {
        if self.is_many { format!("arrayMap(v -> {}, {})", each("v"), self.sql) } else { each(&self.sql) }
    }

    fn any(&self, test: impl Fn(&str) -> String) -> String {
        if self.is_many { format!("arrayExists(v -> {}, {})", test("v"), self.sql) } else { test(&self.sql) }
    }

    /// `None` unless they are numbers.
    fn whole(self) -> Option<Self> {
        let sql = match self.kind {
            Kind::Int => return Some(self),
            Kind::Flag => self.map(|flag| format!("toInt64({flag})")),
            // ClickHouse's `round` takes a half to the even neighbour, and its casts do not saturate.
            Kind::Fraction => self.map(|fraction| {
                let x = format!("({fraction} * {FRACTION})");
                let rounded = format!("toInt64(trunc({x}) + sign({x}) * (abs({x} - trunc({x})) >= 0.5))");
                let (least, most) = (i64::MIN, i64::MAX);
                format!("multiIf({x} >= {most}., toInt64({most}), {x} <= {least}., toInt64({least}), {rounded})")
            }),
            _ => return None,
        };
        Some(Self { sql, kind: Kind::Int, ..self })
    }
}

impl<'a> Translation<'a> {
    pub fn new(layout: &'a Layout, items: Items) -> Self {
        // Without the exact mode, an index could skip the row that replaces one which it lets through.
        let query = Query::new("").set("use_skip_indexes_if_final_exact_mode", 1);
        Self { layout, query, scopes: vec![Scope { items, used: BTreeSet::new() }], joins: String::new() }
    }

    /// `SELECT {columns} FROM … WHERE {selection} {rest}`, with the columns translated before the call.
    pub fn select(mut self, columns: &str, selection: &Selection, rest: &str) -> Query {
        let Selection { tenant, items, time, conditions } = selection;
        let mut tests = vec![format!("tenant = {} AND NOT is_gone", tenant.0)];
        if (time.start, time.end) != (Nanos::MIN, Nanos::MAX) {
            tests.push(self.condition(&Condition::Within(items.time, time.clone())));
            if *items != Items::HOMES {
                tests.push(format!("latest >= {} AND earliest < {}", time.start, time.end));
            }
        }
        tests.push(self.condition(&Condition::Present(items.always)));
        tests.extend(conditions.iter().map(|condition| self.condition(condition)));
        let mut joins = self.joins;
        if is_list(*items) {
            let own = Vec::from_iter(self.scopes[0].used.iter().map(|name| format!("{name} AS {name}_1"))).join(", ");
            joins = format!("ARRAY JOIN arrayEnumerate({}) AS place, {own} {joins}", items.always.replace('.', "__"));
        }
        let tests = tests.join(" AND ");
        self.query.saying(format!("SELECT {columns} FROM summaries FINAL {joins} WHERE {tests} {rest}"))
    }

    /// The column as one item has it, with how many lists deep that is. `None` if there is no such column.
    fn stored(&mut self, column: Column) -> Option<(String, usize, Kind)> {
        let (stored, level) = (self.layout.get(column)?, self.scopes.len());
        let scope = &mut self.scopes[level - 1];
        if Items::holding(column) != Some(scope.items) {
            return Some((stored.name.clone(), stored.depth, stored.kind));
        }
        scope.used.insert(stored.name.clone());
        Some((format!("{}_{level}", stored.name), stored.depth - 1, stored.kind))
    }

    fn values(&mut self, column: Column) -> Option<Values> {
        let (sql, depth, kind) = self.stored(column)?;
        Some(Values { sql: if depth > 1 { format!("arrayFlatten({sql})") } else { sql }, is_many: depth > 0, kind })
    }

    fn condition(&mut self, condition: &Condition) -> String {
        self.test(condition).map_or("0".into(), |test| format!("({test})"))
    }

    /// `None` if nothing can pass.
    fn test(&mut self, condition: &Condition) -> Option<String> {
        Some(match condition {
            Condition::Not(inner) => format!("NOT ifNull({}, 0)", self.condition(inner)),
            Condition::Any(all) => self.any(all)?,
            Condition::All(all) => self.joined(all, " AND ").unwrap_or("1".into()),
            Condition::Has(items, inner) => self.has(*items, inner)?,
            Condition::Present(column) => self.values(column)?.any(|value| format!("isNotNull({value})")),
            Condition::Within(column, range) => self
                .values(column)?
                .whole()?
                .any(|value| format!("{value} >= {} AND {value} < {}", range.start, range.end)),
            Condition::Text(column, texts) => {
                let values = self.values(column).filter(|values| values.kind == Kind::Text && !texts.is_empty())?;
                let is_short = texts.len() <= INLINE_VALUES && texts.iter().all(|text| text.len() <= 1024);
                let set = if is_short {
                    format!("({})", Vec::from_iter(texts.iter().map(|text| self.query.text(text))).join(", "))
                } else {
                    let mut rows = Vec::new();
                    for text in texts {
                        wire::put_length(&mut rows, text.len());
                        rows.extend(text.as_bytes());
                    }
                    self.query.table("text String", "RowBinary", rows)
                };
                values.any(|value| format!("{value} IN {set}"))
            }
            Condition::IdBetween(column, least, most) => {
                let [least, most] = [least, most].map(|id| format!("toFixedString(unhex('{id}'), 16)"));
                let values = self.values(column).filter(|values| values.kind == Kind::Id)?;
                values.any(|value| format!("{value} >= {least} AND {value} <= {most}"))
            }
            Condition::Id(column, ids) => {
                let values = self.values(column).filter(|values| values.kind == Kind::Id && !ids.is_empty())?;
                let literals = ids.iter().map(|id| format!("toFixedString(unhex('{id}'), 16)"));
                let set = match ids.len() <= INLINE_VALUES {
                    true => format!("({})", Vec::from_iter(literals).join(", ")),
                    false => self.query.ids(ids.iter().copied()),
                };
                values.any(|value| format!("{value} IN {set}"))
            }
        })
    }

    fn joined(&mut self, conditions: &[Condition], by: &str) -> Option<String> {
        let tests: Vec<String> = conditions.iter().map(|condition| self.condition(condition)).collect();
        (!tests.is_empty()).then(|| tests.join(by))
    }

    fn has(&mut self, items: Items, condition: &Condition) -> Option<String> {
        self.scopes.push(Scope { items, used: BTreeSet::new() });
        self.stored(items.always);
        let (test, level) = (self.condition(condition), self.scopes.len());
        let used = Vec::from_iter(self.scopes.pop()?.used);
        if !is_list(items) {
            return (items == Items::RUNS).then_some(test);
        }
        let names = Vec::from_iter(used.iter().map(|name| format!("{name}_{level}"))).join(", ");
        Some(format!("arrayExists(({names}) -> ifNull({test}, 0), {})", used.join(", ")))
    }
}
