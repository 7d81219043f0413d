//! A batch of the log that is decoded can be read. Its bytes are those of some events, with the input's changes.
#![no_main]

use std::sync::LazyLock;

use runfacts_fuzz::{INTAKE, builder, encoded};
use runfacts_model::Batch;

static WHOLE: LazyLock<Vec<u8>> =
    LazyLock::new(|| encoded(&INTAKE.events(include_bytes!("../../seeds/events.jsonl"), builder()).unwrap().0));

libfuzzer_sys::fuzz_target!(|changes: &[u8]| {
    let mut bytes = WHOLE.clone();
    for [high, low, byte] in changes.as_chunks().0 {
        bytes[usize::from(u16::from_be_bytes([*high, *low])) % WHOLE.len()] = *byte;
    }
    for record in Batch::decode(&mut &bytes[..]).iter().flat_map(Batch::iter) {
        std::hint::black_box((record.entries().count(), record.name(), record.event(), record.fingerprint()));
    }
});
