//! The headers that every reply carries.

use axum::Router;
use axum::extract::Request;
use axum::http::header::*;
use axum::middleware::{self, Next};
use runfacts_service::access::is_loopback;

use super::origin::{self, OverTls};

/// No inline script or style, nothing from another origin, and no framing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

static ALWAYS: [(HeaderName, HeaderValue); 6] = [
    (CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY)),
    (X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    (X_FRAME_OPTIONS, HeaderValue::from_static("DENY")),
    // With `no-referrer`, a browser would send `Origin: null` with our own forms.
    (REFERRER_POLICY, HeaderValue::from_static("same-origin")),
    (HeaderName::from_static("cross-origin-opener-policy"), HeaderValue::from_static("same-origin")),
    (HeaderName::from_static("cross-origin-resource-policy"), HeaderValue::from_static("same-origin")),
];

pub fn protect(routes: Router, is_tls: bool) -> Router {
    routes.layer(middleware::from_fn(move |mut request: Request, next: Next| async move {
        // A browser applies this to every port of a host, which would break a developer's other servers.
        let insists_on_tls =
            is_tls && !origin::host(request.uri(), request.headers()).is_none_or(|host| is_loopback(host.host()));
        if is_tls {
            request.extensions_mut().insert(OverTls);
        }
        let mut reply = next.run(request).await;
        let headers = reply.headers_mut();
        headers.extend(ALWAYS.iter().cloned());
        headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
        if insists_on_tls {
            headers.insert(STRICT_TRANSPORT_SECURITY, HeaderValue::from_static("max-age=31536000"));
        }
        reply
    }))
}
