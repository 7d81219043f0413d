//! Tells account and phone numbers in prose from the dates, amounts and ids that they resemble.

use std::sync::LazyLock;

use regex::Regex;
use runfacts_model::privacy::is_sensitive;

/// The length of the IBAN that the text starts with. In small letters it could be a hex id, or run on into the next
/// words, so its check digits decide.
pub fn iban_length(text: &str) -> Option<usize> {
    let is_trace_id = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let ends = text.match_indices(' ').map(|(at, _)| at).chain([text.len()]);
    let is_valid = |end: &usize| is_sensitive(text[..*end].replace(' ', "").to_ascii_uppercase().as_bytes());
    ends.filter(|_| !is_trace_id).rev().find(is_valid)
}

/// Whether groups of digits begin with a phone number in a national form.
pub fn starts_national_phone(text: &str) -> bool {
    static DATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\(?(?:(?:19|20)\d\d[./-][01]\d[./-]\d\d|\d\d[./-]\d\d[./-](?:19|20)\d\d)(?:\D|$)")
            .expect("a pattern")
    });
    let groups = Vec::from_iter(text.split(|c: char| !c.is_ascii_digit()).filter(|group| !group.is_empty()));
    let has_trunk_prefix = matches!(groups[0].as_bytes(), [b'0', b'1'..=b'9', ..]);
    let is_decimal = text.contains('.') && (groups.len() < 3 || text.contains(' '));
    let is_phone = |groups: &[&str]| {
        let lengths = || groups.iter().map(|group| group.len());
        match (has_trunk_prefix, lengths().sum::<usize>()) {
            (true, digits) if groups.len() == 1 => (10..=11).contains(&digits),
            (true, digits) => (9..=12).contains(&digits),
            (false, 9..=11) => !is_decimal && lengths().all(|n| (2..=5).contains(&n)) && lengths().any(|n| n > 2),
            _ => false,
        }
    };
    !DATE.is_match(text) && (1..=groups.len()).any(|count| is_phone(&groups[..count]))
}
