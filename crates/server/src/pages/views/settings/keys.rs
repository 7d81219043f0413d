//! Keys. A new one is in the reply to its form and nowhere else, so no reload or address can show it again.

use axum::http::request::Parts;
use axum::response::Response;
use maud::{Markup, html};
use runfacts_service::access::{IssuedKey, NewKey, Permission, Rotation};
use runfacts_service::{Result, Service};
use runfacts_wording::{Answer, Tone};
use serde_json::Value;

use crate::browser::cookies;
use crate::pages::address;
use crate::pages::layout::{self, Page};
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::{Visit, json};

const ABOUT: &str = "A key has one role in this tenant. Only its hash is stored, so it is shown once.";

const ROLES: [(&str, &str); 6] = [
    ("ingest", "Sends telemetry, and reads nothing"),
    ("authority", "Sends decisions, approvals and receipts, which outrank the agent's own"),
    ("viewer", "Reads runs, actions and totals"),
    ("responder", "Also labels, settles, reviews, silences and stops"),
    ("auditor", "Reads, with evidence and the audit log"),
    ("admin", "Does everything, these settings included"),
];

const LIVES: [(&str, &str); 4] = [("", "Never"), ("30d", "In 30 days"), ("90d", "In 90 days"), ("365d", "In a year")];
const OVERLAPS: [(&str, &str); 4] = [("1d", "1 day"), ("1h", "1 hour"), ("7d", "7 days"), ("0s", "No time at all")];

pub fn show(visit: &Visit) -> Result<Page> {
    listed(visit, html! {})
}

pub fn create(visit: Visit, request: &Parts, new: NewKey) -> Result<Response> {
    let issued = visit.service.create_key(&visit.caller, new)?;
    let ends_own_access = visit.caller.is_local();
    reveal(visit, request, &issued, ends_own_access)
}

pub fn rotate(visit: Visit, request: &Parts, rotation: Rotation) -> Result<Response> {
    let issued = visit.service.rotate_key(&visit.caller, &visit.id, &rotation)?;
    let ends_own_access = issued.replaces.as_ref().is_some_and(|old| is_own(&visit, &json(old)));
    reveal(visit, request, &issued, ends_own_access)
}

/// A browser whose own way in has just been ended is signed in with the new key.
fn reveal(mut visit: Visit, request: &Parts, issued: &IssuedKey, ends_own_access: bool) -> Result<Response> {
    let was_local = visit.caller.is_local();
    let signs_in = ends_own_access && Permission::Administer.roles().contains(&issued.facts.role);
    let ticket = signs_in.then(|| visit.service.sign_in_with_key(&issued.key)).transpose()?;
    if signs_in {
        visit.caller = visit.service.authenticate(Some(&issued.key))?;
    }
    let key = json(issued);
    let exporter = format!("OTEL_EXPORTER_OTLP_HEADERS=\"Authorization=Bearer%20{}\"", issued.key);
    let body = html! {
        p { "This is key " (key.text("id")) ", with the role " b { (key.text("role")) } ". Once you leave this page, nobody can show it again." }
        .row {
            .secret.wraps.grow { (ui::code(&issued.key)) }
            button.main.copying type="button" data-copy=(issued.key) { (Icon::Copy) (Icon::Check) "Copy the key" }
        }
        @if key["role"] == "ingest" { .stack.tight.wraps { p.muted { "For an OpenTelemetry exporter:" } (ui::code(&exporter)) } }
        @if let Some(ends) = key["replaces"].get_text("expires") {
            p { "Key " (key["replaces"].text("id")) " works until " (ui::time(&ends)) "." }
        }
        @if was_local { p { "Local mode has ended. Agents are refused until they send a key, so make one with the role ingest next." } }
        @if signs_in { p { "This browser is now signed in with the new key. You will need it to sign in again." } }
        .row { a.button href="/settings/keys" { "I have saved it" } }
    };
    let page = listed(&visit, super::answer(Tone::Good, "Copy the new key now", body))?;
    let reply = layout::framed(&visit, page);
    Ok(match ticket {
        Some(ticket) => cookies::SESSION.set(&visit.service, request, ticket, reply),
        None => reply,
    })
}

fn is_own(visit: &Visit, key: &Value) -> bool {
    visit.caller.who() == format!("key:{}", key.text("id")).as_str()
}

