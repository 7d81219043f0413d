//! The `runfacts` binary: flags in, an operation or an API call out.

mod client;
mod commands;
mod exit;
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
    let matches = commands::help::grouped(Cli::command()).get_matches();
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
