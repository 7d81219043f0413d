//! Effects that are in doubt, receipts that wait, and every action. The queues have no time range: nothing ages out.

use maud::{Markup, html};
use runfacts_model::query::Items;
use runfacts_service::{Result, Service};
use runfacts_wording::Answer;

use crate::pages::address::{self, Address, PAGING};
use crate::pages::layout::Page;
use crate::pages::parts::range::Range;
use crate::pages::parts::{filters, lists};
use crate::pages::ui::{self, Icon};
use crate::pages::visit::Visit;

const TABS: [(&str, &str); 4] = [
    ("Unknown", "/effects"),
    ("Unconfirmed", "/effects/unconfirmed"),
    ("Unmatched receipts", "/receipts/unmatched"),
    ("All actions", "/actions"),
];

const COMMON: &[(&str, &str)] = &[
    ("Consequential", "consequential=true"),
    ("Blocked", "blocked=true"),
    ("With findings", "finding!=(none)"),
    ("Awaiting approval", "approval=requested"),
    ("Confirmed", "effect=confirmed"),
];

fn page(tab: &str, about: &str, body: Markup) -> Page {
    let tabs = ui::tabs(tab, TABS.map(|(name, path)| (name, address::at(path))));
    Page::new("Effects", html! { (tabs) (body) }).lead(html! { (about) })
}

fn list(visit: &Visit, asked: &Address, nothing: Markup) -> Result<Markup> {
    filters::or_mistake(visit.ask(Service::actions, asked.params()).map(|found| {
        html! {
            .card {
                @if found.items("actions").is_empty() {
                    (nothing)
                } @else {
                    (lists::actions(visit, "Actions", found.items("actions")))
                }
                (ui::pager(&visit.address, found["next"].as_str()))
            }
        }
    }))
}

fn queue(visit: &Visit, effect: &str, about: &str) -> Result<Page> {
    let asked = visit.address.with("also.effect", effect).with("also.consequential", "true");
    let nothing = match visit.address.params().0.is_empty() {
        true => ui::empty(Icon::Check, &format!("No effect is {effect}"), "There is nothing to settle here."),
        false => {
            let whole = html! { a href=(visit.address.only(&[])) { "See the whole queue" } };
            ui::empty(Icon::Effect, "No action matches", whole)
        }
    };
    let body = html! { (filters::bar_with_range(visit, Items::ACTIONS, &[], &[])) (list(visit, &asked, nothing)?) };
    Ok(page(&ui::title(effect), about, body))
}

pub fn unknown(visit: &Visit) -> Result<Page> {
    queue(
        visit,
        "unknown",
        "These timed out or never finished, and may have taken effect. Ask the provider, then settle each.",
    )
}

pub fn unconfirmed(visit: &Visit) -> Result<Page> {
    queue(visit, "unconfirmed", "The tool says that these went through, and no receipt from the provider does so far.")
}

pub fn actions(visit: &Visit) -> Result<Page> {
    let range = Range::of(visit)?;
    let nothing = ui::empty(Icon::Effect, "No action matches", "Remove a filter, or choose a longer range.");
    let body =
        html! { (filters::bar(visit, Items::ACTIONS, &["limit"], COMMON)) (list(visit, &range.asking(&[]), nothing)?) };
    Ok(page("All actions", "Each proposed tool call, with what followed from it.", body).tools(range.picker(visit)))
}

pub fn receipts(visit: &Visit) -> Result<Page> {
    let asked = filters::known(&visit.address, Items::RECEIPTS).and(visit.address.only(PAGING).query);
    let found = visit.ask(Service::unmatched_receipts, asked.params())?;
    let body = html! {
        .card {
            @if found.items("receipts").is_empty() {
                (ui::empty(Icon::Check, "No receipt is waiting", "Each one that arrived belongs to an action."))
            } @else {
                (lists::receipts(visit, "Receipts", found.items("receipts")))
            }
            (ui::pager(&visit.address, found["next"].as_str()))
        }
    };
    Ok(page(
        "Unmatched receipts",
        "These match no action, or several. One is matched as soon as its action arrives.",
        body,
    ))
}
