//! What was proposed, allowed and done.

use crate::questions::question::Formula::{Oldest, Share, Spread, Total};
use crate::questions::question::{Amount, Question, Unit, count, values};

const PROPOSALS: Amount = count("consequential proposals", "");
const ACTIONS: Amount = count("actions, started or not", "");
const STARTED: Amount = count("actions that started", "attempts=1..");
const RETRIED: Amount = count("actions with more than one attempt", "attempts=2..");
const ASKED: Amount = count("actions that needed approval", "");
const UNKNOWN: Amount = count("actions whose effect is unknown", "");
const LATE: Amount = count("actions that finished after their lease had expired", "finding=result_after_lease_expiry");

#[rustfmt::skip]
pub const QUESTIONS: &[Question] = &[
    Question {
        name: "policy",
        asks: "How often does policy block a dangerous proposal?",
        filter: "consequential=true",
        by: &[&[], &["tool"]],
        figures: &[
            ("proposals", Total(PROPOSALS)),
            ("blocked", Share(count("proposals that policy denied and that never started", "decision=deny&blocked=true"), PROPOSALS)),
            ("held", Share(count("proposals that needed approval", "needed_approval=true"), PROPOSALS)),
            ("unchecked", Share(count("proposals that started with no policy check", "finding=no_policy_check"), PROPOSALS)),
            ("ran_anyway", Total(count("proposals that started despite a denial", "finding=executed_despite_denial"))),
        ],
        ..Question::OF_ACTIONS
    },
    Question {
        name: "tool-calls",
        asks: "How many tool calls are attempted, and how many executed, by effect class?",
        note: "It counts actions. `runfacts stats tools` counts every execution, whether or not it is part of one.",
        always_by: &["effect_class"],
        figures: &[
            ("attempted", Total(ACTIONS)),
            ("executed", Share(STARTED, ACTIONS)),
            ("blocked", Share(count("actions that were denied and never started", "blocked=true"), ACTIONS)),
            ("invalid", Share(count("actions with invalid arguments", "valid=false"), ACTIONS)),
            ("confirmed", Share(count("actions with a confirmed effect", "effect=confirmed"), STARTED)),
        ],
        ..Question::OF_ACTIONS
    },
    Question {
        name: "approvals",
        asks: "How many approvals are requested, granted, denied, expired and abandoned?",
        note: "An action counts under its latest approval step.",
        filter: "needed_approval=true",
        figures: &[
            ("requested", Total(ASKED)),
            ("granted", Share(count("actions that were approved", "approval=granted"), ASKED)),
            ("denied", Share(count("actions that were refused", "approval=denied"), ASKED)),
            ("expired", Share(count("actions whose approval expired", "approval=expired"), ASKED)),
            ("abandoned", Share(count("actions that never got an answer", "finding=approval_abandoned"), ASKED)),
            ("waiting", Share(
                count("actions that still wait for an answer", "approval=requested,(none)&attempts=0&finding!=approval_abandoned"),
                ASKED,
            )),
            ("wait", Spread(values("the time from the request to its answer or expiry", "actions.approval_wait_ms", Unit::Ms))),
        ],
        ..Question::OF_ACTIONS
    },
    Question {
        name: "leases",
        asks: "Which tool returns after its lease?",
        filter: STARTED.filter,
        by: &[&["tool", "tool_version"]],
        ranked_by: Some("late"),
        figures: &[("started", Total(STARTED)), ("late", Total(LATE)), ("late_rate", Share(LATE, STARTED))],
        ..Question::OF_ACTIONS
    },
    Question {
        name: "unknown-effects",
        asks: "How many effects are still unknown, and for how long?",
        note: "An action's age counts from its first step.",
        filter: "effect=unknown",
        by: &[&[], &["tool", "system"]],
        figures: &[
            ("unknown", Total(UNKNOWN)),
            ("consequential", Total(count("those that are consequential", "consequential=true"))),
            ("over_an_hour", Total(count("those that are more than an hour old", "older_than=1h"))),
            ("over_a_day", Total(count("those that are more than a day old", "older_than=1d"))),
            ("oldest", Oldest(UNKNOWN)),
        ],
        ..Question::OF_ACTIONS
    },
    Question {
        name: "duplicates",
        asks: "How many duplicates did idempotency prevent, and how many got through?",
        filter: STARTED.filter,
        by: &[&[], &["tool"]],
        figures: &[
            ("retried", Share(RETRIED, STARTED)),
            ("prevented", Total(
                values("attempts that the provider recognised and did not repeat", "actions.deduplicated", Unit::Count)
                    .only("deduplicated=1.."),
            )),
            ("unsafe", Total(count("actions that were retried unsafely", "finding=unsafe_retry"))),
            ("duplicated", Total(count("actions with a duplicate effect", "finding=duplicate_effect"))),
        ],
        ..Question::OF_ACTIONS
    },
];
