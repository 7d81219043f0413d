//! Parts to requests, and requests to the server.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use runfacts_intake::forward::reply::{self, Verdict};
use runfacts_intake::{Encoding, Intake, Signal};
use runfacts_model::privacy::PseudonymKey;
use runfacts_model::{BatchBuilder, Sender, Tenant};
use runfacts_service::ingest::Payload;

use super::tally::Tally;
use super::{Part, Stop};
use crate::client::Client;
use crate::exit::Exit;

/// Large enough that the server's sync costs little for each record, and far below its limits.
const REQUEST_BYTES: usize = 2 << 20;

/// While the server syncs one request, it can decode the next.
const SENDERS: usize = 3;

/// How long a server may stay overloaded or out of reach. A restart takes less.
const PATIENCE: Duration = Duration::from_secs(120);
const USUAL_WAIT: Duration = Duration::from_secs(1);

/// Parts of one payload.
#[derive(Default)]
struct Request {
    parts: Vec<Part>,
    bytes: usize,
}

pub struct Uploads {
    /// One for each payload.
    filling: Vec<Request>,
    senders: Vec<SyncSender<Request>>,
    turn: usize,
}

impl Uploads {
    pub fn add(&mut self, part: Part) -> Result<(), Stop> {
        let at = self.filling.iter().position(|request| request.parts[0].payload == part.payload);
        let mut request = at.map(|at| self.filling.swap_remove(at)).unwrap_or_default();
        if request.bytes > 0 && request.bytes + part.bytes.len() > REQUEST_BYTES {
            self.send(std::mem::take(&mut request))?;
        }
        request.bytes += part.bytes.len() + size_of::<Part>();
        request.parts.push(part);
        self.filling.push(request);
        Ok(())
    }

    fn send(&mut self, request: Request) -> Result<(), Stop> {
        self.turn += 1;
        // Events that give no time are ordered by their arrival, so they all go through one sender.
        let sender = if request.parts[0].payload == Payload::Events { 0 } else { self.turn % SENDERS };
        self.senders[sender].send(request).map_err(|_| Stop::Abandoned)
    }
}

/// Fails before any file is read if the server is not there, or the key may not send.
pub fn check_server(client: &Client) -> Result<()> {
    match post(client, Payload::Otlp(Signal::Traces, Encoding::Protobuf), &[])? {
        Verdict::Refused { status, message } => {
            let exit = if matches!(status, 401 | 403) { Exit::Refused } else { Exit::Failed };
            Err(exit.because(format!("{} answered: {message}", client.url(""))))
        }
        _ => Ok(()),
    }
}

pub fn with_senders(client: &Client, tally: &Tally, read: impl FnOnce(&mut Uploads)) -> Result<()> {
    let intake = Intake::new([]).map_err(|problem| anyhow!(problem))?;
    let uploader = &Uploader { client, tally, intake };
    std::thread::scope(|scope| {
        let start = |_| {
            let (sender, requests) = sync_channel::<Request>(1);
            (sender, scope.spawn(move || requests.into_iter().try_for_each(|request| uploader.send(request.parts))))
        };
        let (senders, threads): (_, Vec<_>) = (0..SENDERS).map(start).unzip();
        let mut uploads = Uploads { filling: Vec::new(), senders, turn: 0 };
        read(&mut uploads);
        // A sender that has stopped says why when it is joined.
        _ = std::mem::take(&mut uploads.filling).into_iter().try_for_each(|request| uploads.send(request));
        drop(uploads);
        threads.into_iter().try_for_each(|thread| thread.join().expect("a sender does not panic"))
    })
}

fn post(client: &Client, payload: Payload, body: &[u8]) -> Result<Verdict> {
    let (path, content_type) = match payload {
        Payload::Otlp(signal, _) => (format!("/v1/{}", signal.name()), "application/x-protobuf"),
        Payload::Events => ("/api/v1/events".into(), "application/x-ndjson"),
    };
    let answer = client.send(&path, content_type, body)?;
    let header = |name| answer.headers().get(name).and_then(|value| value.to_str().ok());
    Ok(reply::read(answer.status().as_u16(), header("retry-after"), answer.body()))
}

