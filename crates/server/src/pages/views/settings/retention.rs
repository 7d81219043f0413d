//! How long each kind of data is kept. A change can be applied only from its dry run.

use axum::http::request::Parts;
use axum::response::Response;
use maud::{Markup, html};
use runfacts_service::access::Permission::Administer;
use runfacts_service::lifecycle::RetentionChange;
use runfacts_service::{Result, Service};
use runfacts_wording::lifecycle::counts;
use runfacts_wording::{Answer, Tone, units};
use serde_json::Value;

use crate::pages::layout::{self, Page};
use crate::pages::ui;
use crate::pages::visit::{Visit, json};

const ABOUT: &str =
    "Each period counts from the time of receipt. What is past it is removed for good, unless a hold covers it.";
const HELD_UNTIL: &str = "It expires when that is released.";

const KINDS: [(&str, &str, &str); 5] = [
    ("content", "Content", "Values that a grant captured"),
    ("spans", "Spans", "A run keeps its figures, findings and actions without them"),
    ("runs", "Runs", "With their events, actions and totals, and old alerts"),
    ("evidence", "Evidence", "Sealed packets, which are kept at least as long as runs"),
    ("audit", "Audit log", "Its oldest entries"),
];

/// A period in words: `30d` is "30 days". A year of retention has 366 of them.
fn period(kept: &Value) -> String {
    let period = kept.text("period");
    let in_words = |(suffix, size, unit): (char, u32, &str)| {
        let count: u32 = period.strip_suffix(suffix)?.parse().ok()?;
        count.is_multiple_of(size).then(|| units::plural((count / size).into(), unit))
    };
    let units = [('d', 366, "year"), ('d', 1, "day"), ('h', 1, "hour"), ('s', 1, "second")];
    units.into_iter().find_map(in_words).unwrap_or_else(|| ui::title(&period))
}

fn set_by(kept: &Value) -> &'static str {
    match kept["set_by"].as_str() {
        Some("admin") => "Set by an admin",
        Some("config") => "From the config",
        _ => "By default",
    }
}

pub fn show(visit: &Visit) -> Result<Page> {
    let (now, is_admin) = (visit.get(Service::retention)?, visit.may(Administer));
    let rows = html! {
        @for (kind, name, what) in KINDS {
            tr {
                td.line { b { (name) } span.sub { (what) } }
                td.nowrap { b { (period(&now["periods"][kind])) } span.sub { (set_by(&now["periods"][kind])) } }
                @if is_admin { td { .acts {
                    input name=(kind) aria-label={ "New period for " (name) } placeholder="No change" size="12" autocomplete="off" spellcheck="false";
                } } }
            }
        }
    };
    let titles = ["Data", "Kept for", "#Change to"];
    let last = &now["last_applied"];
    let removals = html! {
        .padded.stack {
            dl.facts {
                (ui::fact("Due now", counts(&now["expired"]).unwrap_or("Nothing".into())))
                (ui::fact("Last removed", counts(&last["removed"]).unwrap_or("Nothing so far".into())))
                (ui::fact("When", ui::time(&last.text("time"))))
            }
            (super::held(&now, HELD_UNTIL))
            p.muted { "A pass runs at start, after a change, and at least hourly." }
        }
    };
    let body = html! {
        .split {
            form.card.reflow.roomy-rows method="post" data-api="/settings/retention" {
                (ui::table("Periods", &titles[..if is_admin { 3 } else { 2 }], rows))
                @if is_admin {
                    footer.stack.tight {
                        p { (ui::prose("Write `12h`, `90d`, `7y` or `forever`, or `default` to go back to the config.")) }
                        .row { button.main { "Preview the change" } output {} }
                    }
                }
            }
            (ui::card("Removals", "", removals))
        }
    };
    Ok(super::page(visit, "Retention", ABOUT, html! {}, body))
}

pub fn rehearse(visit: Visit, _: &Parts, change: RetentionChange) -> Result<Response> {
    let (typed, now) = (json(&change), visit.get(Service::retention)?);
    let then = json(visit.service.change_retention(&visit.caller, RetentionChange { dry_run: true, ..change })?);
    let removes = counts(&then["expired"]).is_some();
    let changed = Vec::from_iter(KINDS.into_iter().filter(|(kind, ..)| now["periods"][kind] != then["periods"][kind]));
    let body = html! {
        @if changed.is_empty() { p { "That would leave every period as it is." } } @else {
            dl.facts { @for (kind, name, _) in &changed { (ui::fact(name, from_to(&now["periods"][kind], &then["periods"][kind]))) } }
            @if removes {
                .stack.tight { p { b { "This would be removed at once, and for good:" } } (super::figures(&then["expired"])) }
            } @else {
                p { "Nothing that is stored now is past these periods." }
            }
            (super::held(&then, HELD_UNTIL))
        }
        form.row method="post" data-api="/api/v1/retention" {
            @for (kind, ..) in &changed { input type="hidden" name=(kind) value=(typed.text(kind)); }
            @if !changed.is_empty() { @if removes { button.danger { "Apply and remove" } } @else { button.main { "Apply" } } }
            a.button href="/settings/retention" { "Cancel" }
            output {}
        }
    };
    let tone = if removes && !changed.is_empty() { Tone::Warning } else { Tone::Plain };
    let body = super::answer(tone, "Dry run: nothing has changed yet", body);
    Ok(layout::framed(&visit, super::page(&visit, "Retention", ABOUT, html! {}, body)))
}

fn from_to(now: &Value, then: &Value) -> Markup {
    html! { (period(now)) " → " b { (period(then)) } }
}
