//! Sends clean OTLP on, once. Nothing is queued: what the next hop did not take is the sender's to send again.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use runfacts_intake::forward::reply::{self, Verdict};
use runfacts_intake::forward::{self, Request};
use runfacts_intake::{Report, Signal};
use runfacts_model::Batch;
use tokio::sync::Semaphore;
use ureq::Proxy;
use ureq::http::{HeaderMap, HeaderValue, Uri};

use super::Forward;
use crate::access::is_loopback;
use crate::ingest::Payload;
use crate::{Error, Result};

/// An exporter gives up after ten seconds, and must hear before then that it should retry.
const TIMEOUT: Duration = Duration::from_secs(8);

/// Each holds a blocking thread, of which a slow next hop must not take all.
const DELIVERIES: usize = 16;

/// A next hop that asks for a longer pause is tried again after this.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The specification's limit on a reply.
const REPLY_BYTES: u64 = 4 << 20;

pub struct NextHop {
    /// Its host and port, without the path or user, which may hold a secret.
    pub name: String,
    url: String,
    headers: HeaderMap,
    agent: ureq::Agent,
    turns: Arc<Semaphore>,
    /// So that the log has each outage once.
    is_failing: AtomicBool,
    /// As its last `Retry-After` asked. Senders are told a shorter wait, since they would give up on a long one.
    paused_until: Mutex<Instant>,
}

/// The environment's proxy, except for this machine: a proxy cannot reach our loopback, and local mode refuses one.
pub fn proxy_for(url: &str) -> Option<Proxy> {
    Proxy::try_from_env().filter(|_| !url.parse::<Uri>().is_ok_and(|url| url.host().is_some_and(is_loopback)))
}

