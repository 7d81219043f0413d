//! The charts of a trend: runs, success, cost per success and duration.

use maud::{Markup, Render, html};
use runfacts_model::Nanos;
use runfacts_wording::codes::status_tone;
use runfacts_wording::{Answer, Tone, units};
use serde_json::Value;

use super::chart::{Chart, Series};
use super::nanos;
use crate::pages::address::Address;
use crate::pages::ui;
use crate::pages::visit::Visit;

/// From the bottom of a bar up, so that trouble stands on the axis.
const ENDINGS: [(&str, &[Tone]); 3] = [
    ("Went wrong", &[Tone::Bad]),
    ("Other", &[Tone::Faint, Tone::Plain, Tone::Warning, Tone::Guarded]),
    ("Completed", &[Tone::Good]),
];

/// A first sighting of a version changes nothing, and is not worth a mark.
pub fn changes(answer: &Value) -> Vec<Value> {
    let is_change = |release: &&Value| release.is("announced") || !release["previous"].is_null();
    answer.items("releases").iter().filter(is_change).cloned().collect()
}

/// Four charts, or none if there are no runs. A period leads to `list`.
pub fn charts(visit: &Visit, trend: &Value, releases: &[Value], list: &Address) -> Markup {
    let (periods, overall) = (trend.items("periods"), &trend["overall"]);
    let Some(first) = periods.first() else { return Markup::default() };
    let (start, every) = (nanos(&first["start"]), (trend.count("every_ms") * 1e6) as Nanos);
    let chart = |title: &str, value: Option<f64>, note: String, unit: &dyn Fn(f64) -> String, series: Vec<Series>| {
        let headline = html! { span.value { (value.map_or("–".into(), unit)) } span.note { (note) } };
        let is_stacked = series.len() > 1;
        Chart { title, headline, start, every, series, is_stacked, unit, releases, list, now: visit.service.now() }
            .render()
    };
    let line = |name: &str, pointer: &str| {
        let values = periods.iter().map(|period| period.pointer(pointer)?.as_f64()).collect();
        vec![Series { name: name.into(), class: "series-0".into(), values }]
    };
    let ending = |(name, tones): (&str, &[Tone])| {
        let runs = |period: &Value| {
            let counts = period.members("status");
            let counts = counts.filter(|(status, _)| tones.contains(&status_tone(status)));
            (period.count("runs") > 0.0).then(|| counts.filter_map(|(_, count)| count.as_f64()).fold(0.0, |a, b| a + b))
        };
        Series { name: name.into(), class: ui::class(tones[0]).into(), values: periods.iter().map(runs).collect() }
    };

    let findings = overall.members("findings").filter_map(|(_, runs)| runs.as_f64()).sum();
    let findings = if findings > 0.0 { units::plural(findings, "finding") } else { String::new() };
    let tasks = format!("of {}", units::plural(overall.count("tasks"), "task"));
    let unpriced = overall.some("unpriced_calls", "calls have no price");
    let spent = unpriced.or(overall.number("cost_usd").map(|cost| format!("{} in all", units::dollars(cost))));
    let median = overall["duration_ms"].number("p50").map(|median| format!("median {}", units::duration(median)));
    let share = |share| units::quantity("share", share);
    html! {
        (chart("Runs", overall.number("runs"), findings, &units::count, ENDINGS.map(ending).into()))
        (chart("Task success", overall.number("success"), tasks, &share, line("Success", "/success")))
        (chart("Cost per success", overall.number("cost_per_success_usd"), spent.unwrap_or_default(), &units::dollars,
            line("Cost per success", "/cost_per_success_usd")))
        (chart("Duration, p95", overall["duration_ms"].number("p95"), median.unwrap_or_default(), &units::duration,
            line("p95", "/duration_ms/p95")))
    }
}
