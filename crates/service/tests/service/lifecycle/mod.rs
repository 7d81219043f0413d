//! Retention, holds, erasure and backups, by a clock that the tests move and with a look at the bytes on disk.

mod backup;
mod bystanders;
mod content;
mod erasure;
mod holds;
mod ledger;
mod nodes;
mod retention;
mod staff;

use std::fs;
use std::path::Path;

use chacha20poly1305::aead::Aead;
use chacha20poly1305::{ChaCha20Poly1305, KeyInit};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use runfacts_evidence::audit::{Audit, Audited};
use runfacts_evidence::rotation::Keyring;
use runfacts_model::Nanos;
use runfacts_service::lifecycle::Erasure;
use runfacts_service::read::Params;
use runfacts_service::{Caller, Error, Service};
use runfacts_store::control::ledger::Ciphertext;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::support::*;

fn from<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// Every file as it is, with each Parquet column and each zstd frame decoded too, free pages included.
fn decoded(folder: &Path) -> Vec<u8> {
    let mut all = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            all.extend(decoded(&path));
        } else if path.extension().is_some_and(|ending| ending == "parquet") {
            for batch in
                ParquetRecordBatchReaderBuilder::try_new(fs::File::open(&path).unwrap()).unwrap().build().unwrap()
            {
                let mut arrays: Vec<_> = batch.unwrap().columns().iter().map(|column| column.to_data()).collect();
                while let Some(array) = arrays.pop() {
                    array.buffers().iter().for_each(|buffer| all.extend(buffer.as_slice()));
                    arrays.extend(array.child_data().iter().cloned());
                }
            }
        } else {
            all.extend(with_frames(fs::read(&path).unwrap()));
        }
    }
    all
}

fn with_frames(bytes: Vec<u8>) -> Vec<u8> {
    let mut all = Vec::new();
    for start in memchr::memmem::find_iter(&bytes, &[0x28, 0xb5, 0x2f, 0xfd]) {
        let mut frame = zstd::Decoder::new(&bytes[start..]).unwrap().single_frame();
        _ = std::io::copy(&mut frame, &mut all);
    }
    [all, bytes].concat()
}

/// Those of the texts that are anywhere on disk. Hex digits are also looked for as the bytes that they stand for.
fn on_disk<'t>(folder: &Path, texts: &[&'t str]) -> Vec<&'t str> {
    among(&decoded(folder), texts)
}

fn among<'t>(all: &[u8], texts: &[&'t str]) -> Vec<&'t str> {
    let is_there = |text: &&str| {
        let bytes = hex::decode(text.trim_start_matches("p_")).into_iter().chain([text.as_bytes().to_vec()]);
        bytes.into_iter().any(|bytes| memchr::memmem::find(all, &bytes).is_some())
    };
    texts.iter().copied().filter(is_there).collect()
}

/// All that the doors of a tenant give without an id.
fn answers(service: &Service, caller: &Caller) -> Value {
    service.catch_up().unwrap();
    let all = || Params::from([("limit", "1000")]);
    let table = |name| {
        let (params, mut rows) = (Params::from([("purpose", "operations"), ("format", "json")]), Vec::new());
        service.export(caller, name, params).unwrap().write(&mut rows).unwrap();
        let rows: Value = serde_json::from_slice(&rows).unwrap();
        let mut rows: Vec<String> = rows["rows"].as_array().unwrap().iter().map(Value::to_string).collect();
        rows.sort();
        rows
    };
    let entries = service.evidence_log(caller, all()).unwrap().entries.into_iter().filter_map(|entry| entry.payload);
    json!({
        "runs": service.runs(caller, all()).unwrap(),
        "actions": service.actions(caller, all()).unwrap(),
        "receipts": service.unmatched_receipts(caller, all()).unwrap(),
        "totals": service.run_stats(caller, Params::default()).unwrap(),
        "alerts": service.alerts(caller, [("state", "pending,firing,resolved")].into()).unwrap(),
        "stops": service.stops(caller).unwrap(),
        "releases": service.releases(caller, Params::default()).unwrap(),
        "tables": (["runs", "spans", "events", "actions"].map(table)),
        "evidence": Vec::from_iter(entries.map(|payload| String::from_utf8(payload.0).unwrap())),
    })
}

impl World {
    fn tend(&self) {
        // ClickHouse removes bytes in its own time.
        let rounds = if self.backend.is_cluster() { 10 } else { 1 };
        assert!((0..rounds).any(|_| self.service.tend_lifecycle().unwrap()));
    }

    fn after(&self, duration: Nanos) {
        self.wait(duration);
        self.tend();
    }

    fn has_run(&self, name: &str) -> bool {
        match self.service.run(&self.admin, name, |_| ()) {
            Err(Error::NotFound(_)) => false,
            found => found.map(|()| true).unwrap(),
        }
    }

