//! Everything that a verifier reads. No change to a bundle may make it prove something else.
#![no_main]

use std::sync::LazyLock;

use runfacts_evidence::checkpoint::Consistency;
use runfacts_evidence::rotation::{Keyring, read_handover};
use runfacts_evidence::statement::Statement;
use runfacts_evidence::trail::Head;
use runfacts_evidence::{Bundle, Checkpoint, Note, PublicKey};

static KEY: LazyLock<PublicKey> = LazyLock::new(|| include_str!("../../seeds/key.txt").trim().parse().unwrap());
static GENUINE: LazyLock<Bundle> =
    LazyLock::new(|| Bundle::from_json(include_str!("../../seeds/bundle.json")).unwrap());
static PROVEN: LazyLock<Vec<String>> = LazyLock::new(|| proven(&GENUINE).unwrap());

fn proven(bundle: &Bundle) -> Option<Vec<String>> {
    let verified = bundle.verify(&KEY, None).ok()?;
    Some(verified.actions.iter().map(|action| serde_json::to_string(action).unwrap()).collect())
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(actions) = Bundle::from_json(text).ok().as_ref().and_then(proven) {
        assert!(actions.iter().all(|action| PROVEN.contains(action)));
    }
    if let Ok(later) = serde_json::from_str::<Consistency>(text) {
        _ = later.verify(&Checkpoint::read_unverified(&GENUINE.checkpoint).unwrap(), &Keyring::new(&KEY, &[]));
    }
    if let Ok(note) = text.parse::<Note>() {
        assert_eq!(note.to_string().parse::<Note>().ok().as_ref(), Some(&note));
        _ = (Checkpoint::read_unverified(&note), read_handover(&note), note.signer(std::slice::from_ref(&KEY)));
    }
    _ = (text.parse::<PublicKey>(), Head::parse(text), Statement::read(text.as_bytes(), KEY.log(), 0));
});
