//! `runfacts label` and `settle`: what a person adds afterwards.

use anyhow::Result;
use runfacts_model::vocabulary::{Incident, Receipt};
use runfacts_service::judge::{Label, Settlement};

use crate::client::segment;
use crate::flags::{Ask, not_blank};
use crate::show::{self, Answer};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
pub struct LabelArgs {
    /// The run's id
    #[arg(value_parser = not_blank)]
    run: String,
    /// corrected, retried, escalated, expected_behaviour, product_defect, model_error, tool_error or policy_error
    #[arg(long, group = "what")]
    incident: Option<Incident>,
    /// An UPPER_SNAKE code, such as STALE_INDEX
    #[arg(long, value_name = "CODE", group = "what")]
    root_cause: Option<String>,
    /// The action that it is about, if not the whole run
    #[arg(long, value_name = "ID")]
    action: Option<String>,
    /// Who says so. It is kept as a pseudonym
    #[arg(long, value_name = "PERSON")]
    by: Option<String>,
    #[command(flatten)]
    ask: Ask,
}

impl LabelArgs {
    pub fn run(self) -> Result<()> {
        let label = Label { incident: self.incident, root_cause: self.root_cause, action_id: self.action, by: self.by };
        let run = self.ask.client().post(&format!("/runs/{}/labels", segment(&self.run)), &label)?;
        self.ask.print(&run, |page, run| {
            page.line(format_args!("Labelled run {}", run.text("id")));
            page.fact("Incidents", run.get_text("incidents"));
            page.fact("Root causes", run.get_text("root_causes"));
        })
    }
}

#[derive(clap::Args)]
pub struct SettleArgs {
    /// The action's id
    #[arg(value_parser = not_blank)]
    action: String,
    /// What the provider's own records show: confirmed, failed or reversed
    receipt: Receipt,
    /// The provider's own id for the effect
    #[arg(long, visible_alias = "transaction", value_name = "ID")]
    transaction_id: Option<String>,
    /// That of an unmatched receipt with this transaction id, which then belongs to the action
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    /// An UPPER_SNAKE code, such as CHECKED_DASHBOARD
    #[arg(long, value_name = "CODE")]
    reason_code: Option<String>,
    /// Who says so. It is kept as a pseudonym
    #[arg(long, value_name = "PERSON")]
    by: Option<String>,
    #[command(flatten)]
    ask: Ask,
}

impl SettleArgs {
    pub fn run(self) -> Result<()> {
        let Self { action, receipt, transaction_id, idempotency_key, reason_code, by, ask } = self;
        let settlement = Settlement { receipt, transaction_id, idempotency_key, reason_code, by };
        ask.print(
            &ask.client().post(&format!("/actions/{}/settle", segment(&action)), &settlement)?,
            show::action::page,
        )
    }
}
