//! The content lane, with a clock that the tests move.

mod frameworks;
mod lifetime;
mod scope;

use runfacts_intake::{Encoding, Signal};
use runfacts_model::vocabulary::Role;
use runfacts_service::content::NewReader;
use runfacts_service::ingest::Payload;
use runfacts_service::privacy::ScanQuestion;
use runfacts_service::read::Params;
use runfacts_service::{Caller, Error, Result};
use serde_json::{Value, json};

use crate::support::*;

pub const ME: NewReader = NewReader { key: None, person: None, me: true };

impl World {
    /// Of the input of the task type `refund` in production, for a day, unless `terms` say otherwise.
    pub fn try_grant(&self, terms: Value) -> Result<Value> {
        let usual = json!({
            "fields": ["input"], "task_type": "refund", "environment": "production", "purpose": "INC-7", "expires": "1d",
        });
        let new = serde_json::from_value(with(usual, terms)).unwrap();
        self.service.grant_capture(&self.admin, new).map(|grant| json!(grant))
    }

    /// The admin may read what it captures.
    pub fn grant(&self, terms: Value) {
        self.try_grant(terms).unwrap();
        self.service.add_content_reader(&self.admin, ME).unwrap();
    }

    pub fn newest_grant(&self) -> Value {
        json!(self.service.grants(&self.admin).unwrap().grants[0])
    }

    pub fn content(&self, run: &str) -> Value {
        json!(self.service.run_content(&self.admin, run, [("limit", "1000")].into()).unwrap().values)
    }

    pub fn texts(&self, run: &str) -> Value {
        each(&self.content(run), "text")
    }

    pub fn scan_as(&self, caller: Caller, text: &str) -> Value {
        json!(self.service.privacy_scan(&caller, ScanQuestion { text: text.into() }).unwrap())
    }

    /// The details of the entries of one act, oldest first.
    pub fn audited(&self, act: &str) -> Vec<Value> {
        let entries = self.service.audit_log(&self.admin, [("limit", "1000")].into()).unwrap().entries;
        let mut entries = Vec::from_iter(entries.into_iter().filter(|entry| entry.act == act));
        entries.sort_by_key(|entry| entry.number);
        entries.into_iter().map(|entry| with(entry.details, json!({"by": entry.by}))).collect()
    }

    /// Whether any file of the data folder, or table of the cluster, has these bytes in it.
    pub fn holds(&self, bytes: &[u8]) -> bool {
        fn search(path: &std::path::Path, bytes: &[u8]) -> bool {
            match std::fs::read_dir(path) {
                Ok(folder) => folder.into_iter().any(|entry| search(&entry.unwrap().path(), bytes)),
                Err(_) => memchr::memmem::find(&std::fs::read(path).unwrap(), bytes).is_some(),
            }
        }
        search(self.folder.path(), bytes) || memchr::memmem::find(&self.backend.stored(), bytes).is_some()
    }
}

pub fn admitted(run: &str, task_type: &str, environment: &str) -> Value {
    event(
        "run.admitted",
        0.0,
        json!({"trace_id": trace(run), "run_id": null, "task_type": task_type, "environment": environment}),
    )
}

/// A model call beneath the span 1.
pub fn chat(run: &str, id: u64, input: &str) -> Value {
    let attributes =
        json!({"gen_ai.operation.name": "chat", "gen_ai.input.messages": input, "gen_ai.output.messages": "An answer"});
    span(run, id, 1, id as f64, attributes)
}

/// A run of the usual workflow, with one model call.
pub fn say(world: &World, run: &str, input: &str) {
    world.send(&[admitted(run, "refund", "production")]);
    world.send_spans(&[chat(run, 2, input)]);
}

#[test]
fn nothing_is_kept_without_a_grant_whatever_the_payload_says() {
    let world = World::new();
    world.service.add_content_reader(&world.admin, ME).unwrap();
    world.send(&[with(
        admitted("r", "refund", "production"),
        json!({"summary": "Zebra one", "capture": true, "capture_policy": 9}),
    )]);
    world.send_spans(&[span(
        "r",
        2,
        1,
        0.0,
        json!({"gen_ai.operation.name": "chat", "gen_ai.input.messages": "Zebra two", "runfacts.capture": true}),
    )]);
    assert_eq!(world.content("r"), json!([]));
    assert_eq!(world.scan_as(world.admin, "zebra")["found"], json!([]));
    // A grant does not reach back.
    world.grant(json!({"fields": ["input", "summary"]}));
    assert_eq!(world.content("r"), json!([]));
}

