//! `runfacts migrate`.

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use runfacts_service::migrate::{Moved, migrate};
use runfacts_service::system_time;

use crate::flags::Installation;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    installation: Installation,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (data, config) = args.installation.locate()?;
    let style = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left").expect("a valid template");
    let (bar, mut told) = (ProgressBar::no_length().with_style(style), 0);
    let moved = migrate(&data, &config, Arc::new(system_time), &mut |done, all| {
        bar.set_length(all);
        bar.set_position(done);
        // A log gets a line for each tenth.
        let tenths = done * 10 / all.max(1);
        if tenths > std::mem::replace(&mut told, tenths) && !std::io::stderr().is_terminal() {
            eprintln!("{}% moved", tenths * 10);
        }
    });
    bar.finish_and_clear();
    let (moved, mut out) = (moved?, std::io::stdout());
    if args.json {
        return Ok(writeln!(out, "{:#}", serde_json::json!(moved))?);
    }
    let Moved { tenants, traces, evidence_entries } = moved;
    writeln!(out, "Moved to the cluster: tenants {tenants}, traces {traces}, evidence entries {evidence_entries}.")?;
    writeln!(out, "Its nodes need this installation's secrets:")?;
    for (variable, file) in [("RUNFACTS_PSEUDONYM_KEY", "pseudonym.key"), ("RUNFACTS_SIGNING_KEY", "signing.key")] {
        match Some(data.join(file)).filter(|path| path.exists()) {
            Some(path) => writeln!(out, "    {variable}, the text of {}", path.display())?,
            None => writeln!(out, "    {variable}, as it is now")?,
        }
    }
    Ok(writeln!(out, "Delete the folder once the cluster serves: retention and erasure no longer reach it.")?)
}
