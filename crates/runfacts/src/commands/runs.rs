//! `runfacts runs`, `run` and `stats`.

use anyhow::Result;
use serde_json::Value;

use crate::client::{Client, segment};
use crate::flags::{Ask, Listing, Paging, RunFilters, not_blank, nothing_matches};
use crate::show::{self, Answer};

const RUNS: Listing = Listing { path: "/runs", field: "runs", rows: show::lists::RUNS, none_yet: no_runs_yet };

pub fn no_runs_yet(client: &Client) -> String {
    let url = client.url("");
    format!(
        "No runs yet. Point an agent's OpenTelemetry exporter here:\n    export OTEL_EXPORTER_OTLP_ENDPOINT={url}\n\
         or load a file with `runfacts import FILE`. If one is sending already, `runfacts health` says what arrived."
    )
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    ask: Ask,
    #[command(flatten)]
    filters: RunFilters,
    #[command(flatten)]
    paging: Paging,
}

impl List {
    pub fn run(self) -> Result<()> {
        self.ask.list(&RUNS, &self.filters.query(), self.paging)
    }
}

#[derive(clap::Args)]
pub struct One {
    /// Its trace id, or the application's own run_id
    #[arg(value_parser = not_blank)]
    id: String,
    /// Show every span, event and document, with nothing folded
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    ask: Ask,
}

impl One {
    pub fn run(self) -> Result<()> {
        self.ask.get(&format!("/runs/{}", segment(&self.id)), |page, run| show::run::page(page, run, self.all))
    }
}

#[derive(clap::Args)]
pub struct Stats {
    /// What to total
    #[arg(value_enum, default_value = "runs")]
    of: Subject,
    /// One row for each value of these, such as agent_version or agent,status. An unknown name lists the others
    #[arg(long, visible_alias = "by", value_name = "NAMES", value_parser = not_blank)]
    group_by: Vec<String>,
    #[command(flatten)]
    ask: Ask,
    #[command(flatten)]
    filters: RunFilters,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    Runs,
    Models,
    Tools,
}

impl Stats {
    pub fn run(self) -> Result<()> {
        let (path, items, show): (_, _, fn(&mut show::Page, &[Value])) = match self.of {
            Subject::Runs => ("/stats", "runs", show::stats::runs),
            Subject::Models => ("/stats/models", "model calls", show::stats::models),
            Subject::Tools => ("/stats/tools", "tool calls", show::stats::tools),
        };
        let (client, mut query) = (self.ask.client(), self.filters.query());
        let is_narrowed = !query.is_empty();
        query.extend(self.group_by.iter().map(|names| ("group_by".into(), names.replace('-', "_"))));
        let answer: Value = client.get(path, &query)?;
        if self.ask.json || answer.items("groups").iter().any(|group| group["runs"] != 0) {
            return self.ask.print(&answer, |page, answer| show(page, answer.items("groups")));
        }
        match self.of {
            _ if is_narrowed => eprintln!("{}", nothing_matches(items)),
            Subject::Runs => eprintln!("{}", no_runs_yet(&client)),
            _ => eprintln!("No {items} yet. `runfacts runs` lists what has arrived."),
        }
        Ok(())
    }
}
