//! Two single runs, step by step.

use runfacts_fold::course::Step;
use runfacts_fold::detail::RunRow;
use runfacts_model::limits::STEPS_COMPARED;
use serde::Serialize;
use similar::{Algorithm, DiffTag};

use crate::access::Permission;
use crate::read::Params;
use crate::{Caller, Error, Result, Service};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct RunComparison {
    pub baseline: RunRow,
    pub candidate: RunRow,
    pub steps: Vec<Aligned>,
    /// The position in `steps` of the first that is not the same in both.
    pub first_difference: Option<usize>,
    /// Those of both runs that are past the limit.
    pub steps_left_out: usize,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Aligned {
    /// `same`, `changed`, `removed` or `added`. Durations and tokens always differ, and are no change.
    pub change: &'static str,
    pub baseline: Option<Step>,
    pub candidate: Option<Step>,
}

impl Aligned {
    fn new(baseline: Option<&Step>, candidate: Option<&Step>) -> Self {
        let change = match (baseline, candidate) {
            (Some(a), Some(b)) if (&a.name, &a.version, &a.result) == (&b.name, &b.version, &b.result) => "same",
            (Some(_), Some(_)) => "changed",
            (Some(_), None) => "removed",
            (None, _) => "added",
        };
        Self { change, baseline: baseline.cloned(), candidate: candidate.cloned() }
    }
}

impl Service {
    pub fn compare_runs(&self, caller: &Caller, mut params: Params) -> Result<RunComparison> {
        let tenant = caller.may(Permission::Read)?;
        let wrong = || Error::BadRequest("this takes `baseline` and `candidate`, each the id of a run".into());
        let mut name = |side| params.take(side, "the id of a run", |id| Some(id.to_owned()))?.ok_or_else(wrong);
        let (baseline, candidate) = (name("baseline")?, name("candidate")?);
        if !params.0.is_empty() {
            return Err(wrong());
        }
        let mut steps_left_out = 0;
        let mut read = |side: &str, name: &str| -> Result<(RunRow, Vec<Step>)> {
            let found = self.with_run_row(tenant, name, |row, folded| (folded.course(row.id), row));
            let (mut steps, row) = found.map_err(|error| match error {
                Error::NotFound(why) => Error::NotFound(format!("the {side}: {why}")),
                other => other,
            })?;
            steps_left_out += steps.len().saturating_sub(STEPS_COMPARED);
            steps.truncate(STEPS_COMPARED);
            Ok((row, steps))
        };
        let ((baseline, old), (candidate, new)) = (read("baseline", &baseline)?, read("candidate", &candidate)?);
        let steps = aligned(&old, &new);
        let first_difference = steps.iter().position(|step| step.change != "same");
        Ok(RunComparison { baseline, candidate, steps, first_difference, steps_left_out })
    }
}

fn aligned(old: &[Step], new: &[Step]) -> Vec<Aligned> {
    // A call of another model is the same step, changed. A call of another tool is another step.
    fn identities(steps: &[Step]) -> Vec<(&str, &str)> {
        steps.iter().map(|step| (step.kind, if step.kind == "model" { "" } else { &step.name })).collect()
    }
    let mut steps = Vec::new();
    for operation in similar::capture_diff_slices(Algorithm::Myers, &identities(old), &identities(new)) {
        let (tag, in_old, in_new) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            steps.extend(old[in_old].iter().zip(&new[in_new]).map(|(a, b)| Aligned::new(Some(a), Some(b))));
        } else {
            steps.extend(old[in_old].iter().map(|step| Aligned::new(Some(step), None)));
            steps.extend(new[in_new].iter().map(|step| Aligned::new(None, Some(step))));
        }
    }
    steps
}
