//! Grants of content capture, and who may read what they capture.

use maud::{Markup, html};
use runfacts_model::content::ContentField;
use runfacts_service::access::Permission::{self, Administer, Evidence};
use runfacts_service::{Result, Service};
use runfacts_wording::{Answer, Tone, listed, units};
use serde_json::Value;

use super::required;
use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::requests::LENGTHS;
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::Visit;

const ABOUT: &str = "No prompt, answer, argument or result is kept, unless a grant captures named fields of one workflow for a short time. When it ends, everything that it captured is destroyed.";

const SAMPLES: [(&str, &str); 4] =
    [("1", "Every run"), ("0.5", "50% of runs"), ("0.1", "10% of runs"), ("0.01", "1% of runs")];

pub fn show(visit: &Visit) -> Result<Page> {
    let found = visit.get(Service::grants)?;
    let titles = ["Grant", "State", "Workflow", "Fields", "Captured", "Granted", "Until", "[Revoke]"];
    let grants = match found.items("grants") {
        [] => ui::empty(Icon::Shield, "No content is being captured", "No grant has been made in this tenant."),
        grants => ui::table("Grants", &titles, html! { @for grant in grants { (row(visit, grant)) } }),
    };
    let body = html! {
        .stack.reflow.roomy-rows data-precision="minute" {
            (ui::card("Grants", "", grants))
            @if visit.may(Evidence) {
                (readers(visit)?)
            } @else if visit.service.may_read_content(&visit.caller)? {
                (ui::notice(Tone::Plain, "You may read captured content.", "Open it from a run's page. Each read is audited."))
            } @else {
                (ui::notice(Tone::Plain, "You may not read captured content.", html! { "An admin can name you, " code { (visit.caller.who()) } ", as a reader." }))
            }
        }
    };
    Ok(super::page(visit, "Content", ABOUT, new_grant(), body))
}

fn row(visit: &Visit, grant: &Value) -> Markup {
    let (id, is_live) = (grant.text("id"), grant["state"] == "live");
    let values = units::plural(grant.count("captured"), "value");
    let missed = listed([grant.some("dropped", "dropped"), grant.some("undecided", "came before the run was named")]);
    let sample = Some(grant.count("sample")).filter(|share| *share < 1.0);
    let consequences = html! { p { "Capture stops, and all that it has captured is destroyed at once, even under a legal hold. This cannot be undone." } };
    html! {
        tr.ended[!is_live] {
            td.anywhere { b { (grant.text("purpose")) } span.sub { "grant " (id) } }
            td { (ui::badge(&if is_live { Tone::Warning.says("capturing") } else { Tone::Faint.says(grant.text("state")) })) }
            td.line { .row.tight {
                @for term in ["task_type", "agent", "service", "environment"] {
                    @if let Some(value) = grant.get_text(term) { (ui::tag(&term.replace('_', " "), &value)) }
                }
                @if let Some(share) = sample { (ui::tag("sample", &units::percent(share, 1.0))) }
            } }
            td.line data-name="Fields" { (grant.text("fields").replace('_', " ")) }
            td.line data-name="Captured" { span.nowrap { (values) } span.sub { (missed) } }
            td data-name="Granted" { (super::done(grant, "granted_at", "granted_by")) }
            td data-name="Until" { (super::done(grant, if grant["state"] == "revoked" { "key_destroyed_at" } else { "expires_at" }, "revoked_by")) }
            td { .acts { @if is_live && visit.may(Administer) {
                (super::confirmed(&format!("revoke-{id}"), "Revoke", &format!("Revoke grant {id}"), address::of("/content/grants", &id).below("revoke"), consequences))
            } } }
        }
    }
}

