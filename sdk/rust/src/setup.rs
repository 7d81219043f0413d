//! Sets up a pipeline of the SDK's own, or joins the application's.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use opentelemetry::global::{self, BoxedTracer};
use opentelemetry::logs::LoggerProvider;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{Context, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource as OtlpResource;
use opentelemetry_proto::transform::common::tonic::ResourceAttributesWithSchema;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::logs::SdkLoggerProvider;
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::client::{Client, Clock, scope};
use crate::delivery::{Endpoint, Events, Spans, Spool, warn};
use crate::filter::Allowlist;

/// Of events and of spans. At about a kilobyte each, it holds a few hundred runs through an outage.
const QUEUE_SIZE: usize = 8192;
const SPOOL_BYTES: u64 = 64 << 20;
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// A setting that cannot work. Once setup has succeeded, nothing in the SDK fails.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SetupError {
    #[error("the OTLP endpoint must be an address such as http://127.0.0.1:4318; check OTEL_EXPORTER_OTLP_ENDPOINT")]
    Endpoint,
    #[error("OTEL_EXPORTER_OTLP_HEADERS must be a list such as name=value,other=value")]
    Headers,
    #[error("the key has characters that no key has; check RUNFACTS_API_KEY")]
    ApiKey,
    #[error("OTEL_EXPORTER_OTLP_TIMEOUT must be a whole number of milliseconds")]
    Timeout,
    #[error("OTEL_EXPORTER_OTLP_{0} must name a PEM file that holds one")]
    Pem(&'static str),
    #[error(
        "OTEL_EXPORTER_OTLP_PROTOCOL is `{0}`, and the SDK sends http/protobuf or http/json. For gRPC, make \
         providers with opentelemetry-otlp, and pass them to `tracer_provider` and `logger_provider`"
    )]
    Protocol(String),
    #[error("the spool works only with the SDK's own sending; leave out `spool` or `logger_provider`")]
    SpoolWithProvider,
    #[error("cannot use {} as the spool folder: {}", .0.display(), .1)]
    Spool(PathBuf, std::io::Error),
    #[error("cannot start a thread to send from: {0}")]
    Thread(#[from] std::io::Error),
}

/// Begins the setup. `service` names this program, unless `OTEL_SERVICE_NAME` does.
pub fn setup(service: impl Into<String>) -> Setup {
    Setup { service: service.into(), ..Setup::default() }
}

/// The settings. Finish with [`install`](Self::install).
#[derive(Default)]
#[must_use = "nothing is recorded until `install` or `build` is called"]
pub struct Setup {
    service: String,
    resource: Vec<KeyValue>,
    endpoint: Option<String>,
    api_key: Option<String>,
    queue_size: Option<usize>,
    spool: Option<PathBuf>,
    spool_bytes: Option<u64>,
    exit_timeout: Option<Duration>,
    allowlist: Allowlist,
    is_unfiltered: bool,
    tracer_provider: Option<SdkTracerProvider>,
    logger_provider: Option<SdkLoggerProvider>,
    clock: Option<Clock>,
}

impl Setup {
    /// The service's version.
    pub fn service_version(mut self, version: impl Into<String>) -> Self {
        self.resource.push(KeyValue::new("service.version", version.into()));
        self
    }

    /// The deployment environment, such as `production`.
    pub fn environment(mut self, name: impl Into<String>) -> Self {
        self.resource.push(KeyValue::new("deployment.environment.name", name.into()));
        self
    }

    /// The server's base address. With it, `OTEL_EXPORTER_OTLP_*` is not read.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// The bearer key, in place of `RUNFACTS_API_KEY`.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// How many events, and how many spans, may wait in memory. The default is 8,192.
    pub fn queue_size(self, items: usize) -> Self {
        Self { queue_size: Some(items), ..self }
    }

