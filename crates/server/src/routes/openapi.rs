//! The route table as an OpenAPI 3.1 document.

use std::sync::LazyLock;

use axum::http::header::CONTENT_TYPE;
use runfacts_model::vocabulary::Role;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::parameter::Parameter;
use super::route::Content;
use super::{Declared, Door, Route, Rule, get};

const ABOUT: &str = "What agents proposed, what policy decided, what was executed and what the provider confirmed.

A filter's values are separated by commas, and any of them matches. `(none)` stands for having no value. Each filter \
has three more forms: `name!=` for none of the values, `also.name=` to hold beside another of that name, and \
`without.name=` to leave out what passes every filter of that form. An unknown parameter is refused.";

/// Each status of a failure, its name among the document's responses, and when it is given.
const FAILURES: &[(&str, &str, &str)] = &[
    ("400", "BadRequest", "The request cannot be read, or a parameter is wrong"),
    ("401", "Unauthenticated", "There is no valid key"),
    ("403", "Forbidden", "The caller may not do this"),
    ("404", "NotFound", "It is absent, or another tenant's"),
    ("413", "TooLarge", "The request or its answer is over a limit"),
    ("415", "Unsupported", "The content type, the compression or the feature is not supported"),
    ("422", "Invalid", "A value is not acceptable"),
    ("429", "Throttled", "Too many unknown keys were tried lately"),
    ("500", "Internal", "The server failed"),
    ("503", "Unavailable", "The same request may succeed later"),
];

pub fn routes() -> Vec<Route> {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| document().to_string());
    let serve = async || ([(CONTENT_TYPE, "application/json")], DOCUMENT.as_str());
    vec![get("/openapi.json", Rule::Public, "This description").gives::<Map<String, Value>>().handler(serve)]
}

/// A type may be optional in a request and always present in a reply, so each direction has its own schemas.
struct Schemas {
    requests: SchemaGenerator,
    replies: SchemaGenerator,
}

fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|set| set.definitions_path = "/components/schemas".into());
    let mut schemas = Schemas {
        requests: settings.clone().for_deserialize().with(|set| set.inline_subschemas = true).into_generator(),
        replies: settings.for_serialize().into_generator(),
    };
    let mut paths = json!({});
    for (section, routes) in super::sections() {
        // A route with no reply to describe, such as gRPC's, is not plain HTTP.
        for Route { declared, .. } in routes.iter().filter(|route| !route.declared.reply.is_empty()) {
            if declared.door != Door::Page {
                paths[&declared.path][declared.method.as_str().to_lowercase()] =
                    operation(section, declared, &mut schemas);
            }
        }
    }

    let mut definitions = schemas.replies.take_definitions(true);
    let text = json!({"type": "string"});
    let error =
        json!({"type": "object", "required": ["code", "message"], "properties": {"code": text, "message": text}});
    definitions
        .insert("ApiError".into(), json!({"type": "object", "required": ["error"], "properties": {"error": error}}));
    let failure = |(_, name, about): &(&str, &str, &str)| {
        let content = json!({"application/json": {"schema": {"$ref": "#/components/schemas/ApiError"}}});
        ((*name).to_owned(), json!({"description": about, "content": content}))
    };
    json!({
        "openapi": "3.1.0",
        "info": {"title": "runfacts", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT},
        "paths": paths,
        "components": {
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
            "responses": Map::from_iter(FAILURES.iter().map(failure)),
            "schemas": definitions,
        },
    })
}

fn operation(section: &str, route: &Declared, schemas: &mut Schemas) -> Value {
    let in_path = route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let undeclared = in_path.filter(|name| route.parameters.iter().all(|known| known.name != *name));
    let ids =
        undeclared.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
    let declared = route.parameters.iter().map(|one| parameter(one, &route.path));
    let words = route.path.trim_start_matches("/api/v1").split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let mut operation = json!({
        "operationId": format!("{}_{}", route.method.as_str().to_lowercase(), words.join("_")),
        "tags": [section],
        "summary": route.summary,
        "description": who(route.rule),
        "security": if route.rule == Rule::Public { json!([]) } else { json!([{"key": []}]) },
        "parameters": Vec::from_iter(ids.chain(declared)),
        "responses": {"200": {"description": "Done", "content": content(&route.reply, &mut schemas.replies)}},
    });
    if !route.request.is_empty() {
        operation["requestBody"] =
            json!({"required": !route.request_is_optional, "content": content(&route.request, &mut schemas.requests)});
    }
    let is_otlp = route.door == Door::Intake && !route.path.starts_with("/api/");
    for (status, name, about) in FAILURES {
        operation["responses"][*status] = match is_otlp {
            true => json!({"description": format!("{about}. The body is a `google.rpc.Status`")}),
            false => json!({"$ref": format!("#/components/responses/{name}")}),
        };
    }
    operation
}

fn who(rule: Rule) -> String {
    let roles = match rule {
        Rule::Public => return "Needs no key.".into(),
        Rule::AnyCaller => Role::ALL,
        Rule::Needs(permission) => permission.roles(),
    };
    format!("Roles: {}.", Vec::from_iter(roles.iter().map(|role| role.as_str())).join(", "))
}

fn parameter(Parameter { name, about, schema, is_required }: &Parameter, path: &str) -> Value {
    let place = if path.contains(&format!("{{{name}}}")) { "path" } else { "query" };
    let mut parameter = json!({"name": name, "in": place, "description": about, "schema": schema});
    if *is_required || place == "path" {
        parameter["required"] = true.into();
    }
    if schema["type"] == "array" {
        parameter["explode"] = false.into();
    }
    parameter
}

fn content(contents: &[Content], generator: &mut SchemaGenerator) -> Value {
    contents.iter().map(|content| (content.media_type, json!({"schema": (content.schema)(generator)}))).collect()
}