fn new_grant() -> Markup {
    let fields = html! {
        fieldset {
            legend { "Fields to capture" }
            .row { @for field in ContentField::ALL {
                label.choice title=(field.about()) { input type="checkbox" name="fields" value=(field.as_str()) data-list; (ui::title(field.as_str())) }
            } }
        }
        .stack.tight {
            .thirds {
                (form::field("Task type", "", form::text("task_type", None, "Any")))
                (form::field("Agent", "", form::text("agent", None, "Any")))
                (form::field("Service", "", form::text("service", None, "Any")))
            }
            small.muted { "Name the workflow by at least one. With only a framework's instrumentation, use the service." }
        }
        .halves {
            (form::field("Environment", "(none) is for senders that name none.", required("environment", "production")))
            (form::field("Purpose", "A ticket's id is best.", required("purpose", "INC-4211")))
            (form::field("Sample", "", html! { select name="sample" data-json { @for (share, name) in SAMPLES { option value=(share) { (name) } } } }))
            (form::field("For", "", form::select("expires", Some("4h"), LENGTHS)))
        }
        (ui::notice(Tone::Warning, "Treat it as personal data.", "Scrubbing removes secrets, e-mail addresses and card numbers, and not names or postal addresses."))
    };
    html! {
        button.main type="button" popovertarget="new-grant" { (Icon::Document) "New grant" }
        (form::popover("new-grant", "Capture content", form::api("/content/grants", "Start capturing", fields)))
    }
}

fn readers(visit: &Visit) -> Result<Markup> {
    let (found, is_admin, me) = (visit.get(Service::content_readers)?, visit.may(Administer), visit.caller.who());
    let keys = if is_admin { visit.get(Service::keys)? } else { Value::Null };
    let (readers, keys) = (found.items("readers"), keys.items("keys"));
    let who = |key: &Value| format!("key:{}", key.text("id"));
    let is_reader = |who: &str| readers.iter().any(|reader| reader["reader"] == who);
    let rows = html! {
        @for reader in readers {
            @let name = reader.text("reader");
            tr {
                td.line.anywhere {
                    code { (name) }
                    @if let Some(key) = keys.iter().find(|key| who(key) == name) {
                        " " span.muted { (listed([key.get_text("name"), key.get_text("state").filter(|state| state != "active")])) }
                    }
                    @if me == name.as_str() { " " span.count { "You" } }
                }
                td data-name="Added" { (super::done(reader, "added_at", "added_by")) }
                td { .acts { @if is_admin {
                    form method="post" data-api="/api/v1/content/readers/remove" {
                        input type="hidden" name="person" value=(name);
                        output {} button { "Remove" }
                    }
                } } }
            }
        }
    };
    let may_read = |key: &&Value| Permission::Read.roles().iter().any(|role| key["role"] == role.as_str());
    let offered = keys.iter().filter(may_read).filter(|key| key["state"] == "active" && !is_reader(&who(key)));
    let offered = Vec::from_iter(offered);
    let by_key = form::field(
        "Key",
        "A rotated key is a new key, and must be named again.",
        html! {
            select name="key" data-json { @for key in &offered {
                option value=(key.text("id")) { (listed([Some(who(key)), key.get_text("name"), key.get_text("role")])) }
            } }
        },
    );
    let by_person = form::field(
        "Person",
        "As the identity provider names them. Only a pseudonym is stored.",
        required("person", "jane@example.com"),
    );
    let tools = html! {
        @if is_admin { .acts {
            @if !is_reader(&me) {
                form method="post" data-api="/api/v1/content/readers" { input type="hidden" name="me" value="true" data-json; output {} button { "Add me" } }
            }
            @if !offered.is_empty() { (form::dialog("reader-key", "Add a key", "Let a key read content", form::api("/content/readers", "Add", by_key))) }
            @if visit.service.has_identity_provider() {
                (form::dialog("reader-person", "Add a person", "Let a person read content", form::api("/content/readers", "Add", by_person)))
            }
        } }
    };
    let body = match readers {
        [] => ui::empty(
            Icon::Lock,
            "Nobody may read content",
            "No role may by itself, not even an admin. Each reader is named here, and each read is audited.",
        ),
        _ => ui::table("Readers", &["Reader", "Added", "[Remove]"], rows),
    };
    Ok(ui::card("Who may read it", tools, body))
}
