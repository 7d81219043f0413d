//! How many runs still have all their spans, and why, by task type and tier.

use std::collections::BTreeMap;

use runfacts_model::Text;
use runfacts_model::query::{Condition, Group, Items, Measure, Measured, Totals};
use runfacts_model::units::Millis;
use runfacts_model::vocabulary::{Gap, Sampling};
use serde::Serialize;

use crate::read::{Params, capped};
use crate::{Caller, Result, Service};

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Coverage {
    /// The settings in force. `None` if sampling is off.
    pub rate: Option<f64>,
    pub after_ms: Option<Millis>,
    /// Largest first.
    pub groups: Vec<CoveredGroup>,
    /// The services that sample before they send, so that every total lacks some of their runs.
    pub upstream: Vec<Upstream>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct CoveredGroup {
    pub task_type: Option<Text>,
    pub account_tier: Option<Text>,
    pub runs: u64,
    /// The runs that have all their spans: those that were kept, and those not yet decided.
    pub whole: u64,
    pub thinned: u64,
    pub undecided: u64,
    /// Of the undecided, those that a legal hold keeps whole.
    pub held: u64,
    /// Those that were not thinned, and whose spans have expired.
    pub expired: u64,
    /// By reason.
    pub kept: BTreeMap<Text, u64>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Upstream {
    pub service: Option<Text>,
    /// Those whose spans carry a sampling threshold.
    pub sampled_runs: u64,
    /// As its SDK's metrics say, since the server started.
    pub unsampled_spans: u64,
}

impl Service {
    /// Takes the filters of runs.
    pub fn coverage(&self, caller: &Caller, params: Params) -> Result<Coverage> {
        let selection = self.selection(caller, Items::RUNS, params)?;
        let grouped = |totals: Totals| self.telemetry.totals(&totals).map(|groups| capped(groups, &totals));
        let is_undecided = Condition::Present("run.sampling").negated();
        let held = self.holds_in_force(selection.tenant)?.homes().unwrap_or(Condition::Present("run.start").negated());
        let is_thinned = Condition::among("run.sampling", &[Sampling::Thinned.as_str()]);
        let has_spans = super::has_not_expired();
        let groups = grouped(Totals {
            selection: selection.clone(),
            group_by: vec!["run.task_type".into(), "run.account_tier".into()],
            measures: vec![
                Measure::Count.only(Condition::All(vec![held, is_undecided, has_spans.clone()])),
                Measure::Count.only(Condition::Any(vec![has_spans.clone(), is_thinned.clone()]).negated()),
                Measure::Tally("run.sampling").only(Condition::Any(vec![has_spans, is_thinned])),
            ],
        })?;

        let sampled = Measure::Count.only(Condition::among("run.gaps", &[Gap::SampledUpstream.as_str()]));
        let unsampled = self.unsampled_spans(selection.tenant);
        let services = grouped(Totals { selection, group_by: vec!["run.service".into()], measures: vec![sampled] })?;
        let upstream = services.into_iter().map(|group| Upstream {
            sampled_runs: group.measured[0].sum() as u64,
            unsampled_spans: unsampled.get(&group.key[0]).copied().unwrap_or(0),
            service: group.key[0].clone(),
        });

        let config = self.sampling_config();
        Ok(Coverage {
            rate: config.map(|config| config.rate),
            after_ms: config.map(|config| Millis::from_nanos(config.after.0)),
            groups: groups.into_iter().map(covered).collect(),
            upstream: upstream.filter(|service| service.sampled_runs + service.unsampled_spans > 0).collect(),
        })
    }
}

fn covered(mut group: Group) -> CoveredGroup {
    let mut kept = if let Some(Measured::Tally(tally)) = group.measured.pop() { tally } else { BTreeMap::new() };
    let thinned = kept.remove(Sampling::Thinned.as_str()).unwrap_or(0);
    let [held, expired] = [0, 1].map(|at| group.measured[at].sum() as u64);
    CoveredGroup {
        held,
        expired,
        task_type: group.key[0].clone(),
        account_tier: group.key[1].clone(),
        runs: group.items,
        whole: group.items - thinned - expired,
        thinned,
        undecided: group.items - thinned - expired - kept.values().sum::<u64>(),
        kept,
    }
}
