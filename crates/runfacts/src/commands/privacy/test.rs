//! Sends the canaries through each route, and judges what the server says it would have kept.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use runfacts_intake::Signal;
use runfacts_intake::forward::reply::{self, Verdict};
use runfacts_intake::wire::json::whole_to_protobuf;
use runfacts_service::privacy::{CANARY_HEADER, CanaryReport, ScanQuestion};
use runfacts_service::system_time;
use serde_json::{Value, json};
use ureq::http::Response;

use super::canaries::{Canaries, Shape};
use super::requests::Requests;
use crate::client::Client;
use crate::show::Answer;

const JSON: &str = "application/json";
const EVENTS: &str = "/api/v1/events";

/// A gRPC message follows a flag for compression and its length.
const GRPC_PREFIX: usize = 5;

#[derive(Clone, Copy)]
enum Route {
    Events,
    Json(Signal),
    Protobuf(Signal),
    /// On the HTTP port, which has the same door.
    Grpc(Signal),
}

impl Route {
    fn all() -> impl Iterator<Item = Self> {
        let signals = [Signal::Traces, Signal::Logs, Signal::Metrics].into_iter();
        signals
            .flat_map(|signal| [Self::Protobuf(signal), Self::Json(signal), Self::Grpc(signal)])
            .chain([Self::Events])
    }

    fn name(self) -> String {
        match self {
            Self::Events => "events as JSON".into(),
            Self::Json(signal) => format!("{} as JSON", signal.name()),
            Self::Protobuf(signal) => format!("{} as protobuf", signal.name()),
            Self::Grpc(signal) => format!("{} over gRPC", signal.name()),
        }
    }

    fn send(self, client: &Client, marker: &str, request: &Value) -> Result<Response<Vec<u8>>> {
        let json = request.to_string().into_bytes();
        let (path, content_type, body) = match self {
            Self::Events => (EVENTS.into(), JSON, json),
            Self::Json(signal) => (format!("/v1/{}", signal.name()), JSON, json),
            Self::Protobuf(signal) => {
                (format!("/v1/{}", signal.name()), "application/x-protobuf", whole_to_protobuf(signal, &json)?)
            }
            Self::Grpc(signal) => {
                let service = match signal {
                    Signal::Traces => "trace.v1.Trace",
                    Signal::Logs => "logs.v1.Logs",
                    Signal::Metrics => "metrics.v1.Metrics",
                };
                let message = whole_to_protobuf(signal, &json)?;
                let frame = [&[0], &u32::try_from(message.len())?.to_be_bytes()[..], &message].concat();
                (format!("/opentelemetry.proto.collector.{service}Service/Export"), "application/grpc", frame)
            }
        };
        client.send_with(&path, &[("content-type", content_type), (CANARY_HEADER, marker)], &body)
    }

    fn report(self, answer: &Response<Vec<u8>>) -> Result<CanaryReport> {
        let (status, body) = (answer.status().as_u16(), &answer.body()[..]);
        let json = || serde_json::from_slice::<Value>(body).unwrap_or_default();
        let unframed = if let Self::Grpc(_) = self { body.get(GRPC_PREFIX..).unwrap_or_default() } else { body };
        let warning = match (self, reply::read(status, None, unframed)) {
            (_, Verdict::Later { message, .. } | Verdict::Refused { message, .. }) => bail!("{message}"),
            (Self::Events, _) => json().text("warning"),
            (Self::Json(_), _) => json()["partialSuccess"].text("errorMessage"),
            (_, Verdict::Taken { message, .. }) => message,
        };
        serde_json::from_str(&warning).ok().with_context(|| {
            format!(
                "the answer to {} has no test report. Give --url of the server itself: not of a relay, or of a proxy that drops the header `{CANARY_HEADER}`",
                self.name()
            )
        })
    }
}

pub fn run(client: &Client) -> Result<Value> {
    let mut canaries = Canaries::new();
    let marker = canaries.marker.clone();
    let mut kept = BTreeMap::<(bool, String, Shape), BTreeSet<String>>::new();
    let mut routes = Vec::new();
    for route in Route::all() {
        // An empty request goes first, so that no made-up run is sent where it would be taken for a real one.
        let empty = if let Route::Events = route { json!([]) } else { json!({}) };
        let allowed = route.report(&route.send(client, &marker, &empty)?)?.allowed_keys;
        let first = canaries.all.len();
        let mut requests = Requests { canaries: &mut canaries, allowed: &allowed, now: system_time() };
        let request = match route {
            Route::Events => requests.events(),
            Route::Json(signal) | Route::Protobuf(signal) | Route::Grpc(signal) => requests.otlp(signal),
        };
        let report = route.report(&route.send(client, &marker, &request)?)?;
        if let Route::Events = route {
            let refusal = route.send(client, &marker, &requests.invalid_event())?;
            if String::from_utf8_lossy(refusal.body()).contains(&marker) {
                kept.entry((false, "an invalid event".into(), Shape::Sentence)).or_default().insert("reply".into());
            }
        }
        for (canary, places) in report.kept.into_iter().filter_map(|(at, places)| Some((canaries.all.get(at)?, places)))
        {
            kept.entry((canary.may_be_kept, canary.key.clone(), canary.shape)).or_default().extend(places);
        }
        routes.push(json!({"route": route.name(), "canaries": canaries.all.len() - first, "records": report.records}));
    }

    let listed = |by_design: bool| {
        let these = kept.iter().filter(|((may_be_kept, ..), _)| *may_be_kept == by_design);
        Vec::from_iter(
            these.map(|((_, key, shape), places)| json!({"sent_in": key, "shape": shape, "kept_in": places})),
        )
    };
    let scan: Value = client.post("/privacy/scan", &ScanQuestion { text: marker })?;
    let grants: Value = client.get("/content/grants", &[])?;
    let live = grants.items("grants").iter().filter(|grant| grant["state"] == "live");
    Ok(json!({
        "passed": listed(false).is_empty() && scan.items("found").is_empty(),
        "canaries": canaries.all.len(), "routes": routes, "leaks": listed(false), "kept_by_design": listed(true),
        "left_behind": scan["found"], "live_grants": Vec::from_iter(live.map(|grant| &grant["id"])),
    }))
}