#[test]
fn a_granted_field_is_scrubbed_encrypted_and_stored_once() {
    let world = World::new();
    world.grant(json!({}));
    for _ in 0..2 {
        say(&world, "r", "Zebra wants a refund, says jane@example.com");
    }
    let world = world.crash();
    say(&world, "r", "Zebra wants a refund, says jane@example.com");
    assert_eq!(world.texts("r"), json!(["Zebra wants a refund, says [email]"]));
    assert_has(
        &world.content("r")[0],
        json!({"field": "input", "key": "gen_ai.input.messages", "grant": 1, "origin": "observed"}),
    );
    assert_has(
        &world.newest_grant(),
        json!({"state": "live", "captured": 1, "granted_by": "local", "granted_at": at(100.0)}),
    );
    assert!(!world.holds(b"Zebra"));
    assert_has(
        &world.audited("grant.created")[0],
        json!({"grant": 1, "purpose": "INC-7", "fields": ["input"], "by": "local"}),
    );
}

#[test]
fn what_cannot_be_scrubbed_is_dropped_and_counted() {
    let world = World::new();
    world.grant(json!({}));
    world.send(&[admitted("r", "refund", "production")]);
    let request = json!({"resourceSpans": [{"scopeSpans": [{"spans": [chat("r", 2, "cut HALF")]}]}]});
    let half_a_character = request.to_string().replace("HALF", r"\ud83d");
    world.ingest(world.admin, Payload::Otlp(Signal::Traces, Encoding::Json), half_a_character.as_bytes()).unwrap();
    world.send_spans(&[chat("r", 3, &"word ".repeat(300_000)), chat("r", 4, &"word ".repeat(20_000))]);
    assert_has(&world.newest_grant(), json!({"captured": 1, "dropped": 2}));
    assert_eq!(each(&world.content("r"), "cut"), json!([true]));
    assert_eq!(world.run("r")["model_calls"], 3);
}

#[test]
fn no_role_reads_by_itself_and_each_read_is_audited() {
    let world = World::new();
    world.try_grant(json!({})).unwrap();
    say(&world, "r", "Zebra");
    let read =
        |caller: Caller| world.service.run_content(&caller, "r", Params::default()).map(|content| content.values.len());
    let callers = Vec::from_iter(Role::ALL.iter().map(|role| world.key("default", *role)));
    assert!(callers.iter().chain([&world.admin]).all(|caller| matches!(read(*caller), Err(Error::Forbidden(_)))));
    assert_has(&world.scan_as(callers[5], "zebra"), json!({"found": [], "content_skipped": true}));

    let (viewer, stranger) = (callers[2], world.key("other", Role::Admin));
    let key = |id| NewReader { key: Some(id), ..NewReader::default() };
    assert!(matches!(world.service.add_content_reader(&viewer, ME), Err(Error::Forbidden(_))));
    assert!(matches!(world.service.add_content_reader(&world.admin, key(1)), Err(Error::Invalid(_))));
    assert!(matches!(world.service.add_content_reader(&stranger, key(3)), Err(Error::NotFound(_))));
    world.service.add_content_reader(&stranger, ME).unwrap();
    assert!(matches!(read(stranger), Err(Error::NotFound(_))));
    assert_eq!(world.scan_as(stranger, "zebra")["found"], json!([]));

    world.service.add_content_reader(&world.admin, key(3)).unwrap();
    assert_eq!((read(viewer), read(viewer)), (Ok(1), Ok(1)));
    assert_eq!(
        world.audited("content.read"),
        vec![json!({"run": trace("r"), "values": 1, "grants": [1], "by": "key:3"}); 2]
    );
    world.service.remove_content_reader(&world.admin, key(3)).unwrap();
    assert!(matches!(read(viewer), Err(Error::Forbidden(_))));
}

