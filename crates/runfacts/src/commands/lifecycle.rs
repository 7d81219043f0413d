//! `runfacts retention`, `hold`, `erase` and `erasures`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use runfacts_evidence::erasure::Report;
use runfacts_service::lifecycle::{NewErasure, NewHold, RetentionChange};
use serde_json::{Value, json};

use super::evidence::files;
use crate::flags::{Ask, Listing, Paging, not_blank};
use crate::show::{Answer, lifecycle as show};

const POLL_EVERY: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
#[command(after_help = "A PERIOD is such as 12h, 30d or 7y; or forever; or default, for that of the config.")]
pub struct Retention {
    /// How long captured content is kept
    #[arg(long, value_name = "PERIOD")]
    content: Option<String>,
    /// How long spans are kept
    #[arg(long, value_name = "PERIOD")]
    spans: Option<String>,
    /// How long runs, events, totals and alerts are kept
    #[arg(long, value_name = "PERIOD")]
    runs: Option<String>,
    /// How long evidence is kept
    #[arg(long, value_name = "PERIOD")]
    evidence: Option<String>,
    /// How long the audit log is kept
    #[arg(long, value_name = "PERIOD")]
    audit: Option<String>,
    /// Only show what the change would remove
    #[arg(long)]
    dry_run: bool,
    /// Make the change although it removes data
    #[arg(long, conflicts_with = "dry_run")]
    yes: bool,
    #[command(flatten)]
    ask: Ask,
}

impl Retention {
    pub fn run(self) -> Result<()> {
        let Self { content, spans, runs, evidence, audit, dry_run, yes, ask } = self;
        if [&content, &spans, &runs, &evidence, &audit].iter().all(|period| period.is_none()) {
            return ask.get("/retention", show::retention);
        }
        let (change, client) = (RetentionChange { content, spans, runs, evidence, audit, dry_run }, ask.client());
        if !dry_run && !yes {
            let rehearsed: Value = client.post("/retention", &RetentionChange { dry_run: true, ..change.clone() })?;
            if show::counts(&rehearsed["expired"]).is_some() {
                ask.print(&rehearsed, show::retention)?;
                bail!("nothing was changed, since that would remove data for good. To go ahead, add --yes");
            }
        }
        ask.print(&client.post("/retention", &change)?, show::retention)
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").multiple(true))]
pub struct Hold {
    /// Every run of this task
    #[arg(long, value_name = "ID", group = "what", conflicts_with_all = ["person", "from", "to"], value_parser = not_blank)]
    task: Option<String>,
    /// Everything that names this person
    #[arg(long, value_name = "ID", group = "what", conflicts_with_all = ["from", "to"], value_parser = not_blank)]
    person: Option<String>,
    /// Everything from this time on: RFC 3339, a date, or an age such as 7d
    #[arg(long, value_name = "TIME", group = "what", value_parser = not_blank)]
    from: Option<String>,
    /// Everything before this time
    #[arg(long, value_name = "TIME", group = "what", value_parser = not_blank)]
    to: Option<String>,
    /// The id of the matter, such as CASE-1042
    #[arg(long, value_name = "ID", requires = "what")]
    reference: Option<String>,
    /// Release this hold. What has expired or was erased meanwhile is then removed
    #[arg(long, value_name = "ID", conflicts_with = "what")]
    release: Option<u64>,
    #[command(flatten)]
    ask: Ask,
}

impl Hold {
    pub fn run(self) -> Result<()> {
        let Self { task, person, from, to, reference, release, ask } = self;
        let hold = match release {
            Some(id) => ask.client().post(&format!("/holds/{id}/release"), &json!({}))?,
            None if [&task, &person, &from, &to].iter().all(|part| part.is_none()) => {
                return ask.get("/holds", show::holds);
            }
            None => ask.client().post("/holds", &NewHold { task, person, from, to, reference })?,
        };
        ask.print(&hold, show::hold)
    }
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Erase {
    /// The runs on this person's behalf, and their name in other people's runs
    #[arg(long, value_name = "ID", group = "what", value_parser = not_blank)]
    person: Option<String>,
    /// This run
    #[arg(long, value_name = "ID", group = "what", value_parser = not_blank)]
    run: Option<String>,
    /// Every run of this task
    #[arg(long, value_name = "ID", group = "what", value_parser = not_blank)]
    task: Option<String>,
    /// All the telemetry and evidence of the key's own tenant, which has this name
    #[arg(long, value_name = "NAME", group = "what", value_parser = not_blank)]
    tenant: Option<String>,
    /// The id of the request, such as DSR-1042. It is all that ties the report to its subject
    #[arg(long, value_name = "ID")]
    reference: Option<String>,
    /// Only show what would be removed
    #[arg(long)]
    dry_run: bool,
    /// Erase it. This cannot be undone
    #[arg(long, conflicts_with = "dry_run")]
    yes: bool,
    /// Wait until the bytes are gone and the report is signed
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    #[command(flatten)]
    ask: Ask,
}

impl Erase {
    pub fn run(self) -> Result<()> {
        let Self { person, run, task, tenant, reference, dry_run, yes, wait, ask } = self;
        let client = ask.client();
        let mut erasure: Value =
            client.post("/erasures", &NewErasure { person, run, task, tenant, reference, dry_run: !yes })?;
        while yes && wait && erasure["state"] != "complete" {
            std::thread::sleep(POLL_EVERY);
            erasure = client.get(&format!("/erasures/{}", erasure["id"]), &[])?;
        }
        ask.print(&erasure, show::erasure)?;
        if !yes && !dry_run {
            bail!("nothing was erased. To go ahead, add --yes: it cannot be undone");
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Erasures {
    /// Show this one. With --json, that is the file which --verify checks
    id: Option<u64>,
    /// Check a report, without a server. Exits 0 or 1
    #[arg(long, value_name = "FILE", requires = "key", conflicts_with = "id")]
    verify: Option<PathBuf>,
    /// What `runfacts evidence key` prints, or a file that holds it
    #[arg(long, value_name = "PUBLIC_KEY", requires = "verify")]
    key: Option<String>,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    ask: Ask,
}

impl Erasures {
    pub fn run(self) -> Result<()> {
        let Self { id, verify, key, paging, ask } = self;
        let Some((file, key)) = verify.zip(key) else {
            let none_yet = |_: &_| "Nothing has been erased. `runfacts erase` does that.".into();
            let listing = Listing { path: "/erasures", field: "erasures", rows: show::ERASURES, none_yet };
            return match id {
                Some(id) => ask.get(&format!("/erasures/{id}"), show::erasure),
                None => ask.list(&listing, &Vec::new(), paging),
            };
        };
        let mut saved: Value =
            serde_json::from_str(&files::text(&file)?).map_err(|why| files::unreadable(&file, why))?;
        let report = saved.as_object_mut().and_then(|members| members.shift_remove("report"));
        let none = "it has no report. Save `runfacts erasures ID --json` once the erasure is complete";
        let report: Report = serde_json::from_value(report.into()).map_err(|_| files::unreadable(&file, none))?;
        let says = report.verify(&files::public_key(&key)?)?;
        if saved != says {
            bail!("{}: it was changed, and no longer says what its signed report does", file.display());
        }
        ask.print(&says, |page, says| {
            page.line(format_args!("The report of erasure {} is signed by this key.", says.text("id")));
            show::erasure(page, says);
        })
    }
}
