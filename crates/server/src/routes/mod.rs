//! The route table. The router, the OpenAPI document and the test of every role all come from it, so no route can
//! exist without a rule.
//!
//! ```text
//! get("/runs", Read, "List runs, newest first").filters(Items::RUNS).paged().by_query(Service::runs)
//! ```
//!
//! | File | Job |
//! |---|---|
//! | `route` | A route's method, path, rule and summary |
//! | `parameter` | Its query string |
//! | `operation` | What it runs, and the types of its request and reply |
//! | `call` | The parts of a request, and replies in JSON |
//! | `openapi` | The table as a document |

pub mod call;
mod openapi;
mod operation;
mod parameter;
mod route;

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use runfacts_service::{Error, Service};

use self::call::{Call, Failure};
pub use self::operation::{Answer, Lent, read, read_up_to};
pub use self::route::{Declared, Door, Route, Rule, get, outside, page, post};
use crate::browser::origin;
use crate::{api as json_api, guard, otlp, pages};

/// Every route of the server, under the headings of the API's description.
fn sections() -> Vec<(&'static str, Vec<Route>)> {
    vec![
        ("OTLP", otlp::routes()),
        ("Events", json_api::events::routes()),
        ("Runs", json_api::runs::routes()),
        ("Investigating", json_api::investigate::routes()),
        ("Actions", json_api::actions::routes()),
        ("Questions", json_api::questions::routes()),
        ("Comparing", json_api::compare::routes()),
        ("SQL and export", json_api::tables::routes()),
        ("Alerts", json_api::alerts::routes()),
        ("Evidence", json_api::evidence::routes()),
        ("Access", json_api::access::routes()),
        ("Content", json_api::content::routes()),
        ("Uses", json_api::uses::routes()),
        ("Lifecycle", json_api::lifecycle::routes()),
        ("Health", json_api::health::routes()),
        ("Pages", pages::routes()),
        ("MCP", crate::mcp::http::routes()),
        ("Signing in", crate::browser::sign_in::routes()),
        ("Description", openapi::routes()),
    ]
}

pub fn table() -> Vec<Route> {
    sections().into_iter().flat_map(|(_, routes)| routes).collect()
}

pub(crate) fn router(service: &Arc<Service>) -> Router<Arc<Service>> {
    let add = |router: Router<_>, Route { declared, handler }| {
        let Declared { path, rule, door, refuse, opens_from_links, .. } = declared;
        if rule == Rule::Public || door == Door::Intake {
            return router.route(&path, handler);
        }
        let service = service.clone();
        // It runs before the handler, and so before any of the body is read.
        let gate = middleware::from_fn(move |request: Request, next: Next| {
            let (mut head, body) = request.into_parts();
            let admitted = guard::caller(&service, &head).and_then(|caller| rule.check(&caller).map(|()| caller));
            let needs_click = !opens_from_links && head.method.is_safe() && origin::is_foreign_link(&service, &head);
            async move {
                match admitted {
                    Ok(_) if needs_click => pages::confirmation(&head.uri),
                    Ok(caller) => {
                        head.extensions.insert(caller);
                        next.run(Request::from_parts(head, body)).await
                    }
                    Err(error) => refuse(error, &head),
                }
            }
        });
        router.route(&path, handler.route_layer(gate))
    };
    table().into_iter().fold(Router::new(), add).fallback(not_found).method_not_allowed_fallback(wrong_method)
}

/// An exporter that was given the bare address posts to `/`.
const WHERE_THINGS_ARE: &str = "OTLP goes to /v1/traces, /v1/logs and /v1/metrics; the API is under /api/v1";

async fn not_found(_: Call, headers: HeaderMap) -> Response {
    if origin::wants_page(&headers) {
        return pages::refusal(&Error::NotFound("there is no such page".into()));
    }
    let error = Error::NotFound(format!("there is no such route. {WHERE_THINGS_ARE}"));
    otlp::misdirected(&headers).unwrap_or_else(|| Failure(error).into_response())
}

async fn wrong_method(headers: HeaderMap) -> Response {
    let message = format!("this route does not take that method. {WHERE_THINGS_ARE}");
    let for_others =
        || (StatusCode::METHOD_NOT_ALLOWED, call::error_object("method_not_allowed", &message)).into_response();
    otlp::misdirected(&headers).unwrap_or_else(for_others)
}
