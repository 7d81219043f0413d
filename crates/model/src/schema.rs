//! What the types that write their own JSON look like in it, for the API's description.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::id::{SpanId, TraceId};
use crate::units::{Durations, Millis, Percentiles, Time, Usd};

macro_rules! described {
    ($($name:ident => $schema:expr;)+) => {$(
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                let schema: fn(&mut SchemaGenerator) -> Schema = $schema;
                schema(generator)
            }
        }
    )+};
}

described! {
    TraceId => |_| json_schema!({"type": "string", "pattern": "^[0-9a-f]{32}$"});
    SpanId => |_| json_schema!({"type": "string", "pattern": "^[0-9a-f]{16}$"});
    Time => |_| json_schema!({"type": "string", "format": "date-time"});
    Millis => |_| json_schema!({"type": "number"});
    Usd => |_| json_schema!({"type": "number"});
    Durations => SchemaGenerator::subschema_for::<Percentiles>;
}
