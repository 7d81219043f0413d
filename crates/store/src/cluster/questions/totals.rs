//! Totals by group.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use runfacts_model::histogram::{DROPPED_BITS, Histogram};
use runfacts_model::query::{Group, GroupBy, Items, Measure, Measured, Totals};

use super::{Translation, Values};
use crate::cluster::Shared;
use crate::cluster::clickhouse::wire::{self, Reader};
use crate::cluster::summaries::Kind;
use crate::telemetry::Result;

pub fn totals(shared: &Shared, totals: &Totals) -> Result<Vec<Group>> {
    let mut translation = Translation::new(&shared.layout, totals.selection.items);
    let keys = translation.keys(&totals.group_by);
    let measures: Vec<_> = totals.measures.iter().map(|measure| translation.measure(measure, "1")).collect();
    let shown = keys.iter().map(|key| {
        key.as_ref().map_or("CAST(NULL, 'Nullable(String)')".into(), |key| format!("toNullable(toString({key}))"))
    });
    let columns = Vec::from_iter(shown.chain(["count()".into()]).chain(measures.iter().flatten().cloned())).join(", ");
    let by = Vec::from_iter(keys.iter().flatten().cloned()).join(", ");
    let rest = if by.is_empty() { by } else { format!("GROUP BY {by}") };
    let query = translation.select(&columns, &totals.selection, &rest);

    let group = |row: &mut Reader<'_>| {
        let key = keys.iter().map(|_| row.nullable_text()).collect::<Option<_>>()?;
        let items = row.u64()?;
        let pairs = totals.measures.iter().zip(&measures);
        let measured =
            pairs.map(|(measure, sql)| if sql.is_some() { read(measure, row) } else { Some(measure.empty()) });
        Some(Group { key, items, measured: measured.collect::<Option<_>>()? })
    };
    let of_shards = shared.shards.each(|shard| wire::rows(&shard.read_latest(&["summaries"], &query)?, group))?;
    let mut groups = HashMap::<_, Group>::default();
    for group in of_shards.into_iter().flatten().filter(|group| group.items > 0) {
        match groups.entry(group.key.clone()) {
            Entry::Occupied(mut known) => known.get_mut().merge(group),
            Entry::Vacant(place) => _ = place.insert(group),
        }
    }
    Ok(groups.into_values().collect())
}

impl Translation<'_> {
    /// `None` for a part that no item has.
    fn keys(&mut self, group_by: &[GroupBy]) -> Vec<Option<String>> {
        // The columns of one list are taken in pairs, and any other list multiplies them.
        let mut lists: Vec<(Option<Items>, Vec<String>)> = Vec::new();
        let mut key = |part: &GroupBy| match *part {
            GroupBy::Time(period) => {
                let time = self.values(self.scopes[0].items.time)?.sql;
                Some(format!("{time} - toInt64(positiveModulo({time}, toInt64({})))", period.max(1)))
            }
            GroupBy::Text(column) => {
                let values = self.values(column).filter(|values| values.kind == Kind::Text)?;
                if !values.is_many {
                    return Some(values.sql);
                }
                let list =
                    Items::holding(column).filter(|_| self.layout.get(column).is_some_and(|stored| stored.depth == 1));
                let at = lists.iter().position(|(known, _)| list.is_some() && *known == list).unwrap_or(lists.len());
                lists.extend((at == lists.len()).then(|| (list, Vec::new())));
                lists[at].1.push(format!("CAST({}, 'Array(Nullable(String))')", values.sql));
                Some(format!("tupleElement(member{at}, {})", lists[at].1.len()))
            }
        };
        let keys = group_by.iter().map(&mut key).collect();
        for (at, (_, arrays)) in lists.iter().enumerate() {
            // An item counts once in each of its groups, and with an empty list in the group without a key.
            self.joins += &format!(" LEFT ARRAY JOIN arrayDistinct(arrayZip({})) AS member{at}", arrays.join(", "));
        }
        keys
    }

    /// Its columns, over the items that pass `test`. `None` if its column is not of the kind that it measures.
    fn measure(&mut self, measure: &Measure, test: &str) -> Option<String> {
        Some(match measure {
            Measure::Count => format!("countIf({test})"),
            Measure::Where(condition, measure) => {
                let test = format!("{test} AND ifNull({}, 0)", self.condition(condition));
                self.measure(measure, &test)?
            }
            Measure::Sum(column) => {
                let values = self.values(column)?.whole()?.present(test);
                format!("{}, {}", values.aggregate("sum", |value| format!("toInt128({value})")), values.count())
            }
            Measure::Extremes(column) => {
                let values = self.values(column)?.whole()?.present(test);
                let [least, most] =
                    ["min", "max"].map(|end| values.aggregate(end, |value| format!("toInt64({value})")));
                format!("{}, {least}, {most}", values.count())
            }
            Measure::Histogram(column) => match self.values(column)? {
                values if values.kind == Kind::Bucket => values.present(test).tally(str::to_owned),
                values => values.whole()?.present(test).tally(|value| {
                    let float = format!("toFloat32(toFloat64(greatest({value}, 0)))");
                    format!("toUInt16(bitShiftRight(reinterpretAsUInt32({float}), {DROPPED_BITS}))")
                }),
            },
            Measure::Tally(column) => {
                let values = self.values(column).filter(|values| values.kind == Kind::Text)?;
                values.present(test).tally(|text| format!("CAST({text}, 'String')"))
            }
        })
    }
}

