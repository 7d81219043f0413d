//! Actions and receipts.

use runfacts_model::query::Items;
use runfacts_service::access::Permission::{Read, Respond};
use runfacts_service::judge::Settlement;
use runfacts_service::read::ActionDetail;
use runfacts_service::{Caller, Result, Service};

use crate::routes::{Lent, Route, get, post};

pub fn routes() -> Vec<Route> {
    vec![
        get("/actions", Read, "List actions, newest first").filters(Items::ACTIONS).paged().by_query(Service::actions),
        get("/actions/{id}", Read, "An action, with its attempts and events").by_id(action),
        post("/actions/{id}/settle", Respond, "Record what the provider said of an effect, and give the action")
            .by_id_and_body(|service, caller, id, settlement: Settlement| {
                service.settle(caller, id, &settlement).and_then(|()| action(service, caller, id))
            }),
        get("/receipts/unmatched", Read, "List the receipts that match no action, or several")
            .filters(Items::RECEIPTS)
            .paged()
            .by_query(Service::unmatched_receipts),
    ]
}

fn action(service: &Service, caller: &Caller, id: &str) -> Result<Lent<ActionDetail<'static>>> {
    service.action(caller, id, |action| Lent::of(action))
}
