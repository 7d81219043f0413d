//! A service on a scratch folder, with a clock that tests move and no worker: `fold` is the tick.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use runfacts_intake::{Encoding, Report, Signal};
use runfacts_model::time::{self, SECOND};
use runfacts_model::vocabulary::Role;
use runfacts_model::{Nanos, TraceId};
use runfacts_service::ingest::Payload;
use runfacts_service::read::Params;
use runfacts_service::{Caller, Result, Service, access};
use runfacts_store::control::Control;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::backend::Backend;

/// In December 2026.
pub const START: Nanos = 1_797_000_000 * SECOND;

const FIRST_TIME: Nanos = START + 100 * SECOND;

pub struct World {
    pub service: Arc<Service>,
    pub admin: Caller,
    pub folder: TempDir,
    pub backend: Backend,
    config: String,
    clock: Arc<AtomicI64>,
}

impl World {
    pub fn new() -> Self {
        Self::configured("")
    }

    pub fn configured(config: &str) -> Self {
        Self::on(Backend::chosen(), config)
    }

    /// For a test of the data folder's files.
    pub fn embedded(config: &str) -> Self {
        Self::on(Backend::default(), config)
    }

    pub fn on(backend: Backend, config: &str) -> Self {
        Self::open(tempfile::tempdir().unwrap(), backend, config.into(), Arc::new(FIRST_TIME.into()), None)
    }

    /// A node of a cluster that may have keys already.
    pub fn joining(backend: Backend, admin: Caller) -> Self {
        Self::open(tempfile::tempdir().unwrap(), backend, String::new(), Arc::new(FIRST_TIME.into()), Some(admin))
    }

    /// Another node of its cluster, with the same clock.
    pub fn peer(&self) -> Self {
        let (config, clock) = (self.config.clone(), self.clock.clone());
        Self::open(tempfile::tempdir().unwrap(), self.backend.clone(), config, clock, Some(self.admin))
    }

    fn open(folder: TempDir, backend: Backend, config: String, clock: Arc<AtomicI64>, admin: Option<Caller>) -> Self {
        let now = clock.clone();
        let service =
            Service::open(folder.path(), backend.config(&config), Arc::new(move || now.load(Ordering::Relaxed)))
                .unwrap();
        let admin = admin.unwrap_or_else(|| service.authenticate(None).unwrap());
        Self { service, admin, folder, backend, config, clock }
    }

    /// Opens the folder again with nothing written out, as after a kill.
    pub fn crash(self) -> Self {
        drop(self.service);
        Self::open(self.folder, self.backend, self.config, self.clock, Some(self.admin))
    }

    pub fn restart(self) -> Self {
        self.service.close().unwrap();
        self.crash()
    }

    pub fn reconfigured(self, config: &str) -> Self {
        Self { config: config.into(), ..self }.restart()
    }

    /// Another folder of the same installation, with a clock of its own from now on.
    pub fn beside(&self, folder: TempDir, config: &str) -> Self {
        Self::open(
            folder,
            Backend::default(),
            config.into(),
            Arc::new(AtomicI64::new(self.service.now())),
            Some(self.admin),
        )
    }

