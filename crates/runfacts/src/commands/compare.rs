//! `runfacts compare` and `releases`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;

use crate::exit::Exit;
use crate::flags::{Ask, Filters, Query, RunFilters, condition, not_blank, nothing_matches};
use crate::show::{self, Answer};

/// Apart from a regression's 1, so that a pipeline can wait for more traffic and ask again.
const TOO_FEW_RUNS: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Filters such as agent_version=2.3.0 or from=14d,to=7d. Or the id of one run
    #[arg(value_parser = side)]
    baseline: Side,
    /// The same, for what is compared with it
    #[arg(value_parser = side)]
    candidate: Side,
    /// Hold the mix of these equal, such as task_type,account_tier, or none [default: task_type]
    #[arg(long, value_name = "NAMES", value_parser = not_blank)]
    adjust_for: Vec<String>,
    /// With which all the intervals hold together [default: 95%]
    #[arg(long, value_name = "SHARE", value_parser = not_blank)]
    confidence: Option<String>,
    #[command(flatten)]
    ask: Ask,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    filters: RunFilters,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Release gate")]
struct Gate {
    /// Exit with 1 on a regression, and with 3 if there are too few runs to tell
    #[arg(long)]
    fail_on_regression: bool,
    /// Judge by these measures alone, such as task_success,duration_p99_ms. An unknown name lists the others
    #[arg(long = "gate", value_name = "MEASURES", value_parser = not_blank)]
    measures: Vec<String>,
    /// A change of less than this share of the baseline is no regression [default: 10%]
    #[arg(long, value_name = "SHARE", value_parser = not_blank)]
    tolerance: Option<String>,
    /// To pass, each rate must be known to within so many points [default: 10%]
    #[arg(long, value_name = "SHARE", value_parser = not_blank)]
    margin: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
enum Side {
    Run(String),
    Cohort(Query),
}

/// A part with no `=` is one more value of the filter before it.
fn side(text: &str) -> Result<Side, &'static str> {
    if !text.contains('=') {
        return not_blank(text).map(Side::Run);
    }
    let mut filters = Query::new();
    for part in text.split([',', '&']).map(str::trim).filter(|part| !part.is_empty()) {
        let filter = match filters.last() {
            Some((name, _)) if !part.contains('=') => (name.clone(), part.to_owned()),
            _ => condition(part)?,
        };
        if filter.1.contains(' ') && filter.1.contains('=') {
            return Err("put a comma between filters, as in agent_version=2,environment=production");
        }
        filters.push(filter);
    }
    Ok(Side::Cohort(filters))
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let Self { baseline, candidate, adjust_for, confidence, ask, gate, filters } = self;
        let names = |lists: Vec<String>| (!lists.is_empty()).then(|| lists.join(",").replace('-', "_"));
        let settings = [
            ("adjust_for", names(adjust_for)),
            ("gate", names(gate.measures)),
            ("confidence", confidence),
            ("tolerance", gate.tolerance),
            ("margin", gate.margin),
        ];
        let mut query = filters.query();
        query.extend(settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        match (baseline, candidate) {
            (Side::Cohort(baseline), Side::Cohort(candidate)) => {
                for (side, filters) in [("baseline", baseline), ("candidate", candidate)] {
                    query.extend(filters.into_iter().map(|(name, value)| (format!("{side}.{name}"), value)));
                }
            }
            (Side::Run(baseline), Side::Run(candidate)) if query.is_empty() && !gate.fail_on_regression => {
                let query = [("baseline".into(), baseline), ("candidate".into(), candidate)];
                ask.print(&ask.client().get("/compare/runs", &query)?, show::compare::runs)?;
                return Ok(ExitCode::SUCCESS);
            }
            _ => {
                let two = "give two cohorts, such as agent_version=1 agent_version=2, or two runs' ids with no filter or gate";
                return Err(Exit::Usage.because(two));
            }
        }
        let answer: Value = ask.client().get("/compare", &query)?;
        ask.print(&answer, show::compare::cohorts)?;
        Ok(match answer.text("verdict").as_str() {
            "too_few_runs" if gate.fail_on_regression => ExitCode::from(TOO_FEW_RUNS),
            verdict if gate.fail_on_regression && verdict != "no_regression" => ExitCode::FAILURE,
            _ => ExitCode::SUCCESS,
        })
    }
}

#[derive(clap::Args)]
pub struct Releases {
    #[command(flatten)]
    ask: Ask,
    /// The agent's or workflow's name
    #[arg(long, value_parser = not_blank)]
    agent: Vec<String>,
    /// The service's name
    #[arg(long, value_parser = not_blank)]
    service: Vec<String>,
    /// The deployment environment
    #[arg(long, value_parser = not_blank)]
    environment: Vec<String>,
    #[command(flatten)]
    filters: Filters,
}

impl Releases {
    pub fn run(self) -> Result<()> {
        let query =
            self.filters.query([("agent", self.agent), ("service", self.service), ("environment", self.environment)]);
        let answer: Value = self.ask.client().get("/releases", &query)?;
        if self.ask.json || !answer.items("releases").is_empty() {
            return self.ask.print(&answer, show::compare::releases);
        }
        match query.is_empty() {
            true => eprintln!("No releases yet. Give runs a version, such as agent_version, or send `agent.release`."),
            false => eprintln!("{}", nothing_matches("releases")),
        }
        Ok(())
    }
}
