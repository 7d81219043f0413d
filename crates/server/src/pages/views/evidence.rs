//! Evidence: the log, and one action's packet with its origins, history and verification.

use axum::response::Response;
use maud::{Markup, html};
use runfacts_service::evidence::BundlePage;
use runfacts_service::{Error, Result, Service};
use runfacts_wording::{Answer, Tone, listed, plain, units};
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::{findings, lists};
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::{Visit, json};
use crate::routes::call::to_json;

const LIMITS: &str = "That shows it to be unchanged since it was sealed, and not that its sender told the truth.";

pub fn log(visit: &Visit) -> Result<Page> {
    let (checkpoint, keys) = (visit.get(Service::checkpoint)?, visit.get(Service::evidence_keys)?);
    let found = visit.ask(Service::actions, visit.address.only(&["cursor"]).with("consequential", "true").params())?;
    let rows = html! {
        @for action in found.items("actions") {
            @let id = action.text("action_id");
            tr {
                td.muted { (ui::time(&action.text("time"))) }
                td { a.primary href=(address::of("/evidence", &id)) { (lists::tool(action)) } }
                td.figure { (runfacts_wording::action::amount(action).unwrap_or_default()) }
                td { (lists::effect(action)) }
                td { (findings::badges(action)) }
                td { (ui::short_id(&id)) }
            }
        }
    };
    let packets = html! {
        @if found.items("actions").is_empty() {
            (ui::empty(
                Icon::Seal,
                "Nothing is sealed so far",
                "Each write, send, purchase and delete gets a packet, also if it was denied.",
            ))
        } @else {
            .reflow { (ui::table("Packets", &["Time", "Tool", "#Amount", "Effect", "Findings", "Action"], rows)) }
        }
        (ui::pager(&visit.address, found["next"].as_str()))
    };
    let head = html! {
        .padded.stack {
            dl.facts {
                (ui::fact("Entries", units::count(checkpoint.count("size"))))
                (ui::fact("Root", ui::id(&checkpoint.text("root"))))
                (ui::fact("Public key", ui::id(&keys.text("key"))))
            }
            p.muted { "Keep a checkpoint outside this server. A later audit then shows that the log has only grown." }
            .row {
                a.button href="/api/v1/evidence/checkpoint" download="checkpoint.json" { (Icon::Download) "Checkpoint" }
            }
        }
    };
    let body = html! { .split { (ui::card("Packets", "Newest first", packets)) (ui::card("The log", "", head)) } };
    Ok(Page::new("Evidence", body)
        .lead(html! { "Each consequential action is sealed in a signed log that only grows." }))
}

/// The API gives a long one in pages, each of which would pass for the whole.
pub fn of_task(visit: &Visit) -> Result<Response> {
    let page =
        |cursor: &str| visit.service.evidence(&visit.caller, [("task_id", &*visit.id), ("cursor", cursor)].into());
    let BundlePage { mut bundle, mut next } = page("")?;
    while let Some(cursor) = next {
        let more = page(&cursor)?;
        if more.bundle.checkpoint != bundle.checkpoint {
            return Err(Error::Unavailable("the key was rotated during the export; download it again".into()));
        }
        bundle.actions.extend(more.bundle.actions);
        next = more.next;
    }
    Ok(to_json(bundle))
}

pub fn packet(visit: &Visit) -> Result<Page> {
    let bundle = visit.service.action_evidence(&visit.caller, &visit.id)?;
    let key = visit.service.evidence_keys(&visit.caller)?.key;
    let download = address::of("/api/v1/actions", &visit.id).below("evidence");
    let tools =
        html! { a.button.main href=(download) download="evidence.json" { (Icon::Download) "Download the bundle" } };
    let body = match bundle.verify(&key, None) {
        Ok(verified) => verified_packet(visit, &json(verified), &key.to_string()),
        Err(failure) => ui::notice(
            Tone::Bad,
            "Verification failed, so the packet is not shown.",
            ui::sentence(&failure.to_string()),
        ),
    };
    let lead = html! { span { "Action " (ui::linked_id(&visit.id, &address::of("/actions", &visit.id))) } };
    Ok(Page::new("Evidence packet", body).under("Evidence", address::at("/evidence")).lead(lead).tools(tools))
}

