//! Search by any id. One match leads straight to its page.

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use runfacts_service::{Result, Service};
use runfacts_wording::Answer;
use serde_json::Value;

use crate::pages::address::{self, Address};
use crate::pages::layout::{self, Page};
use crate::pages::parts::{lists, range};
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

const WHAT: &str = "Give the whole id of a run, task, conversation, action or transaction, an idempotency key, \
                    or a person's id as your application sends it. Of a run's id, the first 8 digits will do.";

pub fn show(visit: &Visit) -> Result<Response> {
    let found = match visit.address.get("q") {
        Some(id) => visit.ask(Service::search, [("q", id)])?,
        None => Value::Null,
    };
    if let [only] = found.items("matches") {
        return Ok(Redirect::to(&page_of(only).to_string()).into_response());
    }
    let body = html! {
        @if found.items("matches").is_empty() {
            .card {
                (ui::empty(
                    Icon::Search,
                    if found.is_null() { "Search by any id" } else { "Nothing has this id" },
                    WHAT,
                ))
            }
        }
        @for (at, one) in found.items("matches").iter().enumerate() { (matched(visit, at, one)) }
    };
    Ok(layout::framed(visit, Page::new("Search", body)))
}

/// Pages have the paths of the API.
fn page_of(found: &Value) -> Address {
    let path = found.text("path");
    match found.items("actions") {
        [only] => address::of("/actions", &only.text("action_id")),
        _ if path.contains('?') && found.items("receipts").is_empty() => range::listing(&path),
        _ => address::at(path.trim_start_matches("/api/v1")),
    }
}

fn matched(visit: &Visit, at: usize, found: &Value) -> Markup {
    let name = format!("Match {}", at + 1);
    let body = match (found.items("runs"), found.items("actions")) {
        ([], []) => lists::receipts(visit, &name, found.items("receipts")),
        ([], actions) => lists::actions(visit, &name, actions),
        (runs, _) => lists::runs(&name, runs),
    };
    let open = html! { a href=(page_of(found)) { @if found.is("more") { "See them all" } @else { "Open" } } };
    ui::card(&format!("{} {}", ui::title(&found.text("kind")), found.text("id")), open, body)
}
