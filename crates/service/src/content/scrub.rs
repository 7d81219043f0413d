//! Takes secrets and personal patterns out of a captured value. `docs/content.md` says what this cannot catch.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use runfacts_model::limits::CONTENT_KEPT_BYTES;
use runfacts_model::privacy::{has_secret, is_sensitive};
use serde_json::Value;

/// Frameworks put JSON in a string of JSON, a few times over.
const DEEPEST_ENCODING: usize = 8;

const SECRET_NAMES: &str = "password|passwd|passphrase|passcode|secret|(?:api|access|secret|private)[_ -]?key|token|authorization|cookie|credentials?|cvv|cvc";

/// The only text that the lane encrypts.
#[derive(Debug, PartialEq)]
pub struct Scrubbed {
    text: String,
    is_cut: bool,
}

impl Scrubbed {
    /// `None` if the value is not UTF-8, is encoded too deeply, or still has a pattern in it afterwards.
    pub fn new(value: &[u8]) -> Option<Self> {
        let value = str::from_utf8(value).ok()?;
        let mut text = scrub(value, 0)?;
        if text != value && scrub(&text, 0)? != text {
            return None;
        }
        let is_cut = text.len() > CONTENT_KEPT_BYTES;
        text.truncate(text.floor_char_boundary(CONTENT_KEPT_BYTES));
        Some(Self { text, is_cut })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_cut(&self) -> bool {
        self.is_cut
    }
}

struct Rule {
    /// The group `lead`, if there is one, stays.
    pattern: Regex,
    confirms: fn(&str) -> bool,
    mark: &'static str,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rule = |mark, pattern: &str, confirms: fn(&str) -> bool| Rule {
        pattern: Regex::new(pattern).expect("a pattern"),
        confirms,
        mark,
    };
    let quoted = r#"\\*"[^"]*"|'[^']*'"#;
    let named = format!(
        r#"(?i)(?<lead>(?:{SECRET_NAMES})\\*["']?[ \t]*[:=][ \t]*|pass(?:word|phrase|code) is:? )(?:{quoted}|\[[a-z]+\]|(?:(?:bearer|basic) )?[^\s,;&"'{{}}\[]+)"#
    );
    vec![
        rule("[secret]", r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)", |_| true),
        // Images and files cannot be looked into. This also bounds the work of the checks below.
        rule("[data]", r"[A-Za-z0-9_.~+/=-]{64,}", |run| run.len() > 1024),
        rule("[data]", r"[0-9][0-9 ().-]{64,}", |run| run.len() > 1024),
        rule("[secret]", r"(?<lead>://)[^/\s:@]*:[^/\s@]+@", |_| true),
        rule("[secret]", &named, |_| true),
        rule("[secret]", r"(?<lead>(?i:bearer|basic) )[A-Za-z0-9._~+/=-]{12,}", |token| {
            token[1..].contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase() || c == '=')
        }),
        // In text that was escaped, the `n` of a `\n` joins the next word.
        rule("[secret]", r"[A-Za-z0-9][A-Za-z0-9_.~+/=-]{13,}", |token| {
            has_secret(token.as_bytes()) || token.starts_with(['n', 'r', 't']) && has_secret(&token.as_bytes()[1..])
        }),
        rule("[email]", r"[\w.%+-]+(?:@|%40|\\u0040)[\w-]+(?:\.[\w-]+)*\.\p{L}{2,}", |_| true),
        rule("[account]", r"[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?(?-u:\b)", |account| {
            account.bytes().filter(u8::is_ascii_digit).count() >= 10
        }),
        rule("[number]", r"\+?\(?[0-9][0-9 ().-]{5,}[0-9]", |number| {
            is_sensitive(number.replace('(', "").replace(") ", " ").replace(')', " ").as_bytes())
        }),
        rule("[address]", r"(?-u:\b)[0-9a-fA-F]{1,4}(?::[0-9a-fA-F]{0,4}){2,7}", |address| {
            is_sensitive(address.as_bytes())
        }),
    ]
});

/// The names of members whose values go, whatever they look like.
static TELLING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let personal = "e?mail|phone|phone[_ -]?number|ssn|iban|card[_ -]?number|date[_ -]?of[_ -]?birth";
    Regex::new(&format!("(?i)(?:{SECRET_NAMES}|{personal})$")).expect("a pattern")
});

/// JSON is decoded first, since an escape could hide any pattern.
fn scrub(text: &str, depth: usize) -> Option<String> {
    let json = text.trim_start().starts_with(['{', '[', '"']).then(|| serde_json::from_str::<Value>(text).ok());
    match json.flatten() {
        Some(_) if depth >= DEEPEST_ENCODING => None,
        Some(json) => Some(scrub_json(json, depth + 1)?.to_string()),
        None => Some(scrub_prose(text)),
    }
}

