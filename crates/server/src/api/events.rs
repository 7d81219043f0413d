//! Events as JSON.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::routing::MethodRouter;
use runfacts_model::event::COMMON;
use runfacts_model::{Class, EventName, Field};
use runfacts_service::access::Permission;
use runfacts_service::ingest::Payload;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;
use serde_json::{Value, json};

use crate::body::{self, Receiver};
use crate::routes::call::{Reply, to_json};
use crate::routes::{Route, post};

#[derive(Serialize, JsonSchema)]
struct Accepted {
    accepted: u64,
    /// Only where there is something to say.
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

pub fn routes() -> Vec<Route> {
    let send = post("/events", Permission::Send, "Send one event, an array, or JSON Lines; the reply follows the sync");
    vec![send.takes_shaped("application/json", events_schema).gives::<Accepted>().intake(handler())]
}

pub fn handler<R: Receiver>() -> MethodRouter<Arc<R>> {
    axum::routing::post(send::<R>)
}

async fn send<R: Receiver>(State(receiver): State<Arc<R>>, request: Request) -> Reply {
    let report = body::ingest(receiver, request, Ok(Payload::Events), &body::PLAIN).await?;
    Ok(to_json(Accepted { accepted: report.accepted, warning: report.problem }))
}

fn events_schema(_: &mut SchemaGenerator) -> Schema {
    let event = json!({"anyOf": Vec::from_iter(EventName::ALL.iter().copied().map(event_schema))});
    json_schema!({"anyOf": [event, {"type": "array", "items": event}]})
}

/// From the registry.
fn event_schema(name: EventName) -> Value {
    let mut properties = json!({
        "event_name": {"type": "string", "const": name},
        "time": {"type": "string", "format": "date-time"},
        "trace_id": {"type": "string"},
    });
    for field in COMMON.iter().chain(name.fields()) {
        let schema = match field.class() {
            Class::Count => json!({"type": "integer", "minimum": 0}),
            Class::Integer => json!({"type": "integer"}),
            Class::Number => json!({"type": "number"}),
            Class::Flag => json!({"type": "boolean"}),
            Class::Time => json!({"type": "string", "format": "date-time"}),
            Class::Word(words) => json!({"type": "string", "enum": words}),
            Class::Labels => json!({"type": ["array", "string"], "items": {"type": "string"}}),
            _ => json!({"type": "string"}),
        };
        match field.name().split_once('.') {
            Some((object, member)) => {
                properties[object]["type"] = "object".into();
                properties[object]["properties"][member] = schema;
            }
            None => properties[field.name()] = schema,
        }
    }
    let needs = |fields: &[Field]| Vec::from_iter(fields.iter().map(|field| json!({"required": [field.name()]})));
    let mut place = needs(&[&[Field::RunId], name.anchors()].concat());
    place.push(json!({"required": ["trace_id"]}));
    let needed = name.required().iter().map(|any| needs(any)).chain([place]).map(|any| json!({"anyOf": any}));
    json!({
        "title": name, "type": "object", "required": ["event_name"], "properties": properties,
        "allOf": Vec::from_iter(needed),
    })
}
