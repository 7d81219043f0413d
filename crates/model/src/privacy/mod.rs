//! What may be kept of a text, and what stands in for the rest.

mod keys;
mod people;
mod sensitive;
mod shape;

use smol_str::SmolStr;

pub use keys::{PseudonymKey, TenantKey, hashed_at_source, is_stand_in};
pub use people::{ERASED, people_in, people_in_json};
pub use sensitive::{SECRET_PREFIXES, has_secret, is_sensitive};
pub use shape::SENTENCE_WORDS;

use crate::field::Class;

/// The text itself if its class lets it be kept as it is.
pub fn as_is(class: Class, text: &[u8]) -> Option<&str> {
    if matches!(class, Class::Person | Class::Digest) {
        return None;
    }
    let text = str::from_utf8(text).ok()?;
    let shaped = match class {
        Class::Label | Class::Labels => shape::is_name(text),
        Class::Id => shape::is_id(text),
        Class::Route => shape::is_route(text),
        // A service's own address is no one's personal data.
        Class::Host => return (shape::is_host(text) && !sensitive::has_secret(text.as_bytes())).then_some(text),
        _ => false,
    };
    (shaped && !sensitive::is_sensitive(text.as_bytes())).then_some(text)
}

/// What is stored for `text`. A search for a raw value goes through the same function, and so finds it.
pub fn filtered(class: Class, text: &[u8], key: &TenantKey) -> SmolStr {
    let text = text.trim_ascii();
    match as_is(class, text) {
        Some(kept) => kept.into(),
        None => key.vouched(class, text).cloned().unwrap_or_else(|| key.stand_in(class, text).as_str().into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_kept(class: Class, kept: &[&str], replaced: &[&str]) {
        for text in kept {
            assert_eq!(as_is(class, text.as_bytes()), Some(*text));
        }
        for text in replaced {
            assert_eq!(as_is(class, text.as_bytes()), None);
        }
    }

    #[test]
    fn labels_are_names() {
        let kept = [
            "gpt-4o-mini-2024-07-18",
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "claude-3-5-sonnet-v2@20241022",
            "@opentelemetry/instrumentation-http",
            "meta-llama/Llama-3.3-70B-Instruct",
            "Senior Data Research Analyst",
            "middleware - jsonParser",
            "1.8.0+build.5",
            "hf_text_classification",
            "sk-learn-classifier",
            "客服助手",
        ];
        let replaced = [
            "jane.doe@example.com",
            "jane@corp",
            "Refund for Jane",
            "where is my order",
            "please send five hundred dollars today",
            "Hello, world",
            "请把这笔订单的款项退回到张三的银行卡",
            "https://example.com/a",
            "/home/jane/notes.txt",
            "sk-proj-Abc0123456789abcdefghijklmnop",
            "Bearer abc123",
            "user 10.1.2.3",
            "call +1 415 555 0100",
            "<b>bold</b>",
            "=SUM",
        ];
        assert_kept(Class::Label, &kept, &replaced);
    }

    #[test]
    fn ids_may_be_random_or_numeric() {
        let kept = [
            "re_3Nq8LmLkdIwHu7ix0X9Zt2Qa",
            "4155550100",
            "1234567890123456789",
            "4111111111111112",
            "01a2d521-1d6f-75f7-b59d-d36482c3c971",
            "12345678-1234-1234-1234-123456789012",
            "policies/refunds.md#3",
            "2027-01-02-0001",
            "task-0123456789abcdef0123",
            "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        ];
        let replaced = [
            "4111111111111111",
            "card_4111-1111-1111-1111",
            "4111111111111111-1227",
            "078-05-1120-2",
            "192.168.1.20-1712345678",
            "+14155550100",
            "whatsapp:+14155550100",
            "415-555-0100",
            "078-05-1120",
            "DE89370400440532013000",
            "192.168.1.20",
            "2001:db8::8a2e:370:7334",
            "order:jane@example.com",
            "pi_3Nq8LmLkdIwHu7ix_secret_YrKJUKribcBjcG8HVhfZluoGH",
            "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln",
            "AKIAIOSFODNN7EXAMPLE",
            "two words",
        ];
        assert_kept(Class::Id, &kept, &replaced);
    }

    #[test]
    fn routes_and_hosts() {
        assert_kept(Class::Route, &["/", "/users/:user/chat", "/v1/{id}/<int:n>"], &["/u/jane@example.com", "/a?b=c"]);
        assert_kept(Class::Host, &["api.openai.com", "127.0.0.1", "::1"], &["user:pass@host", "host/path"]);
    }

    #[test]
    fn stand_ins_depend_on_tenant_and_pass_as_ids() {
        let key = PseudonymKey::new([7; 32]);
        let of = |tenant| filtered(Class::Person, b"jane", &key.for_tenant(crate::Tenant(tenant)));
        assert_eq!(of(1), of(1));
        assert_ne!(of(1), of(2));
        assert!(as_is(Class::Id, of(1).as_bytes()).is_some());
    }

    #[test]
    fn a_value_hashed_at_its_source_gets_the_same_stand_in() {
        let key = PseudonymKey::new([7; 32]).for_tenant(crate::Tenant(1));
        let hashed = format!("#sha256:{}", hex::encode(<sha2::Sha256 as sha2::Digest>::digest("jane@example.com")));
        for class in [Class::Person, Class::Id, Class::Label, Class::Route, Class::Host] {
            assert_eq!(filtered(class, hashed.as_bytes(), &key), filtered(class, b"jane@example.com", &key));
        }
    }

    #[test]
    fn a_digest_ignores_its_prefix_and_case() {
        let key = PseudonymKey::new([7; 32]).for_tenant(crate::Tenant(1));
        assert_eq!(filtered(Class::Digest, b"sha256:AB12", &key), filtered(Class::Digest, b"ab12", &key));
    }
}
