//! Where a request comes from. A browser says so in headers that no page can set, so forms need no token.

use axum::http::header::{ACCEPT, HOST, ORIGIN, REFERER};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Uri};
use runfacts_service::{Error, Result, Service};

use crate::guard::{bearer, header};

/// Marks a request that came over the server's own TLS.
#[derive(Clone, Copy)]
pub struct OverTls;

/// `None` if it cannot be read. A request that names no host is this machine's.
pub fn host(uri: &Uri, headers: &HeaderMap) -> Option<Authority> {
    let named = headers.get(HOST).map_or(&b"localhost"[..], |host| host.as_bytes());
    uri.authority().cloned().or_else(|| named.try_into().ok())
}

/// Whether the browser's own connection is HTTPS, to this server or to a proxy before it.
pub fn is_https(service: &Service, request: &Parts) -> bool {
    request.extensions.get::<OverTls>().is_some()
        || service.public_url().is_some_and(|url| url.scheme() == "https")
        || header(request, "x-forwarded-proto") == Some("https")
}

/// Whether the request's `Origin` names the host that it is sent to.
pub fn is_of_host(request: &Parts, origin: &str, is_https: bool) -> bool {
    let named = origin.strip_prefix("https://").or(origin.strip_prefix("http://").filter(|_| !is_https));
    named.zip(host(&request.uri, &request.headers)).is_some_and(|(named, host)| host == *named)
}

/// Whether another site's page loads this as an image, a script or a frame. That carries no `Origin`, and could still
/// run a query, or put a read in the audit log.
pub fn is_embedded(request: &Parts) -> bool {
    matches!(header(request, "sec-fetch-site"), Some("cross-site" | "same-site"))
        && header(request, "sec-fetch-dest") != Some("document")
}

pub fn wants_page(headers: &HeaderMap) -> bool {
    headers.get(ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"))
}

/// Whether another site may have sent the browser here, by a link or a redirect.
pub fn is_foreign_link(service: &Service, request: &Parts) -> bool {
    let referrer = || Some(url::Url::parse(header(request, REFERER.as_str())?).ok()?.origin().ascii_serialization());
    match header(request, "sec-fetch-site") {
        _ if bearer(request).is_some() => false,
        Some(site) => matches!(site, "cross-site" | "same-site"),
        // Over plain HTTP only the referrer tells, and another site can leave that out.
        None => wants_page(&request.headers) && !referrer().is_some_and(|origin| is_own(service, request, &origin)),
    }
}

fn is_own(service: &Service, request: &Parts, origin: &str) -> bool {
    service.public_url().is_some_and(|url| url.origin().ascii_serialization() == origin)
        || is_of_host(request, origin, is_https(service, request))
}

/// Unless one of this server's own pages sent it, refuses a request that is embedded or could change something.
pub fn check(service: &Service, request: &Parts) -> Result<()> {
    let is_from_own_page = match (header(request, "sec-fetch-site"), header(request, ORIGIN.as_str())) {
        (Some(site), _) => site == "same-origin",
        // Browsers send the first only over HTTPS and to localhost.
        (None, Some(origin)) => is_own(service, request, origin),
        (None, None) => false,
    };
    match is_from_own_page || request.method.is_safe() && !is_embedded(request) {
        true => Ok(()),
        false => Err(Error::Forbidden(
            "this did not come from one of this server's own pages. A program sends a key, as `Authorization: Bearer KEY`"
                .into(),
        )),
    }
}
