//! A conversation with its tasks.

use maud::html;
use runfacts_service::Result;
use runfacts_wording::{Answer, listed, units};

use super::task::{ROWS, attempts, last, success};
use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::findings;
use crate::pages::parts::timeline::{self, Lane};
use crate::pages::ui;
use crate::pages::visit::{Visit, json};

pub fn show(visit: &Visit) -> Result<Page> {
    let conversation = json(visit.service.conversation(&visit.caller, &visit.id)?);
    let tasks = conversation.items("tasks");
    let lanes = tasks.iter().flat_map(|task| {
        let name = ui::shortened(&task.text("task_id"));
        attempts(task, |number| listed([Some(name.clone()), (number > 1).then(|| format!("attempt {number}"))]))
    });
    let lanes: Vec<Lane<'_>> = lanes.collect();
    let rows = html! {
        @for task in last(tasks) {
            @let id = task.text("task_id");
            tr {
                td.muted { (ui::time(&task.text("start"))) }
                td {
                    a.primary href=(address::of("/tasks", &id)) {
                        (task.get_text("task_type").unwrap_or("Task".into()))
                    }
                }
                td { (success(task)) }
                td { (findings::status(task)) }
                td { (ui::title(&task.text("outcome"))) }
                td.figure { (task.items("runs").len()) }
                td.figure { (task.number("cost_usd").map(units::dollars).unwrap_or_default()) }
                td { (ui::short_id(&id)) }
            }
        }
    };
    let titles = ["Started", "Task type", "Result", "Latest run", "Outcome", "#Runs", "#Cost", "Task"];
    let cost = tasks.iter().filter_map(|task| task.number("cost_usd")).reduce(|a, b| a + b);
    let succeeded = tasks.iter().filter(|task| task.is("succeeded")).count();
    let body = html! {
        dl.card.stats {
            (ui::stat("Tasks", tasks.len(), format!("{succeeded} succeeded")))
            (ui::stat("Runs", lanes.len(), ""))
            (ui::stat("Cost", cost.map_or("–".into(), units::dollars), ""))
        }
        (ui::card(
            "Tasks",
            if tasks.len() > ROWS { format!("The last {ROWS}") } else { String::new() },
            ui::table("Tasks", &titles, rows),
        ))
        (timeline::card(last(&lanes), &[]))
    };
    let page = Page::new("Conversation", body).under("Runs", address::at("/runs"));
    Ok(page.lead(ui::id(&conversation.text("conversation_id"))))
}
