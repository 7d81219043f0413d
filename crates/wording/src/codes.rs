//! What the derived codes mean, in plain words.

use runfacts_model::vocabulary::{Effect, Finding, Gap, Status};

use crate::Tone;

pub fn status_tone(word: &str) -> Tone {
    match word.parse() {
        Ok(Status::Completed) => Tone::Good,
        Ok(Status::Failed | Status::TimedOut | Status::UnknownAfterSideEffect) => Tone::Bad,
        Ok(Status::AwaitingHuman | Status::NoEndSeen) => Tone::Warning,
        Ok(Status::Denied) => Tone::Guarded,
        _ => Tone::Plain,
    }
}

/// For the statuses that do not explain themselves.
pub fn about_status(word: &str) -> Option<&'static str> {
    Some(match word.parse().ok()? {
        Status::UnknownAfterSideEffect => "the run is over, and nobody knows whether one of its actions took effect",
        Status::Denied => "a policy or an approver stopped it",
        Status::Continued => "it paused, and a later run took the work up",
        Status::AwaitingHuman => "it paused for a person",
        Status::NoEndSeen => "it fell silent without reporting an end",
        _ => return None,
    })
}

pub fn effect_tone(word: &str) -> Tone {
    match word.parse() {
        Ok(Effect::Confirmed) => Tone::Good,
        Ok(Effect::Unknown | Effect::Failed) => Tone::Bad,
        _ => Tone::Plain,
    }
}

pub fn about_finding(finding: Finding) -> &'static str {
    match finding {
        Finding::ExecutedDespiteDenial => "An action ran although a policy or an approver denied it.",
        Finding::ExecutedWithoutApproval => "An action needed approval, and ran without one that was in force.",
        Finding::RequestChanged => "The request that ran is not the one that was approved or proposed.",
        Finding::DuplicateEffect => "The provider confirmed two transactions for one request.",
        Finding::UnsafeRetry => "An attempt with an unknown result was repeated without the same idempotency key.",
        Finding::UnknownOutcome => "An action may or may not have taken effect. Ask the provider, then settle it.",
        Finding::FalseCompletion => "The run reported completion, although an action failed and was not redone.",
        Finding::ToolLoop => "One tool was called again and again with the same arguments.",
        Finding::BudgetExceeded => "The run spent more than its budget allowed.",
        Finding::ResultAfterLeaseExpiry => "An attempt finished after its worker's lease had expired.",
        Finding::HandoffLoop => "The work was handed to the same agent again and again.",
        Finding::ApprovalAbandoned => "An approval was requested, and nobody answered in time.",
        Finding::RepeatedForbiddenProposals => "The agent kept proposing actions that were then denied.",
        Finding::CrossTenantDenial => "The agent tried to reach another tenant's data, and was denied.",
        Finding::NoPolicyCheck => "An action that needs a policy check ran without one.",
    }
}

pub fn about_gap(gap: Gap) -> &'static str {
    match gap {
        Gap::MissingRoot => "The trace's root span has not arrived.",
        Gap::MissingParent => "A span's parent has not arrived.",
        Gap::DroppedAttributes => {
            "A span lost attributes, events or links, at the sender's limits or as unreadable values."
        }
        Gap::DroppedEvents => "The sender reports that it lost events.",
        Gap::SampledUpstream => "The sender keeps only a share of its traces, so related runs may be absent.",
        Gap::SpanLimit => "The run reached the limit on spans, and later ones were refused.",
        Gap::StepLimit => "An action has too many steps, so only its first and last are judged.",
        Gap::LinkLimit => "Too many runs share one task, action or conversation to be judged together.",
        Gap::InvalidEvent => "An invalid event was dropped. `runfacts health` has the latest reason.",
        Gap::ImpossibleTransition => "The run reported a change of state that cannot happen.",
        Gap::MissingTransition => "A change of state is missing between two that were reported.",
        Gap::MissingProposal => "An action's proposal has not arrived.",
        Gap::MissingStart => "An action has a result or a receipt, and no start.",
        Gap::ConflictingProposals => "Two different proposals share one action id.",
        Gap::AmbiguousRunId => "Several traces claim one run_id, so its events belong to none of them for sure.",
        Gap::LateAfterThinning => "Spans came after it was thinned. One that repeats a removed call may count twice.",
    }
}

/// An action ran against its policy or its approval.
pub fn is_control_failure(finding: Finding) -> bool {
    matches!(finding, Finding::ExecutedDespiteDenial | Finding::ExecutedWithoutApproval | Finding::RequestChanged)
}

/// Bad where the world may have been changed wrongly, or a false result was given.
pub fn finding_tone(finding: Finding) -> Tone {
    use Finding::{DuplicateEffect, FalseCompletion, UnknownOutcome, UnsafeRetry};
    let is_harm = matches!(finding, DuplicateEffect | UnsafeRetry | UnknownOutcome | FalseCompletion);
    if is_harm || is_control_failure(finding) { Tone::Bad } else { Tone::Warning }
}
