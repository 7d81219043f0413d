//! Alternatives. A tenant's holds make thousands, and a statement and its URL have a limited size. So those of one column
//! are joined into one list, which can travel as a table.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use runfacts_model::query::{Column, Condition};

use super::{INLINE_VALUES, Translation};

#[derive(Default)]
struct Alternatives {
    ranges: BTreeMap<Column, Vec<Range<i64>>>,
    others: Vec<Condition>,
}

impl Alternatives {
    fn add(&mut self, condition: &Condition) {
        match condition {
            Condition::Any(all) => all.iter().for_each(|condition| self.add(condition)),
            Condition::Within(column, range) => self.ranges.entry(*column).or_default().push(range.clone()),
            _ if self.others.iter_mut().any(|other| widen(other, condition)) => {}
            _ => self.others.push(condition.clone()),
        }
    }
}

/// Makes `known` pass whatever `more` does, if they are of one kind.
fn widen(known: &mut Condition, more: &Condition) -> bool {
    match (known, more) {
        (Condition::Text(own, texts), Condition::Text(column, more)) if own == column => texts.extend_from_slice(more),
        (Condition::Id(own, ids), Condition::Id(column, more)) if own == column => ids.extend_from_slice(more),
        (Condition::Has(own, inner), Condition::Has(items, more)) if own == items => match &mut **inner {
            Condition::Any(all) => all.push(Condition::clone(more)),
            one => *one = Condition::Any(vec![one.clone(), Condition::clone(more)]),
        },
        _ => return false,
    }
    true
}

impl Translation<'_> {
    /// `None` if nothing can pass.
    pub(super) fn any(&mut self, conditions: &[Condition]) -> Option<String> {
        let (mut alternatives, mut tests) = (Alternatives::default(), Vec::new());
        conditions.iter().for_each(|condition| alternatives.add(condition));
        let Alternatives { ranges, mut others } = alternatives;
        for (column, ranges) in ranges {
            if ranges.len() <= INLINE_VALUES {
                others.extend(ranges.into_iter().map(|range| Condition::Within(column, range)));
            } else {
                tests.extend(self.within_any(column, &ranges));
            }
        }
        tests.extend(self.joined(&others, " OR "));
        (!tests.is_empty()).then(|| tests.join(" OR "))
    }

    /// A value is in some range if the nearest bound at or below it is.
    fn within_any(&mut self, column: Column, ranges: &[Range<i64>]) -> Option<String> {
        let values = self.values(column)?.whole()?;
        let bounds = BTreeSet::from_iter(ranges.iter().flat_map(|range| [range.start, range.end]).chain([i64::MIN]));
        let inside = bounds.iter().filter(|bound| ranges.iter().any(|range| range.contains(*bound)));
        let rows = [Vec::from_iter(inside), Vec::from_iter(&bounds)];
        let [inside, all] = rows.map(|bounds| {
            self.query.table("bound Int64", "RowBinary", bounds.iter().flat_map(|bound| bound.to_le_bytes()).collect())
        });
        Some(values.any(|value| format!("roundDown({value}, (SELECT groupArray(bound) FROM {all})) IN {inside}")))
    }
}
