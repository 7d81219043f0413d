//! The parts that pages are made of. `assets/css` has their looks, and `assets/js` their behaviour.

mod blocks;
pub mod form;
mod icon;
mod text;

pub use blocks::*;
pub use icon::Icon;
pub use text::*;
