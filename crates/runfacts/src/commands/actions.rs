//! `runfacts actions` and `receipts`.

use anyhow::Result;

use crate::flags::{Ask, Filters, Listing, Paging, not_blank};
use crate::show::lists;

const ACTIONS: Listing = Listing {
    path: "/actions",
    field: "actions",
    rows: lists::ACTIONS,
    none_yet: |_| {
        "No actions yet. Send agent.action.* events, or give a tool its effect_class under [tools] in the config, \
         which makes actions of its plain spans."
            .into()
    },
};

const RECEIPTS: Listing = Listing {
    path: "/receipts/unmatched",
    field: "receipts",
    rows: lists::RECEIPTS,
    none_yet: |_| {
        "No receipt is waiting for its action. `runfacts actions --effect unknown` lists actions that wait for one."
            .into()
    },
};

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    ask: Ask,
    #[command(flatten)]
    filters: ActionFilters,
    #[command(flatten)]
    paging: Paging,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct ActionFilters {
    /// Such as unknown, unconfirmed or failed. Commas mean any of several, in every filter
    #[arg(long, value_parser = not_blank)]
    effect: Vec<String>,
    /// Such as duplicate_effect or executed_despite_denial
    #[arg(long, value_parser = not_blank)]
    finding: Vec<String>,
    /// The tool's name
    #[arg(long, value_parser = not_blank)]
    tool: Vec<String>,
    /// allow, deny or require_approval
    #[arg(long, value_parser = not_blank)]
    decision: Vec<String>,
    /// requested, granted, denied or expired
    #[arg(long, value_parser = not_blank)]
    approval: Vec<String>,
    /// Only those that a control stopped
    #[arg(long)]
    blocked: bool,
    /// The run's id
    #[arg(long, value_name = "ID", value_parser = not_blank)]
    run: Vec<String>,
    /// The task's id
    #[arg(long, value_name = "ID", value_parser = not_blank)]
    task: Vec<String>,
    #[command(flatten)]
    at_provider: AtProvider,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct AtProvider {
    /// The provider's own id for the effect
    #[arg(long, visible_alias = "transaction", value_name = "ID", value_parser = not_blank)]
    transaction_id: Vec<String>,
    /// The key under which the provider deduplicates
    #[arg(long, value_name = "KEY", value_parser = not_blank)]
    idempotency_key: Vec<String>,
    /// The system that was acted on
    #[arg(long, value_parser = not_blank)]
    system: Vec<String>,
    #[command(flatten)]
    general: Filters,
}

impl List {
    pub fn run(self) -> Result<()> {
        let ActionFilters { effect, finding, tool, decision, approval, blocked, run, task, at_provider } = self.filters;
        let query = at_provider.general.query([
            ("effect", effect),
            ("finding", finding),
            ("tool", tool),
            ("decision", decision),
            ("approval", approval),
            ("blocked", blocked.then(|| "true".into()).into_iter().collect()),
            ("run_id", run),
            ("task_id", task),
            ("transaction_id", at_provider.transaction_id),
            ("idempotency_key", at_provider.idempotency_key),
            ("system", at_provider.system),
        ]);
        self.ask.list(&ACTIONS, &query, self.paging)
    }
}

#[derive(clap::Args)]
pub struct Receipts {
    #[command(flatten)]
    ask: Ask,
    #[command(flatten)]
    filters: AtProvider,
    #[command(flatten)]
    paging: Paging,
}

impl Receipts {
    pub fn run(self) -> Result<()> {
        let AtProvider { transaction_id, idempotency_key, system, general } = self.filters;
        let query = general.query([
            ("transaction_id", transaction_id),
            ("idempotency_key", idempotency_key),
            ("system", system),
        ]);
        self.ask.list(&RECEIPTS, &query, self.paging)
    }
}
