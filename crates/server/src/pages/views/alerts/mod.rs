//! Alerts and their rules, silences, stop requests and objectives.

mod alert;
mod objectives;
mod requests;

use maud::{Markup, html};
use runfacts_service::{Result, Service};
use runfacts_wording::alerts::{cohort, state};
use runfacts_wording::{Answer, Tone, listed};
use serde_json::Value;

pub use self::alert::alert;
pub use self::objectives::objectives;
pub use self::requests::{silences, stops};
use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

const TABS: [(&str, &str); 5] = [
    ("Open", "/alerts"),
    ("Resolved", "/alerts?state=resolved"),
    ("Rules", "/alerts/rules"),
    ("Silences", "/silences"),
    ("Stop requests", "/stops"),
];

fn page(tab: &str, body: Markup) -> Page {
    Page::new("Alerts", html! { (ui::tabs(tab, TABS.map(|(name, path)| (name, address::at(path))))) (body) })
}

pub fn link(alert: &Value) -> Markup {
    let id = alert.text("id");
    html! { a.primary id={ "alert-" (id) } href=(address::of("/alerts", &id)) { (alert.text("title")) } }
}

/// A rule's runbook is whatever the config says, and a link only if it is a web address.
fn runbook(of: &Value) -> Markup {
    match of.text("runbook") {
        url if url.starts_with("https://") || url.starts_with("http://") => {
            html! { a href=(url) rel="noreferrer" { "Runbook " (Icon::Out) } }
        }
        text => html! { (text) },
    }
}

pub fn list(visit: &Visit) -> Result<Page> {
    let found = visit.ask(Service::alerts, visit.address.only(&["state", "rule", "limit"]).params())?;
    let mut alerts: Vec<&Value> = found.items("alerts").iter().collect();
    alerts.sort_by_key(|alert| state(alert).tone != Tone::Bad);
    let rows = html! {
        @for alert in &alerts {
            tr {
                td { (ui::badge(&state(alert))) }
                td.wordy { (link(alert)) span.sub { (ui::prose(&alert.text("summary"))) } }
                td.nowrap { (cohort(alert)) }
                td.muted.nowrap { (alert.text("owner")) }
                td.muted { (ui::time(&alert.text("since"))) }
            }
        }
    };
    let is_history = visit.address.get("state") == Some("resolved");
    let nothing = if is_history { "No alert has been resolved" } else { "No alert is open" };
    let body = html! {
        #alerts.card.reflow data-live {
            @if alerts.is_empty() {
                (ui::empty(Icon::Bell, nothing, html! { a href="/alerts/rules" { "See the rules that are on" } }))
            } @else {
                (ui::table("Alerts", &["State", "What moved", "Cohort", "Owner", "Since"], rows))
            }
        }
    };
    Ok(page(if is_history { "Resolved" } else { "Open" }, body))
}

pub fn rules(visit: &Visit) -> Result<Page> {
    let found = visit.get(Service::alert_rules)?;
    let rules = html! {
        @for rule in found.items("rules") {
            @let alerts = address::at("/alerts?state=pending,firing,resolved").with("rule", rule.text("name"));
            tr {
                td.wordy { a.primary href=(alerts) { (rule.text("title")) } span.sub { (rule.text("name")) } }
                td.muted { (rule.text("owner")) " " (runbook(rule)) }
                @for count in ["fired", "useful", "expected", "unlabelled"] { td.figure { (rule.text(count)) } }
                td.muted { (rule.text("incidents").replace('_', " ")) }
            }
        }
    };
    let lines = Vec::from_iter(found.members("receivers"));
    let receivers = html! {
        @for (name, line) in &lines {
            tr {
                td { (name) }
                td.muted {
                    @match line["last_delivery"].as_str() {
                        Some(time) => (ui::time(time)),
                        None => "Not since the server started",
                    }
                }
                td {
                    @let problem = listed([line.some("failures", "failed in a row"), line.get_text("problem")]);
                    @if !problem.is_empty() { (ui::phrase(&Tone::Bad.says(problem))) }
                }
            }
        }
    };
    let receivers = match lines.is_empty() {
        true => ui::empty(
            Icon::Bell,
            "Nothing is sent",
            ui::prose("Add a webhook, Slack or Alertmanager under `[alerts.receivers]` in the config."),
        ),
        false => ui::table("Receivers", &["Receiver", "Last sent", "Problem"], receivers),
    };
    let titles = ["Rule", "Owner", "#Fired", "#Useful", "#Expected", "#Unlabelled", "Labels"];
    let body = html! {
        (ui::card(
            "Rules",
            "The labels on an alert's runs say whether it was useful",
            ui::table("Rules", &titles, rules),
        ))
        (ui::card("Receivers", "", receivers))
    };
    Ok(page("Rules", body))
}
