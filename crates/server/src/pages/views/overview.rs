//! The overview: what needs attention now, how things have been going, and the health of the telemetry.

use maud::{Markup, html};
use runfacts_model::query::Items;
use runfacts_service::{Result, Service};
use runfacts_wording::action::amount;
use runfacts_wording::alerts::cohort;
use runfacts_wording::{Answer, Phrase, Tone, health, listed, units};
use serde_json::Value;

use super::{alerts, compare, connect};
use crate::pages::address::{self, Address};
use crate::pages::layout::Page;
use crate::pages::parts::range::{self, Range};
use crate::pages::parts::{filters, findings, lists, nanos, trend};
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

const ROWS: usize = 5;

pub fn show(visit: &Visit) -> Result<Page> {
    if visit.ask(Service::runs, [("limit", "1")])?.items("runs").is_empty() {
        return connect::welcome(visit);
    }
    let range = Range::of(visit)?;
    let asked = filters::known(&range.asking(&[]), Items::RUNS);
    let (overview, health) =
        visit.both(|visit| visit.ask(Service::overview, asked.params()), |visit| visit.get(Service::health))?;
    let releases = trend::changes(&overview);
    let body = html! {
        #now.stack data-live {
            (tiles(&overview))
            .grid { (concerns(&overview)) (firing(overview.items("alerts"))) }
        }
        .heading.later { h2 { "How it has been going" } .row { (range.picker(visit)) } }
        #trend.stack data-live {
            @if overview["trend"].items("periods").is_empty() {
                .card { (ui::empty(Icon::Chart, "No runs in this range", "Choose a longer one.")) }
            } @else {
                .grid.pairs { (trend::charts(visit, &overview["trend"], &releases, &asked.moved("/runs"))) }
            }
            .grid.top-aligned {
                @if !releases.is_empty() { (compare::releases(&releases[..releases.len().min(ROWS)])) }
                (telemetry(&health))
            }
        }
    };
    Ok(Page::new("Overview", body))
}

fn tone(concern: &Value) -> Tone {
    if concern["name"] == "waiting_approvals" { Tone::Warning } else { Tone::Bad }
}

fn tiles(overview: &Value) -> Markup {
    let tile = |name: &str, about: &str, count: f64, tone: Tone, to: Address| {
        let (tone, icon) = if count > 0.0 { (tone, Icon::of(tone)) } else { (Tone::Faint, Icon::Check) };
        html! {
            a.card.tile.(ui::class(tone)) href=(to) {
                span { (ui::title(name)) span.node { (icon) } }
                b { (units::count(count)) }
                span.note { (about) }
            }
        }
    };
    let firing = overview.items("alerts").len() as f64;
    html! {
        .tiles {
            @for concern in overview.items("concerns") {
                @let list = if concern["name"] == "unknown_effects" {
                    address::at("/effects")
                } else {
                    range::listing(&concern.text("list"))
                };
                (tile(&concern.text("name"), &concern.text("title"), concern.count("count"), tone(concern), list))
            }
            (tile(
                "Firing alerts",
                "Rules and objectives that are in trouble",
                firing,
                Tone::Bad,
                address::at("/alerts"),
            ))
        }
    }
}

/// The newest of each concern first, so that a long queue of one kind hides no other.
fn concerns(overview: &Value) -> Markup {
    let mut items = Vec::new();
    for concern in overview.items("concerns") {
        items.extend(concern.items("actions").iter().chain(concern.items("runs")).enumerate());
    }
    items.sort_by_key(|(rank, item)| (*rank, !item["start"].is_null(), -nanos(&item["time"])));
    let mut seen = Vec::new();
    items.retain(|(_, item)| {
        !seen.contains(item) && {
            seen.push(*item);
            true
        }
    });
    let row = |item: &Value| match item.get_text("action_id") {
        Some(id) => html! {
            td {
                a.primary href=(address::of("/actions", &id)) { (lists::tool(item)) }
                " " span.muted.nowrap { (amount(item).unwrap_or_default()) }
            }
            td { (findings::badges(item)) }
            td.muted.figure { (ui::time(&item.text("time"))) }
        },
        None => html! {
            td { a.primary href=(address::of("/runs", &item.text("id"))) { (lists::goal(item)) } }
            td { (findings::status(item)) }
            td.muted.figure { (ui::time(&item.text("start"))) }
        },
    };
    let rows = html! { @for (_, item) in items.iter().take(ROWS) { tr { (row(item)) } } };
    let body = match items.is_empty() {
        true => ui::empty(Icon::Check, "Nothing needs attention", "No control failed, and no effect is in doubt."),
        false => {
            html! {
                .reflow.headless data-precision="minute" {
                    (ui::table("Needs attention", &["What", "Why", "#When"], rows))
                }
            }
        }
    };
    ui::card("Needs attention", "Until it is settled or labelled", body)
}

fn firing(firing: &[Value]) -> Markup {
    let rows = html! {
        @for alert in firing.iter().take(ROWS) {
            tr {
                td { (alerts::link(alert)) }
                td.muted.nowrap { (cohort(alert)) }
                td.muted.figure { (ui::time(&alert.text("since"))) }
            }
        }
    };
    let body = match firing.is_empty() {
        true => ui::empty(
            Icon::Bell,
            "No alert is firing",
            html! { a href="/alerts/rules" { "See the rules that are on" } },
        ),
        false => {
            html! {
                .reflow.headless data-precision="minute" {
                    (ui::table("Firing alerts", &["Alert", "Cohort", "#Since"], rows))
                }
            }
        }
    };
    let all = html! { a href="/alerts" { @if firing.len() > ROWS { "All " (firing.len()) } @else { "All alerts" } } };
    ui::card("Firing alerts", all, body)
}

/// Apart from the rest: trouble here is with the record, and not with the agents.
fn telemetry(health: &Value) -> Markup {
    let is_trouble = |phrase: &Phrase| matches!(phrase.tone, Tone::Warning | Tone::Bad);
    let topics = health::intake(health).into_iter().chain(health::server(health));
    let senders = health.items("senders").iter().map(|sender| (health::service_name(sender), health::problems(sender)));
    let mut troubles: Vec<_> = topics.map(|(topic, phrases)| (topic.to_owned(), phrases)).chain(senders).collect();
    troubles.iter_mut().for_each(|(_, phrases)| phrases.retain(is_trouble));
    troubles.retain(|(_, phrases)| !phrases.is_empty());
    let accepted = format!("{} since the server started", units::plural(health.count("accepted"), "record"));
    let body = html! {
        dl.facts.padded {
            (ui::fact("Intake", listed([accepted, units::plural(health.items("senders").len() as f64, "sender")])))
            @if troubles.is_empty() { (ui::fact("State", ui::badge(&Tone::Good.says("nothing lost or refused")))) }
            @for (topic, phrases) in troubles.iter().take(ROWS) { (ui::fact(topic, ui::phrases(phrases))) }
        }
    };
    ui::card("Telemetry health", html! { a href="/telemetry" { "Details" } }, body)
}
