//! The pages that stand in for one that cannot be shown.

use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use runfacts_service::Error;

use super::layout::{self, Page};
use super::ui;
use super::visit::Visit;
use crate::status::Status;

pub(super) fn failed(visit: &Visit, error: &Error) -> Response {
    let (title, body) = explained(error);
    let reset = matches!(error, Error::BadRequest(_) | Error::Invalid(_)) && !visit.address.query.is_empty();
    let body = html! { (body) @if reset { a.button href=(visit.address.only(&[])) { "Start over" } } };
    Status::of(error).apply(layout::framed(visit, Page::new(title, html! { .card.padded.stack.start { (body) } })))
}

/// Turns another site's link into a click of the reader's own.
pub fn confirmation(uri: &Uri) -> Response {
    let target = uri.path_and_query().map_or("/", |target| target.as_str());
    let body = html! {
        p { "A link from outside runfacts leads here. Following it may download data, or be audited under your name." }
        p { code { (target) } }
        .row { a.button.main href=(target) { "Continue" } a.button href="/" { "Overview" } }
    };
    (StatusCode::FORBIDDEN, layout::bare("Follow this link?", body)).into_response()
}

/// For a caller who may see no navigation either.
pub fn refusal(error: &Error) -> Response {
    let (title, body) = explained(error);
    let body = html! {
        (body)
        .row {
            a.button href="/" { "Overview" }
            @if matches!(error, Error::Forbidden(_)) { a.button href="/sign-in" { "Sign in with another key" } }
        }
    };
    Status::of(error).apply(layout::bare(title, body).into_response())
}

fn explained(error: &Error) -> (&'static str, Markup) {
    let title = match error {
        Error::NotFound(_) => "Not found",
        Error::Forbidden(_) | Error::Unauthenticated(_) => "Not allowed",
        Error::Unavailable(_) => "Try again shortly",
        Error::Internal(_) | Error::Setup(_) => {
            tracing::error!("{error}");
            "Something went wrong"
        }
        _ => "That cannot be shown",
    };
    (title, html! { p { (ui::sentence(&error.to_string())) } })
}
