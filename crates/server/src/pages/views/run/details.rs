//! The panel beside the waterfall: the selected span or, with none, where the run's time and budget went.

use maud::{Markup, html};
use runfacts_model::Field;
use runfacts_wording::run::{budget_unit, news, sampling, time_parts, tokens};
use runfacts_wording::{Answer, Tone, listed, plain, units};
use serde_json::Value;

use crate::pages::address;
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

/// These have a place of their own in the panel.
const PLACED: &[&str] =
    &["name", "start", "duration_ms", "depth", "error", "counted", "parent_span_id", "action_id", "links", "span_kind"];

const CALLS_SHOWN: usize = 12;

pub fn card(visit: &Visit, run: &Value) -> Markup {
    let selected = visit.address.get("span");
    match run.items("spans").iter().find(|span| span["span_id"].as_str() == selected) {
        Some(selected) => span(visit, run, selected),
        None => ui::card("Where it went", "Select a span for its details", totals(run)),
    }
}

fn span(visit: &Visit, run: &Value, span: &Value) -> Markup {
    let fields = span.as_object().into_iter().flatten();
    let provenance = fields.filter(|(name, _)| Field::named(name).is_some_and(Field::is_provenance));
    let body = html! {
        dl.facts.padded {
            (ui::fact("span", ui::id(&span.text("span_id"))))
            (ui::fact("start", units::offset(&run.text("start"), &span.text("start"))))
            (ui::fact("took", units::duration(span.count("duration_ms"))))
            @if span.is("error") { (ui::fact("ended", ui::phrase(&Tone::Bad.says("in error")))) }
            @if let Some(id) = span["action_id"].as_str() {
                (ui::fact("action", ui::linked_id(id, &address::of("/actions", id))))
            }
            @for link in span.items("links").iter().take(CALLS_SHOWN) {
                @let id = link.text(Field::LinkedTrace.name());
                (ui::fact("links to", ui::linked_id(&id, &address::of("/runs", &id))))
            }
            @for (name, value) in news(span, PLACED) { (ui::fact(&name.replace('_', " "), value)) }
        }
        footer.row.tight {
            @for (name, value) in provenance { (ui::tag(&name.replace('_', " "), &plain(value).unwrap_or_default())) }
        }
    };
    let close = html! {
        a.button href=(visit.address.without(&["span"])) data-select="details" data-escape title="Close" {
            (Icon::Cross)
        }
    };
    ui::card(&span.text("name"), close, body)
}

fn totals(run: &Value) -> Markup {
    let whole = run.count("duration_ms");
    let parts = time_parts(run);
    let gauge = |share: f64, tone: Tone, text: String| html! { .gauge.figure { (ui::meter(share, tone)) (text) } };
    let budget = |budget: &Value| {
        let dimension = budget.text("dimension");
        let (unit, spent, allowed) = (budget_unit(&dimension), budget.count("spent"), budget.number("allowed")?);
        let tone = if budget.is("exceeded") { Tone::Bad } else { Tone::Plain };
        Some(ui::fact(
            &dimension.replace('_', " "),
            gauge(spent / allowed, tone, format!("{} of {}", unit(spent), unit(allowed))),
        ))
    };
    let budgets: Vec<Markup> = run.items("budgets").iter().filter_map(budget).collect();
    let calls = |list: &str, name: &str| {
        let line = |usage: &Value| {
            let calls = format!(
                "{} × {}",
                usage.get_text(name).unwrap_or("unnamed".into()),
                units::count(usage.count("calls"))
            );
            listed([Some(calls), usage.some("errors", "failed")])
        };
        ui::fact(list, html! { @for usage in run.items(list).iter().take(CALLS_SHOWN) { div { (line(usage)) } } })
    };
    html! {
        .padded.stack {
            @if !parts.is_empty() {
                .stack.tight {
                    h3 { "Time" }
                    dl.facts {
                        @for (name, part) in parts {
                            (ui::fact(name, gauge(part / whole, Tone::Plain, units::duration(part))))
                        }
                    }
                }
            }
            @if !budgets.is_empty() {
                .stack.tight { h3 { "Budget" } dl.facts { @for budget in budgets { (budget) } } }
            }
            .stack.tight {
                h3 { "Calls" }
                dl.facts {
                    (calls("models", "model"))
                    (calls("tools", "tool"))
                    (ui::fact("tokens", tokens(run)))
                    (ui::fact("no price", run.some("unpriced_calls", "of the model calls").unwrap_or_default()))
                    (ui::fact("spans", sampling(run).unwrap_or_else(|| units::count(run.count("span_count")))))
                    (ui::fact("also named", run.text("run_id")))
                }
            }
        }
    }
}
