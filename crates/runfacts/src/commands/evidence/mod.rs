//! `runfacts evidence`.

mod checks;
mod export;
pub mod files;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use runfacts_evidence::Checkpoint;
use runfacts_evidence::checkpoint::Consistency;
use runfacts_evidence::rotation::Keyring;
use serde_json::Value;

use crate::flags::Ask;
use crate::show::Answer;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the signed evidence of an action, a task or a period
    Export(export::Args),
    /// Check a bundle, without a server. Exits 0 or 1
    Verify(checks::Verify),
    /// Check the whole log, against an earlier checkpoint if you have one. Exits 0 or 1
    Audit(checks::Audit),
    /// Check that a request is the one in an action's packet. Only its hash is sent. Exits 0 or 1
    Match(checks::Match),
    /// Print the public key
    Key(Ask),
    /// Print the log's signed checkpoint, to keep for a later audit
    Checkpoint {
        /// An earlier checkpoint or bundle. Prints, as JSON, the proof that the log continues it
        #[arg(long, value_name = "FILE")]
        since: Option<PathBuf>,
        #[command(flatten)]
        ask: Ask,
    },
    /// Sign with a new key from now on, and print it. Earlier bundles still verify
    RotateKey(Ask),
}

pub fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Verify(args) => return args.run(),
        Command::Audit(args) => return args.run(),
        Command::Match(args) => return args.run(),
        Command::Export(args) => export::run(args)?,
        Command::Key(ask) => print(&ask, "key", ask.client().get("/evidence/key", &[])?)?,
        Command::RotateKey(ask) => print(&ask, "key", ask.client().post("/evidence/key/rotate", &())?)?,
        Command::Checkpoint { since: None, ask } => {
            print(&ask, "checkpoint", ask.client().get("/evidence/checkpoint", &[])?)?
        }
        Command::Checkpoint { since: Some(file), ask } => {
            let (earlier, client) = (Checkpoint::read_unverified(&files::checkpoint(&file)?)?, ask.client());
            let later: Consistency =
                client.get("/evidence/consistency", &[("from".into(), earlier.size.to_string())])?;
            later.verify(&earlier, &Keyring::new(&checks::keys(&client)?.key, &[]))?;
            writeln!(std::io::stdout(), "{}", serde_json::to_string_pretty(&later)?)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints one field of the answer, or all of it as JSON.
fn print(ask: &Ask, field: &str, answer: Value) -> Result<()> {
    ask.print(&answer, |page, answer| page.line(answer.text(field)))
}
