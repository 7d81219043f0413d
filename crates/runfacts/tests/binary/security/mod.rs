//! What a security review asks: every route with every role, tenants apart, sessions, TLS, the audit log, and files.

mod commands;
mod routes;
mod sessions;
mod tenants;
mod tls;

use crate::support::{Reply, Server};

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");
const OWN_PAGE: (&str, &str) = ("sec-fetch-site", "same-origin");

fn sign_in(server: &Server, form: &str, header: (&str, &str)) -> Reply {
    server.request("POST", "/sign-in", &[FORM, header], form.as_bytes())
}

/// As a browser sends it back.
fn session(server: &Server, key: &str) -> String {
    let reply = sign_in(server, &format!("key={key}"), OWN_PAGE);
    reply.header("set-cookie").unwrap_or_else(|| panic!("{}", reply.text())).split(';').next().unwrap().into()
}

fn with_key(server: &Server, key: &str, method: &str, path: &str, body: &str) -> Reply {
    let headers = [("content-type", "application/json"), ("authorization", &format!("Bearer {key}"))];
    server.request(method, path, &headers, body.as_bytes())
}
