//! Links from an answer's ids to their own systems.

use serde_json::Value;

use super::{Answer, Page};

/// Each on a line of its own, unbroken, so that a terminal can open it.
pub fn section(page: &mut Page, answer: &Value) {
    if !answer.items("links").is_empty() {
        page.heading("Links");
    }
    for link in answer.items("links") {
        page.line(format_args!("  {:11}  {}", link.text("to"), link.text("url")));
    }
}
