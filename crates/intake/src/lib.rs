//! Bytes to records. Nothing here touches disk, and no error quotes what was sent.
//!
//! | Step | Module |
//! |---|---|
//! | Decompress; turn JSON into protobuf; walk protobuf without copying | [`wire`] |
//! | Look each key up in the allowlist, and collect the hits in a draft | `rules`, `draft` |
//! | Let each framework's dialect say what the span is, lifting typed values out of JSON | `dialect`, `lift` |
//! | Filter the draft into a record | `otlp`, `event` |
//! | Only while a content grant is live: set its fields aside | [`content`] |

pub mod content;
mod dialect;
mod draft;
mod event;
pub mod forward;
mod lift;
mod otlp;
mod report;
mod rules;
pub mod wire;

pub use dialect::reduction;
pub use event::names as event_names;
pub use lift::digest::request_digest;
pub use otlp::metrics::{Counted, Queue, SdkCount, SdkMetrics};
pub use report::{Refusal, Report, SenderReport};
pub use rules::{KeyRule, key_rules};
use runfacts_model::{Batch, BatchBuilder, Class};

use crate::content::Harvest;
use crate::rules::Rules;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Traces,
    Logs,
    Metrics,
}

impl Signal {
    pub fn name(self) -> &'static str {
        match self {
            Self::Traces => "traces",
            Self::Logs => "logs",
            Self::Metrics => "metrics",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Protobuf,
    Json,
}

/// The allowlist, ready to be applied.
pub struct Intake {
    rules: Rules,
}

impl Intake {
    /// `allowed` are the user's own keys. The error names one that cannot be allowed, and why.
    pub fn new(allowed: impl IntoIterator<Item = (String, Class)>) -> Result<Self, String> {
        Rules::new(allowed).map(|rules| Self { rules })
    }

    /// Reads an uncompressed OTLP export request. A bad span or event is left out and reported; the rest is kept.
    pub fn otlp(
        &self,
        signal: Signal,
        encoding: Encoding,
        body: &[u8],
        builder: BatchBuilder,
    ) -> Result<(Batch, Report), Refusal> {
        self.otlp_with(signal, encoding, body, builder, None)
    }

    /// The same records, and the content that a harvest asks for.
    pub fn otlp_with(
        &self,
        signal: Signal,
        encoding: Encoding,
        body: &[u8],
        builder: BatchBuilder,
        harvest: Option<&mut Harvest>,
    ) -> Result<(Batch, Report), Refusal> {
        match encoding {
            Encoding::Protobuf => otlp::read(&self.rules, signal, body, builder, harvest),
            Encoding::Json if harvest.is_some() && signal == Signal::Logs => {
                otlp::read(&self.rules, signal, &wire::json::whole_to_protobuf(signal, body)?, builder, harvest)
            }
            Encoding::Json => {
                otlp::read(&self.rules, signal, &wire::json::to_protobuf(signal, body)?, builder, harvest)
            }
        }
    }

    /// Reads events as a JSON object, an array or JSON Lines. One invalid event refuses them all.
    pub fn events(&self, body: &[u8], builder: BatchBuilder) -> Result<(Batch, Report), Refusal> {
        self.events_with(body, builder, None)
    }

    /// The same records, and the content that a harvest asks for.
    pub fn events_with(
        &self,
        body: &[u8],
        builder: BatchBuilder,
        harvest: Option<&mut Harvest>,
    ) -> Result<(Batch, Report), Refusal> {
        event::json::read(&self.rules, body, builder, harvest)
    }

    /// The keys that the config allows.
    pub fn allowed_keys(&self) -> impl Iterator<Item = &str> {
        self.rules.allowed_keys()
    }
}
