//! Statuses, findings and gaps, as badges in a list and as notices on a page.

use maud::{Markup, html};
use runfacts_model::vocabulary::{Finding, Gap};
use runfacts_wording::codes::{about_finding, about_gap, finding_tone, is_control_failure, status_tone};
use runfacts_wording::{Answer, Tone};
use serde_json::Value;

use crate::pages::ui::{self, Icon};

pub fn of(item: &Value) -> impl Iterator<Item = Finding> {
    item.texts("findings").filter_map(|code| code.parse().ok())
}

/// A span is sent when it ends, so a run that is under way lacks its outer spans as a matter of course.
fn gaps(item: &Value) -> impl Iterator<Item = Gap> {
    let is_due = |gap: &Gap| item["status"] != "running" || !matches!(gap, Gap::MissingRoot | Gap::MissingParent);
    item.texts("gaps").filter_map(|code| code.parse().ok()).filter(is_due)
}

pub fn status(item: &Value) -> Markup {
    let status = item.text("status");
    ui::badge(&status_tone(&status).says(status.as_str()))
}

/// A control failure is the one badge that is filled, so that it cannot be taken for a proposal that was blocked.
pub fn badges(item: &Value) -> Markup {
    html! {
        @for finding in of(item) {
            @let tone = finding_tone(finding);
            span.badge.(ui::class(tone)).solid[is_control_failure(finding)] data-tip=(about_finding(finding)) {
                (Icon::of(tone)) (ui::title(finding.as_str()))
            }
        }
        @if gaps(item).next().is_some() {
            span.badge.warning data-tip=(Vec::from_iter(gaps(item).map(about_gap)).join("\n")) { (Icon::Warning) "Gap" }
        }
    }
}

pub fn notices(item: &Value) -> Markup {
    html! {
        @if of(item).count() + gaps(item).count() > 0 {
            .stack.tight {
                @for finding in of(item) {
                    @let title = match is_control_failure(finding) {
                        true => format!("Control failure: {}.", finding.as_str().replace('_', " ")),
                        false => format!("{}.", ui::title(finding.as_str())),
                    };
                    (ui::notice(finding_tone(finding), &title, ui::prose(about_finding(finding))))
                }
                @for gap in gaps(item) {
                    @let title = format!("Gap in the record: {}.", gap.as_str().replace('_', " "));
                    (ui::notice(Tone::Warning, &title, ui::prose(about_gap(gap))))
                }
            }
        }
    }
}
