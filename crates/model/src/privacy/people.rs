//! Where a record names people.

use crate::field::Field;
use crate::record::Record;

/// Stands where an erased person's pseudonym stood.
pub const ERASED: &str = "erased";

/// The pseudonyms in a record: of its actor, its approver, whoever entered it, and keys that the config allows.
pub fn people_in(record: Record<'_>) -> impl Iterator<Item = &str> {
    let of_fields = [Field::Actor, Field::Approver, Field::By].into_iter().filter_map(move |field| record.text(field));
    of_fields.filter(|name| *name != ERASED).chain(record.text(Field::Attributes).into_iter().flat_map(people_in_json))
}

/// The strings of a JSON text that are pseudonyms.
pub fn people_in_json(json: &str) -> impl Iterator<Item = &str> {
    json.match_indices("\"p_").filter_map(|(at, _)| {
        let name = json[at + 1..].split('"').next()?;
        (name.len() == super::keys::STAND_IN_LENGTH && name[2..].bytes().all(|digit| digit.is_ascii_hexdigit()))
            .then_some(name)
    })
}
