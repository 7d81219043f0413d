//! Where to look.

use std::time::Duration;

use super::incidents::Incident;
use super::world::{INDEX, REFUND_AGENT};

/// Where commands look unless they are told otherwise.
const DEFAULT_URL: &str = "http://127.0.0.1:4318";

pub fn describe(url: &str, tasks: u32, took: Duration, incidents: &[Incident]) -> String {
    let (release, index, seconds) = (REFUND_AGENT.after, INDEX.after, took.as_secs_f64());
    let before = REFUND_AGENT.before;
    let export = if url == DEFAULT_URL { String::new() } else { format!("  export RUNFACTS_URL={url}\n") };
    let mut text = format!(
        "
A week of a shop's agents is ready: {tasks} made-up tasks, loaded in {seconds:.1} s. More keep coming.
Start here:
  {url}/

A worse release: since {release}, the refund agent's order look-ups time out
  {url}/compare?baseline.agent_version={before}&candidate.agent_version={release}&agent=refund-agent
A retrieval regression: since index {index}, the help agent often finds nothing to go on
  {url}/questions/success?group_by=index_version&agent=help-agent
"
    );
    for Incident { title, what_happened, run, action } in incidents {
        text += &format!("{title}: {what_happened}\n  {url}/runs/{run}\n");
        text.extend(action.iter().map(|action| format!("  {url}/actions/{action}\n")));
    }
    if let Some(Incident { run, action: Some(action), .. }) = incidents.first() {
        text += &format!(
            "
The same from another terminal, with the first of these on one screen and as signed evidence:
{export}  runfacts overview
  runfacts compare agent_version={before} agent_version={release} --agent refund-agent
  runfacts drill {run}
  runfacts evidence export --action {action}
"
        );
    }
    text + "
Every prompt, argument, result and address held the word CANARY. None of it is stored.
Ctrl-C stops the demo and removes its data.
"
}
