//! Real frameworks' requests give each field under a grant by service, and the output never brings the input with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::json;

use crate::corpus::{corpus, replay};
use crate::support::*;

fn folders(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
}

#[test]
fn each_framework_gives_each_field() {
    let world = World::new();
    let fields = ["input", "output", "system_instructions", "tool_arguments", "tool_result", "document"];
    for (service, environment) in
        [("support-service", "(none)"), ("support-service", "default"), ("orders-server", "(none)")]
    {
        world.grant(json!({"fields": fields, "task_type": null, "service": service, "environment": environment}));
    }
    // A larger corpus has a folder of scenarios for each stack.
    let scenarios: Vec<PathBuf> = match env::var_os("RUNFACTS_CORPUS") {
        Some(path) => folders(path.as_ref()).flat_map(|stack| folders(&stack)).collect(),
        None => folders(&corpus()).collect(),
    };
    let mut wrong = Vec::new();
    for scenario in scenarios {
        let (runs, truth) = replay(&world, &scenario);
        let mut texts = BTreeMap::<String, String>::new();
        for content in runs.iter().map(|run| world.content(run["id"].as_str().unwrap())) {
            for value in content.as_array().unwrap() {
                *texts.entry(value["field"].as_str().unwrap().into()).or_default() += value["text"].as_str().unwrap();
            }
        }
        let has = |field: &str, canary: &str| texts.get(field).is_some_and(|text| text.contains(canary));
        let was_sent = |canary: &str| truth["canaries"].as_array().unwrap().contains(&json!(canary));
        let any = |count: &str| runs.iter().any(|run| run[count].as_i64() > Some(0));
        // With its current conventions, ADK puts neither arguments nor results on a tool's span.
        let has_tool_content = any("tool_executions") && !scenario.parent().unwrap().ends_with("py-google-adk");
        for (claim, holds) in [
            ("input", has("input", "CANARY-user-message") || !was_sent("CANARY-user-message")),
            ("output", has("output", "CANARY-model-answer") || !was_sent("CANARY-model-answer")),
            (
                "instructions",
                has("system_instructions", "CANARY-system")
                    || has("input", "CANARY-system")
                    || !was_sent("CANARY-system-prompt"),
            ),
            ("arguments", texts.contains_key("tool_arguments") || !has_tool_content),
            (
                "result",
                has("tool_result", "CANARY-tool-result") || !has_tool_content || !was_sent("CANARY-tool-result"),
            ),
            ("document", has("document", "CANARY-doc") || !any("documents")),
            ("no echo", !has("output", "CANARY-user-message") && !has("output", "CANARY-system")),
            ("no address", texts.values().all(|text| !text.contains("@example.com"))),
        ] {
            wrong.extend((!holds).then(|| format!("{claim}: {}", scenario.display())));
        }
    }
    wrong.sort();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(world.service.grants(&world.admin).unwrap().grants.iter().all(|grant| grant.dropped == 0));
    assert!(!world.holds(b"CANARY"));
}
