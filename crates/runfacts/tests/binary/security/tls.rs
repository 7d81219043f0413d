//! TLS, and clients that stall. gRPC over TLS is tested with a stock exporter, in `tests/interop`.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::support::{Process, Ran, Server, assert_has, eventually, runfacts};

/// Writes a new private authority to `ca`, and a certificate from it to `cert.pem` and `key.pem`.
fn issue(folder: &Path, ca: &str) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, ca);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
    fs::write(folder.join(ca), authority.pem()).unwrap();
    fs::write(folder.join("cert.pem"), format!("\u{feff}{}", certificate.pem().replace('\n', "\r\n"))).unwrap();
    fs::write(folder.join("key.pem"), key.serialize_pem()).unwrap();
}

fn over_tls() -> Server {
    let mut server = Server::start();
    server.stop();
    issue(server.home.path(), "ca.pem");
    fs::write(server.path("runfacts.toml"), "[tls]\ncert = 'cert.pem'\nkey = 'key.pem'").unwrap();
    server.start_again();
    server
}

fn run(server: &Server, address: &str, args: &[&str]) -> Ran {
    server.run(&[args, &["--url", &format!("https://{address}")]].concat())
}

#[test]
fn both_ports_speak_only_tls_and_a_relay_does_too() {
    let server = over_tls();
    assert_has(&run(&server, &server.http, &["runs"]).stderr, &["--ca-file"]);
    assert_has(&server.run(&["runs"]).stderr, &["use https://"]);

    let mut relay = runfacts();
    relay.current_dir(&server.home).env("RUNFACTS_RELAY_KEY", "ab".repeat(32));
    relay.args(["relay", "--to", &format!("https://{}", server.http), "--ca-file", "ca.pem"]);
    let relay =
        Process::listen(relay.args(["--tls-cert", "cert.pem", "--tls-key", "key.pem"]), &server.path("relay.log"));
    for (trace, address) in (1..).zip([&server.http, &server.grpc, &relay.http, &relay.grpc]) {
        let spans = serde_json::json!(crate::support::telemetry::small_run(trace));
        fs::write(server.path("run.json"), spans.to_string()).unwrap();
        run(&server, address, &["import", "run.json", "--ca-file", "ca.pem"]).ok();
        run(&server, &server.http, &["run", &crate::support::telemetry::run_id(trace), "--ca-file", "ca.pem"]).ok();
    }
}

#[test]
fn a_renewed_certificate_is_taken_up_and_a_wrong_one_is_explained() {
    let server = over_tls();
    let old_key = fs::read(server.path("key.pem")).unwrap();
    issue(server.home.path(), "renewed.pem");
    eventually(|| run(&server, &server.http, &["runs", "--ca-file", "renewed.pem"]).code == Some(0));

    fs::write(server.path("old-key.pem"), old_key).unwrap();
    let cases = [
        (["cert.pem", "old-key.pem"], "not a usable key of the first certificate"),
        (["key.pem", "cert.pem"], "key.pem holds no certificate"),
        (["cert.pem", "cert.pem"], "cert.pem holds no private key"),
        (["absent.pem", "key.pem"], "cannot read absent.pem"),
    ];
    for ([cert, key], expected) in cases {
        let ports = ["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"];
        assert_has(
            &server.run(&[&["serve", "--tls-cert", cert, "--tls-key", key], &ports[..]].concat()).failed(),
            &[expected],
        );
    }
}

#[test]
fn clients_that_stall_block_nobody_and_are_cut_off() {
    let (secure, plain) = (over_tls(), Server::start());
    let beginnings: [(&str, &[u8]); 5] = [
        (&secure.http, b""),
        (&secure.grpc, &[22, 3, 1, 2]),
        (&plain.http, b""),
        (&plain.http, b"GET /healthz HTTP/1.1\r\nhost: local"),
        (&plain.grpc, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
    ];
    let stall = |(address, bytes): &(&str, &[u8])| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    };
    let stalled: Vec<_> = beginnings.iter().cycle().take(100).map(stall).collect();
    run(&secure, &secure.http, &["runs", "--ca-file", "ca.pem"]).ok();
    plain.get("/api/v1/runs");
    for mut stream in stalled {
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
}
