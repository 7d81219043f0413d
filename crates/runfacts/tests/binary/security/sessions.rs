//! Signing in with a key, cookies, and requests from other sites.

use runfacts_model::limits::UNKNOWN_KEYS_AT_ONCE;

use super::{OWN_PAGE, session, sign_in, with_key};
use crate::support::{Server, assert_has, eventually};

fn with_admin(config: &str) -> (Server, String) {
    let server = Server::with_config(config);
    let key = server.create_key("shop", "admin");
    eventually(|| server.request("GET", "/api/v1/runs", &[], &[]).status == 401);
    (server, key)
}

#[test]
fn a_browser_is_sent_to_sign_in_and_back_and_can_sign_out() {
    let (server, key) = with_admin("");
    let asked = server.request("GET", "/runs?status=failed", &[("accept", "text/html,*/*")], &[]);
    let location = asked.header("location").unwrap();
    assert_has(&server.request("GET", location, &[], &[]).text(), &["type=\"password\"", "/runs?status=failed"]);

    let reply = sign_in(&server, &format!("key=+{key}%0D%0A&{}", location.split_once('?').unwrap().1), OWN_PAGE);
    assert_eq!((reply.status, reply.header("location")), (303, Some("/runs?status=failed")));
    let set = reply.header("set-cookie").unwrap();
    assert_has(set, &["runfacts_session=", "HttpOnly", "SameSite=Lax", "Max-Age=43200"]);
    assert!(!set.contains(&key[10..]));

    let cookie = format!("theme=dark; {}", set.split(';').next().unwrap());
    let me = || server.request("GET", "/api/v1/me", &[("cookie", &cookie)], &[]);
    assert_eq!(me().json(), serde_json::json!({"tenant": "shop", "role": "admin", "who": "key:1"}));
    let sign_out = |from| server.request("POST", "/sign-out", &[("cookie", &cookie), from], &[]);
    assert_eq!((sign_out(("sec-fetch-site", "cross-site")).status, me().status), (403, 200));
    assert_has(sign_out(OWN_PAGE).header("set-cookie").unwrap(), &["Max-Age=0"]);
    assert_eq!(me().status, 401);
}

#[test]
fn only_the_servers_own_pages_can_change_anything() {
    let (server, key) = with_admin("");
    let (cookie, own) = (session(&server, &key), server.url());
    let rotate = |from| server.request("POST", "/api/v1/evidence/key/rotate", &[("cookie", &cookie), from], &[]).status;
    assert_eq!([OWN_PAGE, ("origin", &own)].map(rotate), [200; 2]);
    let foreign = [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ];
    for from in foreign {
        assert_eq!([rotate(from), sign_in(&server, &format!("key={key}"), from).status], [403; 2], "{from:?}");
    }
    assert_eq!(rotate(("accept", "*/*")), 403);
}

#[test]
fn another_site_can_link_to_a_page_and_embed_nothing() {
    let server = Server::start();
    let statuses = |cookie: &str| {
        [("cross-site", "image"), ("same-site", "iframe"), ("cross-site", "document"), ("same-origin", "empty")].map(
            |(site, dest)| {
                let headers = [("cookie", cookie), ("sec-fetch-site", site), ("sec-fetch-dest", dest)];
                server.request("GET", "/runs", &headers, &[]).status
            },
        )
    };
    assert_eq!(statuses("theme=dark"), [403, 403, 200, 200]);
    let key = server.create_key("shop", "admin");
    assert_eq!(statuses(&session(&server, &key)), [403, 403, 200, 200]);
}

