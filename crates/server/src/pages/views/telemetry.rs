//! The health of the telemetry: what arrives, how much of the contract it meets, and what sampling keeps.

use maud::{Markup, html};
use runfacts_model::query::Items;
use runfacts_service::{Result, Service};
use runfacts_wording::health::{self, check_result, dropped_keys, problems, service_name};
use runfacts_wording::{Answer, Phrase, Tone, units};
use serde_json::Value;

use crate::pages::layout::Page;
use crate::pages::parts::filters;
use crate::pages::parts::range::Range;
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

const ROWS: usize = 50;

const TABS: [(&str, &str); 3] =
    [("Health", "/telemetry"), ("Contract", "/telemetry/contract"), ("Sampling", "/telemetry/sampling")];

fn page(visit: &Visit, tab: &str, range: Option<&Range>, body: Markup) -> Page {
    let tabs = ui::tabs(tab, TABS.map(|(name, path)| (name, visit.address.only(&["from", "to"]).moved(path))));
    let tools =
        html! { a.button href="/connect" { "Connect an agent" } @if let Some(range) = range { (range.picker(visit)) } };
    let lead = html! { "Trouble here is with the record, and not with the agents." };
    Page::new("Telemetry", html! { (tabs) (body) }).lead(lead).tools(tools)
}

pub fn health(visit: &Visit) -> Result<Page> {
    let health = visit.get(Service::health)?;
    let topics = |topics: &[(&str, Vec<Phrase>)]| {
        html! { dl.facts.padded { @for (topic, phrases) in topics { (ui::fact(topic, ui::phrases(phrases))) } } }
    };
    let keys = dropped_keys(&health);
    let rows = html! {
        @for (key, times) in keys.iter().take(ROWS) {
            tr { td { code { (key) } } td.figure { (units::count(*times as f64)) } }
        }
    };
    let advice = html! { p { (ui::prose("To keep one, name it with its class under `[allow]` in the config")) } };
    let body = html! {
        #health.stack data-live {
            .grid {
                (ui::card("Intake", "Since the server started", topics(&health::intake(&health))))
                (ui::card("The server", "For all tenants", topics(&health::server(&health))))
            }
            (senders(health.items("senders")))
            @if !keys.is_empty() {
                (ui::card(
                    "Keys that the allowlist dropped",
                    advice,
                    ui::table("Dropped keys", &["Key", "#Times"], rows),
                ))
            }
        }
    };
    Ok(page(visit, "Health", None, body))
}

fn senders(senders: &[Value]) -> Markup {
    let mut senders: Vec<_> = senders.iter().map(|sender| (sender, problems(sender))).collect();
    senders.sort_by_key(|(_, problems)| problems.is_empty());
    let rows = html! {
        @for (sender, problems) in senders.iter().take(ROWS) {
            tr {
                td { strong { (service_name(sender)) } }
                td.muted data-name="Last heard" { (ui::time(&sender.text("last_heard"))) }
                td.figure data-name="Records" { (units::count(sender.count("accepted"))) }
                td.figure data-name="Runs in 24 h" { (units::count(sender.count("runs"))) }
                td.figure data-name="Queue" { (units::percent(sender["queue"].count("size"), sender["queue"].count("capacity"))) }
                td.wordy data-name="Problems" { @if problems.is_empty() { span.muted { "None" } } (ui::phrases(problems)) }
            }
        }
    };
    let body = match senders.is_empty() {
        true => ui::empty(
            Icon::Pulse,
            "Nothing has arrived since the server started",
            html! { a href="/connect" { "Connect an agent" } },
        ),
        false => {
            let titles = ["Service", "Last heard", "#Records", "#Runs in 24 h", "#Queue", "Problems"];
            html! { .reflow { (ui::table("Senders", &titles, rows)) } }
        }
    };
    ui::card("Senders", if senders.len() > ROWS { format!("{ROWS} of {}", senders.len()) } else { String::new() }, body)
}

pub fn contract(visit: &Visit) -> Result<Page> {
    let range = Range::of(visit)?;
    let found = visit.ask(Service::doctor, filters::known(&range.asking(&[]), Items::RUNS).params())?;
    let body = html! {
        @if found.items("services").is_empty() {
            .card { (ui::empty(Icon::Pulse, "There are no runs to judge", "Choose a longer range.")) }
        }
        @for service in found.items("services").iter().take(ROWS) { (coverage(service)) }
    };
    Ok(page(visit, "Contract", Some(&range), body))
}

fn coverage(service: &Value) -> Markup {
    let rows = html! {
        @for check in service.items("checks") {
            @let (result, met, runs) = (check_result(check), check.count("met"), check.count("runs"));
            tr {
                td.nowrap { (ui::title(&check.text("check"))) }
                td { (ui::badge(&result)) }
                td.figure.wordy {
                    @if runs > 0.0 { .gauge { (ui::meter(met / runs, result.tone)) (units::percent(met, runs)) } }
                }
                td.figure { (units::count(runs)) }
                td.wordy { @if result.tone == Tone::Warning { (check.text("advice")) } }
            }
        }
    };
    let name = service_name(service);
    let body = html! {
        @if !service.items("checks").is_empty() {
            (ui::table(&name, &["Check", "Result", "#Met", "#Of runs", "What to add"], rows))
        }
        @if let Some(next) = service["next"].as_str() { footer { strong { "Add next: " } (next) } }
    };
    let score = html! {
        (units::plural(service.count("runs"), "finished run"))
        @if let Some(score) = service.get_text("score") { span.count { (score) " of 100" } }
    };
    ui::card(&name, score, body)
}

pub fn sampling(visit: &Visit) -> Result<Page> {
    let range = Range::of(visit)?;
    let found = visit.ask(Service::coverage, filters::known(&range.asking(&[]), Items::RUNS).params())?;
    let rows = html! {
        @for group in found.items("groups").iter().take(ROWS) {
            @let (whole, runs) = (group.count("whole"), group.count("runs"));
            tr {
                td { (group.get_text("task_type").unwrap_or("(none)".into())) }
                td { (group.text("account_tier")) }
                td.figure { (units::count(runs)) }
                td.figure { .gauge { (ui::meter(whole / runs, Tone::Plain)) (units::percent(whole, runs)) } }
                td.figure { (units::count(group.count("thinned"))) }
                td.figure { (units::count(group.count("undecided"))) }
                td.muted { (group.text("kept").replace('_', " ")) }
            }
        }
    };
    let titles = ["Task type", "Tier", "#Runs", "#With all spans", "#Thinned", "#Undecided", "Kept for"];
    let body = html! {
        p.card.padded { (health::sampling(&found)) }
        @for service in found.items("upstream") {
            @let signs = health::signs_of_sampling(service);
            (ui::notice(
                Tone::Warning,
                &format!("{} samples before it sends.", service_name(service)),
                format!("Totals lack the runs that it left out: {signs}."),
            ))
        }
        @if !found.items("groups").is_empty() { .card { (ui::table("Coverage", &titles, rows)) } }
    };
    Ok(page(visit, "Sampling", Some(&range), body))
}
