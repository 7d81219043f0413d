//! One OTLP/HTTP request, tried until it is taken.

use std::time::{Duration, SystemTime};

use jiff::fmt::rfc2822::DateTimeParser;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceResponse;
use prost::Message;
use serde::Serialize;

use super::queue::Queue;
use super::{Endpoint, warn};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// The specification's limit on an answer.
const ANSWER_BYTES: u64 = 4 << 20;

#[derive(PartialEq)]
pub enum Fate {
    Taken,
    Refused,
    /// The queue was closed first.
    Abandoned,
}

/// Which answers are worth another try.
#[derive(Clone, Copy)]
pub enum Retry {
    /// Those that the OTLP specification calls retryable.
    Standard,
    /// All but a fault in the request itself. A wrong key must not empty the spool.
    UnlessMalformed,
}

enum Failure {
    Status(u16, Option<Duration>),
    Unreachable(ureq::Error),
    AnswerTooLong,
}

pub struct Sender {
    /// What is sent, for messages.
    what: &'static str,
    endpoint: Endpoint,
    agent: ureq::Agent,
    last_problem: Option<String>,
}

impl Sender {
    pub fn new(what: &'static str, endpoint: Endpoint) -> Self {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(endpoint.timeout))
            .tls_config(endpoint.tls.clone())
            .user_agent(concat!("runfacts-sdk-rust/", env!("CARGO_PKG_VERSION")));
        let is_local = matches!(endpoint.url.host(), Some("127.0.0.1" | "localhost" | "[::1]"));
        let agent = if is_local { config.proxy(None) } else { config }.build().into();
        Self { what, endpoint, agent, last_problem: None }
    }

    pub fn send<T>(&mut self, request: &(impl Message + Serialize), queue: &Queue<T>, retry: Retry) -> Fate {
        let body = match self.endpoint.is_json {
            true => serde_json::to_vec(request).unwrap_or_default(),
            false => request.encode_to_vec(),
        };
        self.send_encoded(&body, queue, retry)
    }

    pub fn is_json(&self) -> bool {
        self.endpoint.is_json
    }

    pub fn send_encoded<T>(&mut self, body: &[u8], queue: &Queue<T>, retry: Retry) -> Fate {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let asked = match self.post(body) {
                Ok(rejection) => {
                    self.report(rejection.map(|reason| format!("rejected some {}: {reason}", self.what)));
                    return Fate::Taken;
                }
                Err(failure) => {
                    self.report(Some(failure.describe(self.what)));
                    match (failure, retry) {
                        (Failure::Unreachable(_), _) => None,
                        (Failure::Status(429 | 502 | 503 | 504, after), _) => after,
                        (Failure::Status(400 | 413 | 422, _) | Failure::AnswerTooLong, _) | (_, Retry::Standard) => {
                            return Fate::Refused;
                        }
                        (_, Retry::UnlessMalformed) => None,
                    }
                }
            };
            let at_least = asked.unwrap_or_default().clamp(FIRST_BACKOFF, LONGEST_RETRY_AFTER);
            if !queue.back_off(at_least, backoff.mul_f64(rand::random_range(0.5..1.0))) {
                return Fate::Abandoned;
            }
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
    }

    /// Gives the server's reason if it rejected part of the request.
    fn post(&self, body: &[u8]) -> Result<Option<String>, Failure> {
        let kind = if self.endpoint.is_json { "application/json" } else { "application/x-protobuf" };
        let mut request = self.agent.post(&self.endpoint.url).content_type(kind);
        for (name, value) in &self.endpoint.headers {
            request = request.header(name, value);
        }
        let mut reply = request.send(body).map_err(Failure::Unreachable)?;
        let answer = match reply.body_mut().with_config().limit(ANSWER_BYTES).read_to_vec() {
            Err(ureq::Error::BodyExceedsLimit(_)) => return Err(Failure::AnswerTooLong),
            answer => answer.unwrap_or_default(),
        };
        if !reply.status().is_success() {
            let asked = reply.headers().get("retry-after").and_then(|value| wait_of(value.to_str().ok()?));
            return Err(Failure::Status(reply.status().as_u16(), asked));
        }
        let reason = if self.endpoint.is_json {
            let answer: serde_json::Value = serde_json::from_slice(&answer).unwrap_or_default();
            answer["partialSuccess"]["errorMessage"].as_str().map(str::to_owned)
        } else {
            // The answers for logs and for spans have the same layout.
            let answer = ExportLogsServiceResponse::decode(&answer[..]).unwrap_or_default();
            answer.partial_success.map(|partial| partial.error_message)
        };
        Ok(reason.filter(|reason| !reason.is_empty()))
    }

    /// Says each problem once, when it begins.
    fn report(&mut self, problem: Option<String>) {
        if let Some(problem) = problem.as_ref().filter(|_| problem != self.last_problem) {
            warn(&format!("{} {problem}", self.endpoint.address()));
        }
        self.last_problem = problem;
    }
}

/// `Retry-After` holds a number of seconds, or a date.
fn wait_of(retry_after: &str) -> Option<Duration> {
    let date = || SystemTime::try_from(DateTimeParser::new().parse_timestamp(retry_after).ok()?).ok();
    retry_after.parse().ok().map(Duration::from_secs).or_else(|| date()?.duration_since(SystemTime::now()).ok())
}

impl Failure {
    fn describe(&self, what: &str) -> String {
        match self {
            Self::Unreachable(error) => {
                format!("cannot be reached ({error}), so {what} are kept waiting. Is the server running?")
            }
            Self::Status(status @ (401 | 403), _) => {
                format!("answered {status} to {what}. Set RUNFACTS_API_KEY to a key with the ingest role")
            }
            Self::Status(status, _) => format!("answered {status} to {what}"),
            Self::AnswerTooLong => {
                format!("answered {what} with over {} MiB. Is it an OTLP server?", ANSWER_BYTES >> 20)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_given_in_seconds_or_by_its_end() {
        assert_eq!(wait_of("3"), Some(Duration::from_secs(3)));
        assert!(wait_of("Fri, 31 Dec 2100 23:59:59 GMT") > Some(LONGEST_RETRY_AFTER));
        assert_eq!([wait_of("Sun, 06 Nov 1994 08:49:37 GMT"), wait_of("soon")], [None; 2]);
    }
}
