//! What needs a person now. Each concern is a filter of the API, so the text that counts its items also lists them.

use runfacts_model::query::{Items, List, Measure};
use serde::Serialize;
use serde_json::Value;

use crate::read::{self, ActionRow, Params, RunRow, filters};
use crate::{Caller, Result, Service};

/// An overview has room for few alerts, and these must be among them.
const GRAVEST: [&str; 4] = ["control_failure", "cross_tenant_denial", "duplicate_effect", "unknown_write_outcome"];

/// The items that one concern shows.
const SHOWN: usize = 5;

struct Declared {
    name: &'static str,
    title: &'static str,
    items: Items,
    filter: &'static str,
}

/// A finding stays with its run for good, so a label on the run says that someone has dealt with it.
const CONCERNS: &[Declared] = &[
    Declared {
        name: "control_failures",
        title: "Actions that ran against their policy or approval",
        items: Items::ACTIONS,
        filter: "finding=executed_despite_denial,executed_without_approval,request_changed&incident=(none)",
    },
    Declared {
        name: "unknown_effects",
        title: "Actions that may or may not have taken effect",
        items: Items::ACTIONS,
        filter: "finding=unknown_outcome",
    },
    Declared {
        name: "duplicates",
        title: "Effects that happened twice",
        items: Items::ACTIONS,
        filter: "finding=duplicate_effect&incident=(none)",
    },
    Declared {
        name: "waiting_approvals",
        title: "Runs that wait for a person",
        items: Items::RUNS,
        filter: "status=awaiting_human",
    },
];

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Attention {
    /// `control_failures`, `unknown_effects`, `duplicates` and `waiting_approvals`, even where there are none.
    pub concerns: Vec<Concern>,
    /// Those that are firing, whatever the filters: the ones about controls and effects, and then the newest.
    #[schemars(with = "Vec<crate::alerts::schema::ShownAlert>")]
    pub alerts: Value,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Concern {
    pub name: &'static str,
    pub title: &'static str,
    pub count: u64,
    /// The path of the API that lists them all.
    pub list: String,
    /// The newest five, in the one of these two that the concern is about.
    pub actions: Vec<ActionRow>,
    pub runs: Vec<RunRow>,
}

impl Service {
    /// Takes the filters of runs.
    pub fn attention(&self, caller: &Caller, params: Params) -> Result<Attention> {
        let mut concerns = Vec::new();
        for alike in CONCERNS.chunk_by(|a, b| a.items == b.items) {
            let items = alike[0].items;
            let selection = self.selection(caller, items, params.clone())?;
            let condition = |of: &Declared| self.conditions(selection.tenant, items, Params::written(of.filter));
            let conditions = alike.iter().map(|of| condition(of).map(filters::all)).collect::<Result<Vec<_>>>()?;
            let measures = conditions.iter().map(|condition| Measure::Count.only(condition.clone())).collect();
            let counted = self.total(selection.clone(), measures)?.measured;

            for ((declared, condition), count) in alike.iter().zip(conditions).zip(counted) {
                let mut concern = declared.concern(count.sum() as u64, &params);
                let limit = SHOWN.min(concern.count as usize);
                let list = List { selection: selection.clone().with(condition), after: None, limit };
                for (position, summary) in if limit > 0 { self.telemetry.list(&list)? } else { Vec::new() } {
                    match items {
                        Items::RUNS => concern.runs.extend(read::row(&summary)),
                        _ => concern.actions.push(read::action_row(&position, &summary)),
                    }
                }
                concerns.push(concern);
            }
        }
        let mut alerts = self.alerts(caller, [("state", "firing")].into())?["alerts"].take();
        let rank = |alert: &Value| GRAVEST.iter().position(|rule| alert["rule"] == *rule).unwrap_or(GRAVEST.len());
        alerts.as_array_mut().into_iter().for_each(|alerts| alerts.sort_by_key(rank));
        Ok(Attention { concerns, alerts })
    }
}

impl Declared {
    fn concern(&self, count: u64, asked: &Params) -> Concern {
        let mut params = asked.clone();
        for (name, value) in Params::written(self.filter).0 {
            let is_taken = asked.0.iter().any(|(theirs, _)| *theirs == name);
            params.0.push((if is_taken { format!("{}{name}", filters::ALSO) } else { name }, value));
        }
        let list = params.path(if self.items == Items::RUNS { "runs" } else { "actions" });
        Concern { name: self.name, title: self.title, count, list, actions: Vec::new(), runs: Vec::new() }
    }
}
