//! Erasure: the dry run, its confirmation, the progress and the report. The subject is never in an address.

use axum::http::request::Parts;
use axum::response::Response;
use maud::{Markup, html};
use runfacts_service::lifecycle::NewErasure;
use runfacts_service::{Result, Service};
use runfacts_wording::lifecycle::counts;
use runfacts_wording::{Answer, Phrase, Tone};
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::{self, Page};
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::{Visit, json};

const HERE: &str = "/settings/erasures";
const ABOUT: &str = "An erasure hides its subject at once, removes the bytes from disk, and ends in a signed report. You see what it would remove before you confirm it.";
const HELD_UNTIL: &str = "It is erased when that is released, with a report of its own.";

/// The field, its label, and what goes.
const SUBJECTS: [(&str, &str, &str); 4] = [
    (
        "person",
        "Their id as the agents send it, or their pseudonym",
        "The runs on their behalf go. Where they only approved or labelled someone else's run, just their name goes.",
    ),
    ("run", "Run id", "The run goes, with its actions, receipts, outcomes and evidence. The rest of its task stays."),
    ("task", "Task id", "All its runs go, with their actions, receipts, outcomes and evidence."),
    (
        "tenant",
        "The tenant's name",
        "All its telemetry, evidence, content, alerts and releases go. Its keys, settings and audit log stay.",
    ),
];

fn state(erasure: &Value) -> Phrase {
    match erasure["state"].as_str() {
        Some("complete") => Tone::Good.says("complete"),
        Some("hidden") => Tone::Warning.says("removing the bytes"),
        _ => Tone::Warning.says("hiding"),
    }
}

fn subject(erasure: &Value) -> String {
    match erasure.text("of").as_str() {
        "tenant" => "The whole tenant".into(),
        "late_data" => "Late data of an erased subject".into(),
        "released_hold" => "What a released hold had kept".into(),
        "restore" => "What a restore brought back".into(),
        other => format!("A {other}"),
    }
}

pub fn list(visit: &Visit) -> Result<Page> {
    let found = visit.ask(Service::erasures, visit.address.only(address::PAGING).params())?;
    let (erasures, tenant) = (found.items("erasures"), visit.get(Service::identity)?.text("tenant"));
    let rows = html! {
        @for erasure in erasures {
            @let id = erasure.text("id");
            tr {
                td.anywhere {
                    a.primary id={ "erasure-" (id) } href=(address::of(HERE, &id)) { (erasure.get_text("reference").unwrap_or("No reference".into())) }
                    span.sub { "erasure " (id) }
                }
                td { (ui::badge(&state(erasure))) }
                td { (subject(erasure)) }
                td.line {
                    (counts(&erasure["removed"]).unwrap_or("Nothing".into()))
                    @if let Some(held) = counts(&erasure["held"]) { span.sub { "Held: " (held) } }
                }
                td { (super::done(erasure, "requested", "requested_by")) }
            }
        }
    };
    let body = html! {
        #erasures.card.reflow.roomy-rows data-precision="minute" data-live[erasures.iter().any(|one| one["state"] != "complete")] {
            @if erasures.is_empty() {
                (ui::empty(Icon::Trash, "Nothing has been erased", "An admin can erase a person, a run, a task or the whole tenant."))
            } @else {
                (ui::table("Erasures", &["Erasure", "State", "Of", "Removed", "Requested"], rows))
            }
            (ui::pager(&visit.address, found["next"].as_str()))
        }
    };
    Ok(super::page(visit, "Erasure", ABOUT, html! { @for subject in SUBJECTS { (ask(subject, &tenant)) } }, body))
}

fn ask((of, label, what_goes): (&str, &str, &str), tenant: &str) -> Markup {
    let hint = if of == "tenant" { format!("This one is called {tenant}.") } else { String::new() };
    let title = format!("Erase {} {of}", if of == "tenant" { "the" } else { "a" });
    let reference =
        "The id of the request or the ticket. The report does not name its subject, so only this ties the two.";
    let body = html! {
        form.stack method="post" data-api=(HERE) {
            p.muted { (what_goes) }
            (form::field(label, &hint, super::required(of, "")))
            (form::field("Reference", reference, form::text("reference", None, "DSR-1042")))
            (form::submit("See what would be erased"))
        }
    };
    form::dialog(&format!("erase-{of}"), &title, &title, body)
}

