//! OTLP JSON to protobuf, so that one decoder serves both.

use std::cell::Cell;
use std::fmt;

use runfacts_model::limits::NESTING;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::protobuf::{Wire, Writer};
use super::schema::{Message, Type};
use crate::{Refusal, Signal};

/// Leaves out the fields that no record is made from.
pub fn to_protobuf(signal: Signal, json: &[u8]) -> Result<Vec<u8>, Refusal> {
    rewrite(signal, json, false)
}

/// With log bodies and the other fields that hold text: for the content lane, and for canaries.
pub fn whole_to_protobuf(signal: Signal, json: &[u8]) -> Result<Vec<u8>, Refusal> {
    rewrite(signal, json, true)
}

fn rewrite(signal: Signal, json: &[u8], is_whole: bool) -> Result<Vec<u8>, Refusal> {
    let json = super::without_byte_order_mark(json);
    let mut out = Writer(Vec::with_capacity(json.len() / 2));
    if json.trim_ascii().is_empty() {
        return Ok(out.0);
    }
    let too_deep = Cell::new(false);
    let mut parser = serde_json::Deserializer::from_slice(json);
    // The parser's own limit counts brackets, and would refuse values that SDKs allow.
    parser.disable_recursion_limit();
    let request = Target {
        out: &mut out,
        number: 0,
        kind: Type::One(Message::Request(signal)),
        levels: 0,
        too_deep: &too_deep,
        is_whole,
    };
    match parser.deserialize_map(request).and_then(|()| parser.end()) {
        Ok(()) => Ok(out.0),
        Err(_) if too_deep.get() => Err(Refusal::TooDeep),
        Err(error) => Err(malformed("OTLP JSON", &error)),
    }
}

/// Says where the error is, and leaves out serde's message, which may quote the input.
pub fn malformed(format: &str, error: &serde_json::Error) -> Refusal {
    let what = match error.classify() {
        serde_json::error::Category::Eof => "it ends early",
        serde_json::error::Category::Data => "a value has the wrong type",
        _ => "the syntax is wrong",
    };
    Refusal::Malformed(format!("{format}: {what} at line {}, column {}", error.line(), error.column()))
}

/// One field to be filled from the next JSON value.
struct Target<'w> {
    out: &'w mut Writer,
    /// 0 for the request itself.
    number: u32,
    kind: Type,
    /// Arrays and maps around it, within an attribute value.
    levels: usize,
    too_deep: &'w Cell<bool>,
    is_whole: bool,
}

impl<'de> DeserializeSeed<'de> for Target<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Target<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an OTLP value")
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        match self.kind {
            // As bytes, a string may hold half a surrogate pair, which cut content often does.
            Type::Text | Type::Hex => json.deserialize_bytes(self),
            Type::One(_) => json.deserialize_map(self),
            Type::Many(_) => json.deserialize_seq(self),
            kind => {
                let text = <&RawValue>::deserialize(json)?.get().trim_matches('"');
                self.out.put(self.number, scalar(kind, text).ok_or_else(|| de::Error::custom("not a number"))?);
                Ok(())
            }
        }
    }

    fn visit_bytes<E>(self, text: &[u8]) -> Result<(), E> {
        let mut id = [0; 16];
        let bytes = match (self.kind, id.get_mut(..text.len() / 2)) {
            (Type::Text, _) => text,
            // A bad id becomes one of the wrong length, which costs only its own span.
            (_, Some(id)) => hex::decode_to_slice(text, id).map_or(&[1][..], |()| id),
            (_, None) => &[1],
        };
        self.out.put(self.number, Wire::Bytes(bytes));
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Type::Many(message) = self.kind else { return Err(de::Error::custom("not a list")) };
        while items.next_element_seed(Target { out: &mut *self.out, kind: Type::One(message), ..self })?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let Type::One(message) = self.kind else { return Err(de::Error::custom("not a message")) };
        let levels = self.levels + usize::from(matches!(message, Message::Array | Message::Map));
        if levels > NESTING {
            self.too_deep.set(true);
            return Err(de::Error::custom("too deep"));
        }
        let Self { too_deep, is_whole, .. } = self;
        let mut write = |out: &mut Writer| {
            while let Some(field) = members.next_key_seed(FieldOf(message, is_whole))? {
                match field {
                    Some((number, kind)) => {
                        members.next_value_seed(Target { out, number, kind, levels, too_deep, is_whole })?;
                    }
                    None => _ = members.next_value::<IgnoredAny>()?,
                }
            }
            Ok(())
        };
        if self.number == 0 { write(self.out) } else { self.out.nested(self.number, write) }
    }
}

/// Reads a number, a flag or an enum, quoted or not.
fn scalar(kind: Type, text: &str) -> Option<Wire<'static>> {
    let float = || text.parse::<f64>().ok();
    let whole = || text.parse::<i128>().ok().or_else(|| float().filter(|n| n.fract() == 0.0).map(|n| n as i128));
    let int = || whole().map(|int| int.clamp(i64::MIN.into(), u64::MAX.into()) as u64);
    Some(match kind {
        Type::Bool => Wire::Varint(text.parse::<bool>().ok()?.into()),
        Type::Double => Wire::Fixed64(float()?.to_bits()),
        Type::Fixed32 => Wire::Fixed32(int()? as u32),
        Type::Fixed64 => Wire::Fixed64(int()?),
        Type::Enum(names) => {
            Wire::Varint(int().or_else(|| names.iter().position(|name| *name == text).map(|at| at as u64))?)
        }
        _ => Wire::Varint(int()?),
    })
}

/// Looks a member's name up in a message, with or without its fields of text.
struct FieldOf(Message, bool);

impl<'de> DeserializeSeed<'de> for FieldOf {
    type Value = Option<(u32, Type)>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        json.deserialize_bytes(self)
    }
}

impl Visitor<'_> for FieldOf {
    type Value = Option<(u32, Type)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_bytes<E>(self, name: &[u8]) -> Result<Self::Value, E> {
        // The specification has only lowerCamelCase, but skipping `trace_id` as unknown would lose data quietly.
        let in_snake_case = |known: &str| {
            name.iter().copied().filter(|byte| *byte != b'_').eq(known.bytes().map(|byte| byte.to_ascii_lowercase()))
        };
        let fields = self.0.fields();
        let field = fields.iter().find(|field| field.0.as_bytes() == name);
        let more = if self.1 { self.0.text_fields() } else { &[] };
        let other = || fields.iter().chain(more).find(|field| field.0.as_bytes() == name || in_snake_case(field.0));
        Ok(field.or_else(other).map(|field| (field.1, field.2)))
    }
}
