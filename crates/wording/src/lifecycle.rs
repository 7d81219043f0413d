//! What retention or an erasure removes, and what a hold keeps.

use serde_json::Value;

use crate::{Answer, listed, units};

/// Each count, with what one and what several of it are called.
const COUNTED: [(&str, &str, &str); 11] = [
    ("runs", "run", "runs"),
    ("other_traces", "other trace", "other traces"),
    ("actions", "action", "actions"),
    ("spans", "span", "spans"),
    ("events", "event", "events"),
    ("records_anonymised", "name in another's record", "names in others' records"),
    ("evidence_entries", "entry of evidence", "entries of evidence"),
    ("evidence_resealed", "action sealed again", "actions sealed again"),
    ("content_values", "captured value", "captured values"),
    ("alerts", "alert, silence or stop", "alerts, silences and stops"),
    ("audit_entries", "audit entry", "audit entries"),
];

/// The counts that are not zero, each as its figure and what it counts.
pub fn counted(counts: &Value) -> impl Iterator<Item = (String, &'static str)> {
    COUNTED.into_iter().filter_map(|(field, one, several)| {
        let count = counts.count(field);
        (count > 0.0).then(|| (units::count(count), if count == 1.0 { one } else { several }))
    })
}

/// `None` if all are zero.
pub fn counts(counts: &Value) -> Option<String> {
    Some(listed(counted(counts).map(|(figure, what)| format!("{figure} {what}")))).filter(|text| !text.is_empty())
}
