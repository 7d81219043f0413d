//! The incident drill on one screen. Each answer that the telemetry lacks is named where it would stand.

use console::style;
use serde_json::Value;

use super::shell::{command_for, quoted};
use super::words::{self, bad, faint, good, warning};
use super::{Answer, Page, action, listed, units};

/// The lines of one answer, and the documents of one retrieval, that fit the screen.
const SHOWN: usize = 3;

/// A label, its name among the drill's `lacks`, and its lines.
type Question = (&'static str, &'static str, fn(&Value) -> Vec<String>);

const QUESTIONS: &[Question] = &[
    ("Request", "request", request),
    ("Release", "release", |drill| drill.items("releases").iter().rev().map(release).collect()),
    ("Evidence", "evidence", |drill| drill.items("evidence").iter().rev().map(retrieval).collect()),
    ("Models", "models_and_tools", |drill| vec![calls(&drill["models"])]),
    ("Tools", "", |drill| {
        vec![Some(calls(&drill["tools"])).filter(|calls| !calls.is_empty()).unwrap_or("none".into())]
    }),
    ("Controls", "policy_and_approval", |drill| of_actions(drill, "decision", controls)),
    ("Side effect", "side_effect", |drill| of_actions(drill, "", effect)),
    ("Response", "response", |drill| vec![response(&drill["response"])]),
    ("Outcome", "outcome", outcome),
    ("Cohort", "cohort", cohort),
];

pub fn page(page: &mut Page, drill: &Value) {
    let result = if drill.is("succeeded") { good("succeeded") } else { "has not succeeded".into() };
    let about = listed([drill.get_text("task_type"), Some(result), drill.number("cost_usd").map(units::dollars)]);
    page.hanging("", &format!("{} {}  {about}", style("Task").bold(), drill.text("task_id")));
    answer(page, "Runs", drill.items("runs").iter().rev().map(run).collect(), Vec::new());
    page.fact("Findings", words::findings(drill));
    page.fact("Gaps", drill.get_text("gaps").map(warning));
    page.line("");
    for (label, name, lines) in QUESTIONS {
        let lacks = drill.items("lacks").iter().filter(|lack| lack["answer"] == *name);
        let lack = |lack: &Value| format!("{} {} {}", warning("not known:"), lack.text("what"), sending(lack));
        answer(page, label, lines(drill), lacks.map(lack).collect());
    }
    page.fact("Left out", drill.get_text("left_out").map(faint));
    page.line(format_args!("\n{} runfacts task {}", faint("The whole task:   "), quoted(&drill.text("task_id"))));
    page.line(format_args!("{} {}", faint("The cohort's runs:"), command_for(&drill["cohort"].text("list"))));
}

fn sending(lack: &Value) -> String {
    faint(format!("(send {})", lack.text("send").replace('`', "")))
}

fn answer(page: &mut Page, label: &str, mut lines: Vec<String>, lacks: Vec<String>) {
    lines.retain(|line| !line.is_empty());
    if lines.len() > SHOWN + 1 {
        let rest = lines.split_off(SHOWN).len();
        lines.push(faint(format!("and {rest} more")));
    }
    lines.extend(lacks);
    lines.extend(lines.is_empty().then(|| "none".into()));
    lines.into_iter().enumerate().for_each(|(at, line)| page.fact(if at == 0 { label } else { "" }, line));
}

fn run(run: &Value) -> String {
    let ending = format!("{} {}", run.text("id"), words::status(&run.text("status")));
    let why = run.get_text("reason_code").or(run.get_text("error_type"));
    let child = run.is("is_child").then(|| "a child run".into());
    listed([Some(ending), why, Some(units::duration(run.count("duration_ms"))), child])
}

fn request(drill: &Value) -> Vec<String> {
    let request = &drill["request"];
    vec![listed([
        request.get_text("reference"),
        Some(units::time(&request.text("time"))),
        request.named("triggered by", "trigger"),
        request.named("for", "actor"),
        request.named("in conversation", "conversation_id"),
        request.named("from run", "parent_id"),
    ])]
}

fn release(release: &Value) -> String {
    let versioned = |what: &str| {
        let parts = [release.get_text(what), release.get_text(&format!("{what}_version"))];
        parts
            .iter()
            .any(Option::is_some)
            .then(|| Vec::from_iter([Some(what.into())].into_iter().chain(parts).flatten()).join(" "))
    };
    let parts = ["agent", "service", "graph", "harness", "prompt", "policy", "index"].map(versioned);
    listed(parts.into_iter().chain([release.named("in", "environment")]))
}

