//! `runfacts ask`.

use anyhow::Result;
use serde_json::Value;

use crate::client::segment;
use crate::exit::Exit;
use crate::flags::{Ask, RunFilters, not_blank, nothing_matches};
use crate::show::{self, Answer};

#[derive(clap::Args)]
pub struct Args {
    /// Its name. Without one, the questions are listed
    #[arg(value_parser = not_blank)]
    question: Option<String>,
    /// One row for each value of these instead of the question's own, such as agent,account_tier, or none
    #[arg(long, visible_alias = "by", value_name = "NAMES", value_parser = not_blank, requires = "question")]
    group_by: Vec<String>,
    /// A time series, with one row for each period of this length, such as 1h or 1d
    #[arg(long, value_name = "PERIOD", value_parser = not_blank, requires = "question")]
    every: Option<String>,
    /// How many groups to show [default: 50]
    #[arg(long, short = 'n', requires = "question")]
    limit: Option<usize>,
    /// For each row, print the command that lists the runs or actions behind this figure
    #[arg(long, value_name = "FIGURE", value_parser = not_blank, requires = "question", conflicts_with = "json")]
    behind: Option<String>,
    #[command(flatten)]
    ask: Ask,
    #[command(flatten)]
    filters: RunFilters,
}

pub fn run(args: Args) -> Result<()> {
    let Some(question) = args.question else { return args.ask.get("/questions", show::questions::catalogue) };
    let mut query = args.filters.query();
    let is_narrowed = !query.is_empty();
    query.extend(args.group_by.iter().map(|names| ("group_by".into(), names.replace('-', "_"))));
    query.extend(args.every.map(|period| ("every".into(), period)));
    query.extend(args.limit.map(|limit| ("limit".into(), limit.to_string())));
    let answer: Value = args.ask.client().get(&format!("/questions/{}", segment(&question)), &query)?;

    let names: Vec<String> = answer.items("figures").iter().map(|figure| figure.text("name")).collect();
    let behind = args.behind.map(|figure| figure.to_lowercase().replace(['-', ' '], "_"));
    if behind.as_ref().is_some_and(|figure| !names.contains(figure)) {
        let names = names.join(", ");
        return Err(Exit::Usage.because(format!("--behind takes one of this question's figures: {names}")));
    }
    if !args.ask.json && answer.items("breakdowns").iter().all(|breakdown| breakdown.items("groups").is_empty()) {
        match is_narrowed {
            true => eprintln!("{}", nothing_matches("records")),
            false => eprintln!("Nothing that this question counts has arrived yet."),
        }
        return Ok(());
    }
    args.ask.print(&answer, |page, answer| match &behind {
        Some(figure) => show::questions::behind(page, answer, figure),
        None => show::questions::answer(page, answer),
    })
}
