//! `runfacts overview`, `search`, `drill` and `map`.

use anyhow::Result;
use runfacts_model::limits::PAGE;
use serde_json::Value;

use crate::client::segment;
use crate::exit::Exit;
use crate::flags::{Ask, RunFilters, not_blank, nothing_matches};
use crate::show::{self, Answer};

#[derive(clap::Args)]
pub struct Overview {
    /// The length of each period of the trend, such as 5m, 1h or 1d
    #[arg(long, value_name = "PERIOD", value_parser = not_blank)]
    every: Option<String>,
    #[command(flatten)]
    ask: Ask,
    #[command(flatten)]
    filters: RunFilters,
}

impl Overview {
    pub fn run(self) -> Result<()> {
        let (client, mut query) = (self.ask.client(), self.filters.query());
        let is_narrowed = !query.is_empty();
        query.extend(self.every.map(|every| ("every".into(), every)));
        let answer: Value = client.get("/overview", &query)?;
        if !self.ask.json && !is_narrowed && answer["trend"]["first"].is_null() && answer.items("alerts").is_empty() {
            eprintln!("{}", super::runs::no_runs_yet(&client));
            return Ok(());
        }
        self.ask.print(&answer, show::overview::page)
    }
}

#[derive(clap::Args)]
pub struct Search {
    /// The id of a run, task, conversation, action, transaction or person, or an idempotency key
    #[arg(value_parser = not_blank)]
    id: String,
    #[command(flatten)]
    ask: Ask,
}

impl Search {
    pub fn run(self) -> Result<()> {
        let answer: Value = self.ask.client().get("/search", &[("q".into(), self.id)])?;
        self.ask.print(&answer, show::search::page)?;
        match answer.items("matches").is_empty() {
            true => Err(Exit::NotFound
                .because("nothing has this id. Give it whole and in the same letter case, or a run's first 8 digits")),
            false => Ok(()),
        }
    }
}

#[derive(clap::Args)]
pub struct Drill {
    /// The task's id, or that of any of its runs
    #[arg(value_parser = not_blank)]
    task: String,
    #[command(flatten)]
    ask: Ask,
}

impl Drill {
    pub fn run(self) -> Result<()> {
        self.ask.get(&format!("/tasks/{}/drill", segment(&self.task)), show::drill::page)
    }
}

#[derive(clap::Args)]
pub struct Map {
    /// How many of the newest runs to read. By default, as many as can be read at once, up to 1,000
    #[arg(long, short = 'n', value_parser = clap::value_parser!(u64).range(1..=PAGE as u64))]
    limit: Option<u64>,
    #[command(flatten)]
    ask: Ask,
    #[command(flatten)]
    filters: RunFilters,
}

impl Map {
    pub fn run(self) -> Result<()> {
        let mut query = self.filters.query();
        query.extend(self.limit.map(|limit| ("limit".into(), limit.to_string())));
        let answer: Value = self.ask.client().get("/map", &query)?;
        if !self.ask.json && answer["runs"] == 0 {
            eprintln!("{}", nothing_matches("runs"));
            return Ok(());
        }
        self.ask.print(&answer, show::map::page)
    }
}
