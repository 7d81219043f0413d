//! Requests that a run, a task or an agent stop. The server only records and answers: stopping is the agent's act.

use runfacts_model::limits::PAGE;
use runfacts_model::query::{Condition, Items, Selection};
use runfacts_model::run::Run;
use runfacts_model::time::MICROSECOND;
use runfacts_model::units::{Millis, Time};
use runfacts_model::vocabulary::Status;
use runfacts_model::{Class, EventName, Tenant, Text, TraceId};
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::alert::Alert;
use super::scope::status_in;
use super::silence::Asked;
use crate::access::Permission;
use crate::audit::Act;
use crate::documents::{At, Document};
use crate::judge::check_code;
use crate::{Caller, Error, Result, Service};

/// The requests that a list shows.
const LISTED: usize = 50;

#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewStop {
    pub run: Option<String>,
    pub task: Option<String>,
    pub agent: Option<String>,
    /// Stands for the agent of its cohort.
    pub alert: Option<u64>,
    #[serde(rename = "for")]
    pub length: Option<String>,
    pub reason_code: Option<String>,
    pub by: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Run(TraceId),
    Task(Text),
    Agent(Text),
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Stop {
    pub id: u64,
    pub target: Target,
    pub alert: Option<u64>,
    pub until: At,
    pub reason_code: Option<String>,
    pub requested: Asked,
    pub lifted: Option<Asked>,
    /// When an agent first asked, and was told.
    pub first_seen: Option<At>,
    /// Those that were under way when it was made.
    pub runs: Vec<TraceId>,
}

/// A request, and what has come of it.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct StopEffect {
    #[serde(flatten)]
    pub stop: Stop,
    pub in_force: bool,
    pub cancelled: u64,
    /// They ended in some other way, and may never have seen the request.
    pub ended_otherwise: u64,
    pub not_ended: u64,
    /// Runs of the task or the agent that began while it stood.
    pub started_since: u64,
    /// From the request to the end of the last of its runs, once all have ended. `None` if nothing shows that it was
    /// heard: no agent was told, and no run was cancelled.
    pub took_effect_ms: Option<Millis>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Stops {
    pub stops: Vec<StopEffect>,
}

/// All that an agent learns.
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct StopAnswer {
    pub stop: bool,
    pub reason_code: Option<String>,
}

impl Document for Stop {
    const KIND: Kind = Kind::Stop;

    fn id(&self) -> u64 {
        self.id
    }
}

impl Target {
    fn runs(&self, tenant: Tenant) -> Selection {
        let is = |id: TraceId| Condition::Id("id", vec![id]);
        Selection::all(tenant, Items::RUNS).with(match self {
            Self::Run(id) => is(*id),
            // A run with no task id is its own task.
            Self::Task(task) => {
                Condition::Any(vec![Condition::Text("run.task_id", vec![task.clone()]), is(TraceId::from_name(task))])
            }
            Self::Agent(agent) => Condition::Text("run.agent", vec![agent.clone()]),
        })
    }

    fn covers(&self, id: TraceId, run: &Run) -> bool {
        match self {
            Self::Run(own) => *own == id,
            Self::Task(task) => run.task_id.as_ref() == Some(task) || TraceId::from_name(task) == id,
            Self::Agent(agent) => run.agent.as_ref() == Some(agent),
        }
    }
}

fn may_be_working(run: &Run) -> bool {
    matches!(run.status, Status::Running | Status::NoEndSeen)
}

impl Service {
    pub fn request_stop(&self, caller: &Caller, new: NewStop) -> Result<StopEffect> {
        let tenant = caller.may(Permission::Respond)?;
        check_code("reason_code", new.reason_code.as_deref())?;
        let until = self.time_after(new.length.as_deref())?;
        // So that a run which began a moment ago is found.
        self.catch_up_on(tenant)?;
        let target = self.stop_target(tenant, caller, &new)?;
        let runs = match &target {
            Target::Run(id) => vec![*id],
            wider => {
                let under_way = self.newest(wider.runs(tenant).with(status_in(&[Status::Running])), PAGE)?;
                under_way.iter().map(|summary| summary.id).collect()
            }
        };
        let stop = Stop {
            id: self.new_id::<Stop>(tenant)?,
            target,
            alert: new.alert,
            until,
            reason_code: new.reason_code,
            requested: self.asked(tenant, caller, new.by.as_deref()),
            lifted: None,
            first_seen: None,
            runs,
        };
        let details = json!({"stop": stop.id, "target": stop.target, "until": until, "reason_code": stop.reason_code});
        self.audit(caller, Act::StopRequested, details)?;
        self.save(tenant, &stop, true)?;
        // Each run's own record shows that it was asked.
        let event = |id: &TraceId| {
            json!({
                "event_name": EventName::StopRequested, "origin": "human", "time": Time(stop.requested.at.0),
                "trace_id": id, "reason_code": stop.reason_code, "by": new.by,
                "source": if stop.alert.is_some() { "alert" } else { "api" },
            })
        };
        if !stop.runs.is_empty() {
            self.enter_events(tenant, caller, &stop.runs.iter().map(event).collect())?;
        }
        self.stop_effect(tenant, stop)
    }

