//! The JSON API's part of the [route table](crate::routes), one file for each subject.

pub mod access;
pub mod actions;
pub mod alerts;
pub mod compare;
pub mod content;
pub mod events;
pub mod evidence;
pub mod health;
pub mod investigate;
pub mod lifecycle;
pub mod questions;
pub mod runs;
pub mod tables;
pub mod uses;
