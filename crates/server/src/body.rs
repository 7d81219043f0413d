//! Takes in one request's telemetry, the same way through every door.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::request::Parts;
use http_body_util::BodyExt;
use runfacts_intake::wire::compression::Compression;
use runfacts_intake::{Refusal, Report};
use runfacts_model::limits::{BODY_SECONDS, REQUEST_BYTES};
use runfacts_service::ingest::{Payload, Upload};
use runfacts_service::privacy::CANARY_HEADER;
use runfacts_service::{Error, Result, Service};

use crate::guard;

/// How long the rest of a refused body is read.
const DISCARD_FOR: Duration = Duration::from_secs(2);

/// Room for more of an announced length is made only once this much has come, since room may count toward a cap.
const TAKEN_ON_TRUST: usize = 2 << 20;

/// How a door wraps its payload.
pub struct Framing {
    /// The header that names the compression.
    pub coding_header: &'static str,
    /// Bytes before the payload.
    pub prefix: usize,
    /// Takes the prefix off.
    pub unwrap: fn(&mut Upload) -> Result<()>,
}

pub const PLAIN: Framing = Framing { coding_header: "content-encoding", prefix: 0, unwrap: |_| Ok(()) };

/// What takes telemetry in: the service, or a relay.
pub trait Receiver: Send + Sync + 'static {
    /// Checks the sender before any of the body is read.
    fn receive(
        self: Arc<Self>,
        head: &Parts,
        body: &mut Body,
        payload: Result<Payload>,
        framing: &Framing,
    ) -> impl Future<Output = Result<Report>> + Send;
}

impl Receiver for Service {
    async fn receive(
        self: Arc<Self>,
        head: &Parts,
        body: &mut Body,
        payload: Result<Payload>,
        framing: &Framing,
    ) -> Result<Report> {
        let caller = guard::caller(&self, head)?;
        let taken = async {
            let (mut upload, payload) = (self.begin_upload(&caller)?, payload?);
            fill(&mut upload, head, body, framing).await?;
            match guard::header(head, CANARY_HEADER) {
                None => self.ingest(caller, payload, upload).await,
                Some(marker) => self.try_canaries(caller, marker, payload, upload).await,
            }
        };
        taken.await.inspect_err(|error| self.count_refusal(&caller, error))
    }
}

pub async fn ingest(
    receiver: Arc<impl Receiver>,
    request: Request,
    payload: Result<Payload>,
    framing: &Framing,
) -> Result<Report> {
    let (head, mut body) = request.into_parts();
    let result = receiver.receive(&head, &mut body, payload, framing).await;
    // Most clients send everything before they read, and would see a broken connection instead of the reason.
    if result.is_err() && !head.headers.contains_key("expect") {
        _ = tokio::time::timeout(DISCARD_FOR, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    }
    result
}

pub async fn fill(upload: &mut Upload, head: &Parts, body: &mut Body, framing: &Framing) -> Result<()> {
    upload.compression = compression(head, framing.coding_header)?;
    let too_slow =
        |_| Error::Unavailable(format!("the request did not arrive within the limit of {BODY_SECONDS} seconds"));
    let reading = read(body, upload, REQUEST_BYTES + framing.prefix);
    tokio::time::timeout(Duration::from_secs(BODY_SECONDS), reading).await.map_err(too_slow)??;
    (framing.unwrap)(upload)
}

fn compression(request: &Parts, header: &str) -> Result<Option<Compression>> {
    let unsupported = || Error::Unsupported(format!("`{header}` must be gzip, zstd or identity"));
    Compression::named(guard::header(request, header).unwrap_or_default()).ok_or_else(unsupported)
}

async fn read(body: &mut Body, upload: &mut Upload, limit: usize) -> Result<()> {
    let announced = body.size_hint().lower() as usize;
    if announced > limit {
        return Err(Refusal::TooLarge.into());
    }
    upload.bytes.reserve_exact(announced.min(TAKEN_ON_TRUST));
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Error::Unavailable("the request was cut off".into()))?;
        let piece = frame.data_ref().map_or(&[][..], |piece| piece);
        if upload.bytes.len() + piece.len() > limit {
            return Err(Refusal::TooLarge.into());
        }
        if upload.bytes.len() + piece.len() > TAKEN_ON_TRUST {
            upload.bytes.reserve_exact(announced.saturating_sub(upload.bytes.len()));
        }
        upload.extend(piece)?;
    }
    Ok(())
}
