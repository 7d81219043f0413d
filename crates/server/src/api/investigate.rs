//! Search, the overview, the map, the drill, and runs as they change.

use runfacts_model::query::Items;
use runfacts_service::Service;
use runfacts_service::access::Permission::Read;
use runfacts_service::investigate::Drill;

use crate::routes::{Lent, Route, get};

const EVERY: &str = "The length of each period, such as 5m, 1h or 1d. By default, one that gives at most 100";

pub fn routes() -> Vec<Route> {
    vec![
        get("/search", Read, "Find what an id names")
            .text("q", "The id of a run, task, conversation, action, transaction or person, or an idempotency key")
            .required()
            .by_query(Service::search),
        get("/attention", Read, "What needs attention now").filters(Items::RUNS).by_query(Service::attention),
        get("/trend", Read, "Runs, success, cost per success and durations over time")
            .text("every", EVERY)
            .filters(Items::RUNS)
            .by_query(Service::trend),
        get("/overview", Read, "What needs attention, the trend, and the releases in its time")
            .text("every", EVERY)
            .filters(Items::RUNS)
            .by_query(Service::overview),
        get("/map", Read, "Which tools and agents follow which, in the newest runs")
            .limit()
            .filters(Items::RUNS)
            .by_query(Service::map),
        get("/tasks/{id}/drill", Read, "The incident drill for a task, or for the task of a run")
            .by_id(|service, caller, id| service.drill(caller, id, |drill| Lent::<Drill>::of(drill))),
        get("/changes", Read, "The runs that are new or changed since a cursor; without one, the cursor for now")
            .paged()
            .filters(Items::RUNS)
            .by_query(Service::changes),
    ]
}
