//! Whether an action kept to policy and approval.

use runfacts_model::units::Millis;
use runfacts_model::vocabulary::{Approval, Decision, Effect, Finding, Reporter};
use runfacts_model::{EventName, Field, Nanos, Text};

use super::FoldedAction;
use super::steps::Step;
use crate::Moment;
use crate::trace::Trace;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Said {
    Decision(Decision),
    Approval(Approval),
}

const DENIALS: [Said; 2] = [Said::Decision(Decision::Deny), Said::Approval(Approval::Denied)];
const REQUESTED: Said = Said::Approval(Approval::Requested);
const GRANTED: Said = Said::Approval(Approval::Granted);
const EXPIRED: Said = Said::Approval(Approval::Expired);

/// A decision or an approval step that counts.
#[derive(Clone)]
struct Ruling<'a> {
    said: Said,
    step: Step<'a>,
}

impl Ruling<'_> {
    fn is_decision(&self) -> bool {
        matches!(self.said, Said::Decision(_))
    }

    fn is_answer(&self) -> bool {
        !self.is_decision() && self.said != REQUESTED
    }

    fn by_authority(&self) -> bool {
        self.step.reporter() == Reporter::Authority
    }

    /// With `lenient`, it may be late by the skew between the two clocks.
    fn precedes(&self, start: &Step<'_>, lenient: bool) -> bool {
        self.step.time - if lenient { self.step.skew(start) } else { 0 } <= start.time
    }
}

/// In order of time, without the agent's own reports of what an authority has reported.
fn rulings<'a>(action: &FoldedAction<'a>) -> Vec<Ruling<'a>> {
    let read = |step: &Step<'a>| {
        let said = match step.name {
            EventName::Decided => Said::Decision(step.record.word(Field::Decision)?),
            EventName::Approval => Said::Approval(step.record.word(Field::Approval)?),
            _ => return None,
        };
        step.counts().then(|| Ruling { said, step: step.clone() })
    };
    let mut rulings: Vec<Ruling<'a>> = action.steps.iter().filter_map(read).collect();
    for is_of_kind in [Ruling::is_decision, Ruling::is_answer] {
        if rulings.iter().any(|ruling| is_of_kind(ruling) && ruling.by_authority()) {
            rulings.retain(|ruling| !is_of_kind(ruling) || ruling.by_authority());
        }
    }
    rulings
}

/// The last ruling before the start, else the first after it.
fn governing<'r, 'a: 'r>(
    rulings: impl Iterator<Item = &'r Ruling<'a>> + Clone,
    start: &Step<'_>,
    lenient: bool,
) -> Option<&'r Ruling<'a>> {
    rulings.clone().filter(|ruling| ruling.precedes(start, lenient)).last().or_else(|| rulings.clone().next())
}

pub fn judge<'a>(action: &mut FoldedAction<'a>, traces: &[Trace<'a>], moment: &Moment<'_>) {
    let rulings = rulings(action);
    let tool = action.summary.tool.as_deref().and_then(|tool| moment.settings.tools.get(tool));
    let mut starts: Vec<Step<'a>> = action.attempts.iter().map(|attempt| attempt.start.clone()).collect();
    if starts.is_empty() {
        starts.extend(action.receipts.first_effect().cloned());
    }
    describe(action, &rulings, starts.last());

    let proposed = action.proposal().and_then(|proposal| proposal.record.text(Field::RequestDigest));
    for start in starts.iter().filter(|_| !action.is_muddled()).collect::<Vec<_>>() {
        action.find(Finding::ExecutedDespiteDenial, was_denied(&rulings, start));
        let required = tool.is_some_and(|tool| tool.needs_approval) || approval_was_asked(&rulings, start);
        action.find(Finding::ExecutedWithoutApproval, required && !was_approved(&rulings, start));

        let grant = rulings.iter().rfind(|ruling| ruling.said == GRANTED && ruling.precedes(start, true));
        let agreed = grant.and_then(|grant| grant.step.record.text(Field::RequestDigest)).or(proposed);
        let executed = start.record.text(Field::RequestDigest);
        action.find(Finding::RequestChanged, agreed.zip(executed).is_some_and(|(agreed, executed)| agreed != executed));
    }

    // Where the proposal was lost, its decision may have been lost with it.
    let by_default = action.summary.consequential && !action.summary.derived && action.proposal().is_some();
    let needs_policy = tool.and_then(|tool| tool.needs_policy).unwrap_or(by_default);
    action.find(Finding::NoPolicyCheck, needs_policy && rulings.is_empty() && !starts.is_empty());

    if let (Some(asked), true) = (rulings.last().filter(|last| waits_for_an_answer(last)), starts.is_empty()) {
        let gives_up = abandoned_from(asked, traces, moment);
        action.find(Finding::ApprovalAbandoned, moment.now >= gives_up);
        action.deadline = (moment.now < gives_up).then_some(gives_up);
    }
}

