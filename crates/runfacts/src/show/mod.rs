//! The API's answers as text for a terminal.

pub mod action;
pub mod alerts;
pub mod compare;
pub mod content;
pub mod doctor;
pub mod drill;
mod event;
pub mod health;
pub mod lifecycle;
mod links;
pub mod lists;
pub mod map;
pub mod overview;
pub mod privacy;
pub mod questions;
pub mod rows;
pub mod run;
pub mod sampling;
pub mod search;
mod spans;
pub mod stats;
pub mod tail;
pub mod task;
mod text;
pub mod uses;

use runfacts_wording::listed;
pub use runfacts_wording::{Answer, units};
use serde_json::Value;

pub use self::text::page::Page;
pub use self::text::table::{Column, Table};
use self::text::{shell, words};

pub fn print(as_json: bool, answer: &Value, show: impl FnOnce(&mut Page, &Value)) -> anyhow::Result<()> {
    let mut page = Page::new();
    match as_json {
        true => page.line(format_args!("{answer:#}")),
        false => show(&mut page, answer),
    }
    page.print()
}