/// The values that are not null, of the items that pass a test.
struct Present {
    values: Values,
    test: String,
}

impl Values {
    fn present(self, test: &str) -> Present {
        let (sql, test) = match self.is_many {
            true => (format!("arrayFilter(v -> isNotNull(v), {})", self.sql), test.into()),
            false => (self.sql.clone(), format!("{test} AND isNotNull({})", self.sql)),
        };
        Present { values: Self { sql, ..self }, test }
    }
}

impl Present {
    fn each(&self, each: impl Fn(&str) -> String) -> String {
        self.values.map(|value| each(&format!("assumeNotNull({value})")))
    }

    fn aggregate(&self, function: &str, each: impl Fn(&str) -> String) -> String {
        format!("{function}{}If({}, {})", if self.values.is_many { "Array" } else { "" }, self.each(each), self.test)
    }

    fn count(&self) -> String {
        match self.values.is_many {
            true => format!("sumIf(length({}), {})", self.values.sql, self.test),
            false => format!("countIf({})", self.test),
        }
    }

    /// The distinct keys, and how often each occurs.
    fn tally(&self, key: impl Fn(&str) -> String) -> String {
        let (keys, ones) = (self.each(key), self.each(|_| "toUInt64(1)".into()));
        match self.values.is_many {
            true => format!("sumMapIf({keys}, {ones}, {})", self.test),
            false => format!("sumMapIf([{keys}], [{ones}], {})", self.test),
        }
    }
}

fn read(measure: &Measure, row: &mut Reader<'_>) -> Option<Measured> {
    Some(match measure {
        Measure::Where(_, measure) => read(measure, row)?,
        Measure::Count => row.u64().map(|count| Measured::Sum { sum: count.into(), values: count })?,
        Measure::Sum(_) => Measured::Sum { sum: i128::from_le_bytes(row.fixed()?), values: row.u64()? },
        Measure::Extremes(_) => {
            let (count, ends) = (row.u64()?, (row.i64()?, row.i64()?));
            Measured::Extremes((count > 0).then_some(ends))
        }
        Measure::Histogram(_) => {
            let (buckets, mut histogram) =
                (row.array(|row| row.fixed().map(u16::from_le_bytes))?, Histogram::default());
            buckets.into_iter().zip(row.array(Reader::u64)?).for_each(|(bucket, count)| histogram.add(bucket, count));
            Measured::Histogram(histogram)
        }
        Measure::Tally(_) => {
            Measured::Tally(row.array(Reader::text)?.into_iter().zip(row.array(Reader::u64)?).collect())
        }
    })
}
