//! The commands, with one file for each subject.

mod actions;
mod alerts;
mod audit;
mod backup;
mod compare;
mod content;
mod demo;
mod evidence;
mod health;
mod import;
mod investigate;
mod judge;
mod key;
mod lifecycle;
mod mcp;
mod migrate;
mod privacy;
mod questions;
mod relay;
mod runs;
mod serve;
mod sql;
mod tail;
mod uses;

use std::process::ExitCode;

use crate::client::segment;
use crate::flags::{Ask, not_blank};
use crate::{help, show};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take OpenTelemetry in, and serve the API
    Serve(serve::Args),
    /// Filter OpenTelemetry beside the agent, and forward it to any backend
    Relay(relay::Args),
    /// Move a data folder into an empty cluster
    Migrate(migrate::Args),
    /// Send files of telemetry or events to a server
    Import(import::Args),
    /// Show what needs attention now, and success, cost and p95 over time
    Overview(investigate::Overview),
    /// Find a run, task, conversation, action, transaction or person by any id
    Search(investigate::Search),
    /// Answer the incident drill for one task, on one screen
    Drill(investigate::Drill),
    /// Print new and changed runs as they come
    Tail(tail::Args),
    /// Show which tools and agents follow which
    Map(investigate::Map),
    /// Serve read-only tools to a coding agent, over MCP on stdio
    Mcp(crate::client::Server),
    /// Print a script that completes these commands in a shell
    Completions(help::Completions),
    /// List runs, newest first
    Runs(runs::List),
    /// Show one run: its status, cost, findings, spans and actions
    Run(runs::One),
    /// List actions, or find one by transaction id or idempotency key
    Actions(actions::List),
    /// Show one action: proposal, policy, approval, execution and confirmation
    Action(ById),
    /// List the receipts that match no action, or several
    Receipts(actions::Receipts),
    /// Show a task with all its attempts, child runs and actions
    Task(ById),
    /// Show a conversation with all its tasks
    Conversation(ById),
    /// Total runs, model calls or tool calls
    Stats(runs::Stats),
    /// Answer a named question about many runs, or list the questions
    Ask(questions::Args),
    /// Compare two cohorts of runs, as a release gate too, or two runs step by step
    Compare(Box<compare::Args>),
    /// Run read-only SQL over runs, spans, events and actions, or list their columns
    Sql(sql::Sql),
    /// Write a whole table as JSON, CSV or Parquet
    Export(sql::Export),
    #[command(name = runfacts_service::tables::ENGINE_COMMAND, hide = true)]
    SqlEngine,
    /// List when each version was announced or first seen
    Releases(compare::Releases),
    /// List the alerts that are firing, or show one with its hypothesis
    Alerts(alerts::Alerts),
    /// Show each objective's budget and burn rates
    Objectives(Ask),
    /// Keep some alerts from being sent for a while, or list the silences
    Silence(alerts::Silence),
    /// Ask a run, a task or an agent to stop, or list the requests and their effect
    Stop(alerts::Stop),
    /// Record what a person concluded about a run
    Label(judge::LabelArgs),
    /// Record what a person found out about an action's effect
    Settle(judge::SettleArgs),
    /// Show how the telemetry is doing: what was refused or lost, the backlog, the disk and each sender
    Health(Ask),
    /// Score each service against the minimal contract, and say what to add next
    Doctor(health::Report),
    /// Show how many runs still have all their spans, and why
    Sampling(health::Report),
    /// Serve a made-up week of agent traffic from a scratch folder, and say where to look
    Demo(demo::Args),
    /// Capture named content for a short time under a grant, and read it
    #[command(subcommand)]
    Content(content::Command),
    /// Test that no text is kept, or search everything stored for one
    #[command(subcommand)]
    Privacy(privacy::Command),
    /// Show or change the purposes for which data may be exported
    Uses(uses::Uses),
    /// Review evaluation cases, and export those that were accepted
    #[command(subcommand)]
    Review(uses::Review),
    /// List the audit log, or verify it
    Audit(audit::Args),
    /// Make, list, rotate and revoke keys
    #[command(subcommand)]
    Key(key::Command),
    /// Export, verify and audit signed evidence
    #[command(subcommand)]
    Evidence(evidence::Command),
    /// Show or change how long data is kept
    Retention(lifecycle::Retention),
    /// Place or release a legal hold, or list them
    Hold(lifecycle::Hold),
    /// Erase a person, a run, a task or the tenant
    Erase(lifecycle::Erase),
    /// List erasures, show one, or check its signed report
    Erasures(lifecycle::Erasures),
    /// Copy a data folder, while its server runs or not
    Backup(backup::Backup),
    /// Make a data folder from a backup, without what has been erased or has expired since
    Restore(backup::Restore),
}

