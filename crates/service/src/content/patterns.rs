//! The patterns that scrubbing looks for in text that is not JSON, and in the strings of JSON.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use runfacts_model::privacy::{has_secret, is_sensitive};

use super::numbers::{iban_length, starts_national_phone};

const SECRET_NAMES: &str = concat!(
    r"passwords?|passwd|passphrase|passcode|secrets?|(?:api|access|account|secret|private)[_ -]?keys?|token",
    r"|authorization|cookie|credentials?|cvv|cvc|(?:(?-u:\b)|_)(?:pwd|pin|otp)",
);
const PERSONAL_NAMES: &str = concat!(
    r"e?mail|phone|(?:phone|mobile|card|passport|social[_ -]?security)[_ -]?numbers?|ssn|iban",
    r"|date[_ -]?of[_ -]?birth|birth[_ -]?date|(?:(?-u:\b)|_)(?:dob|mobile)",
);

/// From a name to its value, in code, in a header or in Markdown.
const IS: &str = r#"[\\"'`*]*[ \t]*(?:=>|[:=]=?)(?:\*\*)?[ \t]*"#;

/// A string or a list.
const ENCLOSED: &str = r#""(?:[^"\\]|\\.)*"|\\*"[^"]*"|'(?:[^'\\]|\\.)*'|`[^`\n]*`|\[[^\[\]\n]*\]"#;

/// Its quote may never be closed, in a text that was cut.
const BARE: &str = r#"(?:(?:bearer|basic|token|apikey|digest|negotiate) )?["']?[^\s,;&"'{}\[]+"#;

/// Models and word processors group digits with spaces and hyphens that do not break.
const IN_NUMBER: &str = r"[0-9().\p{Zs}\p{Pd}]";

/// Groups of digits, and what comes before them if they are not the end of a word, an id or a decimal.
const GROUPED: &str = r"\(?[0-9]+(?:(?:\)[\p{Zs}-]?|[./\p{Zs}\p{Pd}])[0-9]+)*(?-u:\b)";
const BEFORE_NUMBER: &str = r"^|\\[nrt]|[^0-9A-Za-z_./-]";

/// Words after which even plain digits are a phone number.
const CALL: &str = r"(?i:(?-u:\b)(?:(?:call|ring|text|reach|contact) (?:me|us|him|her|them)(?: back)?(?: at| on)?|(?:phone|my number) is|phone|mobile|cell|tel|fax|whatsapp))[.:]? ?";

struct Rule {
    /// The group `lead`, if there is one, stays.
    pattern: Regex,
    /// How many bytes of the rest go, if any.
    takes: Takes,
    mark: &'static str,
}

type Takes = Box<dyn Fn(&str) -> Option<usize> + Send + Sync>;

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rule = |mark, pattern: &str, confirms: fn(&str) -> bool| Rule {
        pattern: Regex::new(pattern).expect("a pattern"),
        takes: Box::new(move |found| confirms(found).then_some(found.len())),
        mark,
    };
    let secret_after =
        |lead: &str, value: &str| rule("[secret]", &format!("(?imR)(?<lead>{lead})(?:{value})"), |_| true);
    let value = format!("{ENCLOSED}|{BARE}");
    vec![
        rule("[secret]", r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)", |_| true),
        // Images and files cannot be looked into. This also bounds the work of the checks below.
        rule("[data]", r"[A-Za-z0-9_.~+/=-]{64,}", |run| run.len() > 1024),
        rule("[data]", &format!("[0-9]{IN_NUMBER}{{64,}}"), |run| run.len() > 1024),
        secret_after("://", r"[^/\s:@]*:[^/\s]+@"),
        secret_after(r"[?&](?:[a-z-]*signature|sig|key)=", r#"[^\s&"'\[]+"#),
        secret_after(r"hooks\.slack\.com/services/|discord\.com/api/webhooks/", r"[a-z0-9_/-]+"),
        secret_after(r"cookie:[ \t]*", r#"[^\s=;"']+=[^\r\n"']*"#),
        secret_after(r#"\s(?:-u|--user) +["']?[^\s:]+:"#, r#"[^\s"'\[]+"#),
        secret_after(&format!(r"(?:{SECRET_NAMES})\**:\**[ \t\r]*\n\s*"), r"[^\s:`{\[]+$"),
        secret_after(&format!("(?:{SECRET_NAMES}){IS}"), &value),
        secret_after(&format!("--[a-z-]*(?:{SECRET_NAMES}) +"), &value),
        secret_after(r"(?:pass(?:word|phrase|code)|api key|(?-u:\b)pin)(?: for \S+)? is:? ", &value),
        // A password may have in it what otherwise ends a value. If a name follows instead, that stays.
        rule("", r#"(?<lead>\[secret\])(?:[,;&]+[^\s,;&=:"'{}\[]+)+[=:]?"#, |rest| !rest.ends_with(['=', ':'])),
        rule("[secret]</", &format!(r"(?i)(?<lead><[a-z:_.-]*(?:{SECRET_NAMES})>)[^<]+</"), |_| true),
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
        Rule {
            takes: Box::new(iban_length),
            ..rule(
                "[account]",
                r"(?i-u)(?<lead>\\[nrt]|\b)[a-z]{2}[0-9]{2}(?: ?[a-z0-9]{4}){2,7}(?: ?[a-z0-9]{1,3})?\b",
                |_| true,
            )
        },
        rule("[number]", &format!(r"\+?\(?[0-9]{IN_NUMBER}{{5,}}[0-9]"), |number| {
            let plain = number.replace(|c: char| !c.is_ascii(), " ");
            is_sensitive(plain.replace('(', "").replace(") ", " ").replace(')', " ").as_bytes())
        }),
        rule("[address]", r"(?-u:\b)[0-9a-fA-F]{1,4}(?::[0-9a-fA-F]{0,4}){2,7}", |address| {
            is_sensitive(address.as_bytes())
        }),
        // What only its label gives away, such as a phone number in plain digits.
        rule(
            "[removed]",
            &format!(r"(?i)(?<lead>(?:{PERSONAL_NAMES}){IS})(?:{ENCLOSED}|\+?[0-9(][0-9 ()./-]*[0-9])"),
            |value| value.contains(|c: char| c.is_ascii_digit()),
        ),
        rule("[number]", &format!("(?<lead>{BEFORE_NUMBER}){GROUPED}"), starts_national_phone),
        rule("[number]", &format!("(?<lead>{CALL}){GROUPED}"), |number| {
            number.bytes().filter(u8::is_ascii_digit).count() >= 7
        }),
    ]
});

/// Whether a member of JSON with this name loses its value, whatever that looks like.
pub fn is_telling(name: &str) -> bool {
    static TELLING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?i)(?:{SECRET_NAMES}|{PERSONAL_NAMES})$")).expect("a pattern"));
    TELLING.is_match(name)
}

pub fn scrub_prose(text: &str) -> String {
    RULES.iter().fold(text.to_owned(), |text, rule| {
        let replace = |found: &Captures<'_>| {
            let lead = found.name("lead").map_or("", |lead| lead.as_str());
            let rest = &found[0][lead.len()..];
            match (rule.takes)(rest) {
                Some(length) => format!("{lead}{}{}", rule.mark, &rest[length..]),
                None => found[0].to_owned(),
            }
        };
        match rule.pattern.replace_all(&text, replace) {
            Cow::Owned(replaced) => replaced,
            Cow::Borrowed(_) => text,
        }
    })
}
