//! `runfacts key` against a server, `runfacts audit`, and the files that the server leaves.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{session, with_key};
use crate::support::telemetry::small_run;
use crate::support::{Server, assert_has, eventually};

/// Folders too.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| files_under(&path).into_iter().chain([path])).collect()
}

#[test]
fn an_admin_manages_keys_from_afar() {
    let server = Server::start();
    let admin = server.create_key("shop", "admin");
    server.create_key("other", "admin");
    let afar = |args: &[&str]| server.run(&[&["key"], args, &["--api-key", &admin]].concat());
    let status = |key: &str| with_key(&server, key.trim(), "GET", "/api/v1/runs", "").status;

    let old = afar(&["create", "--role", "viewer", "--name", "dashboards"]).ok();
    let new = afar(&["rotate", "3", "--overlap", "1h"]).ok();
    assert_eq!([status(&old), status(&new)], [200, 200]);
    assert_has(&afar(&["revoke", "3"]).ok(), &["Key 3", "revoked"]);
    assert_eq!([status(&old), status(&new)], [401, 200]);
    let listed = afar(&["list"]).ok();
    assert_has(&listed, &["dashboards", "revoked"]);
    assert!(!listed.contains("other") && server.run(&["key", "list"]).ok().contains("other"));
    assert_has(&afar(&["revoke", "2"]).stderr, &["no active key"]);
    assert_has(&afar(&["list", "--data", "data"]).stderr, &["either --data"]);
    assert_has(&server.run(&["key", "create", "--role", "admin"]).stderr, &["--tenant"]);

    let newest = server.run(&["key", "rotate", "4", "--overlap", "0s"]).ok();
    eventually(|| [status(&new), status(&newest)] == [401, 200]);
    let audit = server.run(&["audit", "--act", "key.rotated", "--api-key", &admin]).ok();
    assert_has(&audit, &["operator", "replaces 4", "key:1", "replaces 3"]);
}

#[test]
fn a_saved_head_shows_that_an_older_database_was_put_back() {
    let mut server = Server::start();
    let key = server.create_key("shop", "admin");
    let verify = |server: &Server, args: &[&str]| server.run(&[&["audit", "verify", "--api-key", &key], args].concat());
    assert_has(&verify(&server, &["--save", "head"]).ok(), &["intact", "checked: 1"]);
    server.stop();
    fs::copy(server.path("data/control.sqlite"), server.path("older")).unwrap();

    server.start_again();
    with_key(&server, &key, "POST", "/api/v1/evidence/key/rotate", "");
    // As an editor on Windows would save it.
    let head = fs::read_to_string(server.path("head")).unwrap();
    fs::write(server.path("head"), format!("\u{feff}{}", head.replace('\n', "\r\n"))).unwrap();
    assert_has(&verify(&server, &["--since", "head"]).ok(), &["continues the saved head, entry 1"]);
    fs::write(server.path("forged"), head.replace("\n1:", "\n2:")).unwrap();
    assert_has(&verify(&server, &["--since", "forged"]).failed(), &["changed after it was signed"]);

    let put_back = |server: &mut Server| {
        server.stop();
        fs::copy(server.path("older"), server.path("data/control.sqlite")).unwrap();
        server.start_again();
    };
    put_back(&mut server);
    server.create_key("shop", "viewer");
    verify(&server, &["--since", "head", "--save", "head"]).ok();
    put_back(&mut server);
    let cut = verify(&server, &["--since", "head", "--save", "head", "--json"]);
    assert_eq!(cut.code, Some(1));
    assert_has(&cut.stdout, &["the log was cut: it reached entry 2, and ends at 1"]);
    assert_has(&fs::read_to_string(server.path("head")).unwrap(), &["\n2:"]);
}

#[test]
fn files_are_private_and_hold_no_key_and_no_session() {
    let mut server = Server::start();
    let key = server.create_key("shop", "admin");
    let cookie = session(&server, &key);
    let data = server.path("data");
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let check = || {
        for file in files_under(&data).into_iter().chain([data.clone()]) {
            assert_eq!(mode(&file) & 0o077, 0, "{}", file.display());
            let content = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
            assert!(!content.contains(&key[10..]) && !content.contains(&cookie[20..60]), "{}", file.display());
        }
    };
    assert_eq!(with_key(&server, &key, "POST", "/v1/traces", &json!(small_run(1)).to_string()).status, 200);
    check();
    server.stop();
    assert!(files_under(&data).iter().any(|file| file.extension().is_some_and(|kind| kind == "parquet")));
    check();

    // As a careless copy leaves them.
    for name in ["signing.key", "control.sqlite", "telemetry"] {
        fs::set_permissions(data.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    server.start_again();
    check();
    assert_has(&server.log(), &["signing.key was open to other users"]);
}
