//! The API's answers as text for a terminal.

pub mod action;
pub mod alerts;
mod answer;
pub mod compare;
pub mod doctor;
mod event;
pub mod health;
pub mod lists;
mod page;
pub mod questions;
pub mod rows;
pub mod run;
pub mod sampling;
mod spans;
pub mod stats;
mod table;
pub mod task;
pub mod units;
mod words;

pub use answer::Answer;
pub use page::Page;
pub use table::{Column, Table};

/// The parts that are there, with commas between them.
fn listed<T: Into<Option<String>>>(parts: impl IntoIterator<Item = T>) -> String {
    parts.into_iter().filter_map(Into::into).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
}
