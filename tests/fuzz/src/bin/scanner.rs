//! The scanner of `runfacts import` finds the same pieces however the stream arrives, and a valid object whole.
#![no_main]

#[allow(dead_code)]
#[path = "../../../../crates/runfacts/src/commands/import/json/scanner.rs"]
mod scanner;

use scanner::{Found, Scanner};

fn pieces(file: &[u8], buffer_bytes: usize) -> Vec<(Vec<u8>, u64, bool)> {
    let mut input = std::io::BufReader::with_capacity(buffer_bytes, file);
    let (mut scanner, mut pieces) = (Scanner::new(&mut input), Vec::new());
    while let Some(found) = scanner.next().unwrap() {
        if let Found::Piece = found {
            pieces.push((scanner.piece.text.clone(), scanner.piece.line, scanner.piece.has_key("event_name")));
        }
    }
    pieces
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let found = pieces(file, 64 << 10);
    assert_eq!(found, pieces(file, 1));
    if let Ok(serde_json::Value::Object(_)) = serde_json::from_slice(file) {
        assert_eq!(Vec::from_iter(found.iter().map(|(text, ..)| &text[..])), [file.trim_ascii()]);
    }
});
