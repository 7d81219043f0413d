//! A list that comes in pages, and the flags that say how much of it to print.

use std::io::{BufWriter, Write};

use anyhow::Result;
use runfacts_model::limits::PAGE;
use serde_json::Value;

use super::{Ask, Query, nothing_matches};
use crate::client::Client;
use crate::show::lists::List;
use crate::show::{Answer, Page};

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

/// One of the API's lists.
pub struct Listing {
    pub path: &'static str,
    /// The field of the answer that holds the items, and what to call them.
    pub field: &'static str,
    pub rows: List,
    /// What to say when there are none at all.
    pub none_yet: fn(&Client) -> String,
}

impl Ask {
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
