//! What people do through the API: someone on call stops a bad graph, and labels its runs.

use std::time::Duration;

use anyhow::Result;
use runfacts_sdk::{RunGuard, State, Telemetry};
use serde_json::{Value, json};

use super::incidents::Incident;
use super::moves::{self, MANAGER, SMALL, Ticket};
use super::world::World;
use crate::client::Client;

const AGENT: &str = "carrier-agent";
const SECONDS_STUCK: [u64; 3] = [20, 14, 9];

/// A request stops only what is under way, so this happens now, and leaves the clock live.
pub fn play(world: &mut World, telemetry: &Telemetry, server: &Client) -> Result<Incident> {
    let runs = SECONDS_STUCK.map(|seconds| stuck_run(world, Duration::from_secs(seconds)));
    super::deliver(telemetry)?;
    world.go_live();
    let stop: Value = server.post("/stops", &json!({"agent": AGENT, "reason_code": "BAD_RELEASE", "by": MANAGER}))?;
    for run in &runs {
        if server.get::<Value>(&format!("/runs/{}/stop", run.id()), &[])?["stop"] == true {
            run.cancel("STOP_REQUESTED");
        }
    }
    super::deliver(telemetry)?;
    server.post::<Value>(&format!("/stops/{}/lift", stop["id"]), &json!({}))?;
    let label = json!({"incident": "product_defect", "root_cause": "GRAPH_DEAD_END", "by": MANAGER});
    for run in &runs {
        server.post::<Value>(&format!("/runs/{}/labels", run.id()), &label)?;
    }
    let what_happened = "a new graph left the carrier agent stuck, so a person stopped its runs and labelled them";
    Ok(Incident { title: "A stop request", what_happened, run: runs[0].id(), action: None })
}

fn stuck_run(world: &mut World, age: Duration) -> RunGuard {
    world.go_back(age);
    let run = Ticket::new(world).admit(world, "carrier_inquiry").agent(AGENT).agent_version("0.3.0");
    let run = run.graph_version("2").start();
    moves::think(world, &run, SMALL);
    run.state(State::Runnable);
    run
}