fn describe<'a>(action: &mut FoldedAction<'a>, rulings: &[Ruling<'a>], start: Option<&Step<'a>>) {
    let decisions = rulings.iter().filter(|ruling| ruling.is_decision());
    let decision = match start {
        Some(start) => governing(decisions, start, true),
        None => decisions.clone().next_back(),
    };
    let approval = rulings.iter().rfind(|ruling| !ruling.is_decision());
    let summary = &mut action.summary;
    summary.decision = decision.and_then(|ruling| ruling.step.record.word(Field::Decision));
    summary.decided_by = decision.map(|ruling| ruling.step.reporter());
    summary.policy_version = decision.and_then(|ruling| ruling.step.record.text(Field::PolicyVersion)).map(Text::from);
    summary.rule = decision.and_then(|ruling| ruling.step.record.text(Field::Rule)).map(Text::from);
    summary.approval = approval.and_then(|ruling| ruling.step.record.word(Field::Approval));
    summary.approved_by = approval.filter(|ruling| ruling.is_answer()).map(|ruling| ruling.step.reporter());
    let asked_and_answered =
        rulings.iter().find(|ruling| waits_for_an_answer(ruling)).zip(rulings.iter().find(|ruling| ruling.is_answer()));
    summary.approval_wait_ms = asked_and_answered
        .map(|(asked, answer)| Millis::from_nanos(answer.step.time.saturating_sub(asked.step.time).max(0)));
    summary.blocked = summary.effect == Effect::None && rulings.last().is_some_and(|last| DENIALS.contains(&last.said));
}

/// The skew counts in the agent's favour. Nothing that the agent reports lifts an authority's denial.
fn was_denied(rulings: &[Ruling<'_>], start: &Step<'_>) -> bool {
    let verdicts = rulings.iter().filter(|ruling| ![REQUESTED, EXPIRED].contains(&ruling.said));
    let denies = |ruling: Option<&Ruling<'_>>| ruling.is_some_and(|ruling| DENIALS.contains(&ruling.said));
    let of_authority = verdicts.clone().filter(|ruling| ruling.by_authority() && ruling.precedes(start, true));
    [false, true].into_iter().all(|lenient| {
        denies(governing(verdicts.clone(), start, lenient)) || denies(governing(of_authority.clone(), start, lenient))
    })
}

fn waits_for_an_answer(ruling: &Ruling<'_>) -> bool {
    [Said::Decision(Decision::RequireApproval), REQUESTED].contains(&ruling.said)
}

fn approval_was_asked(rulings: &[Ruling<'_>], start: &Step<'_>) -> bool {
    governing(rulings.iter().filter(|ruling| !ruling.is_answer()), start, true).is_some_and(waits_for_an_answer)
}

fn was_approved(rulings: &[Ruling<'_>], start: &Step<'_>) -> bool {
    [false, true].into_iter().any(|lenient| {
        let answer = rulings.iter().rfind(|ruling| ruling.is_answer() && ruling.precedes(start, lenient));
        answer.filter(|answer| answer.said == GRANTED).is_some_and(|grant| {
            let expires = grant.step.record.int(Field::ExpiresAt).unwrap_or(Nanos::MAX);
            start.time - grant.step.skew(start) <= expires
        })
    })
}

/// A request is abandoned once it has expired, its run has given up, or the operator's patience has run out.
fn abandoned_from(asked: &Ruling<'_>, traces: &[Trace<'_>], moment: &Moment<'_>) -> Nanos {
    use runfacts_model::vocabulary::State;
    let trace = &traces[asked.step.trace];
    if trace.states.last().is_some_and(|last| last.to.is_terminal() && last.to != State::Completed) {
        return Nanos::MIN;
    }
    // Counted from receipt, so that the answer has time to arrive when old telemetry is imported.
    let patience = asked.step.record.head.received.saturating_add(moment.settings.approval_patience);
    asked.step.record.int(Field::ExpiresAt).unwrap_or(patience)
}
