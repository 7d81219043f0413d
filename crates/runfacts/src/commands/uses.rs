//! `runfacts uses` and `review`: the purposes for which data may leave, and the queue of evaluation cases.

use std::io::{BufWriter, Write};

use anyhow::Result;
use runfacts_model::limits::PAGE;
use runfacts_service::uses::{NewDecision, UseChange};
use serde_json::{Value, json};

use crate::client::{Server, segment};
use crate::flags::{Ask, Filters, Listing, Paging, not_blank};
use crate::show::{self, Answer};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Uses {
    #[command(subcommand)]
    change: Option<Change>,
    #[command(flatten)]
    ask: Ask,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Let data leave for a purpose
    Allow {
        /// One word, such as evaluation or training
        #[arg(value_parser = not_blank)]
        purpose: String,
        /// Only runs of these account tiers, with commas. '(none)' stands for runs that have none
        #[arg(long, alias = "tier", value_delimiter = ',', value_parser = not_blank)]
        tiers: Option<Vec<String>>,
        #[command(flatten)]
        ask: Ask,
    },
    /// Let no data leave for a purpose
    Forbid {
        /// One word, such as evaluation or training
        #[arg(value_parser = not_blank)]
        purpose: String,
        #[command(flatten)]
        ask: Ask,
    },
}

impl Uses {
    pub fn run(self) -> Result<()> {
        let (purpose, change, ask) = match self.change {
            None => return self.ask.get("/uses", show::uses::policy),
            Some(Change::Allow { purpose, tiers, ask }) => (purpose, UseChange { allowed: true, tiers }, ask),
            Some(Change::Forbid { purpose, ask }) => (purpose, UseChange::default(), ask),
        };
        let changed = ask.client().post(&format!("/uses/{}", segment(&purpose)), &change)?;
        ask.print(&changed, |page, changed| show::uses::policy(page, &json!({"uses": [changed]})))
    }
}

#[derive(clap::Subcommand)]
pub enum Review {
    /// List evaluation cases, newest first
    List {
        /// pending, which is the default, accepted or rejected
        #[arg(long, value_parser = not_blank)]
        state: Option<String>,
        /// incident, denial, unusual_sequence, corrected, accepted_sample or rejected_sample
        #[arg(long, value_parser = not_blank)]
        reason: Option<String>,
        /// The share of accepted and of rejected runs that are cases; 0.05 by default
        #[arg(long, value_name = "SHARE", value_parser = not_blank)]
        sample: Option<String>,
        #[command(flatten)]
        ask: Ask,
        #[command(flatten)]
        filters: Filters,
        #[command(flatten)]
        paging: Paging,
    },
    /// Accept a run as an evaluation case
    Accept(Decide),
    /// Keep a run out of the evaluation cases
    Reject(Decide),
    /// Write the accepted cases as JSON Lines: references to runs, with no person and no content
    Export {
        #[command(flatten)]
        server: Server,
        #[command(flatten)]
        filters: Filters,
    },
}

#[derive(clap::Args)]
pub struct Decide {
    /// The run's id
    #[arg(value_parser = not_blank)]
    run: String,
    /// An UPPER_SNAKE code, such as DUPLICATE
    #[arg(long, value_name = "CODE")]
    reason_code: Option<String>,
    #[command(flatten)]
    ask: Ask,
}

impl Decide {
    fn post(self, verb: &str) -> Result<()> {
        let (path, decision) =
            (format!("/review/{}/{verb}", segment(&self.run)), NewDecision { reason_code: self.reason_code });
        self.ask.print(&self.ask.client().post(&path, &decision)?, |page, case| {
            page.line(format_args!("Run {} is {}", case.text("run"), case.text("state")));
            page.fact("Reasons", case.get_text("reasons"));
        })
    }
}

const QUEUE: Listing = Listing {
    path: "/review",
    field: "cases",
    rows: show::uses::CASES,
    none_yet: |_| "No cases wait for review.".into(),
};

impl Review {
    pub fn run(self) -> Result<()> {
        match self {
            Self::List { state, reason, sample, ask, filters, paging } => {
                let flags = [("state", state), ("reason", reason), ("sample", sample)];
                ask.list(&QUEUE, &filters.query(flags.map(|(name, value)| (name, Vec::from_iter(value)))), paging)
            }
            Self::Accept(decide) => decide.post("accept"),
            Self::Reject(decide) => decide.post("reject"),
            Self::Export { server, filters } => export(server, filters),
        }
    }
}

fn export(server: Server, filters: Filters) -> Result<()> {
    let (client, mut out) = (server.connect(), BufWriter::new(std::io::stdout()));
    let (query, mut cursor, mut written) = (filters.query([("limit", vec![PAGE.to_string()])]), None, 0);
    loop {
        let page: Value = client.get("/review/export", &[&query[..], Option::as_slice(&cursor)].concat())?;
        page.items("cases").iter().try_for_each(|case| writeln!(out, "{case}"))?;
        written += page.items("cases").len();
        cursor = page.get_text("next").map(|next| ("cursor".to_owned(), next));
        if cursor.is_none() {
            break;
        }
    }
    if written == 0 {
        eprintln!("No accepted cases match. `runfacts review list` shows those that wait.");
    }
    Ok(out.flush()?)
}
