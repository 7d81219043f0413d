//! `runfacts content`: grants, readers, and reading what was captured.

use anyhow::Result;
use runfacts_model::content::ContentField;
use runfacts_service::content::{NewGrant, NewReader};

use crate::client::segment;
use crate::flags::{Ask, not_blank};
use crate::show::{self, Answer};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Capture some fields of one workflow, until an expiry
    Grant(GrantArgs),
    /// List the grants, and what each has captured
    Grants(Ask),
    /// End a grant now, and destroy its key and its values
    Revoke {
        /// The grant's id
        id: u64,
        #[command(flatten)]
        ask: Ask,
    },
    /// Show a run's captured content. Each read is audited
    Show {
        /// The run's id
        #[arg(value_parser = not_blank)]
        run: String,
        /// Go on where an earlier call stopped
        #[arg(long)]
        cursor: Option<String>,
        #[command(flatten)]
        ask: Ask,
    },
    /// List who may read content
    Readers(Ask),
    /// Let a key or a person read content. No role may by itself
    Allow(Who),
    /// Stop a key or a person from reading content
    Disallow(Who),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("workflow").required(true).multiple(true))]
pub struct GrantArgs {
    /// Any of input, output, system_instructions, tool_arguments, tool_result, summary and document, with commas
    #[arg(long, alias = "field", required = true, value_delimiter = ',', value_parser = field)]
    fields: Vec<ContentField>,
    /// The workflow, by its runs' task type
    #[arg(long, group = "workflow", value_name = "NAME", value_parser = not_blank)]
    task_type: Option<String>,
    /// The workflow, by the agent whose work it is
    #[arg(long, group = "workflow", value_name = "NAME", value_parser = not_blank)]
    agent: Option<String>,
    /// The workflow, by the service that sends it. This works with every framework
    #[arg(long, group = "workflow", value_name = "NAME", value_parser = not_blank)]
    service: Option<String>,
    /// The environment, or '(none)' for senders that name none
    #[arg(long, value_name = "NAME", value_parser = not_blank)]
    environment: String,
    /// The share of runs, such as 0.1. All of them by default
    #[arg(long, value_name = "SHARE")]
    sample: Option<f64>,
    /// Why the content is needed
    #[arg(long, value_name = "TEXT", value_parser = not_blank)]
    purpose: String,
    /// When capture ends and everything captured is destroyed: a length of time such as 4h, or an RFC 3339 time
    #[arg(long, alias = "expires-in", value_name = "WHEN")]
    expires: String,
    #[command(flatten)]
    ask: Ask,
}

fn field(text: &str) -> Result<ContentField, runfacts_model::vocabulary::UnknownWord> {
    text.trim().replace('-', "_").parse()
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("reader").required(true))]
pub struct Who {
    /// A key, by the id that `runfacts key list` shows
    #[arg(long, group = "reader", value_name = "ID")]
    key: Option<u32>,
    /// Someone who signs in, as their provider names them or by their pseudonym
    #[arg(long, group = "reader", value_parser = not_blank)]
    person: Option<String>,
    /// Whoever runs this command
    #[arg(long, group = "reader")]
    me: bool,
    #[command(flatten)]
    ask: Ask,
}

impl Who {
    fn post(self, path: &str) -> Result<()> {
        let Self { key, person, me, ask } = self;
        ask.print(&ask.client().post(path, &NewReader { key, person, me })?, show::content::readers)
    }
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Grant(args) => {
            let GrantArgs { fields, task_type, agent, service, environment, sample, purpose, expires, ask } = args;
            let new = NewGrant { fields, task_type, agent, service, environment, sample, purpose, expires };
            ask.print(&ask.client().post("/content/grants", &new)?, show::content::grant)
        }
        Command::Grants(ask) => ask.get("/content/grants", show::content::grants),
        Command::Revoke { id, ask } => {
            ask.print(&ask.client().post(&format!("/content/grants/{id}/revoke"), &())?, show::content::grant)
        }
        Command::Show { run, cursor, ask } => {
            let query = Vec::from_iter(cursor.map(|cursor| ("cursor".to_owned(), cursor)));
            let content = ask.client().get(&format!("/runs/{}/content", segment(&run)), &query)?;
            ask.print(&content, show::content::values)?;
            if let Some(cursor) = content.get_text("next") {
                eprintln!("There is more: add --cursor {cursor}");
            }
            Ok(())
        }
        Command::Readers(ask) => ask.get("/content/readers", show::content::readers),
        Command::Allow(who) => who.post("/content/readers"),
        Command::Disallow(who) => who.post("/content/readers/remove"),
    }
}
