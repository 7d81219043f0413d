//! `runfacts evidence export`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use runfacts_evidence::Bundle;
use runfacts_service::evidence::BundlePage;

use crate::client::{Client, Server, segment};
use crate::flags::not_blank;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct Args {
    /// One action
    #[arg(long, value_name = "ID", group = "what", conflicts_with_all = ["task", "from", "to"])]
    action: Option<String>,
    /// Every action of a task
    #[arg(long, value_name = "ID", group = "what", conflicts_with_all = ["from", "to"], value_parser = not_blank)]
    task: Option<String>,
    /// Every action that began at or after this: RFC 3339, a date, or an age such as 24h
    #[arg(long, value_name = "TIME", group = "what", value_parser = not_blank)]
    from: Option<String>,
    /// Every action that began before this
    #[arg(long, value_name = "TIME", group = "what", value_parser = not_blank)]
    to: Option<String>,
    /// Where to write the bundle [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Changes nothing: a bundle is always JSON
    #[arg(long, hide = true)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

pub fn run(args: Args) -> Result<()> {
    let client = args.server.connect();
    let filters = [("task_id", args.task), ("from", args.from), ("to", args.to)];
    let filters: Vec<_> = filters.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    let bundle = match args.action {
        Some(id) => client.get(&format!("/actions/{}/evidence", segment(&id)), &[])?,
        None => all_pages(&client, &filters)?,
    };
    ensure!(!bundle.actions.is_empty(), "no action of that task or period has evidence");
    let json = serde_json::to_string_pretty(&bundle)? + "\n";
    match args.output {
        Some(path) => std::fs::write(&path, json).with_context(|| format!("cannot write {}", path.display())),
        None => Ok(std::io::stdout().write_all(json.as_bytes())?),
    }
}

fn all_pages(client: &Client, filters: &[(String, String)]) -> Result<Bundle> {
    let BundlePage { mut bundle, mut next } = client.get("/evidence", filters)?;
    while let Some(cursor) = next {
        let page: BundlePage = client.get("/evidence", &[filters, &[("cursor".into(), cursor)]].concat())?;
        ensure!(page.bundle.checkpoint == bundle.checkpoint, "the key was rotated during the export; run it again");
        bundle.actions.extend(page.bundle.actions);
        next = page.next;
    }
    Ok(bundle)
}
