//! The flags that choose runs, actions or entries.

use super::{Query, condition, not_blank};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// At or after this: RFC 3339, a date, or an age such as 15m, 24h or 7d
    #[arg(long, value_name = "TIME", value_parser = not_blank)]
    from: Option<String>,
    /// Before this
    #[arg(long, value_name = "TIME", value_parser = not_blank)]
    to: Option<String>,
    /// Any filter of the API, such as prompt_version=7. An unknown name lists the others
    #[arg(long = "where", short = 'w', value_name = "NAME=VALUE", value_parser = condition)]
    conditions: Vec<(String, String)>,
}

impl Filters {
    /// `flags` are the command's own filters, under the API's names.
    pub fn query<const N: usize>(self, flags: [(&str, Vec<String>); N]) -> Query {
        let times = [("from", Vec::from_iter(self.from)), ("to", Vec::from_iter(self.to))];
        let pairs = |(name, values): (&str, Vec<String>)| {
            Vec::from_iter(values.into_iter().map(|value| (name.to_owned(), value)))
        };
        times.into_iter().chain(flags).flat_map(pairs).chain(self.conditions).collect()
    }
}

/// A flag may repeat, or list values with commas; either means any of them.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct RunFilters {
    /// Such as failed, awaiting_human or unknown_after_side_effect. Commas mean any of several, in every filter
    #[arg(long, value_parser = not_blank)]
    status: Vec<String>,
    /// Such as duplicate_effect or tool_loop
    #[arg(long, value_parser = not_blank)]
    finding: Vec<String>,
    /// The agent's or workflow's name
    #[arg(long, value_parser = not_blank)]
    agent: Vec<String>,
    /// The service's name
    #[arg(long, value_parser = not_blank)]
    service: Vec<String>,
    /// The deployment environment
    #[arg(long, value_parser = not_blank)]
    environment: Vec<String>,
    /// A model that was called
    #[arg(long, value_parser = not_blank)]
    model: Vec<String>,
    /// A tool that was called
    #[arg(long, value_parser = not_blank)]
    tool: Vec<String>,
    /// The task's id
    #[arg(long, value_name = "ID", value_parser = not_blank)]
    task: Vec<String>,
    /// The conversation's id
    #[arg(long, value_name = "ID", value_parser = not_blank)]
    conversation: Vec<String>,
    /// The person that it acted for, as the application names them or by their pseudonym
    #[arg(long, value_parser = not_blank)]
    actor: Vec<String>,
    /// Likewise, but also where they approved or labelled
    #[arg(long, value_parser = not_blank)]
    person: Vec<String>,
    #[command(flatten)]
    general: Filters,
}

impl RunFilters {
    pub fn query(self) -> Query {
        self.general.query([
            ("status", self.status),
            ("finding", self.finding),
            ("agent", self.agent),
            ("service", self.service),
            ("environment", self.environment),
            ("model", self.model),
            ("tool", self.tool),
            ("task_id", self.task),
            ("conversation_id", self.conversation),
            ("actor", self.actor),
            ("person", self.person),
        ])
    }
}

pub fn nothing_matches(what: &str) -> String {
    format!("No {what} match. Leave out a filter, or widen --from and --to.")
}