fn listed(visit: &Visit, answer: Markup) -> Result<Page> {
    let found = visit.get(Service::keys)?;
    if visit.service.is_local() {
        return Ok(super::page(visit, "Keys", ABOUT, html! {}, local_mode()));
    }
    let mut keys = Vec::from_iter(found.items("keys").iter().rev());
    keys.sort_by_key(|key| key["state"] != "active");
    let admins = keys.iter().filter(|key| key["state"] == "active" && key["role"] == "admin").count();
    let rows = html! { @for key in &keys { (row(visit, key, admins)) } };
    let titles = ["Name", "Key", "Role", "State", "Created", "Expires", "[Changes]"];
    let body = html! {
        (answer)
        .card.reflow.roomy-rows data-precision="minute" {
            @if keys.is_empty() {
                (ui::empty(Icon::Key, "This tenant has no keys", "Its agents need one with the role ingest."))
            } @else {
                (ui::table("Keys", &titles, rows))
            }
        }
    };
    Ok(super::page(visit, "Keys", ABOUT, new_key(), body))
}

fn row(visit: &Visit, key: &Value, admins: usize) -> Markup {
    let (id, is_active, is_own) = (key.text("id"), key["state"] == "active", is_own(visit, key));
    let rotation = html! {
        form.stack method="post" data-api=(address::of("/settings/keys", &id).below("rotate")) {
            p.muted { "The new key has the same role, name and length of life. If the old one may read content, name the new one as a reader too." }
            (form::field("The old key still works for", "Long enough to give everyone who uses it the new one.", form::select("overlap", None, OVERLAPS)))
            (form::submit("Rotate"))
        }
    };
    let revocation = html! {
        p { "Whatever sends or signs in with " code { (key.text("hint")) "…" } " is refused at once. This cannot be undone." }
        @if is_own { (ui::notice(Tone::Warning, "You are signed in with this key.", "Revoking it signs you out. To replace it, rotate it instead.")) }
        @if admins == 1 && key["role"] == "admin" {
            (ui::notice(Tone::Bad, "It is the last admin key.", ui::prose("Local mode does not come back. Without single sign-on, only `runfacts key create --data DIR` on the server can make another.")))
        }
    };
    html! {
        tr.ended[!is_active] {
            td.line.anywhere {
                b { (key.get_text("name").unwrap_or("Unnamed".into())) } " " span.muted.nowrap { "key:" (id) }
                @if is_own { " " span.count { "You" } }
            }
            td { code { (key.text("hint")) "…" } }
            td { (ui::title(&key.text("role"))) }
            td { (ui::badge(&if is_active { Tone::Good } else { Tone::Faint }.says(key.text("state")))) }
            td data-name="Created" { (ui::time(&key.text("created"))) }
            td data-name="Expires" { @if let Some(expires) = key.get_text("expires") { (ui::time(&expires)) } @else { span.muted { "Never" } } }
            td { .acts { @if is_active {
                (form::dialog(&format!("rotate-{id}"), "Rotate", &format!("Rotate key {id}"), rotation))
                (super::confirmed(&format!("revoke-{id}"), "Revoke", &format!("Revoke key {id}"), address::of("/keys", &id).below("revoke"), revocation))
            } } }
        }
    }
}

fn new_key() -> Markup {
    let body = html! {
        form.stack method="post" data-api="/settings/keys" {
            (form::field("Name", "What it is for.", form::text("name", None, "Support agent in production")))
            fieldset {
                legend { "Role" }
                .halves {
                    @for (role, may) in ROLES {
                        label.choice { input type="radio" name="role" value=(role) required; span { (ui::title(role)) span.sub { (may) } } }
                    }
                }
            }
            (form::field("Expires", "", form::select("expires_in", None, LIVES)))
            (form::submit("Create the key"))
        }
    };
    html! {
        button.main type="button" popovertarget="new-key" { (Icon::Key) "New key" }
        (form::popover("new-key", "New key", body))
    }
}

/// The first key is an admin's that never expires, since any other could leave nobody able to make a second.
fn local_mode() -> Markup {
    let now = html! {
        .padded.stack {
            p { "No key has been made, so the server answers only this machine, and everyone on it is an admin. The first key ends that for good:" }
            ul.bullets {
                li { b { "Agents are refused" } " until they send a key with the role ingest, which you can make next." }
                li { b { "Pages and commands ask for a key." } " This browser is signed in with the new one for you." }
                li { b { "Your data stays" } " where it is, in the tenant default." }
                li { b { "Revoking the key does not bring local mode back." } }
            }
            p.muted { (ui::prose("If you lose the key, run `runfacts key create --data DIR --tenant default --role admin` on this machine.")) }
        }
    };
    let first = html! {
        form.padded.stack method="post" data-api="/settings/keys" {
            input type="hidden" name="role" value="admin";
            (form::field("Name", "It has the role admin, and does not expire.", form::text("name", Some("First admin"), "")))
            label.choice { input type="checkbox" required; "I understand that everything needs a key from now on" }
            (form::submit("Create it and end local mode"))
        }
    };
    html! { .split { (ui::card("This server is in local mode", "", now)) (ui::card("The first key", "", first)) } }
}