#[test]
fn summaries_are_the_models_words_and_snapshots_name_their_document() {
    let world = World::new();
    world.grant(json!({"fields": ["summary", "document"]}));
    let events = [
        event(
            "run.admitted",
            0.0,
            json!({"task_type": "refund", "environment": "production", "snapshot": "No document"}),
        ),
        step("proposed", 1.0, json!({"tool": "refund", "summary": "The policy allows it", "origin": "human"})),
        event(
            "retrieval.document",
            2.0,
            json!({"document_id": "policy.md", "revision": "7", "snapshot": "Within 30 days"}),
        ),
        json!({"event_name": "agent.action.decided", "run_id": "r", "action_id": "a", "decision": "allow", "summary": "Untimed"}),
    ];
    world.send(&events);
    world.wait(1_000_000_000);
    world.send(&events);
    let content = world.content("r");
    assert_eq!(each(&content, "text"), json!(["The policy allows it", "Within 30 days", "Untimed"]));
    assert_has(
        &content[0],
        json!({"origin": "model", "caution": "The model's own words, not the cause of what happened"}),
    );
    assert_has(&content[0]["about"], json!({"event_name": "agent.action.proposed", "action_id": "a"}));
    assert_has(&content[1]["about"], json!({"document_id": "policy.md", "revision": "7"}));

    let page = |cursor: &str| {
        world.service.run_content(&world.admin, "r", [("limit", "2"), ("cursor", cursor)].into()).unwrap()
    };
    let last = page(&page("").next.unwrap());
    assert_eq!((&*last.values[0].captured.text, last.next), ("Untimed", None));
}

#[test]
fn a_grant_needs_fields_a_workflow_an_environment_a_purpose_and_a_near_expiry() {
    let world = World::new();
    for (terms, named) in [
        (json!({"fields": []}), "`fields`"),
        (json!({"task_type": null}), "workflow"),
        (json!({"agent": " "}), "workflow"),
        (json!({"environment": ""}), "`environment`"),
        (json!({"sample": 0}), "`sample`"),
        (json!({"sample": 10}), "`sample`"),
        (json!({"purpose": " "}), "`purpose`"),
        (json!({"expires": "31d"}), "30 days"),
        (json!({"expires": at(0.0)}), "`expires`"),
        (json!({"expires": "never"}), "`expires`"),
    ] {
        assert!(
            matches!(world.try_grant(terms.clone()), Err(Error::Invalid(problem)) if problem.contains(named)),
            "{terms}"
        );
    }
    (0..20).for_each(|_| _ = world.try_grant(json!({"expires": at(7200.0)})).unwrap());
    assert!(matches!(world.try_grant(json!({})), Err(Error::Invalid(problem)) if problem.contains("20 live grants")));
}

#[test]
fn the_scan_finds_a_text_in_every_store_and_content_in_its_own_alone() {
    let world = World::new();
    world.grant(json!({"fields": ["input", "summary"], "purpose": "Okapi's ticket"}));
    say(&world, "r", r#"[{"content": "Zebra said \"no\""}]"#);
    let own =
        json!({"trace_id": trace("r"), "run_id": null, "tool": "okapi", "summary": "Zebra again", "okapi.note": 1});
    world.send(&[
        step("started", 1.0, own),
        with(admitted("r", "refund", "production"), json!({"actor": "jane@example.com"})),
    ]);
    world.send_spans(&[span("no run", 1, 0, 0.0, json!({"http.route": "/gnu"}))]);
    let stores = |world: &World, text: &str, list: &str| {
        let mut stores = each(&world.scan_as(world.admin, text)[list], "store").as_array().unwrap().clone();
        stores.dedup();
        json!(stores)
    };
    assert_eq!(stores(&world, "OKAPI", "found"), json!(["records", "summaries", "ledger", "control", "health"]));
    let world = world.restart();
    assert_eq!(stores(&world, "okapi", "found"), json!(["records", "summaries", "ledger", "control"]));
    assert_eq!(stores(&world, "gnu", "found"), json!(["records"]));
    assert_eq!(stores(&world, "zebra", "found"), json!(["content"]));
    assert_eq!(
        world.scan_as(world.admin, r#"said "no""#)["found"],
        json!([{"store": "content", "field": "input", "count": 1, "runs": [trace("r")]}])
    );
    assert_eq!(stores(&world, "jane@example.com", "found"), json!([]));
    assert_eq!(stores(&world, "jane@example.com", "stand_ins")[0], "records");
    assert_eq!(world.audited("privacy.scanned")[0], json!({"content": true, "by": "local"}));
}

#[test]
fn a_key_that_does_not_exist_yet_cannot_be_named_as_a_person() {
    let world = World::new();
    let reader = NewReader { person: Some("key:1".into()), ..NewReader::default() };
    assert!(matches!(world.service.add_content_reader(&world.admin, reader), Err(Error::NotFound(_))));
}
