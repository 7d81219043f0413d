//! The flags that several commands share.

mod ask;
mod filters;
mod installation;
mod list;
mod listen;

pub use ask::Ask;
pub use filters::{Filters, RunFilters, nothing_matches};
pub use installation::Installation;
pub use list::{Listing, Paging};
pub use listen::{Addresses, Certificate};

pub type Query = Vec<(String, String)>;

/// The server ignores an empty filter, so a script's unset variable would match everything.
pub fn not_blank(text: &str) -> Result<String, &'static str> {
    Some(text.to_owned()).filter(|text| !text.trim().is_empty()).ok_or("it is empty")
}

pub fn condition(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name and a value, such as prompt_version=7")?;
    Ok((name.trim().replace('-', "_"), not_blank(value).map_err(|_| "its value is empty")?))
}
