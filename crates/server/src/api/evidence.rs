//! Evidence: bundles, checkpoints, proofs and keys.

use runfacts_service::Service;
use runfacts_service::access::Permission::{Administer, Evidence};
use serde_json::json;

use crate::routes::{Route, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/actions/{id}/evidence", Evidence, "An action's bundle, to verify offline")
            .by_id(Service::action_evidence),
        post("/actions/{id}/evidence/match", Evidence, "Compare a request's digest with those in the packet")
            .by_id_and_body(|service, caller, id, question| service.match_request(caller, id, &question)),
        get("/evidence", Evidence, "The bundle of a task or of a period")
            .text("task_id", "Instead of `from` and `to`")
            .period()
            .paged()
            .by_query(Service::evidence),
        get("/evidence/key", Evidence, "The public key, and those before it").plain(Service::evidence_keys),
        post("/evidence/key/rotate", Administer, "Sign with a new key from now on").plain(Service::rotate_evidence_key),
        get("/evidence/checkpoint", Evidence, "The log's signed checkpoint").plain(Service::checkpoint),
        get("/evidence/consistency", Evidence, "Prove that the log has only grown")
            .typed("from", "The size of an earlier checkpoint", json!({"type": "integer", "minimum": 0}))
            .required()
            .by_query(Service::consistency),
        get("/evidence/log", Evidence, "Every entry of the log, in order").paged().by_query(Service::evidence_log),
    ]
}
