//! How the API's answers are put to people: words, units and what is folded away.
//!
//! The command line and the pages both read answers as JSON through this crate, so they say the same thing.
//! Layout and colour are theirs.

pub mod action;
pub mod alerts;
mod answer;
pub mod codes;
pub mod compare;
pub mod health;
pub mod lifecycle;
pub mod run;
pub mod spans;
pub mod units;

pub use answer::{Answer, plain};

/// How a reader should take something.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    /// A control did its work. Nothing went wrong, and nothing was done.
    Guarded,
    Warning,
    Bad,
    Faint,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Phrase {
    pub tone: Tone,
    pub text: String,
}

impl Tone {
    pub fn says(self, text: impl Into<String>) -> Phrase {
        Phrase { tone: self, text: text.into() }
    }
}

/// The parts that are there, with commas between them.
pub fn listed<T: Into<Option<String>>>(parts: impl IntoIterator<Item = T>) -> String {
    parts.into_iter().filter_map(Into::into).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}