pub fn rehearse(visit: Visit, _: &Parts, new: NewErasure) -> Result<Response> {
    let typed = json(&new);
    let would = json(visit.service.erase(&visit.caller, NewErasure { dry_run: true, ..new })?);
    let of = would.text("of");
    let what_goes = SUBJECTS.iter().find(|(field, ..)| *field == of).map_or("", |(.., what_goes)| what_goes);
    let body = html! {
        dl.facts {
            (ui::fact(&ui::title(&of), html! { b { (typed.text(&of)) } }))
            (ui::fact("Reference", would.get_text("reference").unwrap_or("None, so nothing will tie the report to its subject".into())))
        }
        @if counts(&would["removed"]).is_some() {
            .stack.tight {
                p { b { "This would be erased, with any captured content and links in alerts:" } }
                (super::figures(&would["removed"]))
                p.muted { (what_goes) }
            }
        } @else if counts(&would["held"]).is_none() {
            (ui::notice(Tone::Warning, "Nothing that is stored matches.", "Check the id, if you expected any. An erasure would still turn away late records."))
        }
        (super::held(&would, HELD_UNTIL))
        form.stack.measure method="post" data-api="/api/v1/erasures" data-then={ (HERE) "/{id}" } {
            @for name in [of.as_str(), "reference"] { input type="hidden" name=(name) value=(typed.text(name)); }
            (form::field("Type ERASE to confirm", "It cannot be undone, not even from a backup. Exports that have already left are not reached.", html! {
                input required pattern="ERASE" title="The word ERASE" autocomplete="off" spellcheck="false" data-code;
            }))
            .row { button.danger { (Icon::Trash) "Erase this " (of) } a.button href=(HERE) { "Cancel" } output {} }
        }
    };
    let body = super::answer(Tone::Bad, "Dry run: nothing has been erased yet", body);
    Ok(layout::framed(&visit, super::page(&visit, "Erasure", ABOUT, html! {}, body)))
}

pub fn show(visit: &Visit) -> Result<Page> {
    let erasure = json(visit.service.erasure(&visit.caller, &visit.id)?);
    let (id, is_complete) = (erasure.text("id"), erasure["state"] == "complete");
    let removed = html! {
        .padded.stack {
            @if counts(&erasure["removed"]).is_some() { (super::figures(&erasure["removed"])) } @else { p.muted { "Nothing." } }
            (super::held(&erasure, HELD_UNTIL))
        }
    };
    let body = html! {
        #erasure.stack data-live[!is_complete] {
            (ui::card("Progress", ui::badge(&state(&erasure)), stages(&erasure)))
            (ui::card(if is_complete { "Removed" } else { "Removed so far" }, "", removed))
            @if is_complete { (report(visit, &id)?) }
        }
    };
    let lead = html! {
        span { (subject(&erasure)) }
        @if let Some(reference) = erasure.get_text("reference") { span { "Reference " (ui::id(&reference)) } }
    };
    let page = Page::new(format!("Erasure {id}"), body).lead(lead);
    Ok(page.under("Settings", address::at("/settings")).under("Erasure", address::at(HERE)))
}

fn stages(erasure: &Value) -> Markup {
    let passed = match erasure["state"].as_str() {
        Some("complete") => 4,
        Some("hidden") => 2,
        _ => 1,
    };
    let stages = [
        ("Requested", html! { (ui::time(&erasure.text("requested"))) " by " (erasure.text("requested_by")) }),
        ("Hidden", html! { "From every list, query, export and bundle" }),
        ("Removed from disk", html! { "From the log, the files and the databases" }),
        ("Report signed", ui::time(&erasure.text("completed"))),
    ];
    html! {
        ol.padded.stages {
            @for (at, (name, detail)) in stages.iter().enumerate() {
                @let (tone, icon, word) = match at.cmp(&passed) {
                    std::cmp::Ordering::Less => (Tone::Good, Icon::Check, "Done: "),
                    std::cmp::Ordering::Equal => (Tone::Warning, Icon::Clock, "Under way: "),
                    std::cmp::Ordering::Greater => (Tone::Faint, Icon::Dash, "To come: "),
                };
                li.(ui::class(tone)) { strong { (icon) span.unseen { (word) } (name) } span.note { (detail) } }
            }
        }
    }
}

fn report(visit: &Visit, id: &str) -> Result<Markup> {
    let (key, file) = (visit.service.evidence_keys(&visit.caller)?.key, format!("erasure-{id}.json"));
    let body = html! {
        .padded.stack.wraps {
            p { "It has the times and the counts, and does not name its subject. Anyone can check it with the tenant's public key, without a server:" }
            (ui::code(&format!("runfacts erasures --verify {file} --key '{key}'")))
            .row { a.button.main href=(address::of("/api/v1/erasures", id)) download=(file) { (Icon::Download) "Download the report" } }
        }
    };
    Ok(ui::card("The signed report", "", body))
}
