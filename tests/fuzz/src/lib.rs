//! What the targets share: whatever intake accepts must also be stored, folded, shown and forwarded.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use runfacts_fold::{Group, Settings};
use runfacts_intake::content::Harvest;
use runfacts_intake::{Encoding, Intake, Signal, forward};
use runfacts_model::privacy::PseudonymKey;
use runfacts_model::{Batch, BatchBuilder, Nanos, Sender, Tenant};

const NOW: Nanos = 1_800_000_000_000_000_000;

pub static INTAKE: LazyLock<Intake> = LazyLock::new(|| Intake::new([]).unwrap());
static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::default);

pub fn builder() -> BatchBuilder {
    BatchBuilder::new(Tenant(1), PseudonymKey::new([1; 32]).for_tenant(Tenant(1)), Sender::default(), NOW)
}

pub fn encoded(batch: &Batch) -> Vec<u8> {
    let (counts, pieces) = batch.encode();
    [&counts[..], &pieces.concat()].concat()
}

/// The three signals number their envelopes alike, so each input serves them all.
pub fn otlp(encoding: Encoding, body: &[u8]) {
    for signal in [Signal::Traces, Signal::Logs, Signal::Metrics] {
        if let Ok((batch, _)) = INTAKE.otlp_with(signal, encoding, body, builder(), Some(&mut Harvest::of(|_| true))) {
            follow(&batch, signal == Signal::Traces);
        }
    }
}

pub fn follow(batch: &Batch, came_as_spans: bool) {
    assert_eq!(Batch::decode(&mut &encoded(batch)[..]).as_ref(), Some(batch), "the log cannot replay it");
    forward::encode(batch, came_as_spans);

    let mut homes = BTreeMap::<_, Vec<_>>::new();
    batch.iter().for_each(|record| homes.entry(record.home()).or_default().push(record));
    let ids: Vec<_> = homes.keys().map(|home| home.id).collect();
    let folded = Group::new(homes.into_iter().collect(), &SETTINGS).fold(&Default::default(), 2 * NOW);
    for run in ids.into_iter().filter_map(|id| folded.run(id)) {
        serde_json::to_vec(&run).unwrap();
    }
    for packet in folded.packets() {
        serde_json::from_str::<serde_json::Value>(&packet.json).unwrap();
    }
    folded.into_summaries();
}