#[test]
fn another_sites_link_starts_no_export_and_no_audited_read_without_a_click() {
    let (server, key) = with_admin("");
    let (cookie, own_page) = (session(&server, &key), server.url() + "/runs");
    let visit = |path: &str, from| {
        let headers = [("cookie", &*cookie), ("accept", "text/html"), ("sec-fetch-dest", "document"), from];
        server.request("GET", path, &headers, &[])
    };
    let exports =
        || with_key(&server, &key, "GET", "/api/v1/audit?act=data", "").text().matches("data.exported").count();
    let export = "/api/v1/export/runs?purpose=operations";
    // Over plain HTTP a browser sends no `Sec-Fetch-Site`, and a site may withhold its referrer.
    for from in [("sec-fetch-site", "cross-site"), ("referer", "http://elsewhere.example/"), ("dnt", "1")] {
        for path in [export, "/review/export", "/tasks/t/evidence", "/evidence/a", "/runs/r/content"] {
            let reply = visit(path, from);
            assert_eq!(reply.status, 403, "{path} {from:?}");
            assert_has(&reply.text(), &["Follow this link?", &format!("href=\"{path}\"")]);
        }
        assert_eq!(visit("/runs", from).status, 200);
    }
    assert_eq!(exports(), 0);
    let by_the_reader = [OWN_PAGE, ("sec-fetch-site", "none"), ("referer", &own_page)];
    assert_eq!((by_the_reader.map(|from| visit(export, from).status), exports()), ([200; 3], 3));
}

#[test]
fn a_server_with_a_public_address_has_no_local_mode() {
    let server = Server::with_config("url = 'https://runfacts.example.com'");
    let refused = server.request("GET", "/api/v1/runs", &[], &[]);
    assert_eq!([refused.status, server.request("POST", "/v1/traces", &[], &[]).status], [403; 2]);
    assert_has(&refused.text(), &["`url`", "runfacts key create"]);
}

#[test]
fn signing_in_leads_to_no_other_site_and_repeats_no_markup() {
    let (server, key) = with_admin("");
    for next in ["//example.com", "/%5Cexample.com", "/%09/example.com", "https://example.com", "/%0D%0Aa:b", ""] {
        assert_eq!(
            sign_in(&server, &format!("key={key}&next={next}"), OWN_PAGE).header("location"),
            Some("/"),
            "{next}"
        );
    }
    let refused = sign_in(&server, "key=rfk_mistyped&next=/%22%3E%3Cb%3E", OWN_PAGE);
    assert_eq!((refused.status, refused.header("set-cookie")), (401, None));
    assert_has(&refused.text(), &["not known", "/&quot;&gt;&lt;b&gt;"]);
    assert!(!refused.text().contains("mistyped"));
    assert_eq!(sign_in(&server, &"k".repeat(17 << 10), OWN_PAGE).status, 413);
}

#[test]
fn behind_an_https_proxy_the_cookie_is_secure_and_no_subdomain_can_set_it() {
    let (server, key) = with_admin("url = 'https://runfacts.example.com'");
    let reply = sign_in(&server, &format!("key={key}"), ("origin", "https://runfacts.example.com"));
    let set = reply.header("set-cookie").unwrap();
    assert_has(set, &["__Host-runfacts_session=", "Secure", "Path=/"]);
    let cookie = set.split(';').next().unwrap();
    let status = |cookie| server.request("GET", "/api/v1/me", &[("cookie", cookie)], &[]).status;
    assert_eq!([cookie, cookie.trim_start_matches("__Host-")].map(status), [200, 401]);
}

#[test]
fn wrong_keys_are_throttled_while_right_ones_work() {
    let (server, key) = with_admin("");
    let guess = || sign_in(&server, "key=rfk_guess", OWN_PAGE);
    let throttled = (0..100 * UNKNOWN_KEYS_AT_ONCE).map(|_| guess()).find(|reply| reply.status != 401).unwrap();
    assert_eq!((throttled.status, throttled.header("retry-after")), (429, Some("1")));
    assert_eq!(with_key(&server, &key, "POST", "/v1/traces", "{}").status, 200);
    session(&server, &key);
}

#[test]
fn every_reply_has_the_protective_headers() {
    let server = Server::start();
    for (method, path) in [("GET", "/healthz"), ("GET", "/nowhere"), ("PUT", "/api/v1/runs"), ("POST", "/v1/logs")] {
        let reply = server.request(method, path, &[], &[]);
        let policy = reply.header("content-security-policy").unwrap();
        assert_has(policy, &["default-src 'none'", "frame-ancestors 'none'", "form-action 'self'"]);
        assert!(!policy.contains("unsafe"));
        let others = ["x-content-type-options", "cache-control", "referrer-policy"].map(|name| reply.header(name));
        assert_eq!(others, ["nosniff", "no-store", "same-origin"].map(Some), "{path}");
    }
}
