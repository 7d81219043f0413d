//! The named questions.

use runfacts_model::query::Items;
use runfacts_service::access::Permission::Read;
use runfacts_service::{Service, questions};

use crate::routes::{Route, get};

pub fn routes() -> Vec<Route> {
    let names = Vec::from_iter(questions::catalogue().questions.into_iter().map(|question| question.name));
    vec![
        get("/questions", Read, "List the named questions").plain(Service::questions),
        get("/questions/{name}", Read, "Answer a question; those about actions take the filters of actions too")
            .word("name", "The question", &names)
            .texts("group_by", "What to group by instead of the question's own groupings, or `none`")
            .text("every", "The length of each period of a series, such as 5m, 1h or 1d")
            .limit()
            .filters(Items::RUNS)
            .filters(Items::ACTIONS)
            .by_id_and_query(Service::answer),
    ]
}
