//! What takes a line or more: cards, tables, facts, notices and empty states.

use maud::{Markup, Render, html};
use runfacts_wording::Tone;

use super::{Icon, class};
use crate::pages::address::Address;

/// `aside` stands opposite the title. The body reaches the edges, as a table should; others go in a `.padded`.
pub fn card(title: &str, aside: impl Render, body: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } .aside { (aside) } } (body) } }
}

/// A title that starts with `#` is of figures, whose cells need the class `figure`. One in brackets is not shown.
/// A link with the class `primary` makes its whole row a link, and a stop for `j` and `k`.
pub fn table(name: &str, titles: &[impl AsRef<str>], rows: Markup) -> Markup {
    html! {
        .scroll role="group" aria-label=(name) tabindex="0" {
            table {
                thead { tr {
                    @for title in titles.iter().map(AsRef::as_ref) {
                        @if let Some(hidden) = title.strip_prefix('[') {
                            th { span.unseen { (hidden.trim_end_matches(']')) } }
                        } @else {
                            th.figure[title.starts_with('#')] { (title.trim_start_matches('#')) }
                        }
                    }
                } }
                tbody { (rows) }
            }
        }
    }
}

/// One line of a `dl.facts`. Nothing is shown for an empty value.
pub fn fact(name: &str, value: impl Render) -> Markup {
    let value = value.render();
    html! { @if !value.0.is_empty() { dt { (name) } dd { (value) } } }
}

/// One figure of a `dl.stats`.
pub fn stat(name: &str, value: impl Render, note: impl Render) -> Markup {
    html! { div { dt { (name) } dd.value { (value) } dd.note { (note) } } }
}

pub fn notice(tone: Tone, title: &str, body: impl Render) -> Markup {
    html! { .notice.(class(tone)) { (Icon::of(tone)) div { strong { (title) } " " (body) } } }
}

pub fn empty(icon: Icon, title: &str, what_next: impl Render) -> Markup {
    html! { .empty { (icon) strong { (title) } p { (what_next) } } }
}

pub fn code(text: &str) -> Markup {
    html! { .code { pre tabindex="0" { code { (text) } } (super::copy(text)) } }
}

/// Pages that belong together, each with its name.
pub fn tabs<'a>(here: &str, tabs: impl IntoIterator<Item = (&'a str, Address)>) -> Markup {
    html! {
        nav.tabs aria-label="Views" {
            @for (name, address) in tabs {
                a href=(address) aria-current=[(name == here).then_some("page")] { (name) }
            }
        }
    }
}

/// A choice among a few views of one page.
pub fn switch(name: &str, choices: impl IntoIterator<Item = (impl Render, impl Render, bool)>) -> Markup {
    html! {
        .switch role="group" aria-label=(name) {
            @for (label, address, is_on) in choices {
                a href=(address) aria-current=[is_on.then_some("true")] { (label) }
            }
        }
    }
}

/// The foot of a list that takes a `cursor`.
pub fn pager(here: &Address, next: Option<&str>) -> Markup {
    let is_first = here.get("cursor").is_none();
    html! {
        @if !is_first || next.is_some() {
            footer.row {
                @if !is_first { a.button href=(here.without(&["cursor"])) { "Newest" } }
                @if let Some(next) = next {
                    a.button href=(here.with("cursor", next)) rel="next" { "Older" (Icon::Right) }
                }
            }
        }
    }
}