    fn on_disk<'t>(&self, texts: &[&'t str]) -> Vec<&'t str> {
        among(&[decoded(self.folder.path()), with_frames(self.backend.stored()), self.ledger()].concat(), texts)
    }

    /// Every tenant's chunks as they are stored, in order.
    fn chunks(&self) -> Vec<Ciphertext> {
        let control = self.control();
        let of_tenant = |(tenant, _)| {
            Vec::from_iter(
                (0..).map_while(|number| control.log_chunk(tenant, number).unwrap()).map(|chunk| chunk.bodies),
            )
        };
        control.tenants().unwrap().into_iter().flat_map(of_tenant).collect()
    }

    fn ledger(&self) -> Vec<u8> {
        let open = |Ciphertext { key, bytes }| {
            with_frames(ChaCha20Poly1305::new(&key.into()).decrypt(&[0; 12].into(), &bytes[..]).unwrap())
        };
        self.chunks().into_iter().flat_map(open).collect()
    }

    /// Those of the texts that any door gives.
    fn in_answers<'t>(&self, texts: &[&'t str]) -> Vec<&'t str> {
        let all = answers(&self.service, &self.admin).to_string();
        texts.iter().copied().filter(|text| all.contains(text)).collect()
    }

    fn erase(&self, what: Value) -> Erasure {
        self.service.erase(&self.admin, from(what)).unwrap()
    }

    fn erasure(&self, id: u64) -> Erasure {
        self.service.erasure(&self.admin, &id.to_string()).unwrap()
    }

    fn hold(&self, what: Value) -> String {
        self.service.place_hold(&self.admin, from(what)).unwrap().id.to_string()
    }

    /// As an auditor does it, from the log's entries alone.
    fn audit_evidence(&self) -> Audited {
        let (service, admin) = (&self.service, &self.admin);
        let keys = Keyring::new(&service.evidence_keys(admin).unwrap().key, &[]);
        let mut audit = Audit::begin(&service.checkpoint(admin).unwrap().checkpoint, None, &keys).unwrap();
        while let Some(due) = audit.due() {
            let page = service.evidence_log(admin, [("cursor", due.to_string().as_str())].into()).unwrap();
            page.entries.iter().for_each(|entry| audit.push(entry).unwrap());
        }
        audit.finish().unwrap()
    }

    /// The latest packet of an action, from a bundle that verifies.
    fn packet(&self, action: &str) -> Option<Value> {
        let bundle = self.service.action_evidence(&self.admin, action).ok()?;
        let verified = bundle.verify(&self.service.evidence_keys(&self.admin).unwrap().key, None).unwrap();
        Some(serde_json::from_str(verified.actions[0].entries.last()?.packet.get()).unwrap())
    }

    /// A refund in five spans and five events, with a receipt that is filed apart. Every id in it begins with `name`.
    fn refund(&self, name: &str, actor: &str, approver: &str) {
        self.send_spans(&refund_spans(name, actor));
        self.send(&refund_events(name, approver));
        self.fold();
    }

    fn pseudonym(&self, run: &str) -> String {
        self.run(&trace(run))["actor"].as_str().unwrap().into()
    }
}

fn refund_spans(name: &str, actor: &str) -> Vec<Value> {
    let call = |id: u64, seconds| {
        let usage = json!({
            "gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 10, "gen_ai.response.id": format!("{name}-response-{id}"),
        });
        span(name, id, 1, seconds, usage)
    };
    let about =
        json!({"user.id": actor, "runfacts.task_id": format!("{name}-task"), "runfacts.agent_version": name.len()});
    vec![agent(name, 0.0, about), call(2, 0.1), call(3, 5.0), call(4, 6.0), span(name, 5, 1, 7.0, json!({}))]
}

fn refund_events(name: &str, approver: &str) -> Vec<Value> {
    let (action, key) = (format!("{name}-action"), format!("{name}-key"));
    let own = |step_name, seconds, fields| {
        with(step(step_name, seconds, json!({"run_id": null, "trace_id": trace(name), "action_id": action})), fields)
    };
    vec![
        own("proposed", 1.0, json!({"tool": "refund", "effect_class": "write"})),
        own("decided", 1.5, json!({"decision": "require_approval"})),
        own("approval", 2.0, json!({"approval": "granted", "approver": approver})),
        own("started", 3.0, json!({"idempotency_key": key, "system": "pay"})),
        own("finished", 4.0, json!({"result": "ok"})),
        json!({
            "event_name": "agent.action.receipt", "idempotency_key": key, "receipt": "confirmed",
            "transaction_id": format!("{name}-payment"), "time": at(9.0),
        }),
    ]
}
