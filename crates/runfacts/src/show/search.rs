//! What an id names.

use console::style;
use serde_json::Value;

use super::lists::{ACTIONS, RECEIPTS, RUNS};
use super::shell::quoted;
use super::words::faint;
use super::{Answer, Page};

pub fn page(page: &mut Page, answer: &Value) {
    for (at, found) in answer.items("matches").iter().enumerate() {
        let (kind, id) = (found.text("kind"), found.text("id"));
        let (title, command) = match kind.as_str() {
            "run" => ("Run", "run".into()),
            "task" => ("Task", "drill".into()),
            "action" => ("Action", "action".into()),
            "conversation" => ("Conversation", "conversation".into()),
            "transaction" => ("Transaction", "actions --transaction-id".into()),
            "idempotency_key" => ("Idempotency key", "actions --idempotency-key".into()),
            "person" => ("Person", "runs --person".into()),
            _ => {
                let path = found.text("path");
                let filter = path.split(['?', '=']).nth(1).unwrap_or_default();
                ("Unmatched receipt", format!("receipts --where {filter}="))
            }
        };
        page.line(format_args!("{}{} {id}", if at > 0 { "\n" } else { "" }, style(title).bold()));
        for (list, field) in [(RUNS, "runs"), (ACTIONS, "actions"), (RECEIPTS, "receipts")] {
            list.of(found.items(field)).indented().write(page);
        }
        let next = match found.items("actions") {
            [only] => format!("action {}", quoted(&only.text("action_id"))),
            _ => format!("{command}{}{}", if command.ends_with('=') { "" } else { " " }, quoted(&id)),
        };
        let lead = if found.is("more") { "There are more:" } else { "Next:" };
        page.line(format_args!("  {} runfacts {next}", faint(lead)));
    }
}