    fn stop_target(&self, tenant: Tenant, caller: &Caller, new: &NewStop) -> Result<Target> {
        let invalid = |problem: &str| Error::Invalid(problem.into());
        let target = match (&new.run, &new.task, &new.agent, new.alert) {
            (Some(run), None, None, None) => {
                let found = self.run(caller, run, |run| may_be_working(&run.row.run).then_some(run.row.id))?;
                let ended = "this run has ended or paused. To keep it from being taken up again, stop its task";
                return found.map(Target::Run).ok_or(invalid(ended));
            }
            (None, Some(task), None, None) => Target::Task(self.as_stored(tenant, Class::Id, task)),
            (None, None, Some(agent), None) => Target::Agent(self.as_stored(tenant, Class::Label, agent)),
            (None, None, None, Some(alert)) => {
                let agent = self.find::<Alert>(tenant, &alert.to_string())?.cohort.remove("agent");
                Target::Agent(agent.ok_or(invalid("this alert's cohort has no agent; name a run, a task or an agent"))?)
            }
            _ => return Err(invalid("give one of `run`, `task`, `agent` and `alert`")),
        };
        // A misspelt name must not look like a stop.
        match self.newest(target.runs(tenant), 1)?.is_empty() {
            true => Err(Error::NotFound("no run has this task or agent".into())),
            false => Ok(target),
        }
    }

    pub fn lift_stop(&self, caller: &Caller, id: &str) -> Result<StopEffect> {
        let tenant = caller.may(Permission::Respond)?;
        self.audit(caller, Act::StopLifted, json!({"stop": self.find::<Stop>(tenant, id)?.id}))?;
        let stop =
            self.change_stop(tenant, id, |stop| _ = stop.lifted.get_or_insert(self.asked(tenant, caller, None)))?;
        self.stop_effect(tenant, stop)
    }

    pub fn stop(&self, caller: &Caller, id: &str) -> Result<StopEffect> {
        let tenant = caller.may(Permission::Read)?;
        self.stop_effect(tenant, self.find(tenant, id)?)
    }

    /// Newest first.
    pub fn stops(&self, caller: &Caller) -> Result<Stops> {
        let tenant = caller.may(Permission::Read)?;
        let stops = self.load(tenant, Which::Newest(LISTED))?.into_iter().map(|stop| self.stop_effect(tenant, stop));
        Ok(Stops { stops: stops.collect::<Result<_>>()? })
    }

    /// What an SDK asks, with the key that it sends with. A run that is not known is not asked to stop.
    pub fn should_stop(&self, caller: &Caller, run: &str) -> Result<StopAnswer> {
        let tenant = caller.may(Permission::Send).or_else(|_| caller.may(Permission::Read))?;
        let mut stops: Vec<Stop> = self.load(tenant, Which::Open)?;
        for lapsed in stops.extract_if(.., |stop| !self.is_in_force(stop)) {
            self.change_stop(tenant, &lapsed.id.to_string(), |_| ())?;
        }
        if stops.is_empty() {
            return Ok(StopAnswer::default());
        }
        let covering = self.run(&Caller::reader(tenant), run, |run| {
            stops.into_iter().find(|stop| stop.target.covers(run.row.id, &run.row.run))
        });
        let stop = match covering {
            Ok(Some(stop)) => stop,
            Ok(None) | Err(Error::NotFound(_)) => return Ok(StopAnswer::default()),
            Err(error) => return Err(error),
        };
        if stop.first_seen.is_none() && caller.may(Permission::Send).is_ok() {
            self.change_stop(tenant, &stop.id.to_string(), |stop| _ = stop.first_seen.get_or_insert(At(self.now())))?;
        }
        Ok(StopAnswer { stop: true, reason_code: stop.reason_code })
    }

    fn change_stop(&self, tenant: Tenant, id: &str, change: impl Fn(&mut Stop)) -> Result<Stop> {
        self.change_document(tenant, id, |stop| {
            change(stop);
            self.is_in_force(stop)
        })
    }

    fn is_in_force(&self, stop: &Stop) -> bool {
        stop.lifted.is_none() && stop.until.0 > self.now()
    }

    fn stop_effect(&self, tenant: Tenant, stop: Stop) -> Result<StopEffect> {
        let (at, own) = (stop.requested.at.0, Condition::Id("id", stop.runs.clone()));
        let summaries = self.newest(Selection::all(tenant, Items::RUNS).with(own.clone()), PAGE)?;
        let runs = summaries.iter().filter_map(|summary| summary.run.as_deref());
        let ended: Vec<&Run> = runs.filter(|run| !may_be_working(run)).collect();
        let cancelled = ended.iter().filter(|run| run.status == Status::Cancelled).count();
        let last_end = ended.iter().map(|run| run.start.0 + run.duration_ms.0 * MICROSECOND).max();
        let time = at..stop.lifted.as_ref().map_or(stop.until, |lifted| lifted.at.min(stop.until)).0;
        let later = Selection { time, ..stop.target.runs(tenant) }.with(own.negated());
        Ok(StopEffect {
            in_force: self.is_in_force(&stop),
            cancelled: cancelled as u64,
            ended_otherwise: (ended.len() - cancelled) as u64,
            not_ended: (stop.runs.len() - ended.len()) as u64,
            started_since: self.total(later, Vec::new())?.items,
            took_effect_ms: last_end
                .filter(|_| ended.len() == stop.runs.len() && (cancelled > 0 || stop.first_seen.is_some()))
                .map(|end| Millis::from_nanos((end - at).max(0))),
            stop,
        })
    }
}
