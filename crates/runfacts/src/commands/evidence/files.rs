//! Reads evidence as it comes back from editors, shells and mail: with a byte order mark, in UTF-16, with CRLF.

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use runfacts_evidence::{Check, Failure, Note, PublicKey};
use serde_json::Value;

pub fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Check::Format.failed(format!("{}: {cause}", path.display()))
}

/// As UTF-8 if a byte order mark says that it is text, and otherwise untouched.
pub fn bytes(path: &Path) -> Result<Vec<u8>, Failure> {
    let bytes = std::fs::read(path).map_err(|error| unreadable(path, error))?;
    Ok(if Encoding::for_bom(&bytes).is_some() { UTF_8.decode(&bytes).0.into_owned().into() } else { bytes })
}

pub fn text(path: &Path) -> Result<String, Failure> {
    String::from_utf8(bytes(path)?).map_err(|_| unreadable(path, "it is not UTF-8 text"))
}

/// A checkpoint by itself, or that of a bundle or a proof.
pub fn checkpoint(path: &Path) -> Result<Note, Failure> {
    note(path, "checkpoint")
}

/// A signed note by itself, or as that field of an answer.
pub fn note(path: &Path, field: &str) -> Result<Note, Failure> {
    let note = format!("{}\n", whole_or_field(path, field)?.replace("\r\n", "\n").trim());
    note.parse().map_err(|failure| unreadable(path, format_args!("it is not a {field}: {failure}")))
}

/// The key itself, or the name of a file that holds it.
pub fn public_key(typed: &str) -> Result<PublicKey, Failure> {
    match typed.parse() {
        Err(_) if Path::new(typed).exists() => whole_or_field(Path::new(typed), "key")?.parse(),
        parsed => parsed,
    }
}

fn whole_or_field(path: &Path, field: &str) -> Result<String, Failure> {
    let text = text(path)?;
    let json: Value = serde_json::from_str(&text).unwrap_or_default();
    Ok(json[field].as_str().map_or(text, String::from))
}
