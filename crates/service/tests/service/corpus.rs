//! Real frameworks' requests, kept in `tests/fixtures/corpus`, give their true figures and leave no canary.

use std::fs;
use std::path::Path;

use runfacts_intake::wire::compression::Compression;
use runfacts_intake::{Encoding, Refusal, Signal};
use runfacts_service::ingest::Payload;
use serde_json::{Value, json};

use crate::support::*;

/// Gives the scenario's runs and its `expected.json`.
pub fn replay(world: &World, scenario: &Path) -> (Vec<Value>, Value) {
    for file in fs::read_dir(scenario).unwrap().map(|entry| entry.unwrap().path()) {
        let name: Vec<&str> = file.file_name().unwrap().to_str().unwrap().split('.').collect();
        let [_, signal @ ("traces" | "logs"), encoding, ..] = name[..] else { continue };
        let signal = if signal == "logs" { Signal::Logs } else { Signal::Traces };
        let encoding = if encoding == "json" { Encoding::Json } else { Encoding::Protobuf };
        let mut body = fs::read(&file).unwrap();
        if name.ends_with(&["gz"]) {
            body = Compression::Gzip.decompress(&body, |_| Ok::<(), Refusal>(())).unwrap();
        }
        assert_eq!(world.ingest(world.admin, Payload::Otlp(signal, encoding), &body).unwrap().problem, None);
    }
    let truth: Value = serde_json::from_slice(&fs::read(scenario.join("expected.json")).unwrap()).unwrap();
    world.fold();
    (truth["trace_ids"].as_array().unwrap().iter().map(|id| world.run(id.as_str().unwrap())).collect(), truth)
}

pub fn corpus() -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/corpus")
}

#[test]
fn each_scenario_gives_its_figures() {
    let world = World::new();
    for scenario in fs::read_dir(corpus()).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()) {
        let (runs, truth) = replay(&world, &scenario);
        assert!(!json!(runs).to_string().to_lowercase().contains("canary"), "{scenario:?}");
        let sum = |get: &dyn Fn(&Value) -> &Value| runs.iter().map(|run| get(run).as_i64().unwrap_or(0)).sum::<i64>();
        let is_observable = |name: &str| !truth["unobservable"].as_array().unwrap().contains(&json!(name));
        for name in ["model_calls", "input_tokens", "cached_input_tokens", "output_tokens", "tool_errors"]
            .into_iter()
            .filter(|name| is_observable(name))
        {
            assert_eq!(sum(&|run| &run[name]), truth[name], "{name} of {scenario:?}");
        }
        for (tool, calls) in truth["tool_calls"].as_object().unwrap().iter().filter(|_| is_observable("tool_calls")) {
            assert_eq!(sum(&|run| &run["tool_calls"][tool]), *calls, "{tool} of {scenario:?}");
        }
        assert_eq!(runs.iter().any(|run| run["status"] == "failed"), truth["failed"], "{scenario:?}");
        assert!(runs.iter().all(|run| run["unpriced_calls"] == 0), "{scenario:?}");
    }
    let dropped = json!(world.service.health(&world.admin).unwrap()).to_string();
    assert!(!dropped.to_lowercase().contains("canary"));
}

#[test]
fn a_frameworks_pause_is_seen_as_one() {
    let world = World::new();
    for stack in [
        "js-vercel-ai-7",
        "py-google-adk-legacy",
        "py-langgraph-openinference",
        "py-langgraph-traceloop",
        "py-langsmith",
        "py-pydantic-ai",
        "py-strands",
    ] {
        let (runs, _) = replay(&world, &corpus().join(format!("{stack}_approval")));
        assert_eq!(each(&json!(runs), "status"), json!(["continued", "completed"]), "{stack}");
    }
    for stack in ["js-genkit", "js-mastra"] {
        let (runs, _) = replay(&world, &corpus().join(format!("{stack}_approval")));
        assert_has(&runs[0], json!({"status": "completed", "model_calls": 3, "tool_errors": 0}));
    }
}

#[test]
fn retrieved_documents_are_lifted_without_their_text() {
    let world = World::new();
    for stack in ["py-langfuse", "py-mlflow"] {
        let (runs, _) = replay(&world, &corpus().join(format!("{stack}_retrieval")));
        let retrieval = &runs[0]["retrieval_evidence"][0];
        assert_has(&retrieval["results"][0], json!({"document_id": "policy.md", "rank": 1}));
        assert!(retrieval["query_digest"].is_string() && retrieval["results"][0]["document_hash"].is_string());
    }
}
