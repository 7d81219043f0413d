//! Larger parts, which know the service's answers and stand on several pages.

pub mod chart;
pub mod events;
pub mod filters;
pub mod findings;
pub mod lists;
pub mod range;
pub mod requests;
pub mod steps;
pub mod timeline;
pub mod trend;

use runfacts_model::{Nanos, time};
use serde_json::Value;

/// A time in an answer. 0 if there is none.
pub fn nanos(time: &Value) -> Nanos {
    time.as_str().and_then(time::parse).unwrap_or_default()
}

/// When something with a `start` and a `duration_ms` began and ended.
pub fn interval(item: &Value) -> (Nanos, Nanos) {
    let start = nanos(&item["start"]);
    (start, start.saturating_add((item["duration_ms"].as_f64().unwrap_or_default() * 1e6) as Nanos))
}
