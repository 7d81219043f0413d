//! Settings: one tab for each part that the caller's role may see, and its buttons only for an admin.

mod audit;
mod content;
mod erasure;
mod holds;
mod keys;
mod retention;
mod uses;

use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, Render, html};
use runfacts_service::Result;
use runfacts_service::access::Permission::{self, Administer, Evidence, Read};
use runfacts_wording::lifecycle::{counted, counts};
use runfacts_wording::{Answer, Tone};
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::{self, Visit, posted, reply};
use crate::routes::Route;

const PARTS: [(&str, &str, Permission); 7] = [
    ("Keys", "/settings/keys", Administer),
    ("Content", "/settings/content", Read),
    ("Uses", "/settings/uses", Read),
    ("Retention", "/settings/retention", Evidence),
    ("Holds", "/settings/holds", Evidence),
    ("Erasure", "/settings/erasures", Evidence),
    ("Audit log", "/settings/audit", Evidence),
];

pub fn routes() -> Vec<Route> {
    vec![
        reply("/settings", Read, "The first part of the settings that the role may see", first),
        visit::page("/settings/keys", Administer, "Keys", keys::show),
        posted("/settings/keys", "Make a key, and show it once", keys::create),
        posted("/settings/keys/{id}/rotate", "Rotate a key, and show the new one once", keys::rotate),
        visit::page("/settings/content", Read, "Grants of content capture, and readers", content::show),
        visit::page("/settings/uses", Read, "The purposes for which data may leave", uses::show),
        visit::page("/settings/retention", Evidence, "How long data is kept", retention::show),
        posted("/settings/retention", "The dry run of a change of retention", retention::rehearse),
        visit::page("/settings/holds", Evidence, "Legal holds", holds::show),
        visit::page("/settings/erasures", Evidence, "Erasures", erasure::list),
        posted("/settings/erasures", "The dry run of an erasure", erasure::rehearse),
        visit::page("/settings/erasures/{id}", Evidence, "An erasure's progress and report", erasure::show),
        visit::page("/settings/audit", Evidence, "The audit log", audit::show),
        visit::page("/settings/audit/verify", Evidence, "Whether the audit log is intact", audit::verify),
    ]
}

fn parts(visit: &Visit) -> impl Iterator<Item = (&'static str, address::Address)> {
    PARTS.into_iter().filter(|(.., needs)| visit.may(*needs)).map(|(name, path, _)| (name, address::at(path)))
}

fn first(visit: &Visit) -> Result<Response> {
    let to = parts(visit).next().map_or("/".into(), |(_, part)| part.path);
    Ok(Redirect::to(&to).into_response())
}

/// `about` says what the part is for, and `tools` are an admin's.
fn page(visit: &Visit, part: &str, about: &str, tools: Markup, body: Markup) -> Page {
    let is_admin = visit.may(Administer);
    let body = html! {
        (ui::tabs(part, parts(visit)))
        .heading.part { p.about { (ui::prose(about)) } .row { @if is_admin { (tools) } } }
        (body)
    };
    Page::new("Settings", body).lead(html! { @if !is_admin { "Only an admin can change these." } })
}

/// What a form was answered with. The script moves the focus to it.
fn answer(tone: Tone, title: &str, body: Markup) -> Markup {
    html! {
        section #answer.card.answer.(ui::class(tone)) tabindex="-1" aria-label=(title) {
            header { h2 { (Icon::of(tone)) (title) } }
            .padded.stack { (body) }
        }
    }
}

/// A button that first says what it will do, for what cannot be undone. `to` is under `/api/v1`.
fn confirmed(id: &str, button: &str, title: &str, to: impl Render, consequences: Markup) -> Markup {
    let body = html! {
        form.stack method="post" data-api={ "/api/v1" (to) } {
            (consequences)
            .row { button.danger { (button) } output {} }
        }
    };
    form::dialog(id, button, &format!("{title}?"), body)
}

fn required(name: &str, placeholder: &str) -> Markup {
    html! { input name=(name) placeholder=(placeholder) required autocomplete="off" spellcheck="false"; }
}

/// When something was done, with who did it beneath.
fn done(item: &Value, when: &str, by: &str) -> Markup {
    html! { (ui::time(&item.text(when))) span.sub { (item.named("by", by).unwrap_or_default()) } }
}

fn figures(counts: &Value) -> Markup {
    html! { ul.counts { @for (figure, what) in counted(counts) { li { span.value { (figure) } " " span.note { (what) } } } } }
}

/// What holds keep from retention or an erasure, if anything.
fn held(of: &Value, until: &str) -> Markup {
    let Some(kept) = counts(&of["held"]) else { return html! {} };
    let body =
        html! { (ui::capitalised(&kept)) ", by " a href="/settings/holds" { "hold " (of.text("holds")) } ". " (until) };
    ui::notice(Tone::Guarded, "Kept under a hold.", body)
}
