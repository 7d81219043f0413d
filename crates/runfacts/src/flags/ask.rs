//! What the commands that ask a server share: the choice of JSON or text, filters, and paging.

use std::io::{BufWriter, Write};

use anyhow::Result;
use runfacts_model::limits::PAGE;
use serde_json::Value;

use crate::client::{Client, Server};
use crate::show::lists::List;
use crate::show::{Answer, Page};

pub type Query = Vec<(String, String)>;

#[derive(clap::Args)]
pub struct Ask {
    /// Print the API's answer as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    server: Server,
}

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

#[derive(clap::Args)]
#[command(next_help_heading = "Paging")]
pub struct Paging {
    /// How many to list, newest first
    #[arg(long, short = 'n', default_value_t = 25, value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Go on where an earlier list stopped
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
}

/// The server ignores an empty filter, so a script's unset variable would match everything.
pub fn not_blank(text: &str) -> Result<String, &'static str> {
    Some(text.to_owned()).filter(|text| !text.trim().is_empty()).ok_or("it is empty")
}

pub fn condition(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected a name and a value, such as prompt_version=7")?;
    Ok((name.trim().replace('-', "_"), not_blank(value).map_err(|_| "its value is empty")?))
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

/// One of the API's lists.
pub struct Listing {
    pub path: &'static str,
    /// The field of the answer that holds the items, and what to call them.
    pub field: &'static str,
    pub rows: List,
    /// What to say when there are none at all.
    pub none_yet: fn(&Client) -> String,
}

pub fn nothing_matches(what: &str) -> String {
    format!("No {what} match. Leave out a filter, or widen --from and --to.")
}

impl Ask {
    pub fn client(&self) -> Client {
        self.server.clone().connect()
    }

    pub fn print(&self, answer: &Value, show: impl FnOnce(&mut Page, &Value)) -> Result<()> {
        let mut page = Page::new();
        if self.json {
            page.line(format_args!("{answer:#}"))
        } else {
            show(&mut page, answer)
        }
        page.print()
    }

    pub fn get(&self, path: &str, show: impl FnOnce(&mut Page, &Value)) -> Result<()> {
        self.print(&self.client().get(path, &[])?, show)
    }

    /// JSON is written page by page, an item to a line, so that a long list needs little memory.
    pub fn list(&self, listing: &Listing, query: &Query, paging: Paging) -> Result<()> {
        let (client, mut table, mut out) = (self.client(), (listing.rows.table)(), BufWriter::new(std::io::stdout()));
        let (wanted, mut listed) = (if paging.all { u64::MAX } else { paging.limit }, 0);
        let (mut next, is_narrowed) = (paging.cursor.clone(), !query.is_empty() || paging.cursor.is_some());
        let opening = format!("{{\"{}\": [", listing.field);
        loop {
            let mut query = query.clone();
            query.push(("limit".into(), (wanted - listed).min(PAGE as u64).to_string()));
            query.extend(next.map(|cursor| ("cursor".into(), cursor)));
            let answer: Value = client.get(listing.path, &query)?;
            for item in answer.items(listing.field) {
                match self.json {
                    true => write!(out, "{}\n  {item}", if listed == 0 { &opening } else { "," })?,
                    false => table.row((listing.rows.row)(item)),
                }
                listed += 1;
            }
            next = answer.get_text("next");
            if next.is_none() || listed >= wanted {
                break;
            }
        }
        if self.json {
            writeln!(out, "{}], \"next\": {}}}", if listed == 0 { &opening } else { "\n" }, Value::from(next))?;
            return Ok(out.flush()?);
        }
        let mut page = Page::new();
        table.write(&mut page);
        page.print()?;
        match next {
            Some(cursor) => eprintln!("There are more: add --all, a higher --limit, or --cursor {cursor}"),
            None if listed > 0 => {}
            None if is_narrowed => eprintln!("{}", nothing_matches(listing.field)),
            None => eprintln!("{}", (listing.none_yet)(&client)),
        }
        Ok(())
    }
}
