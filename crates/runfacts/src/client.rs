//! Calls a running server's API.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Response, StatusCode};
use ureq::tls::TlsConfig;

use crate::exit::Exit;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Which server to ask.
#[derive(clap::Args, Clone)]
pub struct Server {
    /// The server's address
    #[arg(long, env = "RUNFACTS_URL", default_value = "http://127.0.0.1:4318", help_heading = "Server")]
    url: String,
    /// A key, unless the server is in local mode
    #[arg(long, env = "RUNFACTS_API_KEY", hide_env_values = true, help_heading = "Server")]
    api_key: Option<String>,
    /// A PEM file of the authorities to trust, for a server whose certificate is from a private one
    #[arg(long, value_name = "FILE", env = "RUNFACTS_CA_FILE", value_parser = authorities, help_heading = "Server")]
    ca_file: Option<TlsConfig>,
}

fn authorities(path: &str) -> runfacts_service::Result<TlsConfig> {
    runfacts_service::tls::trusting(Some(path.as_ref()))
}

pub struct Client {
    agent: ureq::Agent,
    server: Server,
}

impl Server {
    /// One in local mode.
    pub fn at(url: &str) -> Self {
        Self { url: url.into(), api_key: None, ca_file: None }
    }

    pub fn connect(self) -> Client {
        let config = ureq::Agent::config_builder().http_status_as_error(false).timeout_connect(Some(CONNECT_TIMEOUT));
        let config = config.tls_config(self.ca_file.clone().unwrap_or_default());
        let mut client = Client { agent: ureq::agent(), server: self };
        let proxy = runfacts_service::relay::proxy_for(&client.url(""));
        client.agent = config.proxy(proxy).build().into();
        client
    }
}

impl Client {
    /// `path` is under `/api/v1`; pass each id in it through [`segment`].
    pub fn get<T: DeserializeOwned>(&self, path: &str, query: &[(String, String)]) -> Result<T> {
        let request = self
            .agent
            .get(self.url(&format!("/api/v1{path}")))
            .query_pairs(query.iter().map(|(name, value)| (name, value)));
        self.answer(self.authorized(request).call())
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl serde::Serialize) -> Result<T> {
        self.answer(self.authorized(self.agent.post(self.url(&format!("/api/v1{path}")))).send_json(body))
    }

    /// An answer of any size, as it arrives. With a body, it is asked for by POST.
    pub fn download(
        &self,
        path: &str,
        query: &[(String, String)],
        body: Option<&Value>,
    ) -> Result<impl std::io::Read + use<>> {
        let (url, query) = (self.url(&format!("/api/v1{path}")), query.iter().map(|(name, value)| (name, value)));
        let reply = match body {
            Some(body) => self.authorized(self.agent.post(url).query_pairs(query)).send_json(body),
            None => self.authorized(self.agent.get(url).query_pairs(query)).call(),
        };
        match reply {
            Ok(reply) if reply.status().is_success() => Ok(reply.into_body().into_reader()),
            failed => Err(self.answer::<Value>(failed).expect_err("it did not succeed")),
        }
    }

    /// Gives the answer whatever its status. `path` is from the server's root.
    pub fn send(&self, path: &str, content_type: &str, body: &[u8]) -> Result<Response<Vec<u8>>> {
        self.send_with(path, &[("content-type", content_type)], body)
    }

    pub fn send_with(&self, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Result<Response<Vec<u8>>> {
        let request = self.authorized(self.agent.post(self.url(path)));
        self.read(headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send(body))
    }

    pub fn url(&self, path: &str) -> String {
        let base = self.server.url.trim_end_matches('/');
        if base.contains("://") { format!("{base}{path}") } else { format!("http://{base}{path}") }
    }

    fn authorized<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        match &self.server.api_key {
            Some(key) => request.header("Authorization", format!("Bearer {}", key.trim())),
            None => request,
        }
    }

    fn read(&self, reply: Result<Response<ureq::Body>, ureq::Error>) -> Result<Response<Vec<u8>>> {
        let url = &self.server.url;
        let advice = match &reply {
            Err(error) if error.to_string().contains("certificate") => "For a private authority, give --ca-file",
            _ => "Start it with `runfacts serve`, or give --url",
        };
        let reply = reply.with_context(|| format!("cannot reach runfacts at {url}. {advice}"))?;
        if reply.status() == StatusCode::UNAUTHORIZED && self.server.api_key.is_none() {
            let advice = "give --api-key, or set RUNFACTS_API_KEY. `runfacts key create` makes one";
            return Err(Exit::Refused.because(format!("{url} needs a key: {advice}")));
        }
        let (head, mut body) = reply.into_parts();
        Ok(Response::from_parts(head, body.with_config().limit(u64::MAX).read_to_vec()?))
    }

    fn answer<T: DeserializeOwned>(&self, reply: Result<Response<ureq::Body>, ureq::Error>) -> Result<T> {
        let (url, reply) = (&self.server.url, self.read(reply)?);
        let body = reply.body();
        if reply.status().is_success() {
            return serde_json::from_slice(body).with_context(|| format!("{url} did not answer as runfacts does"));
        }
        let answer: Value = serde_json::from_slice(body).unwrap_or_default();
        Err(match (Exit::of_status(reply.status().as_u16()), answer["error"]["message"].as_str()) {
            (exit, Some(message)) => exit.because(message),
            // A proxy may refuse or be unable to reach it, but only runfacts can say what runfacts lacks.
            (exit @ (Exit::Refused | Exit::Unreachable), None) => {
                exit.because(format!("{url} answered {}", reply.status()))
            }
            (_, None) => anyhow!("{url} answered {}, which is not as runfacts does. Check --url", reply.status()),
        })
    }
}

/// An id as one segment of a path.
pub fn segment(id: &str) -> String {
    utf8_percent_encode(id.trim(), NON_ALPHANUMERIC).to_string()
}
