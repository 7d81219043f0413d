//! Reports on the telemetry itself, over the runs that the filters choose.

use anyhow::Result;
use serde_json::Value;

use crate::flags::{Ask, Filters, not_blank};
use crate::show::Page;

#[derive(clap::Args)]
pub struct Report {
    #[command(flatten)]
    ask: Ask,
    /// The service's name
    #[arg(long, value_parser = not_blank, help_heading = "Filters")]
    service: Vec<String>,
    #[command(flatten)]
    filters: Filters,
}

impl Report {
    pub fn run(self, path: &str, show: fn(&mut Page, &Value)) -> Result<()> {
        let query = self.filters.query([("service", self.service)]);
        self.ask.print(&self.ask.client().get(path, &query)?, show)
    }
}
