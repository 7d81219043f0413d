//! The content lane: grants, readers, and a run's captured values; and the scan of everything stored.

use runfacts_service::Service;
use runfacts_service::access::Permission::{Administer, Evidence, Read};

use crate::routes::{Route, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/content/grants", Read, "List the grants of content capture").plain(Service::grants),
        post("/content/grants", Administer, "Capture some fields of one workflow, until an expiry")
            .by_body(Service::grant_capture),
        post("/content/grants/{id}/revoke", Administer, "End a grant, and destroy its key and its values")
            .by_id(Service::revoke_grant),
        get("/content/readers", Evidence, "List who may read content").plain(Service::content_readers),
        post("/content/readers", Administer, "Let a key or a person read content").by_body(Service::add_content_reader),
        post("/content/readers/remove", Administer, "Stop a key or a person from reading content")
            .by_body(Service::remove_content_reader),
        get("/runs/{id}/content", Read, "A run's captured content, for a named reader. Each call is audited")
            .paged()
            .by_id_and_query(Service::run_content),
        post("/privacy/scan", Evidence, "Search everything that is stored for a text").by_body(Service::privacy_scan),
    ]
}
