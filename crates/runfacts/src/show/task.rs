//! A task with its attempts, and a conversation with its tasks.

use console::style;
use serde_json::Value;

use super::lists::{ACTIONS, List, RUNS};
use super::{Answer, Page, event, listed, units, words};

pub fn page(page: &mut Page, task: &Value) {
    summary(page, task);
    let mut section = |heading: &str, list: &List, field: &str| {
        if !task.items(field).is_empty() {
            page.heading(heading);
            list.of(task.items(field)).indented().write(page);
        }
    };
    section("Runs", &RUNS, "runs");
    section("Child runs", &RUNS, "child_runs");
    section("Actions", &ACTIONS, "actions");
    section("Actions of child runs", &ACTIONS, "child_actions");
    event::section(page, "Milestones", &task.text("start"), task.items("milestones"), &["task_id"]);
    super::links::section(page, task);
}

pub fn conversation(page: &mut Page, conversation: &Value) {
    let tasks = conversation.items("tasks");
    let cost = tasks.iter().filter_map(|task| task.number("cost_usd")).reduce(|a, b| a + b);
    page.line(format_args!("{} {}", style("Conversation").bold(), conversation.text("conversation_id")));
    let succeeded = tasks.iter().filter(|task| task.is("succeeded")).count();
    page.fact("Tasks", format!("{}, of which {succeeded} succeeded", tasks.len()));
    page.fact("Cost", cost.map(units::dollars));
    for task in tasks {
        page.line("");
        summary(page, task);
        RUNS.of(task.items("runs")).indented().write(page);
    }
}

fn summary(page: &mut Page, task: &Value) {
    page.line(format_args!("{} {}", style("Task").bold(), task.text("task_id")));
    let success = if task.is("succeeded") { words::good("succeeded") } else { "has not succeeded".into() };
    let latest = format!("latest run {}", words::status(&task.text("status")));
    page.fact("Status", listed([Some(success), Some(latest), task.named("outcome", "outcome")]));
    page.fact("Type", task.get_text("task_type"));
    page.fact("Started", units::time(&task.text("start")));
    let runs = units::plural(task.items("runs").len() as f64, "run");
    page.fact("Cost", task.number("cost_usd").map(|cost| format!("{} over {runs}", units::dollars(cost))));
    page.fact("Child cost", task.number("child_cost_usd").map(units::dollars));
}
