//! What a question is made of. Each amount is declared by a filter of the API, so the same text that counts the
//! items also lists them.

use runfacts_model::query::{Column, FRACTION, Items};
use serde::Serialize;

pub struct Question {
    pub name: &'static str,
    pub asks: &'static str,
    /// What a reader must know to take the figures rightly.
    pub note: &'static str,
    pub items: Items,
    /// Narrows every figure.
    pub filter: &'static str,
    /// Grouped by before anything that the caller adds.
    pub always_by: &'static [&'static str],
    /// The groupings that are answered when the caller names none. Each is one scan.
    pub by: &'static [&'static [&'static str]],
    /// The figure that puts the groups in order, greatest first. Without one, the largest group is first.
    pub ranked_by: Option<&'static str>,
    pub figures: &'static [Figure],
}

impl Question {
    pub(super) const OF_RUNS: Self = Self {
        name: "",
        asks: "",
        note: "",
        items: Items::RUNS,
        filter: "",
        always_by: &[],
        by: &[&[]],
        ranked_by: None,
        figures: &[],
    };
    pub(super) const OF_ACTIONS: Self = Self { items: Items::ACTIONS, ..Self::OF_RUNS };

    /// The API's list that holds the items behind its figures.
    pub fn list(&self) -> &'static str {
        if self.items == Items::ACTIONS { "actions" } else { "runs" }
    }
}

pub type Figure = (&'static str, Formula);

#[derive(Clone, Copy)]
pub enum Formula {
    Total(Amount),
    /// A part over its whole. The whole's filter narrows the part too.
    Share(Amount, Amount),
    /// As a share, but of what the part leaves of the whole. The part's words describe that rest.
    Lacking(Amount, Amount),
    /// One amount over another, each with its own filter.
    Per(Amount, Amount),
    /// Percentiles.
    Spread(Amount),
    /// The age of the oldest item.
    Oldest(Amount),
    /// How an earlier figure differs from that of the period before or, outside a series, of the group that appeared
    /// before this one and differs only in the last part of its key.
    Change(&'static str),
}

#[derive(Clone, Copy)]
pub struct Amount {
    pub says: &'static str,
    pub filter: &'static str,
    /// Without one, items are counted.
    pub column: Option<Column>,
    pub unit: Unit,
    /// It is of all the group's runs, whether or not they have an item in the list that the question is about.
    pub of_all_runs: bool,
    /// An item without a value has 0.
    pub is_sparse: bool,
}

pub(super) const fn count(says: &'static str, filter: &'static str) -> Amount {
    Amount { says, filter, column: None, unit: Unit::Count, of_all_runs: false, is_sparse: false }
}

pub(super) const fn values(says: &'static str, column: Column, unit: Unit) -> Amount {
    Amount { column: Some(column), unit, ..count(says, "") }
}

impl Amount {
    pub(super) const fn only(self, filter: &'static str) -> Self {
        Self { filter, ..self }
    }

    pub(super) const fn of_all_runs(self) -> Self {
        Self { of_all_runs: true, ..self }
    }

    pub(super) const fn sparse(self) -> Self {
        Self { is_sparse: true, ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Count,
    Ms,
    Usd,
    Score,
    /// From 0 to 1.
    Share,
    /// One share less another.
    ShareChange,
    /// 0.5 is half as much again.
    RelativeChange,
}

impl Unit {
    /// The stored units in one that is shown.
    pub(super) fn scale(self) -> f64 {
        match self {
            Self::Ms => 1e3,
            Self::Usd => 1e9,
            Self::Score => FRACTION,
            _ => 1.0,
        }
    }
}

/// A question as the API, the command line and the manual describe it.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Description {
    pub name: &'static str,
    pub asks: &'static str,
    pub note: Option<&'static str>,
    pub filter: Option<&'static str>,
    pub always_by: &'static [&'static str],
    pub by_default: &'static [&'static [&'static str]],
    pub ranked_by: Option<&'static str>,
    pub figures: Vec<Definition>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Definition {
    pub name: &'static str,
    /// `total`, `ratio`, `distribution` or `change`.
    pub kind: &'static str,
    pub unit: Unit,
    pub means: String,
    pub numerator: Option<&'static str>,
    pub numerator_unit: Option<Unit>,
    pub denominator: Option<&'static str>,
    pub denominator_unit: Option<Unit>,
}

impl Question {
    pub(super) fn position(&self, figure: &str) -> usize {
        self.figures.iter().position(|(name, _)| *name == figure).expect("a question names only its own figures")
    }

    pub(super) fn unit(&self, formula: Formula) -> Unit {
        match formula {
            Formula::Total(amount) | Formula::Per(amount, _) | Formula::Spread(amount) => amount.unit,
            Formula::Share(..) | Formula::Lacking(..) => Unit::Share,
            Formula::Oldest(_) => Unit::Ms,
            Formula::Change(of) if self.unit(self.figures[self.position(of)].1) == Unit::Share => Unit::ShareChange,
            Formula::Change(_) => Unit::RelativeChange,
        }
    }

    pub fn describe(&self) -> Description {
        let define = |&(name, formula): &Figure| {
            let (kind, means, parts) = match formula {
                Formula::Total(amount) => ("total", amount.says.into(), None),
                Formula::Oldest(amount) => ("total", format!("the age of the oldest of the {}", amount.says), None),
                Formula::Spread(amount) => ("distribution", amount.says.into(), None),
                Formula::Change(of) => {
                    ("change", format!("the change in {of} from the version or period before"), None)
                }
                Formula::Share(top, bottom) | Formula::Lacking(top, bottom) | Formula::Per(top, bottom) => {
                    ("ratio", format!("{} / {}", top.says, bottom.says), Some((top, bottom)))
                }
            };
            let (numerator, numerator_unit) = parts.map(|(top, _)| (top.says, top.unit)).unzip();
            let (denominator, denominator_unit) = parts.map(|(_, bottom)| (bottom.says, bottom.unit)).unzip();
            Definition {
                name,
                kind,
                unit: self.unit(formula),
                means,
                numerator,
                numerator_unit,
                denominator,
                denominator_unit,
            }
        };
        let given = |text: &'static str| Some(text).filter(|text| !text.is_empty());
        Description {
            name: self.name,
            asks: self.asks,
            note: given(self.note),
            filter: given(self.filter),
            always_by: self.always_by,
            by_default: self.by,
            ranked_by: self.ranked_by,
            figures: self.figures.iter().map(define).collect(),
        }
    }
}