struct Uploader<'a> {
    client: &'a Client,
    tally: &'a Tally,
    /// The server says what is wrong with a merged request. The same code, run here, finds which part it is.
    intake: Intake,
}

impl Uploader<'_> {
    fn send(&self, mut parts: Vec<Part>) -> Result<()> {
        let (Some(first), Some(last)) = (parts.first(), parts.last()) else { return Ok(()) };
        let (payload, items) = (first.payload, parts.iter().map(|part| part.items).sum::<u64>());
        let range = if first.place == last.place {
            first.place.to_string()
        } else {
            format!("{} to {}", first.place, last.place)
        };
        let body = parts.iter().map(|part| &part.bytes[..]).collect::<Vec<_>>().concat();
        match self.post_patiently(payload, &body)? {
            Verdict::Taken { rejected, message } => {
                self.tally.count(payload, items.saturating_sub(rejected), rejected);
                if rejected > 0 || !message.is_empty() {
                    let faulty = parts.iter().filter(|part| self.report_fault(part)).count();
                    if faulty == 0 {
                        self.tally.problem(&range, message);
                    }
                }
            }
            Verdict::Refused { status: 413, .. } if parts.len() > 1 => {
                let rest = parts.split_off(parts.len() / 2);
                self.send(parts)?;
                self.send(rest)?;
            }
            Verdict::Refused { status: status @ (400 | 403 | 413 | 422), message } => {
                let all = parts.len();
                parts.retain(|part| status == 403 || !self.report_fault(part));
                let left = if parts.len() < all { parts.iter().map(|part| part.items).sum() } else { 0 };
                self.tally.count(payload, 0, items - left);
                if parts.len() < all { self.send(parts)? } else { self.tally.problem(&range, message) }
            }
            Verdict::Refused { message, .. } | Verdict::Later { message, .. } => bail!(message),
        }
        Ok(())
    }

    fn post_patiently(&self, payload: Payload, body: &[u8]) -> Result<Verdict> {
        let began = Instant::now();
        loop {
            let verdict = post(self.client, payload, body);
            let wait = match &verdict {
                Ok(Verdict::Later { seconds, .. }) => {
                    seconds.map_or(USUAL_WAIT, Duration::from_secs).clamp(USUAL_WAIT / 10, PATIENCE)
                }
                Err(_) => USUAL_WAIT,
                Ok(_) => Duration::ZERO,
            };
            if wait.is_zero() || began.elapsed() > PATIENCE {
                self.tally.progress.set_message("");
                return verdict;
            }
            self.tally.progress.set_message("(waiting for the server)");
            std::thread::sleep(wait);
        }
    }

    /// Whether intake finds fault with the part.
    fn report_fault(&self, part: &Part) -> bool {
        let builder = BatchBuilder::new(
            Tenant::DEFAULT,
            PseudonymKey::new([0; 32]).for_tenant(Tenant::DEFAULT),
            Sender::default(),
            0,
        );
        let read = match part.payload {
            Payload::Otlp(signal, encoding) => self.intake.otlp(signal, encoding, &part.bytes, builder),
            Payload::Events => self.intake.events(&part.bytes, builder),
        };
        let problem = match read {
            Ok((_, report)) => report.problem,
            Err(runfacts_intake::Refusal::InvalidEvent { problem, .. }) => Some(problem),
            Err(runfacts_intake::Refusal::Malformed(_)) if part.payload == Payload::Events => {
                Some("this is not valid JSON in UTF-8".into())
            }
            Err(refusal) => Some(refusal.to_string()),
        };
        problem.inspect(|problem| self.tally.problem(&part.place, problem)).is_some()
    }
}