fn scrub_json(json: Value, depth: usize) -> Option<Value> {
    let member = |(name, value): (String, Value)| {
        let is_telling = TELLING_NAME.is_match(&name) && !matches!(value, Value::Null | Value::Bool(_));
        Some((scrub_prose(&name), if is_telling { "[removed]".into() } else { scrub_json(value, depth)? }))
    };
    Some(match json {
        Value::String(text) => scrub(&text, depth)?.into(),
        Value::Number(number) if is_sensitive(number.to_string().as_bytes()) => "[number]".into(),
        Value::Array(items) => items.into_iter().map(|item| scrub_json(item, depth)).collect::<Option<_>>()?,
        Value::Object(members) => members.into_iter().map(member).collect::<Option<_>>()?,
        other => other,
    })
}

fn scrub_prose(text: &str) -> String {
    RULES.iter().fold(text.to_owned(), |text, rule| {
        let replace = |found: &Captures<'_>| {
            let lead = found.name("lead").map_or("", |lead| lead.as_str());
            match (rule.confirms)(&found[0][lead.len()..]) {
                true => format!("{lead}{}", rule.mark),
                false => found[0].to_owned(),
            }
        };
        match rule.pattern.replace_all(&text, replace) {
            Cow::Owned(replaced) => replaced,
            Cow::Borrowed(_) => text,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubbed(text: &str) -> String {
        Scrubbed::new(text.as_bytes()).unwrap_or_else(|| panic!("dropped: {text}")).text
    }

    #[test]
    fn patterns_are_replaced_and_the_rest_stays() {
        for (text, expected) in [
            ("Mail jane.doe+x@example.co.uk.", "Mail [email]."),
            ("to=jane%40example.com&x=1", "to=[email]&x=1"),
            ("use sk-proj-Abc0123456789abcdefghij now", "use [secret] now"),
            (r"repr('a\nghp_Abc0123456789abcdefghij')", r"repr('a\[secret]')"),
            ("Authorization: Bearer abc.def", "Authorization: [secret]"),
            ("send Basic dXNlcjpwYXNzd29yZA== along", "send Basic [secret] along"),
            ("my password is hunter2, thanks", "my password is [secret], thanks"),
            ("{'api_key': 'two words'}", "{'api_key': [secret]}"),
            ("postgres://app:hunter2@db/orders", "postgres://[secret]db/orders"),
            ("-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY----- ok", "[secret] ok"),
            ("card 4111 1111 1111 1111, please", "card [number], please"),
            ("call (415) 555-0100 or +44 20 7946 0958", "call [number] or [number]"),
            ("SSN 078-05-1120 from 192.168.1.20", "SSN [number] from [number]"),
            ("pay DE89 3704 0044 0532 0130 00 today", "pay [account] today"),
            ("from 2001:db8::8a2e:370:7334 at 12:30:45", "from [address] at 12:30:45"),
        ] {
            assert_eq!(scrubbed(text), expected);
        }
        let plain = "Order 1234567890 of 2027-01-02 costs 49.99; max_tokens: 50, a basic understanding, 退款";
        assert_eq!(scrubbed(plain), plain);
    }

    #[test]
    fn json_is_decoded_first_however_often_it_was_encoded() {
        let inner = r#"{"to":"jane\u0040example.com","card":4111111111111111,"Password":{"new":"x"},"qty":2}"#;
        let clean = r#"{"to":"[email]","card":"[number]","Password":"[removed]","qty":2}"#;
        assert_eq!(scrubbed(inner), clean);
        assert_eq!(scrubbed(&serde_json::json!([inner]).to_string()), serde_json::json!([clean]).to_string());
        assert_eq!(scrubbed(r#"{"a":"jane@example.com","a":1}"#), r#"{"a":1}"#);
    }

    #[test]
    fn what_cannot_be_scrubbed_is_dropped() {
        assert_eq!(Scrubbed::new(b"caf\xe9"), None);
        let wrapped = (0..=DEEPEST_ENCODING).fold("hello".to_owned(), |text, _| Value::from(text).to_string());
        assert_eq!(Scrubbed::new(wrapped.as_bytes()), None);
    }

    #[test]
    fn a_long_value_is_cut_after_it_is_scrubbed() {
        let text = format!("{} jane@example.com and more", "é ".repeat(CONTENT_KEPT_BYTES / 3 - 2));
        let kept = Scrubbed::new(text.as_bytes()).unwrap();
        assert!(kept.is_cut && kept.text.len() <= CONTENT_KEPT_BYTES && !kept.text.contains("jane"));
        assert_eq!(scrubbed(&format!("image {}", "QUJD".repeat(1000))), "image [data]");
    }
}