    /// Keeps events in this folder until the server has them, so that they survive an outage or a crash.
    /// Processes may share a folder.
    pub fn spool(self, folder: impl Into<PathBuf>) -> Self {
        Self { spool: Some(folder.into()), ..self }
    }

    /// The bound on this process's spool, with what it took over from earlier ones. The default is 64 MiB.
    pub fn spool_bytes(self, bytes: u64) -> Self {
        Self { spool_bytes: Some(bytes), ..self }
    }

    /// How long dropping [`Telemetry`] may wait for the server. The default is 3 s.
    pub fn exit_timeout(self, timeout: Duration) -> Self {
        Self { exit_timeout: Some(timeout), ..self }
    }

    /// Replaces the allowlist that is applied to all that the SDK's own pipeline sends or spools. For a provider of
    /// your own, wrap its exporter in a [`SourceFilter`](crate::SourceFilter).
    pub fn source_filter(self, allowlist: Allowlist) -> Self {
        Self { allowlist, is_unfiltered: false, ..self }
    }

    /// Sends everything as it was recorded, with any content that libraries put on their spans.
    pub fn without_source_filter(self) -> Self {
        Self { is_unfiltered: true, ..self }
    }

    /// Makes spans with the application's provider, which stays the application's to shut down.
    pub fn tracer_provider(self, provider: &SdkTracerProvider) -> Self {
        Self { tracer_provider: Some(provider.clone()), ..self }
    }

    /// Sends events through the application's provider, whose own rules then decide what is queued or lost.
    pub fn logger_provider(self, provider: &SdkLoggerProvider) -> Self {
        Self { logger_provider: Some(provider.clone()), ..self }
    }

    /// Takes the time from `clock`, for tests and for importing history. Time is what orders events, so each
    /// reading within a run should be later than the one before.
    pub fn clock(self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// Starts recording for the whole process. Unless a tracer provider was given, the SDK's own becomes
    /// OpenTelemetry's global one, so that other libraries' spans are sent too.
    /// With `OTEL_SDK_DISABLED=true`, nothing is recorded.
    pub fn install(self) -> Result<Telemetry, SetupError> {
        if std::env::var("OTEL_SDK_DISABLED").is_ok_and(|value| value.trim().eq_ignore_ascii_case("true")) {
            let (tracer_provider, exit_timeout) = (SdkTracerProvider::builder().build(), Duration::ZERO);
            return Ok(Telemetry { client: Arc::default(), tracer_provider, events: None, spans: None, exit_timeout });
        }
        let telemetry = self.build()?;
        if telemetry.spans.is_some() {
            global::set_tracer_provider(telemetry.tracer_provider.clone());
        }
        telemetry.client.clone().install();
        Ok(telemetry)
    }

    /// Touches nothing global: it records only under [`Telemetry::context`].
    pub fn build(self) -> Result<Telemetry, SetupError> {
        if self.spool.is_some() && self.logger_provider.is_some() {
            return Err(SetupError::SpoolWithProvider);
        }
        let filter = (!self.is_unfiltered).then(|| self.allowlist.clone());
        let (resource, capacity) = (self.describe(), self.queue_size.unwrap_or(QUEUE_SIZE));
        let endpoint = |signal| Endpoint::of(signal, self.endpoint.as_deref(), self.api_key.as_deref());
        let for_spans = self.tracer_provider.is_none().then(|| endpoint("traces")).transpose()?;
        let for_events = self.logger_provider.is_none().then(|| endpoint("logs")).transpose()?;

        let attributes = ResourceAttributesWithSchema::from(&resource).attributes.0;
        let on_the_wire = OtlpResource { attributes, ..OtlpResource::default() };
        let open = |folder: PathBuf| {
            Spool::open(&folder, self.spool_bytes.unwrap_or(SPOOL_BYTES), on_the_wire.clone())
                .map_err(|error| SetupError::Spool(folder, error))
        };
        let spool = self.spool.map(open).transpose()?;
        let events = for_events.map(|to| Events::start(to, on_the_wire, capacity, spool)).transpose()?;
        let spans = for_spans.map(|to| Spans::start(to, &resource, capacity, filter)).transpose()?;

        let tracer_provider = self.tracer_provider.unwrap_or_else(|| {
            spans
                .iter()
                .cloned()
                .fold(SdkTracerProvider::builder(), |own, spans| own.with_span_processor(spans))
                .build()
        });
        let logger_provider = self.logger_provider.unwrap_or_else(|| {
            events
                .iter()
                .cloned()
                .fold(SdkLoggerProvider::builder(), |own, events| own.with_log_processor(events))
                .build()
        });
        let client = Arc::new(Client {
            tracer: BoxedTracer::new(Box::new(tracer_provider.tracer_with_scope(scope()))),
            logger: Some(logger_provider.logger_with_scope(scope())),
            clock: self.clock,
            filters_events: !self.is_unfiltered && events.is_some(),
        });
        let exit_timeout = self.exit_timeout.unwrap_or(EXIT_TIMEOUT);
        Ok(Telemetry { client, tracer_provider, events, spans, exit_timeout })
    }

    fn describe(&self) -> Resource {
        let mut resource = Resource::builder().with_attributes(self.resource.clone());
        if !std::env::var("OTEL_SERVICE_NAME").is_ok_and(|name| !name.is_empty()) {
            resource = resource.with_service_name(self.service.clone());
        }
        let resource = resource.build();
        if self.is_unfiltered { resource } else { self.allowlist.resource(&resource) }
    }
}

/// Keeps the SDK running. Hold it until the end of `main`: dropping it sends what is left.
#[must_use = "dropping it ends the recording; bind it to a name such as `_telemetry`"]
pub struct Telemetry {
    client: Arc<Client>,
    tracer_provider: SdkTracerProvider,
    events: Option<Events>,
    spans: Option<Spans>,
    exit_timeout: Duration,
}

/// What the SDK's own pipeline has lost since setup, to a full queue or a server's refusal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Dropped {
    /// The server is told this count too.
    pub events: u64,
    /// Spans of any library.
    pub spans: u64,
}

