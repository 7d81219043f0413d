//! The review queue. Only decisions are stored: the cases are read from the runs each time, so one whose run was
//! erased, has aged out or is no longer in an allowed tier is simply not there.

use foldhash::HashMap;
use runfacts_model::limits::PAGE;
use runfacts_model::privacy::ERASED;
use runfacts_model::query::{Condition, Items, List, Position, Selection};
use runfacts_model::{Nanos, Tenant, Text, TraceId};
use runfacts_store::control::documents::Kind;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::EVALUATION;
use super::cases::{Case, Reason, SAMPLE};
use crate::access::Permission;
use crate::alerts::Forgotten;
use crate::audit::Act;
use crate::documents::{At, Keyed};
use crate::judge::check_code;
use crate::read::{Params, cursor, parse_cursor};
use crate::{Caller, Error, Result, Service};

/// Pages of runs that one call looks through. Past them it gives what it has, and a cursor.
const PAGES_AT_ONCE: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ReviewState")]
pub enum Verdict {
    Pending,
    Accepted,
    Rejected,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ReviewDecision")]
pub struct Decision {
    pub run: TraceId,
    pub state: Verdict,
    /// As they stood then.
    pub reasons: Vec<Reason>,
    pub reason_code: Option<Text>,
    pub by: Text,
    pub at: At,
}

impl Keyed for Decision {
    const KIND: Kind = Kind::Review;

