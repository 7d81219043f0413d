//! The filters of a page: those in force, common ones, and a box with suggestions for any other.

use axum::Json;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use runfacts_model::Class;
use runfacts_model::query::Items;
use runfacts_service::access::Permission::Read;
use runfacts_service::read::describe;
use runfacts_service::{Error, Result, Service};
use runfacts_wording::{Answer, Tone};

use super::range::Range;
use crate::pages::address::{self, Address};
use crate::pages::layout::{self, Page};
use crate::pages::ui::{self, Icon, form};
use crate::pages::visit::{self, Visit};
use crate::routes::Route;

/// What was typed into the box, until it has become a parameter of its own.
const TYPED: &str = "filter";

const TAKE_ONE_VALUE: [&str; 3] = ["from", "to", "limit"];

const SUGGESTED: usize = 50;
const LONGEST_CHIP: usize = 60;

/// The route of a page that has a [`bar`].
pub fn page(path: &str, summary: &'static str, show: fn(&Visit) -> Result<Page>) -> Route {
    visit::reply(path, Read, summary, move |visit| match visit.address.get(TYPED) {
        Some(typed) => Ok(Redirect::to(&added(&visit.address, typed).to_string()).into_response()),
        None => Ok(layout::framed(visit, show(visit)?)),
    })
}

/// What compares nothing is taken for an id to search by. A `<` or `>` stays in the value, whose refusal then shows
/// how a range is written.
fn added(address: &Address, typed: &str) -> Address {
    let Some(at) = typed.find(['=', '<', '>']) else { return address::at("/search").with("q", typed) };
    let name: String = typed[..at].split_whitespace().collect();
    let value = typed[at..].trim_start_matches('=').trim().trim_matches(['"', '\'']);
    let replaced = if TAKE_ONE_VALUE.contains(&name.as_str()) { name.as_str() } else { TYPED };
    address.without(&[TYPED, replaced]).and([(name, value.into())])
}

/// `own` are the page's parameters that are no filters. `common` are offered by name, each as a query string.
pub fn bar(visit: &Visit, items: Items, own: &[&str], common: &[(&str, &str)]) -> Markup {
    bar_with_range(visit, items, &[own, &["from", "to"]].concat(), common)
}

/// For a page that has no picker of time, where a range would otherwise hide items without a word.
pub fn bar_with_range(visit: &Visit, items: Items, own: &[&str], common: &[(&str, &str)]) -> Markup {
    let here = visit.address.without(&["cursor"]);
    let common = common.iter().map(|(name, filter)| (*name, address::at(&format!("?{filter}")).query));
    let common: Vec<_> = common.collect();
    let is_common = |pair: &(String, String)| common.iter().any(|(_, filter)| filter.contains(pair));
    let in_force = here.without(own).keeping(|pair| !is_common(pair));
    html! {
        .filters {
            form action=(here.path) {
                (form::hidden(&here))
                input #filter name=(TYPED) list="filters" required autocomplete="off" spellcheck="false"
                    data-suggest=(here.only(&["from", "to"]).moved("/suggestions")) aria-label="Add a filter"
                    placeholder="Add a filter, such as status=failed";
            }
            (suggestions("filters", items))
            @for pair @ (name, value) in &in_force.query {
                a.chip.on href=(here.keeping(|other| other != pair)) title="Remove this filter" {
                    (name) "=" (value.chars().take(LONGEST_CHIP).collect::<String>())
                    @if value.chars().count() > LONGEST_CHIP { "…" }
                    (Icon::Cross)
                }
            }
            @for (name, filter) in &common {
                @if filter.iter().all(|pair| here.query.contains(pair)) {
                    a.chip.on href=(here.keeping(|pair| !filter.contains(pair))) { (name) (Icon::Cross) }
                } @else {
                    a.chip href=(here.clone().and(filter.clone())) { (name) }
                }
            }
        }
    }
}

/// The time range and the filters alone, for a page that has no [`bar`] on which anything else could be mended.
pub fn known(address: &Address, items: Items) -> Address {
    let filters = describe::filters(items);
    address.keeping(|(written, _)| {
        let name = written.trim_start_matches("also.").trim_start_matches("without.").trim_end_matches('!');
        matches!(name, "from" | "to") || filters.iter().any(|filter| filter.name == name)
    })
}

/// Each filter, with each of its values if they are fixed.
pub fn suggestions(id: &str, items: Items) -> Markup {
    html! {
        datalist id=(id) {
            @for filter in describe::filters(items) {
                @match filter.class {
                    Class::Word(words) => @for word in words { option value={ (filter.name) "=" (word) } {} },
                    Class::Flag => @for word in ["true", "false"] { option value={ (filter.name) "=" (word) } {} },
                    Class::Count | Class::Number => option value={ (filter.name) "=" } {
                        "a range, such as 2..5 or 2.."
                    },
                    _ => option value={ (filter.name) "=" } {},
                }
            }
        }
    }
}

/// The commonest values of a label, in JSON. Ids and people are never suggested.
pub fn values(visit: &Visit) -> Result<Response> {
    let name = visit.address.get("name").unwrap_or_default();
    let is_label = describe::filters(Items::RUNS).iter().any(|known| known.name == name && known.class == Class::Label);
    let totals = match name {
        "tool" | "tool_version" => Service::tool_stats,
        "model" | "provider" => Service::model_stats,
        _ if is_label && describe::groupings(Items::RUNS).contains(&name) => Service::run_stats,
        _ => return Ok(Json([""; 0]).into_response()),
    };
    let found = visit.ask(totals, Range::of(visit)?.asking(&["name"]).with("group_by", name).params())?;
    let values = found.items("groups").iter().filter_map(|group| group["key"].get_text(name));
    Ok(Json(Vec::from_iter(values.take(SUGGESTED))).into_response())
}

/// A mistake in the filters is told beneath them, where it can be mended.
pub fn or_mistake(results: Result<Markup>) -> Result<Markup> {
    results.or_else(|error| match error {
        Error::BadRequest(why) | Error::Invalid(why) | Error::TooLarge(why) => {
            Ok(html! { div role="alert" { (ui::notice(Tone::Bad, "That cannot be asked.", ui::sentence(&why))) } })
        }
        other => Err(other),
    })
}
