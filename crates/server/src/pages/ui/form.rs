//! Forms. Those that change something post JSON to the API, by way of `assets/js/forms.js`:
//!
//! | Attribute | On | Means |
//! |---|---|---|
//! | `data-api` | form | The address. A `{name}` in it is filled from that field |
//! | `data-show` | form | Show this member of the answer, instead of reloading the page |
//! | `data-lags` | form | The page is a list, which takes a moment to follow |
//! | `data-then` | form | Go to this page afterwards. An `{id}` in it is the answer's |
//! | `data-next` | form | Show the page anew in place, with the focus on the element of this id |
//! | `data-list` | field | It is a list: of the checkboxes of that name, or of a text's parts between commas |
//! | `data-json` | field | Its value is JSON, such as a number, and not text |
//!
//! An empty field is left out, a checkbox is a flag, and a dot in a name nests it. An answer that is a page
//! takes the place of this one.

use maud::{Markup, Render, html};

use super::Icon;
use crate::pages::address::Address;

/// `to` is under `/api/v1`.
pub fn api(to: impl Render, button: &str, fields: Markup) -> Markup {
    html! { form.stack method="post" data-api={ "/api/v1" (to) } { (fields) (submit(button)) } }
}

/// The end of a form, with the place where its result is told.
pub fn submit(button: &str) -> Markup {
    html! { .row { button.main { (button) } output {} } }
}

/// A button that opens `body` above the page. `id` must be unique in it.
pub fn dialog(id: &str, button: impl Render, title: &str, body: Markup) -> Markup {
    html! { button type="button" popovertarget=(id) { (button) } (popover(id, title, body)) }
}

/// A [`dialog`] without its button.
pub fn popover(id: &str, title: &str, body: Markup) -> Markup {
    html! {
        .dialog id=(id) popover role="dialog" aria-label=(title) {
            header {
                h2 { (title) }
                button.quiet type="button" popovertarget=(id) popovertargetaction="hide" title="Close" { (Icon::Cross) }
            }
            (body)
        }
    }
}

pub fn field(label: &str, hint: &str, control: Markup) -> Markup {
    html! { label.field { span { (label) } (control) @if !hint.is_empty() { small { (hint) } } } }
}

pub fn text(name: &str, value: Option<&str>, placeholder: &str) -> Markup {
    html! { input name=(name) value=[value] placeholder=(placeholder) autocomplete="off" spellcheck="false"; }
}

/// For a reason or a cause. People may write only codes, so that no free text is stored.
pub fn code(name: &str, example: &str) -> Markup {
    html! {
        input name=(name) placeholder=(example) pattern="[A-Z][A-Z0-9_]*" maxlength="64" autocomplete="off" data-code
            title="A code in capitals, digits and underscores";
    }
}

/// Each option is a value and its label.
pub fn select<V: AsRef<str>>(
    name: &str,
    chosen: Option<&str>,
    options: impl IntoIterator<Item = (V, impl Render)>,
) -> Markup {
    html! {
        select name=(name) {
            @for (value, label) in options {
                option value=(value.as_ref()) selected[chosen == Some(value.as_ref())] { (label) }
            }
        }
    }
}

/// Carries an address's parameters through a form that leads to a page.
pub fn hidden(address: &Address) -> Markup {
    html! { @for (name, value) in &address.query { input type="hidden" name=(name) value=(value); } }
}
