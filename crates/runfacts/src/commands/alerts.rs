//! `runfacts alerts`, `silence` and `stop`.

use anyhow::Result;
use runfacts_service::alerts::{NewSilence, NewStop};
use serde_json::json;

use crate::flags::{Ask, condition, not_blank};
use crate::show::alerts as show;

#[derive(clap::Args)]
pub struct Alerts {
    /// Show one alert, with its hypothesis
    #[arg(conflicts_with_all = ["all", "rule", "rules"])]
    id: Option<u64>,
    /// List resolved alerts too
    #[arg(long)]
    all: bool,
    /// List only this rule's
    #[arg(long, value_parser = not_blank)]
    rule: Option<String>,
    /// Show the rules, which of them led to useful action, and how delivery is going
    #[arg(long, conflicts_with_all = ["all", "rule"])]
    rules: bool,
    #[command(flatten)]
    ask: Ask,
}

impl Alerts {
    pub fn run(self) -> Result<()> {
        if let Some(id) = self.id {
            return self.ask.get(&format!("/alerts/{id}"), show::alert);
        }
        if self.rules {
            return self.ask.get("/alerts/rules", show::rules);
        }
        let states = self.all.then(|| ("state".into(), "pending,firing,resolved".into()));
        let query = Vec::from_iter(states.into_iter().chain(self.rule.map(|rule| ("rule".into(), rule))));
        self.ask.print(&self.ask.client().get("/alerts", &query)?, show::alerts)
    }
}

/// What a person says of their request.
#[derive(clap::Args)]
struct Why {
    /// An UPPER_SNAKE code, such as BAD_RELEASE
    #[arg(long, value_name = "CODE", requires = "what")]
    reason_code: Option<String>,
    /// Who asks. It is kept as a pseudonym
    #[arg(long, value_name = "PERSON", requires = "what")]
    by: Option<String>,
    /// How long it stands, up to 30d [default: 1h]
    #[arg(long = "for", value_name = "TIME", requires = "what")]
    length: Option<String>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").multiple(true))]
pub struct Silence {
    /// This alert's rule, in its cohort
    #[arg(long, value_name = "ID", group = "what", conflicts_with_all = ["rule", "cohort"])]
    alert: Option<u64>,
    /// This rule's alerts
    #[arg(long, group = "what", value_parser = not_blank)]
    rule: Option<String>,
    /// Alerts of this cohort, such as agent=support
    #[arg(long, value_name = "NAME=VALUE", group = "what", value_parser = condition)]
    cohort: Vec<(String, String)>,
    /// End this silence now
    #[arg(long, value_name = "ID", conflicts_with = "what")]
    lift: Option<u64>,
    #[command(flatten)]
    why: Why,
    #[command(flatten)]
    ask: Ask,
}

impl Silence {
    pub fn run(self) -> Result<()> {
        let Self { alert, rule, cohort, lift, why: Why { reason_code, by, length }, ask } = self;
        let silence = match lift {
            Some(id) => ask.client().post(&format!("/silences/{id}/lift"), &json!({}))?,
            None if alert.is_none() && rule.is_none() && cohort.is_empty() => {
                return ask.get("/silences", show::silences);
            }
            None => {
                let cohort = cohort.into_iter().map(|(name, value)| (name, value.into())).collect();
                ask.client().post("/silences", &NewSilence { alert, rule, cohort, length, reason_code, by })?
            }
        };
        ask.print(&silence, show::silence)
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what"))]
pub struct Stop {
    /// This run
    #[arg(long, value_name = "ID", group = "what", value_parser = not_blank)]
    run: Option<String>,
    /// Every run of this task
    #[arg(long, value_name = "ID", group = "what", value_parser = not_blank)]
    task: Option<String>,
    /// Every run of this agent
    #[arg(long, value_name = "NAME", group = "what", value_parser = not_blank)]
    agent: Option<String>,
    /// Every run of this alert's agent
    #[arg(long, value_name = "ID", group = "what")]
    alert: Option<u64>,
    /// Withdraw this request
    #[arg(long, value_name = "ID", conflicts_with = "what")]
    lift: Option<u64>,
    #[command(flatten)]
    why: Why,
    #[command(flatten)]
    ask: Ask,
}

impl Stop {
    pub fn run(self) -> Result<()> {
        let Self { run, task, agent, alert, lift, why: Why { reason_code, by, length }, ask } = self;
        let names_nothing = alert.is_none() && [&run, &task, &agent].iter().all(|name| name.is_none());
        let stop = match lift {
            Some(id) => ask.client().post(&format!("/stops/{id}/lift"), &json!({}))?,
            None if names_nothing => return ask.get("/stops", show::stops),
            None => ask.client().post("/stops", &NewStop { run, task, agent, alert, length, reason_code, by })?,
        };
        ask.print(&stop, show::stop)
    }
}
