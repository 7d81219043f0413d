//! The top of a run's page: whose it is, and what came of it.

use maud::{Markup, html};
use runfacts_wording::action::source;
use runfacts_wording::codes::{about_status, status_tone};
use runfacts_wording::run::{budget_unit, cost, own_task, versions};
use runfacts_wording::{Answer, Tone, listed, units};
use serde_json::Value;

use crate::pages::address;
use crate::pages::parts::range;
use crate::pages::ui;

pub fn lead(run: &Value) -> Markup {
    let related = |name: &str, list: &str, id: Option<String>| {
        html! { @if let Some(id) = id { span { (name) " " (ui::linked_id(&id, &address::of(list, &id))) } } }
    };
    html! {
        span { "Run " (ui::id(&run.text("id"))) }
        (ui::time(&run.text("start")))
        (related("Task", "/tasks", own_task(run)))
        (related("Conversation", "/conversations", run.get_text("conversation_id")))
        (related("Parent run", "/runs", run.get_text("parent_id")))
        @if let Some(actor) = run.get_text("actor") {
            span { "For " (ui::linked_id(&actor, &range::listing("/runs").with("actor", &actor))) }
        }
    }
}

pub fn figures(run: &Value) -> Markup {
    let status = run.text("status");
    let why = run.get_text("reason_code").or(run.get_text("error_type")).or(about_status(&status).map(String::from));
    let (outcome, whose) = match (run.get_text("outcome"), run.get_text("task_outcome")) {
        (Some(outcome), _) => (ui::title(&outcome), whose_outcome(run)),
        (None, Some(outcome)) => (ui::title(&outcome), "of the task".into()),
        (None, None) => ("–".into(), "none reported".into()),
    };
    let calls = [(run.count("model_calls"), "model call"), (run.count("tool_executions"), "tool call")];
    let calls = listed(calls.map(|(count, noun)| (count > 0.0).then(|| units::plural(count, noun))));
    let tokens = listed([run.some("input_tokens", "tokens in"), run.some("output_tokens", "out")]);
    let cost = Some(cost(run)).filter(|cost| !cost.is_empty()).unwrap_or("–".into());
    let described = ["agent", "service", "environment", "model", "cohort", "account_tier", "attempt"];
    html! {
        .card {
            dl.stats {
                (ui::stat(
                    "Status",
                    ui::marked(&status_tone(&status).says(ui::title(&status))),
                    why.unwrap_or_default(),
                ))
                (ui::stat("Outcome", outcome, whose))
                (effects(run))
                (ui::stat("Duration", units::duration(run.count("duration_ms")), calls))
                (ui::stat("Cost", cost, tokens))
                (budget(run.items("budgets")))
            }
            footer.row.tight {
                @for name in described {
                    @if let Some(value) = run.get_text(name) { (ui::tag(&name.replace('_', " "), &value)) }
                }
                @for (what, version) in versions(run) { (ui::tag(&format!("{what} version"), &version)) }
                @for incident in run.texts("incidents") { (ui::tag("label", &incident.replace('_', " "))) }
                @for cause in run.texts("root_causes") { (ui::tag("root cause", cause)) }
            }
        }
    }
}

/// Anyone else's word outranks the agent's own.
fn whose_outcome(run: &Value) -> String {
    let agrees = |event: &&Value| event["outcome"] == run["outcome"] && event["origin"] != "model";
    let event = run.items("events").iter().filter(agrees).max_by_key(|event| event["reported_by"] != "agent");
    event.and_then(|event| source(&event["reported_by"])).map(|says| says.text).unwrap_or_default()
}

fn effects(run: &Value) -> Markup {
    let others = ["unknown", "unconfirmed", "in_flight", "reversed", "failed"];
    let others = listed(others.map(|effect| run["effects"].some(effect, &effect.replace('_', " "))));
    let actions = || run.items("actions").iter().filter(|action| action.is("consequential"));
    let note = match actions().filter(|action| action["run_id"] == run["id"]).count() {
        0 if actions().next().is_some() => "counted in another run".into(),
        0 => "no consequential action".into(),
        count if others.is_empty() => format!("from {}", units::plural(count as f64, "action")),
        _ => others,
    };
    ui::stat("Confirmed effects", units::count(run["effects"].count("confirmed")), note)
}

/// The dimension with the least left.
fn budget(budgets: &[Value]) -> Markup {
    let left = |budget: &Value| budget.count("remaining") / budget.count("allowed").max(f64::MIN_POSITIVE);
    let given = budgets.iter().filter(|budget| budget.number("remaining").is_some());
    let Some(tightest) = given.min_by(|a, b| left(a).total_cmp(&left(b))) else {
        return ui::stat("Budget left", "–", "none given");
    };
    let dimension = tightest.text("dimension");
    let [spent, allowed] = ["spent", "allowed"].map(|field| budget_unit(&dimension)(tightest.count(field)));
    let value = match tightest.is("exceeded") {
        true => ui::marked(&Tone::Bad.says("Exceeded")),
        false => html! { (units::percent(left(tightest), 1.0)) },
    };
    let of = if ["cost_usd", "milliseconds"].contains(&dimension.as_str()) { "" } else { &dimension };
    ui::stat("Budget left", value, format!("{spent} of {allowed} {} spent", of.replace('_', " ")))
}
