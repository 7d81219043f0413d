//! Comparisons and releases.

use runfacts_model::query::Items;
use runfacts_service::Service;
use runfacts_service::access::Permission::Read;
use serde_json::json;

use crate::routes::{Route, get};

pub fn routes() -> Vec<Route> {
    let share = |least: f64, most: f64| json!({"type": "number", "minimum": least, "maximum": most});
    vec![
        get("/compare", Read, "Compare two cohorts of runs; a plain filter is for both")
            .texts("adjust_for", "What to hold equal, or `none`. The task type by default")
            .texts("gate", "The measures that decide the verdict")
            .typed("confidence", "Of the intervals; 0.95 by default", share(0.5, 0.9999))
            .typed("tolerance", "A smaller relative change is no regression; 0.1 by default", share(0.0, 1.0))
            .typed("margin", "How closely a rate must be known to pass; 0.1 by default", share(0.001, 1.0))
            .filters_under("baseline.", Items::RUNS)
            .filters_under("candidate.", Items::RUNS)
            .filters(Items::RUNS)
            .by_query(Service::compare),
        get("/compare/runs", Read, "Compare two runs, step by step")
            .text("baseline", "The id of a run")
            .required()
            .text("candidate", "The id of a run")
            .required()
            .by_query(Service::compare_runs),
        get("/releases", Read, "When each version came, newest first")
            .period()
            .texts("service", "Any of these")
            .texts("agent", "Any of these")
            .texts("environment", "Any of these")
            .texts("component", "Any of these")
            .by_query(Service::releases),
    ]
}
