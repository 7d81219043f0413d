//! Alerts, objectives, silences and stop requests.

use runfacts_service::access::Permission::{Read, Respond};
use runfacts_service::alerts::NewStop;
use runfacts_service::alerts::schema::{Alerts, ShownAlert};
use runfacts_service::{Error, Service};

use crate::routes::{Lent, Route, Rule, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/alerts", Read, "List alerts, newest first")
            .words("state", "Pending and firing by default", &["pending", "firing", "resolved"])
            .texts("rule", "The names of rules")
            .limit()
            .by_query(|service, caller, params| service.alerts(caller, params).map(Lent::<Alerts>::of)),
        get("/alerts/rules", Read, "The rules, and how useful each has been").plain(Service::alert_rules),
        get("/alerts/{id}", Read, "An alert, with its hypothesis")
            .by_id(|service, caller, id| service.alert(caller, id).map(Lent::<ShownAlert>::of)),
        post("/alerts/{id}/stop", Respond, "Ask the agent of an alert to stop").by_id_and_body(
            |service, caller, id, stop: Option<NewStop>| {
                let alert = id.parse().map_err(|_| Error::NotFound("no alert has this id".into()))?;
                service.request_stop(caller, NewStop { alert: Some(alert), ..stop.unwrap_or_default() })
            },
        ),
        get("/objectives", Read, "Each objective's standing and error budget").plain(Service::objectives),
        get("/silences", Read, "List the silences in force").plain(Service::silences),
        post("/silences", Respond, "Silence an alert, a rule or a cohort").by_body(Service::silence),
        post("/silences/{id}/lift", Respond, "End a silence").by_id(Service::lift_silence),
        get("/stops", Read, "List stop requests").plain(Service::stops),
        post("/stops", Respond, "Ask a run, a task or an agent to stop").by_body(Service::request_stop),
        get("/stops/{id}", Read, "A stop request, and what has come of it").by_id(Service::stop),
        post("/stops/{id}/lift", Respond, "Withdraw a stop request").by_id(Service::lift_stop),
        get("/runs/{id}/stop", Rule::AnyCaller, "Whether a run is asked to stop").by_id(Service::should_stop),
    ]
}
