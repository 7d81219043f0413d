//! The purposes for which data may leave.

use maud::{Markup, html};
use runfacts_service::access::Permission::Administer;
use runfacts_service::uses::{EVALUATION, OPERATIONS};
use runfacts_service::{Result, Service};
use runfacts_wording::{Answer, Tone};
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::ui::{self, form};
use crate::pages::visit::Visit;

const ABOUT: &str = "What was collected to operate an agent is not evaluation or training data until you say so. Every export names a purpose, which must be allowed here. Captured content leaves for none.";

pub fn show(visit: &Visit) -> Result<Page> {
    let found = visit.get(Service::uses)?;
    let rows = html! { @for rule in found.items("uses") { (row(visit, rule)) } };
    let table = ui::table("Purposes", &["Purpose", "Policy", "Account tiers", "Set", "[Changes]"], rows);
    let name = form::field("Purpose", "One word.", super::required("purpose", "research"));
    let new = form::api("/uses/{purpose}", "Allow", html! { (name) (allowing(None)) });
    let tools = form::dialog("new-purpose", "Allow another purpose", "Allow another purpose", new);
    Ok(super::page(visit, "Uses", ABOUT, tools, html! { .card.reflow.roomy-rows data-precision="minute" { (table) } }))
}

fn covers(purpose: &str) -> &'static str {
    match purpose {
        OPERATIONS => "SQL, and exports made to run and mend the agent",
        EVALUATION => "The review queue, and exports made to test the agent",
        "training" => "Exports made to train a model",
        _ => "Exports that name this purpose",
    }
}

fn allowing(tiers: Option<&str>) -> Markup {
    let hint = "Values of account_tier, with commas between them. (none) stands for runs that have no tier.";
    html! {
        input type="hidden" name="allowed" value="true" data-json;
        (form::field("Only for these account tiers", hint, html! {
            input name="tiers" value=[tiers] placeholder="All tiers" autocomplete="off" spellcheck="false" data-list;
        }))
    }
}

fn row(visit: &Visit, rule: &Value) -> Markup {
    let (purpose, is_allowed) = (rule.text("purpose"), rule.is("allowed"));
    let to = address::of("/uses", &purpose);
    let allow = form::api(&to, "Allow", allowing(rule.get_text("tiers").as_deref()));
    let forbid = html! {
        input type="hidden" name="allowed" value="false" data-json;
        p { (covers(&purpose)) " will be refused, until it is allowed again." }
    };
    html! {
        tr {
            td.line { b { (purpose) } span.sub { (covers(&purpose)) } }
            td { (ui::badge(&if is_allowed { Tone::Good.says("allowed") } else { Tone::Faint.says("forbidden") })) }
            td { @if is_allowed { span.anywhere { (rule.get_text("tiers").unwrap_or("All tiers".into())) } } }
            td { @if rule["set_at"].is_null() { span.muted { "By default" } } @else { (super::done(rule, "set_at", "set_by")) } }
            td { .acts { @if visit.may(Administer) {
                (form::dialog(&format!("allow-{purpose}"), if is_allowed { "Tiers" } else { "Allow" }, &format!("Allow {purpose}"), allow))
                @if is_allowed { (super::confirmed(&format!("forbid-{purpose}"), "Forbid", &format!("Forbid {purpose}"), &to, forbid)) }
            } } }
        }
    }
}