    fn key(&self) -> String {
        self.run.to_string()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDecision {
    /// An UPPER_SNAKE code, such as DUPLICATE.
    pub reason_code: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct QueuedCase {
    #[serde(flatten)]
    pub case: Case,
    pub state: Verdict,
    pub decision: Option<Decision>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReviewPage {
    pub cases: Vec<QueuedCase>,
    pub next: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CasePage {
    pub cases: Vec<Case>,
    pub next: Option<String>,
}

impl Service {
    /// The cases in one `state`, newest first. It takes `reason`, `sample` and the filters of runs.
    pub fn review_queue(&self, caller: &Caller, mut params: Params) -> Result<ReviewPage> {
        let state = params.take("state", "pending, accepted or rejected", word)?;
        match state.unwrap_or(Verdict::Pending) {
            Verdict::Accepted => self.accepted_cases(caller, params),
            state => self.cases(caller, state, params),
        }
    }

    /// The accepted cases, as they may leave.
    pub fn export_cases(&self, caller: &Caller, params: Params) -> Result<CasePage> {
        let ReviewPage { cases, next } = self.accepted_cases(caller, params)?;
        Ok(CasePage { cases: cases.into_iter().map(|queued| queued.case).collect(), next })
    }

    /// A list of them has all that their export has, and so is audited as one.
    fn accepted_cases(&self, caller: &Caller, params: Params) -> Result<ReviewPage> {
        let page = self.cases(caller, Verdict::Accepted, params)?;
        self.audit(caller, Act::Export, json!({"table": "cases", "purpose": EVALUATION, "rows": page.cases.len()}))?;
        Ok(page)
    }

    pub fn accept_case(&self, caller: &Caller, run: &str, new: Option<NewDecision>) -> Result<QueuedCase> {
        self.decide_case(caller, run, Verdict::Accepted, new.unwrap_or_default())
    }

    pub fn reject_case(&self, caller: &Caller, run: &str, new: Option<NewDecision>) -> Result<QueuedCase> {
        self.decide_case(caller, run, Verdict::Rejected, new.unwrap_or_default())
    }

    /// A later decision replaces an earlier one. The audit log has both.
    fn decide_case(&self, caller: &Caller, run: &str, state: Verdict, new: NewDecision) -> Result<QueuedCase> {
        let tenant = caller.may(Permission::Respond)?;
        check_code("reason_code", new.reason_code.as_deref())?;
        let mut selection = Selection::all(tenant, Items::RUNS);
        selection.conditions = self.permit_use(caller, EVALUATION)?;
        let run = self.run(caller, run, |run| run.row.id)?;
        let list = List { selection: selection.with(Condition::Id("id", vec![run])), after: None, limit: 1 };
        let earlier = self.keyed::<Decision>(tenant, &run.to_string())?;
        let case = self.telemetry.list(&list)?.pop().and_then(|(_, summary)| {
            let now = Some(Reason::of(&summary, 1.0)).filter(|reasons| !reasons.is_empty());
            Case::new(&summary, now.or(earlier.map(|earlier| earlier.reasons))?)
        });
        let case = case.ok_or_else(|| {
            Error::Invalid(
                "this run is not an evaluation case, or its account tier is not allowed for evaluation. `runfacts review list` shows the cases"
                    .into(),
            )
        })?;
        let (reasons, reason_code) = (case.reasons.clone(), new.reason_code.map(Text::from));
        self.audit(caller, Act::ReviewDecided, json!({"run": run, "state": state, "reason_code": reason_code}))?;
        let decision = Decision { run, state, reasons, reason_code, by: caller.who(), at: At(self.now()) };
        self.put_keyed(tenant, &decision)?;
        Ok(QueuedCase { case, state, decision: Some(decision) })
    }

    fn cases(&self, caller: &Caller, state: Verdict, mut params: Params) -> Result<ReviewPage> {
        let permitted = self.permit_use(caller, EVALUATION)?;
        let limit = params.take_limit()?.unwrap_or(50);
        let mut after: Option<Position> = params.take("cursor", "the `next` of an earlier page", parse_cursor)?;
        let reasons = "incident, denial, unusual_sequence, corrected, accepted_sample or rejected_sample";
        let reason: Option<Reason> = params.take("reason", reasons, word)?;
        let share = |text: &str| text.parse().ok().filter(|share: &f64| (0.0..=1.0).contains(share));
        let sample = params.take("sample", "a share from 0 to 1", share)?.unwrap_or(SAMPLE);

        let mut selection = self.selection(caller, Items::RUNS, params)?;
        let decided = self.all_keyed::<Decision>(selection.tenant)?;
        let decided: HashMap<TraceId, Decision> = decided.into_iter().map(|made| (made.run, made)).collect();
        selection.conditions.extend(permitted);
        selection.conditions.push(match state {
            Verdict::Pending => reason.map_or_else(Reason::any_narrowing, Reason::narrowing),
            _ => {
                Condition::Id("id", decided.values().filter(|made| made.state == state).map(|made| made.run).collect())
            }
        });

        let mut cases = Vec::new();
        for _ in 0..PAGES_AT_ONCE {
            let page = self.telemetry.list(&List { selection: selection.clone(), after, limit: PAGE })?;
            for (position, summary) in &page {
                let decision = decided.get(&summary.id).cloned();
                let reasons =
                    decision.as_ref().map_or_else(|| Reason::of(summary, sample), |made| made.reasons.clone());
                let is_wanted = decision.as_ref().map_or(Verdict::Pending, |made| made.state) == state
                    && reasons.iter().any(|known| reason.is_none_or(|reason| reason == *known));
                if is_wanted && cases.len() == limit {
                    return Ok(ReviewPage { cases, next: after.as_ref().map(cursor) });
                }
                if is_wanted {
                    cases.extend(Case::new(summary, reasons).map(|case| QueuedCase { case, state, decision }));
                }
                after = Some(*position);
            }
            if page.len() < PAGE {
                return Ok(ReviewPage { cases, next: None });
            }
        }
        Ok(ReviewPage { cases, next: after.as_ref().map(cursor) })
    }

    /// Also for what has no run any more, and for the names of those who decided.
    pub(crate) fn forget_in_reviews(&self, tenant: Tenant, forgotten: &Forgotten<'_>) -> Result<()> {
        self.remove_keyed(tenant, |made: &Decision| !forgotten.spares(made.at) || (forgotten.run)(made.run))?;
        let all = self.all_keyed::<Decision>(tenant)?.into_iter();
        let mut theirs = all.filter(|made| (forgotten.person)(&made.by, made.at.0));
        theirs.try_for_each(|made| self.put_keyed(tenant, &Decision { by: ERASED.into(), ..made }))
    }

    /// Gives whether any was decided before the time.
    pub(crate) fn expire_reviews(&self, tenant: Tenant, before: Nanos) -> Result<bool> {
        let is_old = |made: &Decision| made.at.0 < before;
        let has_old = self.all_keyed(tenant)?.iter().any(is_old);
        if has_old { self.remove_keyed(tenant, is_old).map(|()| true) } else { Ok(false) }
    }
}

fn word<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_value(text.to_ascii_lowercase().into()).ok()
}