impl Telemetry {
    /// A tracer for `tracing_opentelemetry::layer().with_tracer(..)`.
    pub fn tracer(&self) -> opentelemetry_sdk::trace::SdkTracer {
        self.tracer_provider.tracer("tracing")
    }

    /// The current context, in which runs and events record to this pipeline instead of the installed one.
    pub fn context(&self) -> Context {
        Context::current_with_value(self.client.clone())
    }

    /// Blocks until the SDK's own pipeline has nothing left to send, and says whether that happened in time.
    pub fn flush(&self, timeout: Duration) -> bool {
        let deadline = Instant::now() + timeout.min(Duration::from_secs(u32::MAX.into()));
        self.events.iter().all(|events| events.queue.flush(deadline))
            & self.spans.iter().all(|spans| spans.queue.flush(deadline))
    }

    /// What has been lost so far.
    pub fn dropped(&self) -> Dropped {
        Dropped {
            events: self.events.as_ref().map_or(0, |events| events.queue.lost()),
            spans: self.spans.as_ref().map_or(0, |spans| spans.queue.lost()),
        }
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if !self.flush(self.exit_timeout) {
            warn(match self.events.as_ref().is_some_and(Events::has_spool) {
                true => "the server did not take everything before exit. The next start sends what is in the spool",
                false => {
                    "the server did not take everything before exit, and the rest is lost. A spool would keep events"
                }
            });
        }
        if let dropped @ Dropped { events, spans } = self.dropped()
            && dropped != Dropped::default()
        {
            warn(&format!("{events} events and {spans} spans were dropped"));
        }
        self.events.iter().for_each(Events::close);
        self.spans.iter().for_each(|spans| spans.queue.close());
    }
}
