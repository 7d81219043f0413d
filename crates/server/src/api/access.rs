//! The caller, keys and the audit log.

use runfacts_service::Service;
use runfacts_service::access::Permission::{Administer, Evidence};
use runfacts_service::access::Rotation;

use crate::routes::{Route, Rule, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/me", Rule::AnyCaller, "The caller's tenant and role").plain(Service::identity),
        get("/keys", Administer, "List the tenant's keys, without their secrets").plain(Service::keys),
        post("/keys", Administer, "Make a key, which is given once").by_body(Service::create_key),
        post("/keys/{id}/rotate", Administer, "Replace a key; the old one works until the overlap ends")
            .by_id_and_body(|service, caller, id, rotation: Option<Rotation>| {
                service.rotate_key(caller, id, &rotation.unwrap_or_default())
            }),
        post("/keys/{id}/revoke", Administer, "End a key and its sessions").by_id(Service::revoke_key),
        get("/audit", Evidence, "List the audit log")
            .text("act", "An act such as `key.created`, or its subject, `key`")
            .text("by", "`key:3`, `operator`, `server`, `local`, or a person")
            .words("order", "Newest first by default", &["newest", "oldest"])
            .period()
            .paged()
            .by_query(Service::audit_log),
        get("/audit/verify", Evidence, "Check the audit log, and sign its head")
            .text("since", "The third line of a head that was saved earlier")
            .by_query(Service::verify_audit),
    ]
}
