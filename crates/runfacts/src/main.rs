//! The `runfacts` binary: flags in, an operation or an API call out.
//!
//! | Module | Job |
//! |---|---|
//! | `flags`, `help` | What is typed |
//! | `commands` | What each command does with it |
//! | `client` | Asking a server |
//! | `host`, `memory` | Being one |
//! | `show`, `exit` | What comes back |

mod client;
mod commands;
mod exit;
mod flags;
mod help;
mod host;
mod memory;
mod show;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

/// Observability for AI agents: what they did, without what they said.
#[derive(Parser)]
#[command(name = "runfacts", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let matches = help::grouped(Cli::command()).get_matches();
    match Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command.run() {
        Ok(code) => code,
        // The reader of a pipe, such as `head`, has what it wanted.
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            exit::Exit::of(&error).into()
        }
    }
}
