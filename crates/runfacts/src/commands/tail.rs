//! `runfacts tail`.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use runfacts_model::limits::PAGE;
use serde_json::Value;

use crate::client::Client;
use crate::exit::Exit;
use crate::flags::{Ask, Query, RunFilters};
use crate::show::{self, Answer};

const PAUSE: Duration = Duration::from_millis(500);

/// Runs whose last line is remembered. Past it, one may be printed again unchanged.
const REMEMBERED: usize = 100_000;

#[derive(clap::Args)]
pub struct Args {
    /// Exit after so many lines
    #[arg(long, value_name = "LINES", value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    #[command(flatten)]
    ask: Ask,
    #[command(flatten)]
    filters: RunFilters,
}

pub fn run(args: Args) -> Result<()> {
    let (client, mut query) = (args.ask.client(), args.filters.query());
    query.push(("limit".into(), PAGE.to_string()));
    let mut answer: Value = client.get("/changes", &query)?;
    eprintln!("Following new and changed runs at {}. Ctrl-C stops.", client.url(""));

    let (mut printed, hasher, mut lines) = (HashMap::new(), RandomState::new(), 0);
    loop {
        if !answer.is("more") {
            std::thread::sleep(PAUSE);
        }
        answer = next(&client, &[&query[..], &[("cursor".into(), answer.text("next"))]].concat())?;
        if printed.len() > REMEMBERED {
            printed.clear();
        }
        for run in answer.items("runs").iter().rev() {
            let json = run.to_string();
            let hash = hasher.hash_one(&json);
            if printed.insert(run.text("id"), hash) == Some(hash) {
                continue;
            }
            writeln!(std::io::stdout(), "{}", if args.ask.json { json } else { show::tail::line(run) })?;
            lines += 1;
            if args.count == Some(lines) {
                return Ok(());
            }
        }
    }
}

/// The cursor outlives the server, so a restart loses nothing.
fn next(client: &Client, query: &Query) -> Result<Value> {
    let mut was_away = false;
    loop {
        match client.get("/changes", query) {
            Err(error) if Exit::of(&error) == Exit::Unreachable => {
                if !std::mem::replace(&mut was_away, true) {
                    eprintln!("The server is away: {}. Trying again until it is back.", error.root_cause());
                }
                std::thread::sleep(2 * PAUSE);
            }
            Ok(answer) if was_away => {
                eprintln!("The server is back.");
                return Ok(answer);
            }
            other => return other,
        }
    }
}
