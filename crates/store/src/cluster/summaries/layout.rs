//! The columns of the `summaries` table, as ClickHouse describes them. The schema is their only list.

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use runfacts_model::query::Column;

use crate::cluster::clickhouse::{Query, Shard, wire};
use crate::telemetry::Result;

/// Those that are not of the summary.
const OWN: [&str; 5] = ["slot", "version", "is_gone", "earliest", "latest"];

pub struct Layout {
    pub columns: Vec<Stored>,
    /// Those of `columns`, for a `SELECT`.
    pub names: String,
    /// All columns with their types.
    pub declaration: String,
}

pub struct Stored {
    pub name: String,
    pub path: String,
    pub kind: Kind,
    /// The lists on the way down to its values.
    pub depth: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Int,
    Fraction,
    Flag,
    Bucket,
    Text,
    Id,
}

impl Layout {
    pub fn read(shard: &Shard) -> Result<Self> {
        // Unlike `system.columns`, it fails on a replica that lacks the table, and so the next is asked.
        let describe = Query::new("DESCRIBE TABLE summaries").set("describe_compact_output", 1);
        let all = wire::rows(&shard.read(&describe)?, |row| Some((row.text()?, row.text()?)))?;
        let kinds = [
            ("FixedString", Kind::Id),
            ("String", Kind::Text),
            ("Float", Kind::Fraction),
            ("Bool", Kind::Flag),
            ("UInt16", Kind::Bucket),
        ];
        let columns = all.iter().filter(|(name, _)| !OWN.contains(&name.as_str())).map(|(name, stated)| Stored {
            name: name.to_string(),
            path: name.replace("__", "."),
            kind: kinds.iter().find(|(word, _)| stated.contains(word)).map_or(Kind::Int, |(_, kind)| *kind),
            depth: stated.matches("Array(").count(),
        });
        let columns: Vec<Stored> = columns.collect();
        Ok(Self {
            names: Vec::from_iter(columns.iter().map(|column| column.name.as_str())).join(", "),
            declaration: Vec::from_iter(all.iter().map(|(name, stated)| format!("{name} {stated}"))).join(", "),
            columns,
        })
    }

    pub fn get(&self, column: Column) -> Option<&Stored> {
        self.columns.iter().find(|stored| stored.path == column)
    }
}

impl Kind {
    /// As the embedded store has it.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Int => DataType::Int64,
            Self::Fraction => DataType::Float64,
            Self::Flag => DataType::Boolean,
            Self::Bucket => DataType::UInt16,
            Self::Text => DataType::Utf8,
            Self::Id => DataType::Binary,
        }
    }

    /// Gives an array from ClickHouse that type, inside whatever lists it has.
    pub fn restore(self, array: &ArrayRef) -> Option<ArrayRef> {
        fn wanted(found: &DataType, leaf: DataType) -> DataType {
            match found {
                DataType::List(item) => DataType::new_list(wanted(item.data_type(), leaf), true),
                _ => leaf,
            }
        }
        arrow::compute::cast(array, &wanted(array.data_type(), self.data_type())).ok()
    }
}
