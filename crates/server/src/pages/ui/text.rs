//! What stands within a line: badges, ids, times and links.

use maud::{Markup, html};
use runfacts_wording::{Phrase, Tone};

use super::Icon;
use crate::pages::address::Address;

/// Longer ids are cut in lists. The button copies all of one.
const SHORT_ID: usize = 20;

pub fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Good => "good",
        Tone::Guarded => "guarded",
        Tone::Warning => "warning",
        Tone::Bad => "bad",
        Tone::Faint => "faint",
    }
}

/// One of the product's own codes as words: `timed_out` is "Timed out". Not for what a sender named.
pub fn title(code: &str) -> String {
    capitalised(&code.replace(['_', '-'], " "))
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Text in which backticks mark code, as the product's messages are written.
pub fn prose(text: &str) -> Markup {
    html! { @for (at, part) in text.split('`').enumerate() { @if at % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub fn sentence(message: &str) -> Markup {
    html! { (prose(&capitalised(message.trim_end_matches('.')))) "." }
}

pub fn badge(phrase: &Phrase) -> Markup {
    html! { span.badge.(class(phrase.tone)) { (Icon::of(phrase.tone)) (title(&phrase.text)) } }
}

/// Quieter than a badge: only trouble has an icon.
pub fn phrase(phrase: &Phrase) -> Markup {
    match phrase.tone {
        Tone::Warning | Tone::Bad => marked(phrase),
        tone => html! { span.phrase.(class(tone)) { (phrase.text) } },
    }
}

/// A phrase that always has its icon.
pub fn marked(phrase: &Phrase) -> Markup {
    html! { span.phrase.(class(phrase.tone)) { (Icon::of(phrase.tone)) (phrase.text) } }
}

pub fn phrases(phrases: &[Phrase]) -> Markup {
    html! { @for (at, one) in phrases.iter().enumerate() { @if at > 0 { ", " } (phrase(one)) } }
}

/// A name with its value, such as a version.
pub fn tag(name: &str, value: &str) -> Markup {
    html! { span.tag { span { (name) } " " (value) } }
}

pub fn copy(text: &str) -> Markup {
    html! { button.copy type="button" data-copy=(text) title="Copy" { (Icon::Copy) (Icon::Check) } }
}

/// An id in full, with its copy button.
pub fn id(id: &str) -> Markup {
    html! { span.id { code { (id) } (copy(id)) } }
}

pub fn shortened(id: &str) -> String {
    match id.chars().count() > SHORT_ID {
        true => id.chars().take(SHORT_ID / 2 + 2).chain(['…']).collect(),
        false => id.into(),
    }
}

pub fn short_id(id: &str) -> Markup {
    html! { span.id { code title=(id) { (shortened(id)) } (copy(id)) } }
}

/// An id that leads to its page.
pub fn linked_id(id: &str, to: &Address) -> Markup {
    html! { span.id { a href=(to) title=(id) { code { (shortened(id)) } } (copy(id)) } }
}

/// An id that leads to another system, if the config has a link for it.
pub fn outside_id(text: &str, url: Option<String>) -> Markup {
    match url {
        Some(url) => html! { span.id { a href=(url) rel="noreferrer" { code { (text) } (Icon::Out) } (copy(text)) } },
        None => id(text),
    }
}

/// An RFC 3339 time in UTC, which the script rewrites in the reader's zone. Nothing for an empty one.
pub fn time(time: &str) -> Markup {
    let Some((day, clock)) = time.get(..10).zip(time.get(11..19)) else { return Markup::default() };
    html! { time datetime={ (day) "T" (clock) "Z" } { (day) " " (clock) } }
}

/// A share from 0 to 1 as a bar. The figure must stand beside it.
pub fn meter(share: f64, tone: Tone) -> Markup {
    html! {
        svg.meter.(class(tone)) aria-hidden="true" {
            rect.track width="100%" height="100%" {}
            rect width=(percent(share.clamp(0.0, 1.0))) height="100%" {}
        }
    }
}

/// A share as an SVG length.
pub fn percent(share: f64) -> String {
    format!("{:.2}%", if share.is_finite() { 100.0 * share } else { 0.0 })
}
