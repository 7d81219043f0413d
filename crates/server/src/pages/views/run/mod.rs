//! A run: first its goal and what came of it, then its sequence, its spans and its documents.

mod content;
mod details;
mod documents;
mod sequence;
mod summary;
mod waterfall;

use maud::html;
use runfacts_service::Result;
use runfacts_service::access::Permission::Respond;
use runfacts_wording::Answer;

pub use self::content::content;
use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::parts::{findings, lists, requests};
use crate::pages::ui::Icon;
use crate::pages::visit::{Visit, json};

pub fn show(visit: &Visit) -> Result<Page> {
    let run = visit.service.run(&visit.caller, &visit.id, |run| json(run))?;
    let (id, is_working) = (run.text("id"), matches!(run["status"].as_str(), Some("running" | "no_end_seen")));
    let tools = html! {
        @if visit.service.may_read_content(&visit.caller)? {
            a.button href=(address::of("/runs", &id).below("content")) title="Each read is audited" {
                (Icon::Document) "Content"
            }
        }
        a.button href=(address::at("/compare/runs").with("candidate", &id)) { (Icon::Compare) "Compare" }
        @if visit.may(Respond) {
            (requests::label(&id, None))
            @if is_working {
                (requests::stop("Stop", "Ask this run to stop", html! { input type="hidden" name="run" value=(id); }))
            }
        }
    };
    let body = html! {
        #run.stack data-live[run["status"] == "running"] {
            (summary::figures(&run))
            (findings::notices(&run))
            (sequence::card(visit, &run))
            .split {
                (waterfall::card(visit, &run))
                #details.stack.sticky { (details::card(visit, &run)) }
            }
            (documents::card(visit, &run))
        }
    };
    let page = Page::new(lists::goal(&run), body).under("Runs", address::at("/runs"));
    Ok(page.lead(summary::lead(&run)).tools(tools))
}
