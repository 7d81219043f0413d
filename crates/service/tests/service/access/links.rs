//! Links from ids to their own systems.

use runfacts_model::vocabulary::Role;
use runfacts_service::source_links::To;
use serde_json::json;

use super::refusal;
use crate::support::*;

const CONFIG: &str = r#"
links = [
    {to = "task", url = "https://tracker.example.com/t/{id}"},
    {to = "task", url = "https://other.example.com/?task={id}", tenant = "other"},
    {to = "transaction", url = "https://ledger.example.com/{id}"},
    {to = "transaction", url = "https://pay.example.com/{id}", system = "pay"},
    {to = "document", url = "https://kb.example.com/{id}", source = "kb"},
]"#;

#[test]
fn answers_link_to_tasks_transactions_and_documents() {
    let world = World::configured(CONFIG);
    let document = |query, id| event("retrieval.document", 1.0, json!({"query_id": query, "document_id": id}));
    world.send(&started());
    world.send(&[
        event("run.admitted", 0.0, json!({"task_id": "T-1"})),
        step("receipt", 4.0, json!({"receipt": "confirmed", "transaction_id": "re_1"})),
        event("retrieval", 1.0, json!({"query_id": "q", "source": "kb"})),
        event("retrieval", 2.0, json!({"query_id": "elsewhere", "source": "web"})),
        document("q", "policies/../refunds.md#3"),
        document("q", "jane@example.com"),
        document("elsewhere", "page"),
        event("run.admitted", 0.0, json!({"run_id": "its-own-task"})),
    ]);
    let [task, payment] = ["https://tracker.example.com/t/T-1", "https://pay.example.com/re_1"];
    let of_run = json!([task, payment, "https://kb.example.com/policies%2F..%2Frefunds.md%233"]);
    assert_eq!(each(&world.run("r")["links"], "url"), of_run);
    assert_eq!(each(&world.action("a")["links"], "url"), json!([task, payment]));
    assert_eq!(each(&world.task("T-1")["links"], "url"), json!([task, payment]));
    assert_eq!(world.run("its-own-task")["links"], json!([]));

    let link = |caller, to, id| world.service.link(&caller, to, Some("bank"), id);
    assert_eq!(link(world.admin, To::Transaction, "1").unwrap(), "https://ledger.example.com/1");
    assert_eq!(
        link(world.key("other", Role::Viewer), To::Task, "a&b=c").unwrap(),
        "https://other.example.com/?task=a%26b%3Dc"
    );
    assert_eq!(link(world.admin, To::Task, ".."), None);
}

#[test]
fn a_template_that_could_mislead_is_refused() {
    let cases = [
        ("javascript:open('{id}')", "https://"),
        ("example.com/{id}", "whole URL"),
        ("https://example.com/", "must have {id}"),
        ("https://{id}.example.com/", "not in the host"),
        ("https://example.com{id}", "not in the host"),
        ("https://me:secret@example.com/{id}", "credentials"),
        ("https://example.com/{id}/{task}", "only placeholder"),
    ];
    for (url, expected) in cases {
        let told = refusal(&format!("[[links]]\nto = \"task\"\nurl = \"{url}\""));
        assert!(told.contains(expected), "{url}: {told}");
    }
}