fn verified_packet(visit: &Visit, verified: &Value, key: &str) -> Markup {
    let entries = verified["actions"][0].items("entries");
    let chosen = entries.iter().position(|entry| entry.get_text("index").as_deref() == visit.address.get("entry"));
    let chosen = chosen.unwrap_or(entries.len() - 1);
    let before = |at: usize| at.checked_sub(1).map(|at| &entries[at]["packet"]);
    let proof = format!(
        "Its signatures, its place among the log's {} entries and its history all hold. {LIMITS}",
        units::count(verified["checkpoint"].count("size"))
    );
    let history = html! {
        .menu {
            @for (at, entry) in entries.iter().enumerate().rev() {
                a href=(visit.address.with("entry", entry.text("index")))
                    aria-current=[(at == chosen).then_some("true")] {
                    "Entry " (entry.text("index")) ", " (ui::time(&entry.text("sealed")))
                    span.sub {
                        (before(at).map_or("The first".into(), |before| changed_parts(before, &entry["packet"])))
                    }
                }
            }
        }
    };
    let offline = html! {
        .padded.stack.tight.wraps {
            p.muted {
                "This check ran on the server, with its own key. "
                "To trust neither, verify the bundle with a key that you kept."
            }
            (ui::code(&format!("runfacts evidence verify evidence.json --key {key}")))
        }
    };
    let matching = html! {
        form.padded.stack.tight method="post" data-show="matches"
            data-api=(address::of("/api/v1/actions", &visit.id).below("evidence").below("match")) {
            (form::field(
                "The request's SHA-256",
                "Says whether it is the request that was proposed and ran.",
                html! { input name="digest" required autocomplete="off"; },
            ))
            (form::submit("Does it match?"))
        }
    };
    html! {
        (ui::notice(Tone::Good, "Verified.", proof))
        .split {
            (ui::card(
                &format!("Entry {}", entries[chosen].text("index")),
                "Each field with its origin",
                fields(&entries[chosen]["packet"], before(chosen)),
            ))
            .stack {
                (ui::card("History", "", history)) (ui::card("Verify it offline", "", offline))
                (ui::card("Match a request", "", matching))
            }
        }
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn changed_parts(before: &Value, after: &Value) -> String {
    let changed = members(after).filter(|(name, part)| before[name.as_str()] != **part);
    format!("Changed: {}", listed(changed.map(|(name, _)| name.replace('_', " "))))
}

/// A packet's leaves are `{"value", "origin"}`, at the top, in objects, or in lists of objects.
fn fields(packet: &Value, before: Option<&Value>) -> Markup {
    let section = |title: String, object: &Value, before: Option<&Value>| {
        let leaves = members(object).filter_map(|(name, leaf)| Some((name, leaf, leaf["origin"].as_str()?)));
        html! {
            tr.group { td colspan="3" { strong { (title) } } }
            @for (name, leaf, origin) in leaves {
                tr {
                    td.muted { (name) }
                    td.anywhere {
                        @match plain(&leaf["value"]) { Some(value) => code { (value) }, None => span.muted { "none" }, }
                        @if before.is_some_and(|before| before[name.as_str()] != *leaf) { " " span.count { "new" } }
                    }
                    td { span.origin.(origin) { (origin) } }
                }
            }
        }
    };
    let order = |(name, _): &(&String, &Value)| *name != "conclusion";
    let mut parts: Vec<_> = members(packet).filter(|(_, part)| part["origin"].is_null()).collect();
    parts.sort_by_key(order);
    let rows = html! {
        (section("Action".into(), packet, before))
        @for (name, part) in parts {
            @let before = before.map(|before| &before[name.as_str()]);
            @if let Some(items) = part.as_array() {
                @for (at, item) in items.iter().enumerate() {
                    (section(
                        format!("{}, {} of {}", ui::title(name), at + 1, items.len()),
                        item,
                        before.map(|before| &before[at]),
                    ))
                }
            } @else {
                (section(ui::title(name), part, before))
            }
        }
    };
    html! { .compact { (ui::table("Packet", &["Field", "Value", "Origin"], rows)) } }
}
