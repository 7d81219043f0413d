//! A record's fields as JSON.

use runfacts_model::units::Time;
use runfacts_model::{Class, Field, Record, Value};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

/// A record's fields under their own names, but for those that stand beside them.
pub(super) struct Fields<'a>(pub Option<Record<'a>>, pub fn(Field) -> bool);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (field, value) in self.0.into_iter().flat_map(Record::entries).filter(|(field, _)| self.1(*field)) {
            map.serialize_entry(field.name(), &Shown(field, value))?;
        }
        map.end()
    }
}

impl schemars::JsonSchema for Fields<'_> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Fields".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "object",
            "description": "Each field of the registry that the record has, under its own name.",
            "additionalProperties": {"type": ["string", "number", "boolean", "array", "object", "null"]},
        })
    }
}

/// A value as JSON has it: a time as text, a list as an array.
pub(crate) struct Shown<'a>(pub Field, pub Value<'a>);

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.0.class(), self.1) {
            (Class::Time, Value::Int(time)) => Time(time).serialize(serializer),
            (Class::Labels, Value::Text(list)) => {
                serializer.collect_seq(list.split(',').filter(|item| !item.is_empty()))
            }
            (Class::Attributes, Value::Text(json)) => {
                serde_json::from_str::<serde_json::Value>(json).ok().serialize(serializer)
            }
            (_, value) => value.serialize(serializer),
        }
    }
}
