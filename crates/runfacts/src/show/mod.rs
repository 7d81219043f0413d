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
mod page;
pub mod privacy;
pub mod questions;
pub mod rows;
pub mod run;
pub mod sampling;
pub mod search;
mod spans;
pub mod stats;
mod table;
pub mod tail;
pub mod task;
pub mod uses;
mod words;

pub use page::Page;
use runfacts_wording::listed;
pub use runfacts_wording::{Answer, units};
pub use table::{Column, Table};
