//! One run: what happened and what to look at first, then the detail.

use console::style;
pub(super) use runfacts_wording::run::tokens;
use runfacts_wording::run::{budget_unit, sampling, time_parts, versions};
use serde_json::Value;

use super::words::{self, bad, faint, warning};
use super::{Answer, Column, Page, Table, action, event, listed, lists, spans, units};

/// A long section stops here, unless everything is asked for.
const ITEMS: usize = 30;
const DOCUMENTS: usize = 10;

/// Events that another section shows.
const SHOWN_ELSEWHERE: &[&str] = &["agent.run.admitted", "agent.state.", "agent.action.", "agent.retrieval"];

pub fn page(page: &mut Page, run: &Value, everything: bool) {
    let at_most = |usual: usize| if everything { usize::MAX } else { usual };
    summary(page, run);
    words::explain(page, run);
    spans::section(page, run.items("spans"), everything);
    states(page, run, at_most(ITEMS));
    budgets(page, run.items("budgets"));
    retrievals(page, run.items("retrieval_evidence"), at_most(ITEMS), at_most(DOCUMENTS));

    let is_elsewhere = |event: &Value| SHOWN_ELSEWHERE.iter().any(|name| event.text("event_name").starts_with(name));
    let events: Vec<&Value> = run.items("events").iter().filter(|event| !is_elsewhere(event)).collect();
    event::section(
        page,
        "Events",
        &run.text("start"),
        events.iter().copied().take(at_most(ITEMS)),
        &["run_id", "task_id"],
    );
    left_out(page, events.len(), at_most(ITEMS), "event");

    // Those with findings come first, so that they are not the ones left out.
    let mut actions: Vec<&Value> = run.items("actions").iter().collect();
    if actions.len() > at_most(ITEMS) {
        actions.sort_by_key(|action| (action.items("findings").is_empty(), !action.is("consequential")));
    }
    for one in actions.iter().take(at_most(ITEMS)) {
        page.line("");
        page.hanging("", &format!("{} {}", style("Action").bold(), action::headline(one)));
        action::stages(page, one);
        page.fact("Findings", words::findings(one));
    }
    left_out(page, actions.len(), at_most(ITEMS), "action");
    super::links::section(page, run);
}

fn left_out(page: &mut Page, all: usize, shown: usize, noun: &str) {
    if all > shown {
        let more = units::plural((all - shown) as f64, &format!("more {noun}"));
        page.line(faint(format!("  … {more}; --all shows them")));
    }
}

fn summary(page: &mut Page, run: &Value) {
    let status = run.text("status");
    page.line(format_args!("{} {}", style("Run").bold(), run.text("id")));
    let meaning = words::about_status(&status).map(|meaning| format!(": {meaning}")).unwrap_or_default();
    let why = [run.named("error", "error_type"), run.named("reason", "reason_code")];
    page.fact("Status", listed([Some(words::status(&status) + &meaning)].into_iter().chain(why)));
    page.fact("Outcome", run.get_text("outcome").or(run.named("of the task:", "task_outcome")));
    let task = [
        lists::own_task(run),
        run.named("type", "task_type"),
        run.named("attempt", "attempt"),
        run.named("trigger", "trigger"),
    ];
    page.fact("Task", listed(task));
    page.fact(
        "Agent",
        listed([run.get_text("agent"), run.named("service", "service"), run.named("in", "environment")]),
    );
    page.fact("Started", units::time(&run.text("start")));
    page.fact("Took", took(run));
    page.fact("Cost", cost(run));
    page.fact("Tokens", tokens(run));
    page.fact("Models", listed(run.items("models").iter().map(|model| calls(model, "model"))));
    page.fact("Tools", listed(run.items("tools").iter().map(|tool| calls(tool, "tool"))));
    page.fact("Versions", listed(versions(run).map(|(what, version)| format!("{what} {version}"))));
    page.fact("For", listed([run.get_text("actor"), run.named("tier", "account_tier"), run.named("cohort", "cohort")]));
    page.fact("Also named", run.get_text("run_id"));
    page.fact("Conversation", run.get_text("conversation_id"));
    page.fact("Parent run", run.get_text("parent_id"));
    page.fact("Sampling", sampling(run));
    page.fact("Labels", listed([run.get_text("incidents"), run.named("root cause", "root_causes")]));
}

