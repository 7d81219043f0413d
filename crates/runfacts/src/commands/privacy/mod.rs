//! `runfacts privacy`: checks on the promise that no text is kept.

mod canaries;
mod requests;
mod test;

use std::process::ExitCode;

use anyhow::{Context, Result};
use runfacts_service::privacy::ScanQuestion;
use serde_json::Value;

use crate::flags::{Ask, not_blank};
use crate::show::{self, Answer};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send canaries through every field and intake route, and report where any was kept. Exits 1 on a leak
    Test(Ask),
    /// Search everything that is stored for a text. Exits 1 if it is there
    Scan {
        /// Found in any letter case. `-` reads it from standard input, which keeps it out of the shell's history
        #[arg(value_parser = not_blank, allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        ask: Ask,
    },
}

pub fn run(command: Command) -> Result<ExitCode> {
    let is_clean = match command {
        Command::Test(ask) => {
            let report = test::run(&ask.client())?;
            ask.print(&report, show::privacy::test)?;
            report.is("passed")
        }
        Command::Scan { mut text, ask } => {
            if text == "-" {
                text = std::io::read_to_string(std::io::stdin()).context("cannot read the text")?;
            }
            let question = ScanQuestion { text: text.trim_start_matches('\u{feff}').into() };
            let scan: Value = ask.client().post("/privacy/scan", &question)?;
            ask.print(&scan, show::privacy::scan)?;
            scan.items("found").is_empty()
        }
    };
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
