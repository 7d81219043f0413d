//! Which tools and agents follow which.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use runfacts_model::limits::PAGE;
use runfacts_model::query::Items;
use runfacts_model::units::Time;
use runfacts_model::vocabulary::Status;
use runfacts_model::{Text, TraceId};
use serde::Serialize;

use super::Walked;
use crate::read::Params;
use crate::{Caller, Result, Service};

/// For reading runs, unless `limit` says how many.
const TIME: Duration = Duration::from_millis(180);

const EDGES: usize = 300;
const RUNS_NAMED: usize = 25;

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "ToolMap")]
pub struct Map {
    /// The newest runs, which it is drawn from.
    pub runs: usize,
    /// When the oldest of them started.
    pub since: Option<Time>,
    /// All the runs that pass the filters.
    pub matching_runs: u64,
    /// Those that `edges` name, in the order in which runs usually reach them.
    pub nodes: Vec<Node>,
    /// Those in the most runs first.
    pub edges: Vec<Edge>,
    pub edges_left_out: usize,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "MapNode")]
pub struct Node {
    /// The kind, a colon and the name.
    pub id: String,
    /// `start`, `agent`, `tool`, or `end`, whose name is the run's status.
    pub kind: &'static str,
    pub name: Text,
    pub count: u64,
    pub runs: u64,
    /// Executions of the tool that failed.
    pub errors: u64,
    /// The mean number of steps before a run first reaches it.
    pub depth: f64,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
#[schemars(rename = "MapEdge")]
pub struct Edge {
    pub from: String,
    pub to: String,
    /// How often the one followed the other, and in how many runs.
    pub count: u64,
    pub runs: u64,
    /// Those of the runs that failed, timed out, or ended with an unknown effect.
    pub failed_runs: u64,
    /// The newest 25 of the runs, and the path of the API that lists them.
    pub run_ids: Vec<TraceId>,
    pub list: String,
}

/// A kind and a name.
type Place<'w> = (&'static str, &'w str);

#[derive(Default)]
struct Tally {
    count: u64,
    errors: u64,
    steps_before: usize,
    runs: Vec<TraceId>,
}

impl Tally {
    /// Gives whether it is the first time in this run.
    fn add(&mut self, run: TraceId) -> bool {
        self.count += 1;
        let is_first = self.runs.last() != Some(&run);
        self.runs.extend(is_first.then_some(run));
        is_first
    }
}

impl Service {
    /// Takes `limit` and the filters of runs.
    pub fn map(&self, caller: &Caller, mut params: Params) -> Result<Map> {
        let limit = params.take_limit()?;
        let selection = self.selection(caller, Items::RUNS, params)?;
        let walked = self.walk(selection.clone(), limit.unwrap_or(PAGE), limit.is_none().then_some(TIME))?;
        Ok(draw(&walked, self.total(selection, Vec::new())?.items))
    }
}

fn draw(walked: &[Walked], matching_runs: u64) -> Map {
    let mut nodes: BTreeMap<Place<'_>, Tally> = BTreeMap::new();
    let mut edges: BTreeMap<[Place<'_>; 2], Tally> = BTreeMap::new();
    for Walked { summary, visits } in walked {
        let status = summary.run.as_ref().map(|run| run.status).unwrap_or_default();
        let has_failed = matches!(status, Status::Failed | Status::TimedOut | Status::UnknownAfterSideEffect);
        let between = visits.iter().map(|visit| ((visit.kind.as_str(), visit.name.as_str()), visit.failed));
        let places =
            [(("start", "start"), false)].into_iter().chain(between).chain([(("end", status.as_str()), false)]);
        let mut before = None;
        for (at, (place, failed)) in places.enumerate() {
            let node = nodes.entry(place).or_default();
            node.errors += u64::from(failed);
            node.steps_before += if node.add(summary.id) { at } else { 0 };
            if let Some(from) = before.replace(place) {
                let edge = edges.entry([from, place]).or_default();
                edge.errors += u64::from(edge.add(summary.id) && has_failed);
            }
        }
    }

    let mut edges = Vec::from_iter(edges);
    edges.sort_by_key(|(_, tally)| Reverse(tally.runs.len()));
    let edges_left_out = edges.split_off(edges.len().min(EDGES)).len();
    nodes.retain(|place, _| edges.iter().any(|(ends, _)| ends.contains(place)));
    let mut nodes: Vec<Node> = nodes.into_iter().map(node).collect();
    nodes.sort_by(|a, b| (a.kind == "end").cmp(&(b.kind == "end")).then(a.depth.total_cmp(&b.depth)));
    Map {
        runs: walked.len(),
        since: walked.last().and_then(|oldest| Some(oldest.summary.run.as_ref()?.start)),
        matching_runs: matching_runs.max(walked.len() as u64),
        nodes,
        edges: edges.into_iter().map(edge).collect(),
        edges_left_out,
    }
}

fn id((kind, name): Place<'_>) -> String {
    format!("{kind}:{name}")
}

fn node((place, tally): (Place<'_>, Tally)) -> Node {
    Node {
        id: id(place),
        kind: place.0,
        name: place.1.into(),
        count: tally.count,
        runs: tally.runs.len() as u64,
        errors: tally.errors,
        depth: tally.steps_before as f64 / tally.runs.len() as f64,
    }
}

fn edge(([from, to], mut tally): ([Place<'_>; 2], Tally)) -> Edge {
    let runs = tally.runs.len() as u64;
    tally.runs.truncate(RUNS_NAMED);
    let ids = Vec::from_iter(tally.runs.iter().map(TraceId::to_string)).join(",");
    Edge {
        from: id(from),
        to: id(to),
        count: tally.count,
        runs,
        failed_runs: tally.errors,
        run_ids: tally.runs,
        list: Params::from([("run_id", ids.as_str())]).path("runs"),
    }
}