/// The duration, and where it went, largest part first.
fn took(run: &Value) -> String {
    let whole = run.count("duration_ms");
    let parts = time_parts(run);
    let part =
        |(name, part): &(&String, f64)| format!("{name} {} ({})", units::duration(*part), units::percent(*part, whole));
    match listed(parts.iter().map(part)) {
        parts if parts.is_empty() => units::duration(whole),
        parts => format!("{}: {parts}", units::duration(whole)),
    }
}

fn cost(run: &Value) -> String {
    let unpriced = run.number("unpriced_calls").filter(|calls| *calls > 0.0);
    listed([
        run.number("cost_usd").map(units::dollars),
        run.number("unestimated_cost_usd")
            .map(|cost| format!("of which {} is the sender's own figure", units::dollars(cost))),
        unpriced.map(|calls| warning(format!("no price for {}", units::plural(calls, "model call")))),
    ])
}

fn calls(usage: &Value, name: &str) -> String {
    let failed = usage.some("errors", "failed").map(|failed| format!(" ({})", bad(failed))).unwrap_or_default();
    format!("{} ×{}{failed}", usage.get_text(name).unwrap_or("unnamed".into()), units::count(usage.count("calls")))
}

fn states(page: &mut Page, run: &Value, at_most: usize) {
    let transitions = run.items("transitions");
    if transitions.is_empty() {
        return;
    }
    page.heading("States");
    let mut table = Table::new([Column::figure("", 0), Column::text("", 0)]).indented().with_notes("");
    // The end says most, so it is the start that is left out.
    left_out(page, transitions.len(), at_most, "transition");
    for step in &transitions[transitions.len().saturating_sub(at_most)..] {
        let retry = step.is("led_to_retry").then(|| "led to a retry".into());
        let notes = [
            step.get_text("reason_code"),
            retry,
            step.get_text("gap").map(warning),
            step.get_text("budget_delta").map(faint),
        ];
        table.row([units::offset(&run.text("start"), &step.text("time")), step.text("to"), listed(notes)]);
    }
    table.write(page);
    let stays = run.items("states").iter().filter(|stay| stay.count("duration_ms") > 0.0);
    page.fact(
        "Time in each",
        listed(stays.map(|stay| format!("{} {}", stay.text("state"), units::duration(stay.count("duration_ms"))))),
    );
}

fn budgets(page: &mut Page, budgets: &[Value]) {
    let columns =
        [Column::text("", 0), Column::figure("SPENT", 0), Column::figure("ALLOWED", 0), Column::figure("LEFT", 1)];
    let mut table = Table::new(columns).indented().with_notes("");
    for budget in budgets {
        let dimension = budget.text("dimension");
        let unit = budget_unit(&dimension);
        let amount = |field| budget.number(field).filter(|amount| *amount >= 0.0).map(unit).unwrap_or_default();
        let over = budget.is("exceeded").then(|| bad(format!("exceeded by {}", unit(-budget.count("remaining")))));
        table.row([
            dimension.clone(),
            amount("spent"),
            amount("allowed"),
            amount("remaining"),
            over.unwrap_or_default(),
        ]);
    }
    if !table.is_empty() {
        page.heading("Budgets");
        table.write(page);
    }
}

fn retrievals(page: &mut Page, retrievals: &[Value], at_most: usize, documents: usize) {
    for retrieval in retrievals.iter().take(at_most) {
        let results = retrieval.items("results");
        let details = event::fields(retrieval, &["results"]);
        page.line("");
        page.hanging(
            &format!("{} ", style("Retrieval").bold()),
            if details.is_empty() { "with no details reported" } else { &details },
        );
        let mut table = Table::new([
            Column::figure("RANK", 0),
            Column::text("DOCUMENT", 0),
            Column::text("CHUNK", 2),
            Column::figure("SCORE", 1),
            Column::text("REVISION", 3),
            Column::text("CITED", 1),
            Column::text("HASH", 4),
        ])
        .indented();
        for found in results.iter().take(documents) {
            let score = found.number("score").map(|score| format!("{score:.3}")).unwrap_or_default();
            let cited = found["cited"].as_bool().map_or("", |cited| if cited { "yes" } else { "no" });
            let text = |field| found.text(field);
            table.row([
                text("rank"),
                text("document_id"),
                text("chunk_id"),
                score,
                text("revision"),
                cited.into(),
                text("document_hash"),
            ]);
        }
        table.write(page);
        left_out(page, results.len(), documents, "document");
    }
    left_out(page, retrievals.len(), at_most, "retrieval");
}
