//! What a responder may do: settle, label, silence and stop. The caller checks the role before offering one.

use maud::{Markup, html};
use runfacts_model::vocabulary::Incident;
use runfacts_wording::Answer;
use runfacts_wording::action::amount;
use serde_json::Value;

use super::lists;
use crate::pages::address;
use crate::pages::ui::{self, Icon, form};

const RECEIPTS: [(&str, &str, &str); 3] = [
    ("confirmed", "It took effect", "The provider has a transaction for it."),
    ("failed", "It did not take effect", "The provider has none, so it is safe to try again."),
    ("reversed", "It was reversed", "It took effect, and was then undone."),
];

pub const LENGTHS: [(&str, &str); 5] =
    [("1h", "1 hour"), ("4h", "4 hours"), ("1d", "1 day"), ("7d", "7 days"), ("30d", "30 days")];

/// `place` must be unique on the page.
pub fn settle(place: &str, action: &Value) -> Markup {
    let body = html! {
        form.stack method="post" data-lags
            data-api=(address::of("/api/v1/actions", &action.text("action_id")).below("settle")) {
            dl.facts {
                (ui::fact("Amount", amount(action).unwrap_or_default()))
                (ui::fact("System", action.text("system")))
                (ui::fact(
                    "Idempotency key",
                    html! { @for key in action.texts("idempotency_keys").take(5) { (ui::id(key)) } },
                ))
            }
            fieldset.stack.tight {
                legend { "What does the provider say?" }
                @for (receipt, name, meaning) in RECEIPTS {
                    label.choice {
                        input type="radio" name="receipt" value=(receipt) required;
                        span { (name) span.sub { (meaning) } }
                    }
                }
            }
            (form::field(
                "Transaction id",
                "The provider's own record, if there is one.",
                form::text("transaction_id", None, ""),
            ))
            (form::field("Reason code", "", form::code("reason_code", "CHECKED_WITH_PROVIDER")))
            (form::submit("Record"))
        }
    };
    form::dialog(&format!("settle-{place}"), "Settle", &format!("Settle {}", lists::tool(action)), body)
}

/// Gives a waiting receipt to the action that a person knows it to be for.
pub fn assign(place: &str, receipt: &Value) -> Markup {
    let body = html! {
        form.stack method="post" data-lags data-api="/api/v1/actions/{action}/settle" {
            @for name in ["receipt", "transaction_id", "idempotency_key"] {
                input type="hidden" name=(name) value=(receipt.text(name));
            }
            (form::field("Action id", "The receipt then counts for that action, and leaves this list.", html! {
                input name="action" required autocomplete="off" spellcheck="false";
            }))
            (form::submit("Assign"))
        }
    };
    form::dialog(&format!("assign-{place}"), "Assign", "Assign this receipt", body)
}

pub fn label(run: &str, action: Option<&str>) -> Markup {
    let incidents = [""].iter().chain(Incident::WORDS).map(|word| (*word, ui::title(word)));
    let fields = html! {
        input type="hidden" name="action_id" value=[action];
        (form::field(
            "What it was",
            "A labelled run no longer asks for attention.",
            form::select("incident", None, incidents),
        ))
        (form::field(
            "Root cause",
            "A code of your own. Free text is never stored.",
            form::code("root_cause", "STALE_INDEX"),
        ))
    };
    let body = form::api(address::of("/runs", run).below("labels"), "Add the label", fields);
    form::dialog(
        "label",
        html! { (Icon::Tag) "Label" },
        if action.is_some() { "Label this action" } else { "Label this run" },
        body,
    )
}

/// How long a silence or a stop request stands, and why.
pub fn terms(example: &str) -> Markup {
    html! {
        (form::field("For", "", form::select("for", None, LENGTHS)))
        (form::field("Reason code", "", form::code("reason_code", example)))
    }
}

/// `target` are the fields that say whom it is for.
pub fn stop(button: &str, title: &str, target: Markup) -> Markup {
    let fields = html! {
        p.muted { "runfacts only records the request. An agent stops when it next asks whether it should." }
        (target)
        (terms("INCIDENT"))
    };
    form::dialog("stop", html! { (Icon::Pause) (button) }, title, form::api("/stops", "Request the stop", fields))
}

pub fn silence(button: &str, target: Markup) -> Markup {
    let fields = html! {
        p.muted { "A silenced alert still fires and is listed, and nothing is sent about it." }
        (target)
        (terms("KNOWN_ISSUE"))
    };
    form::dialog(
        "silence",
        html! { (Icon::Bell) (button) },
        "Silence alerts",
        form::api("/silences", "Silence", fields),
    )
}
