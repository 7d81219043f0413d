//! What is around every page: the document, the navigation and the heading.

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use runfacts_service::Service;
use runfacts_service::access::Permission::{self, Evidence, Read};
use runfacts_wording::Answer;

use super::address::Address;
use super::assets;
use super::ui::Icon;
use super::visit::Visit;

struct Place {
    name: &'static str,
    icon: Icon,
    /// Its own path first, then those of the other pages that belong to it.
    paths: &'static [&'static str],
    needs: Permission,
    /// The time range is carried over to it.
    has_range: bool,
}

const fn place(name: &'static str, icon: Icon, paths: &'static [&'static str]) -> Place {
    Place { name, icon, paths, needs: Read, has_range: false }
}

const fn ranged(name: &'static str, icon: Icon, paths: &'static [&'static str]) -> Place {
    Place { has_range: true, ..place(name, icon, paths) }
}

const NAVIGATION: &[(&str, &[Place])] = &[
    (
        "Watch",
        &[
            ranged("Overview", Icon::Overview, &["/"]),
            ranged("Runs", Icon::Runs, &["/runs", "/tasks", "/conversations"]),
            place("Effects", Icon::Effect, &["/effects", "/actions", "/receipts"]),
            place("Alerts", Icon::Bell, &["/alerts", "/silences", "/stops"]),
            place("Objectives", Icon::Target, &["/objectives"]),
        ],
    ),
    (
        "Understand",
        &[
            ranged("Questions", Icon::Chart, &["/questions"]),
            ranged("Map", Icon::Map, &["/map"]),
            place("Compare", Icon::Compare, &["/compare"]),
            place("SQL", Icon::Database, &["/sql"]),
        ],
    ),
    (
        "Assure",
        &[
            Place { needs: Evidence, ..place("Evidence", Icon::Seal, &["/evidence"]) },
            place("Review", Icon::Tag, &["/review"]),
            ranged("Telemetry", Icon::Pulse, &["/telemetry", "/connect"]),
            place("Settings", Icon::Sliders, &["/settings"]),
        ],
    ),
];

const KEYS: &[(&[&str], &str)] = &[
    (&["j", "k"], "Next and previous row"),
    (&["Enter"], "Open the row"),
    (&["Esc"], "Close, deselect, or go up"),
    (&["Ctrl K", "/"], "Search by any id"),
    (&["f"], "Add a filter"),
    (&["a", "r"], "Accept or reject a case, in Review"),
    (&["?"], "This list"),
];

pub struct Page {
    title: String,
    body: Markup,
    parents: Vec<(String, Address)>,
    beside_title: Markup,
    lead: Markup,
    tools: Markup,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        let nothing = Markup::default;
        Self {
            title: title.into(),
            body,
            parents: Vec::new(),
            beside_title: nothing(),
            lead: nothing(),
            tools: nothing(),
        }
    }

    /// Adds a step to the trail above the title. Esc goes to the last one.
    pub fn under(mut self, name: impl Into<String>, address: Address) -> Self {
        self.parents.push((name.into(), address));
        self
    }

    pub fn beside_title(self, beside_title: Markup) -> Self {
        Self { beside_title, ..self }
    }

    /// A line beneath the title.
    pub fn lead(self, lead: Markup) -> Self {
        Self { lead, ..self }
    }

    /// Buttons and pickers, opposite the title.
    pub fn tools(self, tools: Markup) -> Self {
        Self { tools, ..self }
    }
}

pub fn framed(visit: &Visit, page: Page) -> Response {
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        .frame {
            (navigation(visit))
            header.top {
                nav.trail aria-label="Breadcrumb" {
                    @for (name, address) in &page.parents { a href=(address) { (name) } (Icon::Right) }
                    span { (page.title) }
                }
                (search(visit))
                .row.tight {
                    button.quiet #zone type="button" title="Switch between local time and UTC" { "UTC" }
                    button.quiet #theme type="button" title="Switch between light and dark" { (Icon::Theme) }
                    button.quiet.roomy type="button" popovertarget="keys" title="Keyboard shortcuts" {
                        (Icon::Keyboard)
                    }
                    @if !visit.caller.is_local() {
                        form method="post" action="/sign-out" { button.quiet { "Sign out" } }
                    }
                }
                #keys.dialog popover role="dialog" aria-label="Keyboard shortcuts" {
                    h2 { "Keyboard shortcuts" }
                    dl.facts {
                        @for (keys, what) in KEYS { dt { @for key in *keys { kbd { (key) } " " } } dd { (what) } }
                    }
                }
            }
            main #main {
                .heading {
                    div {
                        .row { h1 { (page.title) } (page.beside_title) }
                        @if !page.lead.0.is_empty() { .lead { (page.lead) } }
                    }
                    .row { (page.tools) }
                }
                (page.body)
            }
        }
    };
    document(&page.title, body).into_response()
}

/// A page with no navigation, for someone who is not signed in.
pub fn bare(title: &str, body: Markup) -> Html<String> {
    document(title, html! { main.bare { (brand()) .card.padded.stack { h1 { (title) } (body) } } })
}

fn document(title: &str, body: Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · runfacts" }
                link rel="icon" href=(assets::url("icon.svg"));
                link rel="stylesheet" href=(assets::url("pages.css"));
                script src=(assets::url("theme.js")) {}
                script type="module" src=(assets::url("main.js")) {}
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src=(assets::url("icon.svg")) alt="" width="22" height="22"; "runfacts" } }
}

fn navigation(visit: &Visit) -> Markup {
    let is_here = |path: &&str| {
        visit.address.path.strip_prefix(*path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let range = visit.address.only(&["from", "to"]);
    html! {
        nav.places aria-label="Pages" {
            (brand())
            @for (group, places) in NAVIGATION {
                p { (group) }
                @for place in places.iter().filter(|place| visit.may(place.needs)) {
                    @let address = if place.has_range { range.clone() } else { range.only(&[]) }.moved(place.paths[0]);
                    a href=(address) aria-current=[place.paths.iter().any(is_here).then_some("page")] {
                        (place.icon) (place.name)
                    }
                }
            }
            footer {
                @if visit.caller.is_local() {
                    "Local mode, with no keys"
                } @else if let Ok(me) = visit.get(Service::identity) {
                    strong { (me.text("tenant")) } br; (me.text("role")) ", " (me.text("who"))
                }
            }
        }
    }
}

fn search(visit: &Visit) -> Markup {
    html! {
        form.search role="search" action="/search" {
            (Icon::Search)
            input #search type="search" name="q" value=[visit.address.get("q")] required autocomplete="off"
                spellcheck="false" aria-label="Search by any id" placeholder="Run, task, action, transaction, person…";
            kbd { "Ctrl K" }
        }
    }
}
