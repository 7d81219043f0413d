//! The queue of evaluation cases, and the export of those that were accepted.

use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use runfacts_model::limits::PAGE;
use runfacts_model::query::Items;
use runfacts_service::access::Permission::{Administer, Respond};
use runfacts_service::uses::EVALUATION;
use runfacts_service::{Result, Service};
use runfacts_wording::{Answer, listed};
use serde_json::Value;

use crate::api::uses::REASONS;
use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::{filters, findings, lists};
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::Visit;

pub fn show(visit: &Visit) -> Result<Page> {
    let (here, policy) = (&visit.address, visit.get(Service::uses)?);
    let (state, asked) = (here.get("state").unwrap_or("pending"), here.without(&["state", "cursor"]));
    let page = |body| {
        let lead =
            html! { "Runs worth testing against. Only those that a person accepts can leave, and only as references." };
        super::page(&ui::title(state), &asked, body).lead(lead)
    };
    let Some(rule) = policy.items("uses").iter().find(|rule| rule["purpose"] == EVALUATION && rule.is("allowed"))
    else {
        return Ok(page(not_allowed(visit)));
    };
    let any = here.without(&["reason", "cursor"]);
    let reasons = REASONS
        .iter()
        .map(|&reason| (ui::title(reason), any.with("reason", reason), here.get("reason") == Some(reason)));
    let body = html! {
        .row {
            (ui::switch("Why it is a case", [("All".into(), any.clone(), here.get("reason").is_none())].into_iter().chain(reasons)))
            .grow { (filters::bar_with_range(visit, Items::RUNS, &["state", "reason", "limit"], &[])) }
            small.muted.roomy {
                kbd { "j" } " " kbd { "k" } " move"
                @if visit.may(Respond) { ", " kbd { "a" } " accept, " kbd { "r" } " reject" }
            }
        }
        (filters::or_mistake(cases(visit, state))?)
        @if let Some(tiers) = rule.get_text("tiers") {
            p.muted { "The " a href="/settings/uses" { "policy" } " limits evaluation to the account tiers " (tiers) "." }
        }
    };
    let export = asked.without(&["limit"]).moved("/review/export");
    let name = if export.query.is_empty() { "Export accepted cases" } else { "Export accepted cases that match" };
    Ok(page(body).tools(html! { a.button href=(export) title="Each export is audited" { (Icon::Download) (name) } }))
}

fn not_allowed(visit: &Visit) -> Markup {
    html! {
        .card.empty {
            (Icon::Lock)
            strong { "This tenant has not allowed evaluation" }
            p { "What was collected to operate an agent is not evaluation data until an admin says so. The queue then fills with incidents, denials, corrections and a sample of ordinary runs." }
            @if visit.may(Administer) {
                form.row.spaced method="post" data-api=(address::of("/api/v1/uses", EVALUATION)) {
                    input type="hidden" name="allowed" value="true" data-json;
                    button.main { "Allow evaluation" }
                    a.button href="/settings/uses" { "Allow it for some tiers only" }
                    output {}
                }
            } @else {
                p { "An admin can allow it under " a href="/settings/uses" { "Uses" } ", or with " code { "runfacts uses allow evaluation" } "." }
            }
        }
    }
}

fn cases(visit: &Visit, state: &str) -> Result<Markup> {
    let found = visit.ask(Service::review_queue, visit.address.params())?;
    let (cases, next) = (found.items("cases"), found["next"].as_str());
    // A case leaves the list when it is decided, and its neighbour takes the focus.
    let neighbour = |at: usize| cases.get(at + 1).or(cases[..at].last()).map(row_id).unwrap_or_default();
    let rows = html! { @for (at, case) in cases.iter().enumerate() { (row(visit, case, &neighbour(at))) } };
    let decided = if state == "pending" { "[Decided]" } else { "Decided" };
    let why_none = match (next, state) {
        (Some(_), _) => "None among the newest runs. Look at older ones.",
        (None, "pending") => "Cases appear as runs come in. With a filter set, try removing it.",
        (None, _) => "Cases are listed here once someone has decided on them.",
    };
    Ok(html! {
        .card.reflow.roomy-rows data-precision="minute" {
            @if cases.is_empty() { (ui::empty(Icon::Check, &format!("No {state} cases"), why_none)) } @else {
                (ui::table("Cases", &["Run", "Why it is a case", "Status", "Findings and labels", decided, "[Decide]"], rows))
            }
            (ui::pager(&visit.address, next))
        }
    })
}

fn row_id(case: &Value) -> String {
    format!("case-{}", case.text("run"))
}

fn row(visit: &Visit, case: &Value, neighbour: &str) -> Markup {
    let (run, decision) = (case.text("run"), &case["decision"]);
    let (to, dialog) = (address::of("/api/v1/review", &run), format!("reject-{run}"));
    let rejection = html! {
        form.stack method="post" data-api=(to.clone().below("reject")) data-next=(neighbour) {
            (form::field("Reason code", "If you like. Free text is never stored.", form::code("reason_code", "DUPLICATE")))
            .row { button.main autofocus { "Reject" } output {} }
        }
    };
    html! {
        tr {
            td.line {
                a.primary id=(row_id(case)) href=(address::of("/runs", &run)) { (lists::goal(case)) }
                span.sub.nowrap { (listed([case.get_text("day"), case.get_text("agent_version"), run.get(..8).map(Into::into)])) }
            }
            td { (listed(case.texts("reasons").map(ui::title))) }
            td { (findings::status(case)) }
            td { .row.tight { (findings::badges(case)) (super::labels::tags(case)) } }
            td { @if !decision.is_null() {
                (ui::time(&decision.text("at"))) span.sub { (listed([decision.named("by", "by"), decision.get_text("reason_code")])) }
            } }
            td { .acts { @if visit.may(Respond) {
                @if case["state"] != "accepted" {
                    form method="post" data-api=(to.clone().below("accept")) data-next=(neighbour) {
                        output {} button aria-keyshortcuts="a" { (Icon::Check) "Accept" }
                    }
                }
                @if case["state"] != "rejected" {
                    button type="button" popovertarget=(dialog) aria-keyshortcuts="r" { (Icon::Cross) "Reject" }
                    (form::popover(&dialog, "Reject this case", rejection))
                }
            } } }
        }
    }
}

pub fn export(visit: &Visit) -> Result<Response> {
    let (mut asked, mut lines) = (visit.address.without(&["cursor"]).with("limit", PAGE.to_string()), String::new());
    loop {
        let page = visit.ask(Service::export_cases, asked.params())?;
        lines.extend(page.items("cases").iter().map(|case| format!("{case}\n")));
        match page.get_text("next") {
            Some(next) => asked = asked.with("cursor", next),
            None => break,
        }
    }
    let headers =
        [(CONTENT_TYPE, "application/x-ndjson"), (CONTENT_DISPOSITION, "attachment; filename=\"cases.jsonl\"")];
    Ok((headers, lines).into_response())
}
