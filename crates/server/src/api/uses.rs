//! The policy of uses, and the review of evaluation cases.

use runfacts_model::query::Items;
use runfacts_service::Service;
use runfacts_service::access::Permission::{Administer, Read, Respond};
use serde_json::json;

use crate::routes::{Route, get, post};

pub const REASONS: &[&str] =
    &["incident", "denial", "unusual_sequence", "corrected", "accepted_sample", "rejected_sample"];

pub fn routes() -> Vec<Route> {
    let share = json!({"type": "number", "minimum": 0, "maximum": 1, "default": 0.05});
    vec![
        get("/uses", Read, "The purposes for which data may leave").plain(Service::uses),
        post("/uses/{id}", Administer, "Allow or forbid a purpose").by_id_and_body(Service::set_use),
        get("/review", Read, "List evaluation cases, newest first")
            .words("state", "Pending by default", &["pending", "accepted", "rejected"])
            .words("reason", "Why the run is a case", REASONS)
            .typed("sample", "The share of accepted and of rejected runs that are cases", share)
            .filters(Items::RUNS)
            .paged()
            .by_query(Service::review_queue),
        get("/review/export", Read, "The accepted cases, as minimised references. Each call is audited")
            .words("reason", "Why the run is a case", REASONS)
            .filters(Items::RUNS)
            .paged()
            .by_query(Service::export_cases),
        post("/review/{id}/accept", Respond, "Accept a run as an evaluation case").by_id_and_body(Service::accept_case),
        post("/review/{id}/reject", Respond, "Keep a run out of the evaluation cases")
            .by_id_and_body(Service::reject_case),
    ]
}