    /// A twin, with all that this has so far.
    pub fn copied(&self, config: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("telemetry")).unwrap();
        for part in ["", "telemetry"] {
            let files = std::fs::read_dir(self.folder.path().join(part)).unwrap().map(|file| file.unwrap());
            for file in files.filter(|file| file.path().is_file()) {
                std::fs::copy(file.path(), folder.path().join(part).join(file.file_name())).unwrap();
            }
        }
        self.beside(folder, config)
    }

    pub fn fold(&self) {
        self.service.catch_up().unwrap();
    }

    pub fn wait(&self, duration: Nanos) {
        self.clock.fetch_add(duration, Ordering::Relaxed);
        self.fold();
    }

    /// A second handle, as a command has.
    pub fn control(&self) -> Arc<dyn Control> {
        self.backend.config("").open_control(self.folder.path()).unwrap()
    }

    pub fn key(&self, tenant: &str, role: Role) -> Caller {
        let key = access::create_key(&*self.control(), tenant, role, None, 0, None).unwrap();
        self.service.authenticate(Some(&key)).unwrap()
    }

    pub fn ingest(&self, caller: Caller, payload: Payload, body: &[u8]) -> Result<Report> {
        let mut upload = self.service.begin_upload(&caller)?;
        upload.extend(body)?;
        tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(self.service.ingest(caller, payload, upload))
    }

    pub fn send_as(&self, caller: Caller, events: &[Value]) {
        self.ingest(caller, Payload::Events, json!(events).to_string().as_bytes()).unwrap();
    }

    pub fn send(&self, events: &[Value]) {
        self.send_as(self.admin, events);
    }

    pub fn send_spans(&self, spans: &[Value]) -> Report {
        let request = json!({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]});
        self.ingest(self.admin, Payload::Otlp(Signal::Traces, Encoding::Json), request.to_string().as_bytes()).unwrap()
    }

    pub fn run(&self, id: &str) -> Value {
        self.service.run(&self.admin, id, |run| json!(run)).unwrap()
    }

    pub fn action(&self, id: &str) -> Value {
        self.service.action(&self.admin, id, |action| json!(action)).unwrap()
    }

    pub fn task(&self, id: &str) -> Value {
        self.service.task(&self.admin, id, |task| json!(task)).unwrap()
    }

    /// After a tick.
    pub fn ask<T: serde::Serialize, const N: usize>(
        &self,
        question: fn(&Service, &Caller, Params) -> Result<T>,
        params: [(&str, &str); N],
    ) -> Value {
        self.fold();
        json!(question(&self.service, &self.admin, params.into()).unwrap())
    }
}

pub fn at(seconds: f64) -> String {
    time::format(START + (seconds * 1e3) as Nanos * 1_000_000)
}

pub fn with(mut object: Value, more: Value) -> Value {
    more.as_object().unwrap().iter().for_each(|(name, value)| object[name] = value.clone());
    object
}

/// An event of the run `r`, unless `fields` say otherwise.
pub fn event(name: &str, seconds: f64, fields: Value) -> Value {
    with(json!({"event_name": format!("agent.{name}"), "run_id": "r", "time": at(seconds)}), fields)
}

pub fn state(seconds: f64, to: &str) -> Value {
    event("state.transition", seconds, json!({"to": to}))
}

/// A step of the action `a`.
pub fn step(name: &str, seconds: f64, fields: Value) -> Value {
    with(event(&format!("action.{name}"), seconds, json!({"action_id": "a"})), fields)
}

/// A refund that was proposed, allowed and started in the first three seconds.
pub fn started() -> Vec<Value> {
    vec![
        step("proposed", 0.0, json!({"tool": "refund", "effect_class": "write", "request_digest": "11"})),
        step("decided", 1.0, json!({"decision": "allow"})),
        step("started", 3.0, json!({"idempotency_key": "k", "system": "pay"})),
    ]
}

pub fn trace(name: &str) -> String {
    TraceId::from_name(name).to_string()
}

/// An OTLP span of one second in the trace that `run` names. Parent 0 makes a root.
pub fn span(run: &str, id: u64, parent: u64, seconds: f64, attributes: Value) -> Value {
    let typed = |(key, value): (&String, &Value)| json!({"key": key, "value": {"stringValue": value.as_str().map_or(value.to_string(), String::from)}});
    let start = time::parse(&at(seconds)).unwrap();
    json!({
        "traceId": trace(run), "spanId": format!("{id:016x}"), "parentSpanId": format!("{parent:016x}"),
        "startTimeUnixNano": start, "endTimeUnixNano": start + SECOND,
        "attributes": attributes.as_object().unwrap().iter().map(typed).collect::<Vec<_>>(),
    })
}

pub fn agent(run: &str, seconds: f64, attributes: Value) -> Value {
    span(
        run,
        1,
        0,
        seconds,
        with(json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}), attributes),
    )
}

/// Asserts that `found` has the members of `expected`.
#[track_caller]
pub fn assert_has(found: &Value, expected: Value) {
    let picked: serde_json::Map<_, _> =
        expected.as_object().unwrap().keys().map(|name| (name.clone(), found[name].clone())).collect();
    assert_eq!(Value::Object(picked), expected);
}

/// One member of each item of a list.
pub fn each(list: &Value, name: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}
