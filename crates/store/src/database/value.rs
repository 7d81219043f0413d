//! What goes into a statement and what comes out.

use std::borrow::Cow;

use runfacts_model::{Tenant, Text, TraceId};

use super::{Error, Result};

/// `None` is NULL, which has a type because PostgreSQL asks for one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value<'a> {
    Integer(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Blob(Option<Cow<'a, [u8]>>),
    /// For `IN (SELECT value FROM json_each(?1))`.
    Integers(Cow<'a, [i64]>),
    Texts(Cow<'a, [String]>),
    /// On PostgreSQL only.
    Blobs(Vec<&'a [u8]>),
}

pub trait ToValue {
    fn value(&self) -> Value<'_>;
}

pub trait FromValue: Sized {
    fn from_value(value: &Value<'_>) -> Option<Self>;
}

#[derive(Debug, Clone)]
pub struct Row(pub Vec<Value<'static>>);

impl Row {
    pub fn get<T: FromValue>(&self, at: usize) -> Result<T> {
        let wrong = || Error::Database(format!("column {at} does not hold a {}", std::any::type_name::<T>()));
        self.0.get(at).and_then(T::from_value).ok_or_else(wrong)
    }
}

impl Value<'_> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Integer(None) | Self::Text(None) | Self::Blob(None))
    }
}

impl ToValue for Value<'_> {
    fn value(&self) -> Value<'_> {
        self.clone()
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn value(&self) -> Value<'_> {
        T::value(self)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value<'_>) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value).map(Some) }
    }
}

/// A type and its `Option`, as parameters.
macro_rules! parameter {
    ($variant:ident: $($type:ty),+ => |$it:ident| $inner:expr) => {$(
        impl ToValue for $type {
            fn value(&self) -> Value<'_> {
                let $it = self;
                Value::$variant(Some($inner))
            }
        }

        impl ToValue for Option<$type> {
            fn value(&self) -> Value<'_> {
                Value::$variant(self.as_ref().map(|$it| $inner))
            }
        }
    )+};
}

macro_rules! column {
    ($variant:ident: $($type:ty),+ => |$it:ident| $read:expr) => {$(
        impl FromValue for $type {
            fn from_value(value: &Value<'_>) -> Option<Self> {
                let Value::$variant(Some($it)) = value else { return None };
                $read
            }
        }
    )+};
}

parameter!(Integer: i64 => |it| *it);
parameter!(Integer: bool, u8, i32, u32 => |it| i64::from(*it));
// So that `u64::MAX` can stand for no limit.
parameter!(Integer: u64, usize => |it| i64::try_from(*it).unwrap_or(i64::MAX));
parameter!(Integer: Tenant => |it| it.0.into());
parameter!(Text: &str, String, Text => |it| Cow::Borrowed(&it[..]));
parameter!(Blob: &[u8], Vec<u8>, [u8; 16], [u8; 32] => |it| Cow::Borrowed(&it[..]));
parameter!(Blob: TraceId => |it| Cow::Borrowed(&it.0[..]));

impl ToValue for Vec<i64> {
    fn value(&self) -> Value<'_> {
        Value::Integers(self.into())
    }
}

impl ToValue for Vec<String> {
    fn value(&self) -> Value<'_> {
        Value::Texts(self.into())
    }
}

column!(Integer: i64 => |it| Some(*it));
column!(Integer: u8, i32, u32, u64, usize => |it| (*it).try_into().ok());
column!(Integer: bool => |it| Some(*it != 0));
column!(Integer: Tenant => |it| (*it).try_into().ok().map(Tenant));
column!(Text: String, Text => |it| Some(it[..].into()));
column!(Blob: Vec<u8> => |it| Some(it.to_vec()));
column!(Blob: [u8; 16], [u8; 32] => |it| it[..].try_into().ok());
column!(Blob: TraceId => |it| it[..].try_into().ok().map(TraceId));
