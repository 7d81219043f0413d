//! Signing in and out.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::header::ORIGIN;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use runfacts_model::limits::SIGN_IN_BYTES;
use runfacts_service::access::CALLBACK;
use runfacts_service::{Error, Result, Service};
use runfacts_wording::Tone;
use url::form_urlencoded;

use super::{cookies, origin};
use crate::pages::{layout, ui};
use crate::routes::{self, Route, Rule, page};
use crate::status::Status;

const SIGN_IN: &str = "/sign-in";
const WITH_PROVIDER: &str = "/sign-in/oidc";

type Shared = State<Arc<Service>>;

pub fn routes() -> Vec<Route> {
    vec![
        page(Method::GET, SIGN_IN, Rule::Public, "The form to sign in").handler(offer),
        page(Method::POST, SIGN_IN, Rule::Public, "Sign in with a key").handler(with_key),
        page(Method::GET, WITH_PROVIDER, Rule::Public, "Go to the identity provider").handler(to_provider),
        page(Method::GET, CALLBACK, Rule::Public, "Come back from the identity provider").handler(from_provider),
        page(Method::POST, "/sign-out", Rule::Public, "End the session").handler(sign_out),
        page(Method::POST, "/sign-out/oidc", Rule::Public, "Back-channel logout").handler(sign_out_by_provider),
    ]
}

/// Sends a browser that asks for a page without a session to the form, and afterwards back.
pub async fn when_needed(request: Request, next: Next) -> Response {
    let path = request.uri().path();
    let wants_page = request.method() == Method::GET
        && !path.starts_with("/api/")
        && !path.starts_with(SIGN_IN)
        && origin::wants_page(request.headers());
    let wanted = request.uri().path_and_query().filter(|_| wants_page).cloned();
    let reply = next.run(request).await;
    match wanted.filter(|_| reply.status() == StatusCode::UNAUTHORIZED) {
        Some(wanted) => Redirect::to(&then(SIGN_IN, wanted.as_str())).into_response(),
        None => reply,
    }
}

fn then(path: &str, next: &str) -> String {
    format!("{path}?next={}", String::from_iter(form_urlencoded::byte_serialize(next.as_bytes())))
}

fn field(form: &[u8], name: &str) -> String {
    form_urlencoded::parse(form).find(|(known, _)| known == name).map(|(_, value)| value.into()).unwrap_or_default()
}

/// The `next` of a form or a query, if it is a page of this server. Browsers take `//x` and `/\x` for other hosts.
fn next_page(form: &[u8]) -> String {
    let next = field(form, "next");
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_own = next.starts_with('/') && !next.starts_with("//") && !next.starts_with(SIGN_IN);
    // It must fit in a cookie.
    if is_plain && is_own && next.len() <= 2048 { next } else { "/".into() }
}

fn asked_next(request: &Parts) -> String {
    next_page(request.uri.query().unwrap_or_default().as_bytes())
}

async fn offer(State(service): Shared, request: Parts) -> Response {
    match service.is_local() {
        true => Redirect::to(&asked_next(&request)).into_response(),
        false => form(&service, &asked_next(&request), None),
    }
}

async fn with_key(State(service): Shared, request: Parts, body: Body) -> Response {
    let fields = match routes::read_up_to(body, SIGN_IN_BYTES).await {
        Ok(fields) => fields,
        Err(error) => return form(&service, "/", Some(error)),
    };
    let (key, next) = (field(&fields, "key"), next_page(&fields));
    let signed_in = async {
        // Another site could otherwise sign a browser in to a tenant of its own. A program names no origin.
        if request.headers.contains_key(ORIGIN) || request.headers.contains_key("sec-fetch-site") {
            origin::check(&service, &request)?;
        }
        let caller = service.authenticate(Some(key.trim()))?;
        let _turn = service.turn(&caller).await?;
        tokio::task::block_in_place(|| service.sign_in_with_key(&key))
    };
    match signed_in.await {
        Ok(ticket) => cookies::SESSION.set(&service, &request, ticket, Redirect::to(&next).into_response()),
        Err(error) => form(&service, &next, Some(error)),
    }
}

async fn to_provider(State(service): Shared, request: Parts) -> Response {
    let next = asked_next(&request);
    match service.clone().begin_sign_in(&next).await {
        Ok((attempt, to)) => {
            cookies::ATTEMPT.set(&service, &request, attempt, Redirect::to(to.as_str()).into_response())
        }
        Err(error) => form(&service, &next, Some(error)),
    }
}

async fn from_provider(State(service): Shared, request: Parts) -> Response {
    let attempt = cookies::ATTEMPT.read(&service, &request).unwrap_or_default();
    let signed_in = async {
        let unreadable = |_| Error::BadRequest("the identity provider's answer cannot be read".into());
        let Query(callback) = Query::try_from_uri(&request.uri).map_err(unreadable)?;
        service.clone().finish_sign_in(&attempt, callback).await
    };
    match signed_in.await {
        Ok((ticket, next)) => {
            let reply = cookies::SESSION.set(&service, &request, ticket, Redirect::to(&next).into_response());
            cookies::ATTEMPT.clear(&service, &request, reply)
        }
        Err(error) => form(&service, "/", Some(error)),
    }
}

async fn sign_out(State(service): Shared, request: Parts) -> Response {
    let end = || -> Result<()> {
        origin::check(&service, &request)?;
        cookies::SESSION.read(&service, &request).map_or(Ok(()), |token| service.sign_out(&token))
    };
    match tokio::task::block_in_place(end) {
        Ok(()) => cookies::SESSION.clear(&service, &request, Redirect::to(SIGN_IN).into_response()),
        Err(error) => form(&service, "/", Some(error)),
    }
}

/// The specification has one status for every failure.
async fn sign_out_by_provider(State(service): Shared, body: Body) -> Response {
    let end = async {
        let fields = routes::read_up_to(body, SIGN_IN_BYTES).await?;
        service.sign_out_by_provider(field(&fields, "logout_token")).await
    };
    let outcome = end.await.inspect_err(|error| tracing::warn!("a back-channel logout failed: {error}"));
    if outcome.is_ok() { StatusCode::OK } else { StatusCode::BAD_REQUEST }.into_response()
}

fn form(service: &Service, next: &str, problem: Option<Error>) -> Response {
    // The cause of a failure inside is not for someone who has not signed in.
    let told = problem.as_ref().map(|problem| match problem {
        Error::Internal(cause) => {
            tracing::error!("{cause}");
            "the server failed; its log says why".into()
        }
        other => other.to_string(),
    });
    let has_provider = service.has_identity_provider();
    let key = html! {
        input type="password" name="key" placeholder="rfk_…" autocomplete="current-password" required autofocus[!has_provider];
    };
    let content = html! {
        @if let Some(told) = told { div role="alert" { (ui::notice(Tone::Bad, "That did not work.", ui::sentence(&told))) } }
        @if has_provider { a.button.main href=(then(WITH_PROVIDER, next)) { "Continue with single sign-on" } }
        form.stack method="post" action=(SIGN_IN) {
            input type="hidden" name="next" value=(next);
            (ui::form::field("Key", "Any key that may read. An admin makes one with runfacts key create.", key))
            button.main[!has_provider] { "Sign in with this key" }
        }
    };
    let reply = layout::bare("Sign in", content).into_response();
    match problem {
        Some(problem) => Status::of(&problem).apply(reply),
        None => reply,
    }
}
