//! `runfacts audit`: list the audit log, or verify it.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use runfacts_evidence::trail::{Chain, Head};
use runfacts_evidence::{Failure, Note, PublicKey};
use runfacts_model::limits::PAGE;
use runfacts_service::audit::{AuditPage, AuditVerdict};
use serde_json::{Value, json};

use super::evidence::files;
use crate::client::Client;
use crate::flags::{Ask, Filters, Listing, Paging, not_blank};
use crate::show::lists::List;
use crate::show::{Answer, Column, Page, Table, units};

const ENTRIES: Listing = Listing {
    path: "/audit",
    field: "entries",
    rows: List {
        table: || {
            let texts = [("TIME", 1), ("ACT", 0), ("BY", 0)].map(|(title, rank)| Column::text(title, rank));
            Table::new([Column::figure("ENTRY", 0)].into_iter().chain(texts)).with_notes("DETAILS")
        },
        row: |entry| {
            let time = units::time(&entry.text("time"));
            vec![entry.text("number"), time, entry.text("act"), entry.text("by"), entry.text("details")]
        },
    },
    none_yet: |_| "The audit log is empty.".into(),
};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    verify: Option<Verify>,
    /// An act such as key.created, or its subject, key
    #[arg(long, value_parser = not_blank)]
    act: Option<String>,
    /// key:3, operator, server, local, or a person
    #[arg(long, value_parser = not_blank)]
    by: Option<String>,
    #[command(flatten)]
    ask: Ask,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Subcommand)]
enum Verify {
    /// Check that no entry was edited or removed. Exits 1 if one was
    Verify {
        /// A head that was saved earlier. Without one, a log that has lost its last entries looks whole
        #[arg(long, value_name = "FILE")]
        since: Option<PathBuf>,
        /// Save the signed head, if the log is intact. It may be the file of --since
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
        #[command(flatten)]
        ask: Ask,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Some(Verify::Verify { since, save, ask }) = args.verify else {
        let query = args.filters.query([("act", Vec::from_iter(args.act)), ("by", Vec::from_iter(args.by))]);
        return args.ask.list(&ENTRIES, &query, args.paging).map(|()| ExitCode::SUCCESS);
    };
    let client = ask.client();
    let keys = evidence_keys(&client)?;
    let since = since.as_deref().map(|path| saved_head(path, &keys)).transpose()?;
    let query = Vec::from_iter(since.map(|head| ("since".to_owned(), head.to_string())));
    let mut verdict: AuditVerdict = client.get("/audit/verify", &query)?;
    // Only the server can check its seals. The chain is computed again here, so that its word is not needed for that.
    if let Some(note) = &verdict.head
        && let Err(failure) = recompute(&client, since.into_iter().chain([Head::open(note, &keys)?]))?
    {
        (verdict.intact, verdict.problem, verdict.head) = (false, Some(failure.message), None);
    }
    if let Some((path, head)) = save.zip(verdict.head.as_ref()) {
        std::fs::write(&path, head.to_string()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    ask.print(&json!(verdict), |page, _| show(page, &verdict, since))?;
    Ok(if verdict.intact { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A saved head may be older than the key.
fn evidence_keys(client: &Client) -> Result<Vec<PublicKey>> {
    let answer: Value = client.get("/evidence/key", &[])?;
    let all = answer.items("retired").iter().chain([&answer["key"]]);
    Ok(serde_json::from_value(all.cloned().collect())?)
}

fn saved_head(path: &Path, keys: &[PublicKey]) -> Result<Head> {
    let note: Note = files::note(path, "head")?;
    Head::open(&note, keys).with_context(|| format!("{} is not a head of this tenant's audit log", path.display()))
}

fn recompute(client: &Client, heads: impl IntoIterator<Item = Head>) -> Result<Result<Head, Failure>> {
    let (mut chain, mut cursor) = (Chain::through(heads), String::new());
    loop {
        let query = [("order", "oldest".into()), ("limit", PAGE.to_string()), ("cursor", cursor)];
        let page: AuditPage = client.get("/audit", &query.map(|(name, value)| (name.to_owned(), value)))?;
        match (page.entries.iter().try_for_each(|entry| chain.push(entry)), page.next) {
            (Ok(()), Some(next)) => cursor = next,
            (pushed, _) => return Ok(pushed.and_then(|()| chain.finish())),
        }
    }
}

fn show(page: &mut Page, verdict: &AuditVerdict, since: Option<Head>) {
    if let Some(problem) = &verdict.problem {
        return page.line(format_args!("FAILED: {problem}."));
    }
    page.line(format_args!("The audit log is intact. Entries checked: {}.", verdict.entries));
    if verdict.dropped > 0 {
        page.line(format_args!("Retention has dropped those up to entry {}.", verdict.dropped));
    }
    page.line(match since.map(|head| head.number) {
        Some(number) if number < verdict.dropped => format!("The saved head, entry {number}, is too old to compare."),
        Some(number) => format!("It continues the saved head, entry {number}."),
        None => {
            "To catch the loss of its last entries too, keep its head with --save, and give that to --since.".into()
        }
    });
}
