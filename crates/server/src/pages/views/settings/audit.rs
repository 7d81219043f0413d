//! The audit log, and its verification.

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use runfacts_service::{Result, Service};
use runfacts_wording::{Answer, Tone, plain, units};
use serde_json::Value;

use crate::pages::address::{self, Address};
use crate::pages::layout::Page;
use crate::pages::parts::filters;
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::Visit;

const HERE: &str = "/settings/audit";
const VERIFY: &str = "/settings/audit/verify";
const ABOUT: &str = "Who changed or took what. Each entry is chained to the one before it and sealed, and holds ids, codes and counts only.";
const FILTERS: &[&str] = &["act", "by", "from", "to"];

const SUBJECTS: [(&str, &str); 20] = [
    ("", "Anything"),
    ("key", "Keys"),
    ("session", "Signing in and out"),
    ("policy", "Policy and readers"),
    ("grant", "Grants"),
    ("content", "Reads of content"),
    ("data", "Exports"),
    ("evidence", "Evidence"),
    ("run", "Labels"),
    ("action", "Settled actions"),
    ("review", "Reviews"),
    ("silence", "Silences"),
    ("stop", "Stop requests"),
    ("drill", "Drills"),
    ("privacy", "Privacy scans and tests"),
    ("retention", "Retention"),
    ("hold", "Holds"),
    ("erasure", "Erasures"),
    ("backup", "Backups"),
    ("audit", "Trimming of this log"),
];

pub fn show(visit: &Visit) -> Result<Page> {
    let here = visit.address.without(&["cursor"]);
    let act = here.get("act");
    let exact = act.filter(|act| SUBJECTS.iter().all(|(subject, _)| subject != act)).map(|act| (act, act));
    let body = html! {
        form.row.bottom.narrowing action=(HERE) {
            (form::field("What", "", form::select("act", act, SUBJECTS.into_iter().chain(exact))))
            (form::field("By", "", form::text("by", here.get("by"), "key:3, or a person")))
            (form::field("From", "", form::text("from", here.get("from"), "7d, or a date")))
            (form::field("To", "", form::text("to", here.get("to"), "now")))
            button { "Filter" }
            @if !here.only(FILTERS).query.is_empty() { a.button href=(HERE) { "Clear" } }
        }
        (filters::or_mistake(entries(visit, &here))?)
    };
    let verify = html! { a.button href=(VERIFY) { (Icon::Seal) "Verify the log" } };
    Ok(super::page(visit, "Audit log", ABOUT, html! {}, body).tools(verify))
}

fn entries(visit: &Visit, here: &Address) -> Result<Markup> {
    let found = visit.ask(Service::audit_log, visit.address.only(&[FILTERS, address::PAGING].concat()).params())?;
    let rows = html! {
        @for entry in found.items("entries") {
            @let (act, by) = (entry.text("act"), entry.text("by"));
            tr {
                td.muted { (entry.text("number")) }
                td.muted { (ui::time(&entry.text("time"))) }
                td.nowrap { a href=(here.with("act", &act)) title="Show only these" { (ui::title(&act.replace('.', " "))) } }
                td.nowrap { a href=(here.with("by", &by)) title="Show only theirs" { code { (by) } } }
                td.line { .row.tight { (details(&entry["details"])) } }
            }
        }
    };
    Ok(html! {
        .card.reflow {
            @match found.items("entries") {
                [] if here.query.is_empty() => (ui::empty(Icon::Document, "Nothing is recorded yet", "Changes, exports and reads of content or evidence appear here.")),
                [] => (ui::empty(Icon::Document, "No entry matches", "Remove a filter.")),
                _ => (ui::table("Audit entries", &["Entry", "Time", "What", "By", "Details"], rows)),
            }
            (ui::pager(&visit.address, found["next"].as_str()))
        }
    })
}

fn details(details: &Value) -> Markup {
    let page_of = |name: &str| match name {
        "run" => Some("/runs"),
        "action" | "action_id" => Some("/actions"),
        "erasure" => Some("/settings/erasures"),
        _ => None,
    };
    html! {
        @for (name, value) in details.as_object().into_iter().flatten() {
            @let text = runfacts_wording::lifecycle::counts(value).or_else(|| plain(value).filter(|_| !is_all_zero(value)));
            @if let Some(text) = text {
                span.tag {
                    span { (name.replace('_', " ")) } " "
                    @if let Some(list) = page_of(name) { a href=(address::of(list, &text)) { (ui::shortened(&text)) } }
                    @else if value.is_string() && text.ends_with('Z') && runfacts_model::time::parse(&text).is_some() { (ui::time(&text)) }
                    @else { (text) }
                }
            }
        }
    }
}

fn is_all_zero(counts: &Value) -> bool {
    counts.as_object().is_some_and(|counts| counts.values().all(|count| *count == 0))
}

pub fn verify(visit: &Visit) -> Result<Page> {
    let typed = visit.address.get("since");
    let compare = html! {
        form.padded.stack action=(VERIFY) {
            p.muted { "Only a head that was kept elsewhere shows that the newest entries were not dropped, or an older database put back." }
            (form::field("Saved head", "The whole file, or its third line.", html! {
                textarea name="since" rows="5" required spellcheck="false" { (typed.unwrap_or_default()) }
            }))
            .row { button { "Compare" } }
        }
    };
    let since = typed.map(|typed| typed.lines().nth(2).unwrap_or(typed).trim());
    let checked = visit.ask(Service::verify_audit, [("since", since.unwrap_or_default())]);
    let verdict = filters::or_mistake(checked.map(|checked| verdict(&checked, since)))?;
    let page =
        Page::new("Verification", html! { .split { (verdict) (ui::card("Compare with a saved head", "", compare)) } });
    Ok(page.under("Settings", address::at("/settings")).under("Audit log", address::at(HERE)))
}

fn verdict(checked: &Value, since: Option<&str>) -> Markup {
    let entries = ui::fact("Entries that passed", units::count(checked.count("entries")));
    let Some(head) = checked["head"].as_str() else {
        let body = html! { p { (ui::sentence(&checked.text("problem"))) } dl.facts { (entries) } };
        return super::answer(Tone::Bad, "The audit log failed its check", body);
    };
    let compared = match since.and_then(|head| head.split(':').next()?.parse::<f64>().ok()) {
        Some(number) if number < checked.count("dropped") => format!("Entry {number} is too old to compare"),
        Some(number) => format!("The log continues it, from entry {number}"),
        None => "None was given".into(),
    };
    let file = format!("data:text/plain;charset=utf-8,{}", utf8_percent_encode(head, NON_ALPHANUMERIC));
    let body = html! {
        dl.facts { (entries) (ui::fact("Dropped by retention", checked.some("dropped", "of the oldest").unwrap_or_default())) (ui::fact("Saved head", compared)) }
        .stack.tight.wraps { p { "This is its head now, signed. Keep it off this server, to compare with next time." } (ui::code(head)) }
        .row { a.button.main href=(file) download="audit.head" { (Icon::Download) "Download the head" } }
        p.muted { (ui::prose("The server checked its own hashes and seals. `runfacts audit verify` also computes the chain again on your machine.")) }
    };
    super::answer(Tone::Good, "The audit log is intact", body)
}
