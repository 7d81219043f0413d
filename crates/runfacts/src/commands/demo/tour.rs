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
In another terminal:
{export}  runfacts overview
  runfacts runs
  runfacts alerts

A worse release: since {release}, the refund agent's order look-ups time out
  runfacts releases
  runfacts compare agent_version={before} agent_version={release} --agent refund-agent
  runfacts stats --agent refund-agent --group-by agent_version
  runfacts stats tools --tool lookup_order --group-by tool_version
A retrieval regression: since index {index}, the help agent often finds nothing to go on
  runfacts stats --agent help-agent --group-by index_version
"
    );
    for Incident { title, what_happened, run, action } in incidents {
        text += &format!("{title}: {what_happened}\n  runfacts run {run}\n");
        text.extend(action.iter().map(|action| format!("  runfacts action {action}\n")));
    }
    if let Some(Incident { run, action: Some(action), .. }) = incidents.first() {
        text += &format!(
            "
The first of these on one screen, as signed evidence, and in the API:
  runfacts drill {run}
  runfacts evidence export --action {action}
  {url}/api/v1/runs/{run}
"
        );
    }
    text + "
Every prompt, argument, result and address held the word CANARY. None of it is stored.
Ctrl-C stops the demo and removes its data.
"
}
