//! `[oidc]` in the config, and what a person's claims make them.

use std::path::PathBuf;

use runfacts_model::vocabulary::Role;
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub(super) issuer: String,
    pub(super) client_id: String,
    /// The library's type keeps it out of logs.
    pub(super) client_secret: Option<openidconnect::ClientSecret>,
    /// Beside `openid`.
    #[serde(default = "email")]
    pub(super) scopes: Vec<String>,
    pub(crate) ca_file: Option<PathBuf>,
    #[serde(default)]
    pub(super) roles: Vec<Mapping>,
}

fn email() -> Vec<String> {
    vec!["email".into()]
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mapping {
    pub claim: String,
    value: String,
    pub tenant: String,
    pub role: Role,
}

impl Mapping {
    pub fn matches(&self, claims: &Claims) -> bool {
        if self.claim == "email" {
            let wanted = self.value.trim().to_ascii_lowercase();
            let is_it = |email: String| email == wanted || wanted.starts_with('@') && email.ends_with(&wanted);
            return claims.email().is_some_and(is_it);
        }
        let is_it = |value: &Value| match value {
            Value::String(text) => *text == self.value,
            Value::Bool(_) | Value::Number(_) => self.value.parse::<Value>().is_ok_and(|wanted| wanted == *value),
            _ => false,
        };
        match claims.get(&self.claim) {
            Value::Array(values) => values.iter().any(is_it),
            value => is_it(value),
        }
    }
}

/// What the provider has vouched for.
pub(super) struct Claims(pub Value);

impl Claims {
    /// By its own name, which may have dots, or else by a path such as `realm_access.roles`.
    pub fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or_else(|| name.split('.').fold(&self.0, |inner, part| &inner[part]))
    }

    /// At many providers anyone can type any address into their profile, so only a verified one counts.
    fn email(&self) -> Option<String> {
        let is_verified = self.0["email_verified"] == true || self.0["email_verified"] == "true";
        self.0["email"].as_str().filter(|_| is_verified).map(str::to_ascii_lowercase)
    }

    /// What their pseudonym is made from: what an auditor would type to find them.
    pub fn person(&self) -> String {
        self.email().unwrap_or_else(|| self.0["sub"].as_str().unwrap_or_default().into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn claims_match_whole_values_and_only_verified_addresses() {
        let matches = |claim: &str, value: &str, claims: Value| {
            let mapping = Mapping { claim: claim.into(), value: value.into(), tenant: "t".into(), role: Role::Viewer };
            mapping.matches(&Claims(claims))
        };
        let verified = |email: &str| json!({"email": email, "email_verified": true});
        assert!(matches("groups", "sre", json!({"groups": ["dev", "sre"]})));
        assert!(!matches("groups", "sre", json!({"groups": ["sre-interns"]})));
        assert!(!matches("groups", "null", json!({})));
        assert!(matches("realm.roles", "sre", json!({"realm": {"roles": ["sre"]}})));
        assert!(matches("https://example.com/staff", "true", json!({"https://example.com/staff": true})));
        assert!(matches("email", "A@example.com", verified("a@Example.com")));
        assert!(matches("email", "@example.com", verified("a@example.com")));
        assert!(!matches("email", "@example.com", verified("a@not-example.com")));
        assert!(!matches("email", "a@example.com", verified("ba@example.com")));
        assert!(!matches("email", "a@example.com", json!({"email": "a@example.com"})));
    }
}
