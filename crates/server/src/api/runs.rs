//! Runs, tasks, conversations and totals.

use runfacts_model::query::Items;
use runfacts_service::Service;
use runfacts_service::access::Permission::{Read, Respond};
use runfacts_service::judge::Label;
use runfacts_service::read::{RunDetail, Task};

use crate::routes::{Lent, Route, get, post};

pub fn routes() -> Vec<Route> {
    let totals = |path, summary, items| get(path, Read, summary).grouped(items).filters(items);
    vec![
        get("/runs", Read, "List runs, newest first").filters(Items::RUNS).paged().by_query(Service::runs),
        get("/runs/{id}", Read, "A run, by trace id or `run_id`, with its spans, events and actions")
            .by_id(|service, caller, id| service.run(caller, id, |run| Lent::<RunDetail>::of(run))),
        post("/runs/{id}/labels", Respond, "Label a run, and give it as it now stands").by_id_and_body(
            |service, caller, id, label: Label| {
                service.label(caller, id, &label).and_then(|()| service.run(caller, id, |run| run.row))
            },
        ),
        get("/tasks/{id}", Read, "A task, with its attempts, child runs, actions and milestones")
            .by_id(|service, caller, id| service.task(caller, id, |task| Lent::<Task>::of(task))),
        get("/conversations/{id}", Read, "A conversation, with its tasks").by_id(Service::conversation),
        totals("/stats", "Totals of runs", Items::RUNS).by_query(Service::run_stats),
        totals("/stats/models", "Totals by model", Items::MODELS).by_query(Service::model_stats),
        totals("/stats/tools", "Totals by tool", Items::TOOLS).by_query(Service::tool_stats),
    ]
}
