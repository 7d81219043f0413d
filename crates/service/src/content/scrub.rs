//! Takes secrets and personal patterns out of a captured value. `docs/content.md` says what this cannot catch.

use runfacts_model::limits::CONTENT_KEPT_BYTES;
use runfacts_model::privacy::is_sensitive;
use serde_json::Value;

use super::patterns::{is_telling, scrub_prose};

/// Frameworks put JSON in a string of JSON, a few times over.
const DEEPEST_ENCODING: usize = 8;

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
    // Variables and headers often come as `{"name": …, "value": …}`.
    let is_telling_pair =
        ["name", "key", "Name", "Key"].iter().any(|name| json[*name].as_str().is_some_and(is_telling));
    let member = |(name, value): (String, Value)| {
        let is_named = is_telling(&name) || is_telling_pair && name.eq_ignore_ascii_case("value");
        let goes = is_named && !matches!(value, Value::Null | Value::Bool(_));
        Some((scrub_prose(&name), if goes { "[removed]".into() } else { scrub_json(value, depth)? }))
    };
    Some(match json {
        Value::String(text) => scrub(&text, depth)?.into(),
        Value::Number(number) if is_sensitive(number.to_string().as_bytes()) => "[number]".into(),
        Value::Array(items) => items.into_iter().map(|item| scrub_json(item, depth)).collect::<Option<_>>()?,
        Value::Object(members) => members.into_iter().map(member).collect::<Option<_>>()?,
        other => other,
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
    fn accounts_in_small_letters_and_national_phone_numbers_need_no_label() {
        for account in ["de89370400440532013000", "be68 5390 0754 7034", "Gb29 nwbk 6016 1331 9268 19"] {
            assert_eq!(scrubbed(&format!("pay {account} from here")), "pay [account] from here");
        }
        let phones = "020 7946 0958, 07700 900123, 07700900123, 01 23 45 67 89, 01.23.45.67.89, 030/1234567, \
            (02) 9374 4000, 03-1234-5678, 612 345 678, 138 1234 5678, 98765 43210, (11) 91234-5678";
        for phone in phones.split(", ") {
            assert_eq!(scrubbed(&format!("I am on {phone}, thanks")), "I am on [number], thanks");
        }
        assert_eq!(scrubbed("Call me on 4155550100 or tel. 6123 4567"), "Call me on [number] or tel. [number]");
        let others = "2027-01-02 12:30, 02.01.2027 12:30, 1990-2020, 12345.6789, 0.0123456789, 12.345 67.890, \
            10 20 30 40 50, ORD-2027-00123, gpt-4o-2024-08-06, 1797000000, ab12cdef0123456789abcdef01234567, \
            550e8400-e29b-41d4-a716-446655440000";
        assert_eq!(scrubbed(others), others);
    }

    #[test]
    fn a_labelled_value_goes_whole_however_it_is_written() {
        let all = [
            ("- **Password:** hunter2", "- **Password:** [secret]"),
            ("**API key**: `abcd 1234` ok", "**API key**: [secret] ok"),
            ("Password:\r\n  hunter2\r\nBye", "Password:\r\n  [secret]\r\nBye"),
            ("credentials:\n  password: hunter2", "credentials:\n  password: [secret]"),
            ("Authorization: Token 9944b09199c6", "Authorization: [secret]"),
            ("Cookie: theme=dark; session=abc\nHost: a", "Cookie: [secret]\nHost: a"),
            ("<db:password>hunter2</db:password>", "<db:password>[secret]</db:password>"),
            ("Uid=sa;Pwd=hunter2;AccountKey=abC1==;Port=1", "Uid=sa;Pwd=[secret];AccountKey=[secret];Port=1"),
            ("mysql --password hunter2 -h db", "mysql --password [secret] -h db"),
            ("curl -u jane:hunter2 localhost", "curl -u jane:[secret] localhost"),
            ("postgres://app:p@ss@db/orders", "postgres://[secret]db/orders"),
            ("password: Tr0ub&dor,3 and", "password: [secret] and"),
            ("f(token=a,password='b c')", "f(token=[secret],password=[secret])"),
            ("'password' => 'it\\'s me', 'passwords': ['a', 'b']", "'password' => [secret], 'passwords': [secret]"),
            (r#"cut: {"password": "a\"b", "token": "abc"#, r#"cut: {"password": [secret], "token": [secret]"#),
            ("The password for admin is hunter2", "The password for admin is [secret]"),
            ("My API key is abcd1234, my PIN is 1234", "My API key is [secret], my PIN is [secret]"),
            ("/f?X-Amz-Signature=abc123&v=2&sig=Zm9v", "/f?X-Amz-Signature=[secret]&v=2&sig=[secret]"),
            ("https://hooks.slack.com/services/T0/B0/Xx", "https://hooks.slack.com/services/[secret]"),
            ("{'phone': '4155550100', 'dob': '1980-01-02'}", "{'phone': [removed], 'dob': [removed]}"),
            ("SSN: 078051120. Phone: 020 7946 0958", "SSN: [removed]. Phone: [removed]"),
            ("415\u{2011}555\u{2011}0100 or 4111\u{a0}1111\u{a0}1111\u{a0}1111", "[number] or [number]"),
            (r#"{"name":"DB_PASSWORD","value":"x"}"#, r#"{"name":"DB_PASSWORD","value":"[removed]"}"#),
            (
                r#"{"phone_numbers":["1"],"pin":1,"spin":1}"#,
                r#"{"phone_numbers":"[removed]","pin":"[removed]","spin":1}"#,
            ),
            ("Email: see below. Type <password> here", "Email: see below. Type <password> here"),
        ]
        .map(|(text, expected)| (Scrubbed::new(text.as_bytes()).map(|kept| kept.text), expected));
        let wrong = Vec::from_iter(all.iter().filter(|(found, expected)| found.as_deref() != Some(*expected)));
        assert!(wrong.is_empty(), "{wrong:#?}");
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
