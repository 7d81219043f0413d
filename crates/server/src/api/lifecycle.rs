//! Retention, holds and erasure.

use runfacts_service::Service;
use runfacts_service::access::Permission::{Administer, Evidence};

use crate::routes::{Route, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/retention", Evidence, "How long each kind of data is kept, and what is past that")
            .plain(Service::retention),
        post("/retention", Administer, "Change how long data is kept, or see what a change would remove")
            .by_body(Service::change_retention),
        get("/holds", Evidence, "List legal holds, with what each covers").plain(Service::holds),
        post("/holds", Administer, "Place a legal hold on a task, a person or a period").by_body(Service::place_hold),
        post("/holds/{id}/release", Administer, "Release a hold").by_id(Service::release_hold),
        get("/erasures", Evidence, "List erasures, newest first").paged().by_query(Service::erasures),
        post("/erasures", Administer, "Erase a person, a run, a task or the tenant, or see what that would remove")
            .by_body(Service::erase),
        get("/erasures/{id}", Evidence, "An erasure, with its signed report once it is complete")
            .by_id(Service::erasure),
    ]
}