impl NextHop {
    pub fn new(config: &Forward) -> Result<Option<Arc<Self>>> {
        let Some(url) = &config.url else { return Ok(None) };
        // People paste the URL that their exporter had.
        let url = url.trim().trim_end_matches('/').trim_end_matches("/v1/traces");
        let is_base = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none();
        let authority = url.parse().ok().filter(is_base).and_then(|url| url.into_parts().authority);
        let authority = authority
            .ok_or(Error::setup("the next hop must be an OTLP/HTTP URL, such as https://otlp.example.com:4318"))?;
        let header = |(name, value): (&String, &String)| {
            let header = name.trim().parse().ok().zip(HeaderValue::from_str(value.trim()).ok());
            header.ok_or_else(|| {
                Error::Setup(format!("the header `{name}` for the next hop has a character that HTTP forbids"))
            })
        };
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("runfacts/", env!("CARGO_PKG_VERSION")))
            .max_idle_connections(DELIVERIES)
            .max_idle_connections_per_host(DELIVERIES)
            .tls_config(crate::tls::trusting(config.ca_file.as_deref())?)
            .proxy(proxy_for(url));
        Ok(Some(Arc::new(Self {
            name: authority.as_str().rsplit('@').next().unwrap_or_default().into(),
            url: url.into(),
            headers: config.headers.iter().map(header).collect::<Result<_>>()?,
            agent: agent.build().into(),
            turns: Arc::new(Semaphore::new(DELIVERIES)),
            is_failing: AtomicBool::new(false),
            paused_until: Instant::now().into(),
        })))
    }

    pub fn encode(batch: &Batch, payload: Payload) -> Vec<Request> {
        forward::encode(batch, matches!(payload, Payload::Otlp(Signal::Traces, _)))
    }

    /// Adds what the next hop rejected to the report.
    pub async fn deliver(
        self: &Arc<Self>,
        requests: Vec<Request>,
        payload: Payload,
        mut report: Report,
    ) -> Result<Report> {
        if requests.is_empty() {
            return Ok(report);
        }
        let (next_hop, began) = (self.clone(), Instant::now());
        if began < *self.paused_until.lock() {
            return Err(Error::Unavailable("the next hop has asked for a pause; retry".into()));
        }
        let turn = tokio::time::timeout(TIMEOUT / 2, self.turns.clone().acquire_owned()).await;
        let turn = turn.map_err(|_| Error::Unavailable("the next hop is too slow; retry".into()))?;
        let send_all = move || {
            let (_turn, mut timeout) = (turn, TIMEOUT.saturating_sub(began.elapsed()));
            for request in &requests {
                next_hop.settle(next_hop.send(request, std::mem::replace(&mut timeout, TIMEOUT)), &mut report)?;
            }
            Ok(report)
        };
        match tokio::task::spawn_blocking(send_all).await.map_err(|_| Error::Internal("forwarding failed".into()))? {
            // The events API has no partial success.
            Ok(Report { rejected: 1.., problem, .. }) if payload == Payload::Events => {
                Err(Error::Invalid(problem.unwrap_or_default()))
            }
            delivered => delivered,
        }
    }

    fn send(&self, request: &Request, timeout: Duration) -> Verdict {
        let post = self.agent.post(format!("{}/v1/{}", self.url, request.signal.name()));
        let post = self.headers.iter().fold(post, |post, (name, value)| post.header(name, value));
        let post = post.content_type("application/x-protobuf").header("content-encoding", "gzip");
        let answered = || {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&request.body)?;
            let (head, mut body) =
                post.config().timeout_global(Some(timeout)).build().send(gzip.finish()?)?.into_parts();
            let (status, header) = (head.status, |name| head.headers.get(name).and_then(|value| value.to_str().ok()));
            // A web application may answer any path with 200 and its front page, and keep nothing.
            if status.is_success() && header("content-type").is_some_and(|kind| kind.starts_with("text/html")) {
                return Ok(Verdict::Refused {
                    status: 404,
                    message: "it answered with a web page, not as OTLP does".into(),
                });
            }
            let body = match body.with_config().limit(REPLY_BYTES).read_to_vec() {
                // It would be as long the next time, so the specification forbids a retry.
                Err(ureq::Error::BodyExceedsLimit(_)) => {
                    let message = format!("its answer is over the limit of {} MiB", REPLY_BYTES >> 20);
                    return Ok(Verdict::Refused { status: status.as_u16(), message });
                }
                body => body?,
            };
            Ok::<_, ureq::Error>(reply::read(status.as_u16(), header("retry-after"), &body))
        };
        answered().unwrap_or_else(|error| Verdict::Later {
            seconds: None,
            message: format!("it cannot be reached ({error})"),
        })
    }

    fn settle(&self, verdict: Verdict, report: &mut Report) -> Result<()> {
        let error = match verdict {
            Verdict::Taken { rejected, message } => {
                if self.is_failing.swap(false, Ordering::Relaxed) {
                    tracing::info!("{} takes requests again", self.name);
                }
                if rejected > 0 || !message.is_empty() {
                    report.accepted = report.accepted.saturating_sub(rejected);
                    report.reject(rejected, || format!("the next hop rejected {rejected}: {message}"));
                }
                return Ok(());
            }
            Verdict::Later { seconds, message } => {
                if let Some(seconds) = seconds {
                    *self.paused_until.lock() = Instant::now() + Duration::from_secs(seconds).min(LONGEST_PAUSE);
                }
                Error::Unavailable(format!("the next hop did not take this: {message}; retry"))
            }
            Verdict::Refused { status, message } => {
                let kind = match status {
                    400 => Error::BadRequest,
                    // It is not the sender's own key that is wanting.
                    401 | 403 => Error::Forbidden,
                    413 => Error::TooLarge,
                    _ => Error::Internal,
                };
                kind(format!("the next hop refused this with {status}: {message}"))
            }
        };
        if !self.is_failing.swap(true, Ordering::Relaxed) {
            tracing::warn!("forwarding to {} fails: {error}", self.name);
        }
        Err(error)
    }
}
