//! What people conclude about runs: which are evaluation cases, and their labels.

mod labels;
mod queue;

use maud::{Markup, html};
use runfacts_service::access::Permission::Read;

use crate::pages::address::{self, Address};
use crate::pages::layout::Page;
use crate::pages::parts::filters;
use crate::pages::ui;
use crate::pages::visit::reply;
use crate::routes::Route;

pub fn routes() -> Vec<Route> {
    vec![
        filters::page("/review", "The queue of evaluation cases", queue::show),
        reply("/review/export", Read, "Every accepted case, as JSON lines. Each download is audited", queue::export)
            .audited(),
        filters::page("/review/labels", "The runs that people have labelled", labels::show),
    ]
}

/// `filters` are carried from one state of the queue to another.
fn page(tab: &str, filters: &Address, body: Markup) -> Page {
    let queue = filters.moved("/review");
    let tabs = [
        ("Pending", queue.clone()),
        ("Accepted", queue.with("state", "accepted")),
        ("Rejected", queue.with("state", "rejected")),
        ("Labels", address::at("/review/labels")),
    ];
    Page::new("Review", html! { (ui::tabs(tab, tabs)) (body) })
}
