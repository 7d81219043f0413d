//! Objectives: where each stands, and how fast it spends its error budget.

use maud::{Markup, html};
use runfacts_service::{Result, Service};
use runfacts_wording::alerts::{cohort, metric};
use runfacts_wording::{Answer, Tone, units};
use serde_json::Value;

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

const EXAMPLE: &str = r#"[alerts.objectives.refunds_succeed]
metric = "accepted_completion"
target = 0.9
where = { task_type = "refund_request" }"#;

pub fn objectives(visit: &Visit) -> Result<Page> {
    let (found, open) = (visit.get(Service::objectives)?, visit.ask(Service::alerts, [])?);
    let body = html! {
        @if found.items("objectives").is_empty() {
            .card {
                (ui::empty(
                    Icon::Target,
                    "No objective is set",
                    "Give one in the config, and it is watched from then on.",
                ))
                .padded { (ui::code(EXAMPLE)) }
            }
        }
        @for objective in found.items("objectives") {
            @let alert =
                open.items("alerts").iter()
                    .find(|alert| alert["rule"] == objective["name"] && alert["cohort"] == objective["cohort"]);
            (card(objective, alert))
        }
    };
    let lead = "Over the last 30 days. A burn rate of 1 spends the error budget in exactly that time.";
    Ok(Page::new("Objectives", body).lead(html! { (lead) }))
}

fn card(objective: &Value, alert: Option<&Value>) -> Markup {
    let show = |field| objective.number(field).map_or("–".into(), |value| metric(objective, value));
    let left = objective.number("budget_left");
    let standing = match left {
        None => Tone::Faint.says("no runs"),
        Some(..0.0) => Tone::Bad.says("missed"),
        Some(_) => Tone::Good.says("met"),
    };
    let body = html! {
        dl.stats {
            (ui::stat(&ui::title(&objective.text("metric")), show("value"),
                format!("against {}, from a sample of {}", show("target"), units::count(objective.count("sample")))))
            (ui::stat("Error budget left", left.map_or("–".into(), |left| format!("{:.0}%", 100.0 * left)),
                ui::meter(left.unwrap_or_default(), standing.tone)))
            @for (window, name) in [("1h", "hour"), ("6h", "6 hours"), ("3d", "3 days")] {
                @let rate = match objective["burn_rates"].number(window) {
                    Some(rate @ 1.0..) => ui::marked(&Tone::Warning.says(format!("{rate:.1}"))),
                    rate => html! { (rate.map_or("–".into(), |rate| format!("{rate:.1}"))) },
                };
                (ui::stat("Burn rate", rate, format!("in the last {name}")))
            }
        }
    };
    let aside = html! {
        (cohort(objective))
        @if let Some(alert) = alert {
            a href=(address::of("/alerts", &alert.text("id"))) { "Its alert is " (alert.text("state")) }
        }
        (ui::badge(&standing))
    };
    ui::card(&objective.text("name"), aside, body)
}