#[derive(clap::Args)]
pub struct ById {
    /// Its id
    #[arg(value_parser = not_blank)]
    id: String,
    #[command(flatten)]
    ask: Ask,
}

impl ById {
    fn show(self, collection: &str, page: fn(&mut show::Page, &serde_json::Value)) -> anyhow::Result<()> {
        self.ask.get(&format!("/{collection}/{}", segment(&self.id)), page)
    }
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(args) => serve::run(args)?,
            Self::Relay(args) => relay::run(args)?,
            Self::Migrate(args) => migrate::run(args)?,
            Self::Import(args) => return import::run(args),
            Self::Overview(args) => args.run()?,
            Self::Search(args) => args.run()?,
            Self::Drill(args) => args.run()?,
            Self::Tail(args) => tail::run(args)?,
            Self::Map(args) => args.run()?,
            Self::Mcp(server) => mcp::run(server)?,
            Self::Completions(args) => args.run()?,
            Self::Runs(args) => args.run()?,
            Self::Run(args) => args.run()?,
            Self::Actions(args) => args.run()?,
            Self::Action(args) => args.show("actions", show::action::page)?,
            Self::Receipts(args) => args.run()?,
            Self::Task(args) => args.show("tasks", show::task::page)?,
            Self::Conversation(args) => args.show("conversations", show::task::conversation)?,
            Self::Stats(args) => args.run()?,
            Self::Ask(args) => questions::run(args)?,
            Self::Alerts(args) => args.run()?,
            Self::Objectives(ask) => ask.get("/objectives", show::alerts::objectives)?,
            Self::Silence(args) => args.run()?,
            Self::Stop(args) => args.run()?,
            Self::Compare(args) => return args.run(),
            Self::Sql(args) => args.run()?,
            Self::Export(args) => args.run()?,
            Self::SqlEngine => runfacts_service::tables::run_engine()?,
            Self::Releases(args) => args.run()?,
            Self::Label(args) => args.run()?,
            Self::Settle(args) => args.run()?,
            Self::Health(ask) => ask.get("/health", show::health::page)?,
            Self::Doctor(args) => args.run("/doctor", show::doctor::page)?,
            Self::Sampling(args) => args.run("/sampling", show::sampling::page)?,
            Self::Demo(args) => demo::run(args)?,
            Self::Content(command) => content::run(command)?,
            Self::Privacy(command) => return privacy::run(command),
            Self::Uses(args) => args.run()?,
            Self::Review(command) => command.run()?,
            Self::Audit(args) => return audit::run(args),
            Self::Key(command) => key::run(command)?,
            Self::Retention(args) => args.run()?,
            Self::Hold(args) => args.run()?,
            Self::Erase(args) => args.run()?,
            Self::Erasures(args) => args.run()?,
            Self::Backup(args) => args.run()?,
            Self::Restore(args) => args.run()?,
            Self::Evidence(command) => return evidence::run(command),
        }
        Ok(ExitCode::SUCCESS)
    }
}
