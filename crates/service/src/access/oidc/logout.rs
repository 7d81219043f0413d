//! Logout tokens, as OpenID Connect Back-Channel Logout 1.0 specifies them.
//!
//! The library has no type for one, and its ID token needs a `sub`, which these may lack. It checks only the signature.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use openidconnect::JsonWebKey;
use openidconnect::core::{CoreJsonWebKey, CoreJwsSigningAlgorithm};
use runfacts_model::Nanos;
use runfacts_model::time::SECOND;
use serde_json::Value;

use super::config::Claims;

const EVENT: &str = "http://schemas.openid.net/event/backchannel-logout";

/// What a token must agree with.
pub(super) struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub algorithms: &'a [CoreJwsSigningAlgorithm],
    pub keys: &'a [CoreJsonWebKey],
    pub now: Nanos,
}

/// The header of a JSON Web Token, or its claims, with nothing verified.
pub(super) fn part(token: &str, number: usize) -> Option<Value> {
    let json = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(number)?).ok()?;
    serde_json::from_slice(&json).ok().filter(Value::is_object)
}

impl Expected<'_> {
    /// An error names what is wrong with it.
    pub fn verify(&self, token: &str) -> Result<Claims, &'static str> {
        let claims = part(token, 1).filter(|_| self.has_signed(token) == Some(true)).ok_or("signature")?;
        let audience = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
        let checks = [
            ("iss", claims["iss"] == self.issuer),
            ("aud", matches!(audience, [only] if only == self.client_id)),
            ("iat", claims["iat"].is_number()),
            ("exp", claims["exp"].as_f64().is_some_and(|expires| expires > (self.now / SECOND) as f64)),
            ("sub or sid", claims["sub"].is_string() || claims["sid"].is_string()),
            // These two tell it from an ID token.
            ("events", claims["events"][EVENT].is_object()),
            ("nonce", claims.get("nonce").is_none()),
        ];
        checks.into_iter().find(|(_, holds)| !holds).map_or(Ok(Claims(claims)), |(name, _)| Err(name))
    }

    /// A key refuses an algorithm that is not of its type, and so `none`.
    fn has_signed(&self, token: &str) -> Option<bool> {
        let mut header = part(token, 0).filter(|header| header.get("crit").is_none())?;
        let algorithm =
            serde_json::from_value(header["alg"].take()).ok().filter(|alg| self.algorithms.contains(alg))?;
        let (signed, signature) = token.rsplit_once('.')?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
        Some(self.keys.iter().any(|key| key.verify_signature(&algorithm, signed.as_bytes(), &signature).is_ok()))
    }
}

#[cfg(test)]
mod tests {
    use hmac::{Hmac, KeyInit, Mac};
    use serde_json::json;

    use super::*;

    #[test]
    fn each_step_of_the_validation_refuses_a_token() {
        let expected = Expected {
            issuer: "https://issuer.test",
            client_id: "us",
            algorithms: &[CoreJwsSigningAlgorithm::HmacSha256, CoreJwsSigningAlgorithm::None],
            keys: &[CoreJsonWebKey::new_symmetric(b"secret".into())],
            now: 100 * SECOND,
        };
        let fault = |algorithm: &str, secret: &[u8], name: &str, value: Value| {
            let mut claims =
                json!({"iss": expected.issuer, "aud": "us", "iat": 99, "exp": 101, "sid": "s", "events": {EVENT: {}}});
            claims[name] = value;
            let encode = |json: Value| BASE64_URL_SAFE_NO_PAD.encode(json.to_string());
            let signed = format!("{}.{}", encode(json!({"alg": algorithm})), encode(claims));
            let mac = Hmac::<sha2::Sha256>::new_from_slice(secret).unwrap().chain_update(&signed).finalize();
            expected.verify(&format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(mac.into_bytes()))).err()
        };
        assert_eq!(fault("HS256", b"secret", "aud", json!(["us"])), None);
        assert_eq!(fault("HS256", b"another", "aud", json!("us")), Some("signature"));
        assert_eq!(fault("none", b"secret", "aud", json!("us")), Some("signature"));
        for (name, value) in [
            ("iss", json!("https://other.test")),
            ("aud", json!(["us", "them"])),
            ("iat", Value::Null),
            ("exp", json!(100)),
            ("sid", Value::Null),
            ("events", json!({})),
            ("nonce", json!("n")),
        ] {
            assert!(fault("HS256", b"secret", name, value).is_some_and(|fault| fault.ends_with(name)), "{name}");
        }
    }
}
