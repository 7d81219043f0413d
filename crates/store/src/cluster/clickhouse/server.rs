//! One ClickHouse server.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use url::Url;

use super::Query;
use crate::telemetry::{Error, Result};

/// Errors that tell of the server's state, and not of the statement.
const MAY_PASS: &[&str] = &[
    "ABORTED",
    "ALL_REPLICAS_ARE_STALE",
    "ASYNC_LOAD_CANCELED",
    "CANNOT_ALLOCATE_MEMORY",
    "CANNOT_SCHEDULE_TASK",
    "KEEPER_EXCEPTION",
    "NETWORK_ERROR",
    "NOT_ENOUGH_SPACE",
    "NO_ZOOKEEPER",
    "QUERY_WAS_CANCELLED",
    "SOCKET_TIMEOUT",
    "TABLE_IS_READ_ONLY",
    "TIMEOUT_EXCEEDED",
    "TOO_FEW_LIVE_REPLICAS",
    "TOO_MANY_PARTS",
    "TOO_MANY_SIMULTANEOUS_QUERIES",
    "UNFINISHED",
    "UNKNOWN_STATUS_OF_INSERT",
    "UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE",
];

pub struct Server {
    /// Its host and port.
    pub name: String,
    pub database: String,
    is_replica: bool,
    url: Url,
    authorization: Option<String>,
    agent: ureq::Agent,
}

impl Server {
    /// No message quotes the URL, which may hold a password.
    pub fn new(url: &str, is_replica: bool) -> Result<Self> {
        let wrong = |problem: &str| Error::Failed(format!("clickhouse_url: {problem}"));
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url =
            url.ok_or_else(|| wrong("expected the HTTP interface: http://USER:PASSWORD@HOST:8123/DATABASE"))?;
        let mut database = url.path().trim_matches('/').to_owned();
        let mut roots = RootCerts::WebPki;
        for (name, value) in url.query_pairs() {
            match &*name {
                "database" => database = value.into(),
                "sslrootcert" => roots = read_roots(&value).map_err(|cause| wrong(&format!("{value}: {cause}")))?,
                _ => return Err(wrong("the only options are database and sslrootcert")),
            }
        }
        if !database.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)) {
            return Err(wrong("a database's name is letters, digits, `_` and `-`"));
        }
        let authorization = (!url.username().is_empty() || url.password().is_some()).then(|| {
            let user = if url.username().is_empty() { "default" } else { url.username() };
            let pair = format!("{user}:{}", url.password().unwrap_or_default());
            format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair))))
        });
        _ = (url.set_username(""), url.set_password(None));
        url.set_path("/");
        url.set_query(None);
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .timeout_connect(Some(Duration::from_secs(3)))
            .max_idle_connections_per_host(8)
            // Less than the server's `keep_alive_timeout`, so that no request meets a closing connection.
            .max_idle_age(Duration::from_secs(8))
            .tls_config(TlsConfig::builder().root_certs(roots).build());
        Ok(Self {
            name: format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default()),
            database: if database.is_empty() { "runfacts".into() } else { database },
            is_replica,
            url,
            authorization,
            agent: config.build().into(),
        })
    }

    pub fn run(&self, query: &Query) -> Result<Vec<u8>> {
        self.run_in(Some(&self.database), query)
    }

    pub fn run_in(&self, database: Option<&str>, query: &Query) -> Result<Vec<u8>> {
        let away = |cause: &dyn std::fmt::Display| {
            Error::Unavailable(format!("ClickHouse at {} is unavailable: {cause}", self.name))
        };
        let mut url = self.url.clone();
        url.query_pairs_mut()
            .extend_pairs(database.map(|database| ("database", database)))
            .extend_pairs([("default_format", "RowBinary"), ("enable_http_compression", "0")])
            // Compiling takes longer than these statements do, and the log would keep what was searched for.
            .extend_pairs([("compile_expressions", "0"), ("compile_aggregate_expressions", "0")])
            .extend_pairs([("compile_sort_description", "0"), ("log_queries", "0")])
            .extend_pairs(&query.options)
            .extend_pairs(query.rows.as_ref().map(|_| ("query", &query.sql)));
        let form = (!query.tables.is_empty()).then(|| form(query)).transpose().map_err(|error| away(&error))?;
        let body =
            form.as_ref().map(|(_, body)| body).or(query.rows.as_ref()).map_or(query.sql.as_bytes(), |body| body);
        let send = || {
            let mut request = self.agent.post(url.as_str()).config().timeout_global(Some(query.timeout)).build();
            if let Some(authorization) = &self.authorization {
                request = request.header("authorization", authorization);
            }
            request.content_type(form.as_ref().map_or("application/octet-stream", |(kind, _)| kind)).send(body)
        };
        // A kept connection may have been to a server that has since restarted.
        let sent = send().or_else(|error| if matches!(error, ureq::Error::Io(_)) { send() } else { Err(error) });
        let (head, body) = sent.map_err(|error| away(&error))?.into_parts();
        let mut bytes = Vec::new();
        // A statement that fails after its first rows ends its answer without the last chunk, and so fails here.
        let read = body.into_reader().read_to_end(&mut bytes);
        if head.status.is_success() {
            return read.map(|_| bytes).map_err(|error| away(&error));
        }
        // The rest of the message may quote a row.
        let message = String::from_utf8_lossy(&bytes);
        let name = message.rsplit_once(") (version ").and_then(|(before, _)| Some(before.rsplit_once('(')?.1));
        Err(match name.filter(|name| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')) {
            Some(name) if MAY_PASS.contains(&name) => away(&name),
            // A statement that is past its own limit would be so again, and the fold must halve it.
            Some(name @ "MEMORY_LIMIT_EXCEEDED") if !message.contains("Query memory limit") => away(&name),
            // It has lost its disk, and the others have not.
            Some(name @ ("UNKNOWN_DATABASE" | "UNKNOWN_TABLE")) if self.is_replica => away(&name),
            Some(name) => Error::Failed(format!("ClickHouse at {} answered {name}; its log says more", self.name)),
            None if head.status.is_server_error() => away(&head.status),
            None => Error::Failed(format!("{} answered {}; is it ClickHouse's HTTP port?", self.name, head.status)),
        })
    }
}

/// The content type and the body. The boundary is random, so that no sender can put it in a row.
fn form(query: &Query) -> std::result::Result<(String, Vec<u8>), getrandom::Error> {
    let (boundary, mut body) = (format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?), Vec::new());
    let tables = query.tables.iter().map(|(name, rows)| (format!("name=\"{name}\"; filename=\"{name}\""), &rows[..]));
    for (naming, bytes) in [("name=\"query\"".to_owned(), query.sql.as_bytes())].into_iter().chain(tables) {
        body.extend(format!("--{boundary}\r\nContent-Disposition: form-data; {naming}\r\n\r\n").as_bytes());
        body.extend(bytes);
        body.extend(b"\r\n");
    }
    body.extend(format!("--{boundary}--\r\n").as_bytes());
    Ok((format!("multipart/form-data; boundary={boundary}"), body))
}

fn read_roots(path: &str) -> std::result::Result<RootCerts, ureq::Error> {
    let mut roots = Vec::new();
    for item in ureq::tls::parse_pem(&std::fs::read(path)?) {
        if let PemItem::Certificate(certificate) = item? {
            roots.push(certificate.to_owned());
        }
    }
    Ok(RootCerts::Specific(Arc::new(roots)))
}
