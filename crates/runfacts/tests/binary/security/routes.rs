//! Every route, with every role, with no key, and with a cookie.

use std::path::Path;

use runfacts_server::routes::{Declared, Door, Rule, table};
use runfacts_service::access::Permission;

use super::{OWN_PAGE, session};
use crate::support::{Server, eventually};

const ROLES: [&str; 6] = ["ingest", "authority", "viewer", "responder", "auditor", "admin"];

/// Opening a route to all takes a change here too. One that ends in `/` stands for all under it.
const PUBLIC: &[&str] = &[
    "/healthz",
    "/readyz",
    "/api/v1/openapi.json",
    "/assets/",
    "/sign-in",
    "/sign-in/oidc",
    "/sign-in/callback",
    "/sign-out",
    "/sign-out/oidc",
];

/// Those that a viewer may send with an unsafe method, since they only read.
const READING_BY_POST: &[&str] = &["/api/v1/sql", "/mcp"];

/// Written again here, so that a change to the server's own table is noticed.
fn roles(rule: Rule) -> &'static [&'static str] {
    match rule {
        Rule::Public | Rule::AnyCaller => &ROLES,
        Rule::Needs(Permission::Send) => &["ingest", "authority", "admin"],
        Rule::Needs(Permission::Read) => &["viewer", "responder", "auditor", "admin"],
        Rule::Needs(Permission::Respond) => &["responder", "admin"],
        Rule::Needs(Permission::Evidence) => &["auditor", "admin"],
        Rule::Needs(Permission::Administer) => &["admin"],
    }
}

#[derive(Debug, PartialEq)]
enum Met {
    NoKey,
    WrongRole,
    ForeignPage,
    Admitted,
}

fn meet(server: &Server, route: &Declared, credentials: &[(&str, &str)]) -> Met {
    let path = route.path.split('/').map(|part| if part.starts_with('{') { "999" } else { part });
    let content_type = if route.path.ends_with("/Export") { "application/grpc" } else { "application/json" };
    let headers = [credentials, &[("content-type", content_type)]].concat();
    let reply = server.request(route.method.as_str(), &Vec::from_iter(path).join("/"), &headers, b"");
    let told = format!("{} {}", reply.text(), reply.header("grpc-message").unwrap_or_default());
    assert!(reply.status != 500 && !told.contains("no such route"), "{} {}: {told}", route.method, route.path);
    assert!(reply.header("content-security-policy").is_some(), "{}", route.path);
    let to_sign_in =
        reply.header("location").is_some_and(|to| to.starts_with("/sign-in")) && route.rule != Rule::Public;
    match (reply.status, reply.header("grpc-status")) {
        (401, _) | (_, Some("16")) => Met::NoKey,
        (303, _) if to_sign_in => Met::NoKey,
        (403, _) | (_, Some("7")) if told.contains("own pages") => Met::ForeignPage,
        (403, _) | (_, Some("7")) if told.contains("needs a key with the role") => Met::WrongRole,
        _ => Met::Admitted,
    }
}

#[test]
fn every_route_keeps_its_rule() {
    let server = Server::start();
    let keys = ROLES.map(|role| (role, server.create_key("shop", role)));
    eventually(|| server.request("GET", "/api/v1/runs", &[], &[]).status == 401);
    let cookies = Vec::from_iter(keys[2..].iter().map(|(role, key)| (*role, session(&server, key))));

    for route in table().iter().map(|route| &route.declared) {
        let name = format!("{} {}", route.method, route.path);
        let is_listed = |open: &&str| route.path == *open || open.ends_with('/') && route.path.starts_with(open);
        assert_eq!(route.rule == Rule::Public, PUBLIC.iter().any(is_listed), "{name}");
        if route.rule == Rule::Public {
            continue;
        }
        let viewer_may = roles(route.rule).contains(&"viewer");
        assert!(route.method.is_safe() || !viewer_may || READING_BY_POST.contains(&&*route.path), "{name}");
        assert!(route.door != Door::Page || !roles(route.rule).contains(&"ingest"), "{name}");

        let expected = |role| if roles(route.rule).contains(&role) { Met::Admitted } else { Met::WrongRole };
        assert_eq!(meet(&server, route, &[]), Met::NoKey, "{name}");
        assert_eq!(meet(&server, route, &[("cookie", "runfacts_session=1.00.00"), OWN_PAGE]), Met::NoKey, "{name}");
        for (role, key) in &keys {
            let met = meet(&server, route, &[("authorization", &format!("Bearer {key}"))]);
            assert_eq!(met, expected(*role), "{name} as {role}");
        }
        for (role, cookie) in &cookies {
            let met = meet(&server, route, &[("cookie", cookie), OWN_PAGE]);
            assert_eq!(met, expected(*role), "{name} as a signed-in {role}");
        }
        if !route.method.is_safe() {
            let forged = [("cookie", &cookies[3].1[..]), ("origin", "http://elsewhere.example")];
            assert_eq!(meet(&server, route, &forged), Met::ForeignPage, "{name}");
        }
    }
}

/// A route in the table cannot lack a rule, so one that does would have to be added past the table.
#[test]
fn no_route_is_added_without_a_rule() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../server/src");
    let mut adding = Vec::new();
    for file in super::commands::files_under(&source).into_iter().filter(|file| file.is_file()) {
        let code = std::fs::read_to_string(&file).unwrap_or_default();
        let adds = [".route(", ".route_service(", ".nest(", ".nest_service(", ".fallback_service("];
        if file.extension().is_some_and(|kind| kind == "rs") && adds.iter().any(|call| code.contains(call)) {
            adding.push(file.strip_prefix(&source).unwrap().display().to_string());
        }
    }
    adding.sort();
    // The table's own router, and those of the gRPC port and the relay, which serve the table's intake handlers.
    assert_eq!(adding, ["otlp/mod.rs", "relay.rs", "routes/mod.rs"]);
}
