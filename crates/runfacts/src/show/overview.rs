//! What needs attention now, and how things have been going.

use console::style;
use runfacts_model::time::{self, MILLISECOND};
use serde_json::Value;

use super::lists::{ACTIONS, RUNS};
use super::shell::command_for;
use super::words::{bad, faint, good, warning};
use super::{Answer, Page, alerts, listed, lists, units};

/// The items of one concern, and the releases, that are shown.
const SHOWN: usize = 3;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The label of a fact, with its margins.
const LABEL: usize = 16;

pub fn page(page: &mut Page, overview: &Value) {
    let open: Vec<&Value> = overview.items("concerns").iter().filter(|concern| concern["count"] != 0).collect();
    let firing = overview.items("alerts").len();
    page.line(match open.is_empty() && firing == 0 {
        true => good("Nothing needs attention."),
        false => style("Needs attention").bold().to_string(),
    });
    for concern in open {
        let (count, is_of_runs) = (concern.count("count"), concern.items("actions").is_empty());
        let colour = if is_of_runs { warning } else { bad };
        page.line(format_args!("\n{}: {}", concern.text("title"), colour(units::count(count))));
        let (list, items) =
            if is_of_runs { (RUNS, concern.items("runs")) } else { (ACTIONS, concern.items("actions")) };
        list.of(&items[..items.len().min(SHOWN)]).indented().write(page);
        if count > SHOWN as f64 {
            page.line(format_args!("  {} {}", faint("All of them:"), command_for(&concern.text("list"))));
        }
    }
    if firing > 0 {
        page.line(format_args!("\nAlerts that are firing: {}", bad(firing.to_string())));
        let mut table = Page::new();
        table.width = page.width.saturating_sub(2);
        alerts::alerts(&mut table, overview);
        table.text().lines().for_each(|line| page.line(format_args!("  {line}")));
    }
    trend(page, &overview["trend"], overview.items("releases"));
}

fn trend(page: &mut Page, trend: &Value, releases: &[Value]) {
    let (all, overall) = (trend.items("periods"), &trend["overall"]);
    let periods = &all[all.len().saturating_sub(page.width - LABEL)..];
    let Some(first) = periods.first() else { return page.line("\nNo runs match.") };
    let every = units::duration(trend.count("every_ms"));
    page.heading(&format!("From {}, {every} to a bar", units::time(&first.text("start"))));

    let success = units::percent(overall.count("succeeded_tasks"), overall.count("tasks"));
    let cost = overall.number("cost_per_success_usd").map(units::dollars);
    let cost = cost.map(|cost| format!("{cost} overall, {} in all", lists::cost(overall)));
    let p95 = overall["duration_ms"].number("p95").map(|p95| format!("{} overall", units::duration(p95)));
    let mut chart = |label: &str, pointer: &str, summary: Option<String>, unit: fn(f64) -> String| {
        let values: Vec<Option<f64>> = periods.iter().map(|period| period.pointer(pointer)?.as_f64()).collect();
        let (least, most) = values.iter().flatten().fold((f64::MAX, 0.0_f64), |(a, b), x| (a.min(*x), b.max(*x)));
        if let Some(summary) = summary {
            page.fact(label, format!("{summary}, {} to {} in a period", unit(least.min(most)), unit(most)));
            page.line(format_args!("{:LABEL$}{}", "", String::from_iter(values.iter().map(|value| bar(*value, most)))));
        }
    };
    chart("Runs", "/runs", Some(format!("{} in all", units::count(overall.count("runs")))), units::count);
    let success = overall.number("success").map(|_| format!("{success} of tasks"));
    chart("Success", "/success", success, |share| units::percent(share, 1.0));
    chart("Per success", "/cost_per_success_usd", cost, units::dollars);
    chart("p95", "/duration_ms/p95", p95, units::duration);

    // A component's first version is no change.
    let changes: Vec<&Value> = releases.iter().filter(|release| !release["previous"].is_null()).collect();
    let millis = |item: &Value, field| time::parse(&item.text(field)).unwrap_or(0) / MILLISECOND;
    let holds = |period: &Value, release: &Value| {
        (0..trend.count("every_ms") as i64).contains(&(millis(release, "time") - millis(period, "start")))
    };
    let mark = |period| if changes.iter().any(|release| holds(period, release)) { '^' } else { ' ' };
    if !changes.is_empty() {
        page.line(format_args!("  {}  {}", faint("Releases    "), String::from_iter(periods.iter().map(mark))));
    }
    for release in changes.iter().take(SHOWN) {
        let change =
            format!("{} {} → {}", release.text("component"), release.text("previous"), release.text("version"));
        let owner = release.get_text("agent").or(release.get_text("service"));
        page.fact("", listed([Some(units::short_time(&release.text("time"))), owner, Some(change)]));
    }
    page.fact("", (changes.len() > SHOWN).then(|| faint("`runfacts releases` lists the earlier ones")));
}

/// Bars stand on zero. A period with nothing to measure has none.
fn bar(value: Option<f64>, most: f64) -> char {
    value.map_or(' ', |value| BARS[(value / most * (BARS.len() - 1) as f64).round() as usize])
}