fn retrieval(retrieval: &Value) -> String {
    let document = |document: &Value| {
        let id = document.get_text("document_id").or(document.get_text("chunk_id")).unwrap_or_default();
        let notes = listed([document.named("revision", "revision"), document.is("cited").then(|| "cited".into())]);
        if notes.is_empty() { id } else { format!("{id} ({notes})") }
    };
    let results = retrieval.items("results");
    let found = retrieval.number("documents").unwrap_or_default().max(results.len() as f64);
    let rest = found - results.len().min(SHOWN) as f64;
    let count = match results.is_empty() {
        true => retrieval.number("documents").map(|_| units::plural(found, "document")),
        false => (rest > 0.0).then(|| format!("{rest} more")),
    };
    let source = listed([retrieval.get_text("source"), retrieval.named("index", "index_version")]);
    let documents = listed(results.iter().take(SHOWN).map(|one| Some(document(one))).chain([count]));
    Vec::from_iter([source, documents].into_iter().filter(|part| !part.is_empty())).join(": ")
}

fn calls(by_name: &Value) -> String {
    let one = |(name, figures): (&String, &Value)| {
        let failed = figures.some("errors", "failed").map(|failed| format!(" ({})", bad(failed))).unwrap_or_default();
        format!("{name} ×{}{failed}", units::count(figures.count("calls")))
    };
    listed(by_name.as_object().into_iter().flatten().map(one))
}

/// The consequential actions and those that have the field `or_with`, with findings first.
fn of_actions(drill: &Value, or_with: &str, line: fn(&Value) -> String) -> Vec<String> {
    let matters = |action: &&Value| action.is("consequential") || !action[or_with].is_null();
    let mut actions: Vec<&Value> = drill.items("actions").iter().filter(matters).collect();
    actions.sort_by_key(|action| (action.items("findings").is_empty(), !action.is("consequential")));
    let tool = |action: &Value| action.get_text("tool").unwrap_or("an unnamed tool".into());
    actions.into_iter().map(|action| format!("{}: {}", tool(action), line(action))).collect()
}

fn says(action: &Value, field: &str) -> String {
    runfacts_wording::action::source(&action[field]).map(|says| faint(format!(" ({})", says.text))).unwrap_or_default()
}

fn controls(action: &Value) -> String {
    let decision = match action["decision"].as_str() {
        Some("allow") => "policy allowed",
        Some("deny") => "policy denied",
        Some(_) => "policy required approval",
        None => "no decision",
    };
    let approver = action.named(" by", "approver").unwrap_or_default();
    listed([
        Some(format!("{decision}{}", says(action, "decided_by"))),
        action.named("rule", "rule"),
        action.named("version", "policy_version"),
        action.named("approval", "approval").map(|approval| approval + &approver + &says(action, "approved_by")),
    ])
}

fn effect(one: &Value) -> String {
    listed([
        Some(action::verdict(one) + &says(one, "confirmed_by")),
        action::amount(one),
        one.named("at", "system"),
        one.named(
            if one.items("transaction_ids").len() > 1 { "transactions" } else { "transaction" },
            "transaction_ids",
        ),
        (one.count("attempt_count") > 1.0).then(|| units::plural(one.count("attempt_count"), "attempt")),
        one.named("action", "action_id"),
        Some(words::findings(one)),
    ])
}

fn response(event: &Value) -> String {
    listed([event.get_text("reference"), event.named("digest", "artifact_digest")])
}

fn outcome(drill: &Value) -> Vec<String> {
    let outcome = |event: &Value| {
        let word = event.text("outcome") + &says(event, "reported_by");
        let when = units::offset(&drill["request"].text("time"), &event.text("time"));
        let counts_not = (event["origin"] == "model").then(|| "a model's word, which counts for nothing".into());
        listed([Some(word), Some(when), event.named("from", "source"), event.get_text("reason_code"), counts_not])
    };
    let score =
        |one: &Value| Some(format!("{} {}", one.text("evaluator"), one.get_text("score").or(one.get_text("label"))?));
    let scores = drill.items("evaluations").iter().rev().take(SHOWN).map(score);
    let judged =
        listed([drill.named("labelled", "incidents"), drill.get_text("root_causes")].into_iter().chain(scores));
    drill.items("outcomes").iter().rev().map(outcome).chain([judged]).collect()
}

fn cohort(drill: &Value) -> Vec<String> {
    let cohort = &drill["cohort"];
    let duration = |name| cohort["duration_ms"].number(name).map(|took| format!("{name} {}", units::duration(took)));
    let success = units::percent(cohort.count("succeeded_tasks"), cohort.count("tasks"));
    let figures = listed([
        Some(format!("{} of this release and task type", units::plural(cohort.count("runs"), "run"))),
        cohort.number("success").map(|_| format!("{success} of tasks succeeded")),
        cohort.number("cost_per_success_usd").map(|cost| format!("{} per success", units::dollars(cost))),
        duration("p50"),
        duration("p95"),
    ]);
    let same = drill.items("findings").iter().filter_map(Value::as_str);
    let same = same.map(|finding| format!("{finding} in {}", units::plural(cohort["findings"].count(finding), "run")));
    vec![figures, listed(same)]
}
