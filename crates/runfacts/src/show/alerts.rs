//! Alerts, rules, objectives, silences and stop requests.

use console::style;
use runfacts_wording::alerts as says;
use serde_json::Value;

use super::words::paint;
use super::{Answer, Column, Page, Table, listed, shell, units};

fn state(alert: &Value) -> String {
    paint(says::state(alert))
}

fn write_or(page: &mut Page, table: &Table, none: &str) {
    if table.is_empty() { page.line(none) } else { table.write(page) }
}

pub fn alerts(page: &mut Page, answer: &Value) {
    let columns = [("ID", 0), ("STATE", 0), ("SINCE", 2), ("RULE", 0), ("COHORT", 1), ("OWNER", 3)];
    let mut table = Table::new(columns.map(|(title, rank)| Column::text(title, rank))).with_notes("WHAT MOVED");
    for alert in answer.items("alerts") {
        let (id, since) = (alert.text("id"), units::short_time(&alert.text("since")));
        table.row([
            id,
            state(alert),
            since,
            alert.text("rule"),
            says::cohort(alert),
            alert.text("owner"),
            alert.text("summary"),
        ]);
    }
    write_or(page, &table, "No alerts.");
}

pub fn alert(page: &mut Page, alert: &Value) {
    let (id, hypothesis) = (alert.text("id"), &alert["hypothesis"]);
    page.line(format_args!("{} {}  {}", style("Alert").bold(), id, alert.text("title")));
    let waits = (alert["state"] == "pending").then(|| "giving a missing record a minute to arrive".to_owned());
    let resolved = alert.get_text("resolved_at").map(|time| format!("until {}", units::time(&time)));
    let since = format!("from {}", units::time(&alert.text("since")));
    page.fact("State", listed([Some(state(alert)), Some(since), resolved, waits]));
    page.fact("Rule", listed([alert.get_text("rule"), alert.named("owned by", "owner")]));
    page.fact("Runbook", alert.get_text("runbook"));
    page.fact("Cohort", alert.get_text("cohort"));
    page.fact("What moved", alert.get_text("summary"));
    let mut one_to_a_line = |label, lines: Vec<String>| {
        lines.into_iter().enumerate().for_each(|(at, line)| page.fact(if at == 0 { label } else { "" }, line));
    };
    let moved = hypothesis.items("moved_with").iter().filter_map(Value::as_str);
    let runs = |field| hypothesis.items(field).iter().map(|run| format!("runfacts run {}", run.text("id"))).collect();
    one_to_a_line("With it", moved.map(String::from).collect());
    one_to_a_line("Held steady", Vec::from_iter(hypothesis.get_text("held_steady")));
    one_to_a_line("Failed", runs("failed_runs"));
    one_to_a_line("Successful", runs("successful_runs"));

    let filters = Vec::from_iter(alert.members("filters").map(|(name, _)| (name.clone(), alert["filters"].text(name))));
    // A command is copied whole, so it is not wrapped.
    let width = std::mem::replace(&mut page.width, usize::MAX);
    page.fact("All its runs", (!filters.is_empty()).then(|| shell::listing("runs", filters)));
    page.width = width;
    page.fact("Sent to", listed(alert.members("delivered").map(|(name, _)| name.clone())));
    if alert["state"] != "resolved" {
        page.fact("To silence", format!("runfacts silence --alert {id} --for 2h"));
        page.fact("To stop", alert.get_text("stop_url").map(|_| format!("runfacts stop --alert {id}")));
    }
}

