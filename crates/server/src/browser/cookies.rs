//! The two cookies. No script can read either, and no other site's request that changes something carries them.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::response::Response;
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use runfacts_service::Service;
use runfacts_service::access::Ticket;

use super::origin;

pub const SESSION: Name = Name("runfacts_session");

/// A sign-in through the identity provider that is under way.
pub const ATTEMPT: Name = Name("runfacts_sign_in");

/// A browser takes a cookie with this prefix only over HTTPS, and from no other subdomain.
const SECURE_PREFIX: &str = "__Host-";

pub struct Name(&'static str);

impl Name {
    /// Behind a proxy that does not say so, only a form's `Origin` shows that the browser uses HTTPS.
    fn is_secure(service: &Service, request: &Parts) -> bool {
        origin::is_https(service, request)
            || crate::guard::header(request, "origin").is_some_and(|origin| origin.starts_with("https://"))
    }

    pub fn read(&self, service: &Service, request: &Parts) -> Option<String> {
        let find = |name: &str| {
            // Another application's cookie on this host may hold any bytes.
            let mut lines = request.headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
            let named = |line| Cookie::split_parse(line).flatten().find(|cookie| cookie.name() == name);
            lines.find_map(named).map(|cookie| cookie.value().to_owned())
        };
        find(&format!("{SECURE_PREFIX}{}", self.0))
            .or_else(|| find(self.0).filter(|_| !Self::is_secure(service, request)))
    }

    pub fn set(&self, service: &Service, request: &Parts, ticket: Ticket, mut reply: Response) -> Response {
        let is_secure = Self::is_secure(service, request);
        let name = format!("{}{}", if is_secure { SECURE_PREFIX } else { "" }, self.0);
        // `Strict` would drop it from an alert's link, and from the provider's redirect.
        let cookie = Cookie::build((name, ticket.token)).path("/").http_only(true).same_site(SameSite::Lax);
        let cookie = cookie.secure(is_secure).max_age(Duration::seconds(ticket.seconds));
        reply.headers_mut().append(SET_COOKIE, cookie.to_string().try_into().expect("tokens are ASCII"));
        reply
    }

    pub fn clear(&self, service: &Service, request: &Parts, reply: Response) -> Response {
        self.set(service, request, Ticket { token: String::new(), seconds: 0 }, reply)
    }
}
