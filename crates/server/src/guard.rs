//! From a request to its caller. Local mode needs no key, so it makes sure that the request is this machine's own.

use axum::http::header::{AUTHORIZATION, ORIGIN};
use axum::http::request::Parts;
use runfacts_service::access::is_loopback;
use runfacts_service::{Caller, Error, Result, Service};

use crate::browser::{cookies, origin};

const FORWARDING_HEADERS: &[&str] =
    &["forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip", "via"];

/// A key outranks a session.
pub fn caller(service: &Service, request: &Parts) -> Result<Caller> {
    let key = bearer(request);
    if key.is_none()
        && !service.is_local()
        && let Some(token) = cookies::SESSION.read(service, request)
    {
        let caller = service.resume_session(&token)?;
        return origin::check(service, request).map(|()| caller);
    }
    let caller = service.authenticate(key)?;
    // A proxy need not show itself: by default nginx adds no header, and sends the loopback address as the host.
    let is_behind_proxy = || service.public_url().and_then(|url| url.host_str()).is_some_and(|host| !is_loopback(host));
    if caller.is_local() && is_behind_proxy() {
        let why = "`url` in the config says that others reach this server, so it has no local mode";
        return Err(Error::Forbidden(format!("{why}. Make a key with `runfacts key create`")));
    }
    match foreign(request).filter(|_| caller.is_local()) {
        Some(what) => Err(Error::Forbidden(format!(
            "without keys, runfacts answers only this machine, and this request has {what}. To serve others, make a key with `runfacts key create`"
        ))),
        None => Ok(caller),
    }
}

pub fn bearer(request: &Parts) -> Option<&str> {
    let credentials = header(request, AUTHORIZATION.as_str()).and_then(|value| value.trim().split_once(' '));
    credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key.trim())
}

/// A value that is not visible ASCII is taken as empty, which nothing accepts.
pub fn header<'r>(request: &'r Parts, name: &str) -> Option<&'r str> {
    request.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A web page can make a browser call loopback, under its own origin or, by rebinding DNS, under its own host name.
pub fn foreign(request: &Parts) -> Option<&'static str> {
    if !origin::host(&request.uri, &request.headers).is_some_and(|host| is_loopback(host.host())) {
        Some("a foreign Host")
    } else if !header(request, ORIGIN.as_str()).is_none_or(|origin| origin::is_of_host(request, origin, false)) {
        Some("a foreign Origin")
    } else if origin::is_embedded(request) {
        Some("come from another site's page")
    } else {
        FORWARDING_HEADERS
            .iter()
            .any(|name| request.headers.contains_key(*name))
            .then_some("a proxy's forwarding header")
    }
}
