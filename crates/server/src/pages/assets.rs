//! The stylesheet, the scripts and the icon, which are inside the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};

use crate::routes::call::Id;
use crate::routes::{self, Route, Rule};

const STYLESHEET: &str = concat!(
    include_str!("assets/css/base.css"),
    include_str!("assets/css/layout.css"),
    include_str!("assets/css/components.css"),
    include_str!("assets/css/controls.css"),
    include_str!("assets/css/charts.css"),
    include_str!("assets/css/run.css"),
    include_str!("assets/css/settings.css"),
);

const FILES: &[(&str, &str)] = &[
    ("pages.css", STYLESHEET),
    ("icon.svg", include_str!("assets/icon.svg")),
    ("theme.js", include_str!("assets/js/theme.js")),
    ("main.js", include_str!("assets/js/main.js")),
    ("charts.js", include_str!("assets/js/charts.js")),
    ("filters.js", include_str!("assets/js/filters.js")),
    ("forms.js", include_str!("assets/js/forms.js")),
    ("keys.js", include_str!("assets/js/keys.js")),
    ("regions.js", include_str!("assets/js/regions.js")),
    ("times.js", include_str!("assets/js/times.js")),
];

/// It changes with the files, so browsers may keep them for good.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
});

pub fn url(name: &str) -> String {
    format!("/assets/{}/{name}", *VERSION)
}

pub fn route() -> Route {
    routes::page(Method::GET, "/assets/{*id}", Rule::Public, "The pages' stylesheet, scripts and icon").handler(file)
}

async fn file(Id(path): Id) -> Response {
    let (version, name) = path.split_once('/').unwrap_or_default();
    let Some((_, body)) = FILES.iter().find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    // While a cluster is upgraded, a node may be asked for another release's file.
    let caching = if version == *VERSION { "public, max-age=31536000, immutable" } else { "no-store" };
    ([(CONTENT_TYPE, media_type), (CACHE_CONTROL, caching)], *body).into_response()
}
