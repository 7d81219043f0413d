//! Signed evidence and its verification. Nothing here does I/O or needs a server.
//!
//! | Module | Holds |
//! |---|---|
//! | [`statement`] | A packet as an in-toto Statement, whose bytes are a leaf of the log |
//! | [`dsse`] | The envelope in which a statement is signed when it is exported |
//! | [`merkle`] | The RFC 9162 tree: roots, and proofs of inclusion and consistency |
//! | [`key`], [`note`], [`checkpoint`] | C2SP keys, signed notes and checkpoints |
//! | [`rotation`] | Handovers from one key to the next, and what they let a verifier trust |
//! | [`bundle`] | What an auditor takes away, and its offline verification |
//! | [`audit`] | The check of a whole log against an earlier checkpoint |
//! | [`erasure`] | The signed report of an erasure |
//! | [`trail`] | The hash chain of the audit log, which is apart from the evidence |
//!
//! One key signs five kinds of message, and none can pass for another: an envelope's begins with `DSSEv1`, a
//! checkpoint's with the log's name and a number, and the other three with a line that names their kind.

pub mod audit;
pub mod bundle;
pub mod checkpoint;
pub mod dsse;
mod encoding;
pub mod erasure;
mod failure;
pub mod key;
pub mod merkle;
pub mod note;
pub mod rotation;
pub mod statement;
pub mod trail;

pub use bundle::Bundle;
pub use checkpoint::Checkpoint;
pub use encoding::Base64;
pub use failure::{Check, Failure};
pub use key::{PublicKey, Signer};
pub use merkle::Hash;
pub use note::Note;