pub fn rules(page: &mut Page, answer: &Value) {
    let counts = ["fired", "useful", "expected", "unlabelled"];
    let figures = counts.map(|count| Column::figure(&count.to_uppercase(), 0));
    let mut table =
        Table::new([Column::text("RULE", 0), Column::text("OWNER", 1)].into_iter().chain(figures)).with_notes("LABELS");
    for rule in answer.items("rules") {
        table.row(["name", "owner"].into_iter().chain(counts).chain(["incidents"]).map(|field| rule.text(field)));
    }
    write_or(page, &table, "Every rule is turned off.");
    page.heading("Receivers");
    let receivers = Vec::from_iter(answer.members("receivers"));
    if receivers.is_empty() {
        page.line("  None in the config, so nothing is sent.");
    }
    for (name, line) in receivers {
        let sent = line.get_text("last_delivery").map(|time| format!("last sent {}", units::time(&time)));
        let sent = sent.unwrap_or_else(|| "nothing sent since the server started".into());
        page.fact(name, listed([Some(sent), line.some("failures", "failed in a row"), line.get_text("problem")]));
    }
}

pub fn objectives(page: &mut Page, answer: &Value) {
    let names = [Column::text("OBJECTIVE", 0), Column::text("COHORT", 0), Column::text("METRIC", 2)];
    let figures = [("TARGET", 0), ("30 DAYS", 0), ("BUDGET LEFT", 0), ("BURN 1H", 1), ("BURN 6H", 1), ("BURN 3D", 1)];
    let mut table = Table::new(names.into_iter().chain(figures.map(|(title, rank)| Column::figure(title, rank))));
    for objective in answer.items("objectives") {
        let show = |value: f64| says::metric(objective, value);
        let left = objective.number("budget_left").map(|left| format!("{:.0}%", 100.0 * left));
        let burns =
            ["1h", "6h", "3d"].map(|window| objective["burn_rates"].number(window).map(|rate| format!("{rate:.1}")));
        let values = ["target", "value"].map(|field| objective.number(field).map(show));
        let names = ["name", "cohort", "metric"].map(|field| objective.get_text(field));
        table.row(names.into_iter().chain(values).chain([left]).chain(burns).map(Option::unwrap_or_default));
    }
    write_or(page, &table, "The config has no objectives. docs/alerts.md shows how to set one.");
}

/// Who asked, when, and how long it stands.
fn request(page: &mut Page, request: &Value) {
    let asked = |asked: &Value| {
        let key = asked.number("key").filter(|key| *key > 0.0).map(|key| format!("with key {key}"));
        listed([asked.get_text("at").map(|time| units::time(&time)), asked.named("by", "by"), key])
    };
    page.fact("Requested", listed([Some(asked(&request["requested"])), request.get_text("reason_code")]));
    match request["lifted"].is_null() {
        true => page.fact("Until", units::time(&request.text("until"))),
        false => page.fact("Lifted", asked(&request["lifted"])),
    }
}

fn each(page: &mut Page, items: &[Value], show: fn(&mut Page, &Value), none: &str) {
    items.iter().for_each(|item| show(page, item));
    if items.is_empty() {
        page.line(none);
    }
}

pub fn silence(page: &mut Page, silence: &Value) {
    let covered = listed([silence.named("rule", "rule"), silence.get_text("cohort")]);
    page.line(format_args!("{} {}  {covered}", style("Silence").bold(), silence.text("id")));
    request(page, silence);
}

pub fn silences(page: &mut Page, answer: &Value) {
    each(
        page,
        answer.items("silences"),
        silence,
        "Nothing is silenced. To add a silence, give --alert, --rule or --cohort.",
    );
}

pub fn stop(page: &mut Page, stop: &Value) {
    page.line(format_args!("{} {}  {}", style("Stop request").bold(), stop.text("id"), stop.text("target")));
    request(page, stop);
    page.fact("First seen", says::first_seen(stop));
    page.fact("Runs", says::stopped_runs(stop));
    page.fact("Took effect", stop.number("took_effect_ms").map(|millis| format!("in {}", units::duration(millis))));
}

pub fn stops(page: &mut Page, answer: &Value) {
    each(
        page,
        answer.items("stops"),
        stop,
        "No stop was requested. To request one, give --run, --task, --agent or --alert.",
    );
}
