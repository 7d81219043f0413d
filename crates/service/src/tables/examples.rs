//! Queries to start from. A test runs each.

use serde::Serialize;

#[derive(Debug, Clone, Copy, Serialize, schemars::JsonSchema)]
pub struct Example {
    pub about: &'static str,
    pub sql: &'static str,
}

pub const EXAMPLES: &[Example] = &[
    Example {
        about: "Cost per success, by prompt version",
        sql: "select prompt_version, count(*) as runs,
       sum(cost_usd) / nullif(count(*) filter (where task_succeeded), 0) as cost_per_success_usd
from runs
group by prompt_version
order by runs desc",
    },
    Example {
        about: "p95 duration for each day of the last week",
        sql: "select date_trunc('day', start) as day, count(*) as runs,
       approx_percentile_cont(duration_ms, 0.95) as p95_ms
from runs
where start > now() - interval '7 days'
group by day
order by day",
    },
    Example {
        about: "The commonest findings",
        sql: "select finding, count(*) as runs
from (select unnest(findings) as finding from runs)
group by finding
order by runs desc",
    },
    Example {
        about: "Money whose fate is unknown",
        sql: "select action_id, run_id, tool, amount, currency, time
from actions
where effect = 'unknown'
order by amount desc nulls last
limit 50",
    },
    Example {
        about: "The slowest tool calls of failed runs",
        sql: "select s.trace_id, s.tool, s.duration_ms, s.error_type
from spans s join runs r on r.id = s.trace_id
where s.kind = 'tool' and s.counted and r.status = 'failed'
order by s.duration_ms desc
limit 20",
    },
    Example {
        about: "Which rules deny most",
        sql: "select rule, policy_version, reported_by, count(*) as denials
from events
where event_name = 'agent.action.decided' and decision = 'deny'
group by rule, policy_version, reported_by
order by denials desc",
    },
];
