//! `runfacts sql` and `runfacts export`.

use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use runfacts_service::tables::Format;
use serde_json::{Value, json};

use crate::client::{Server, segment};
use crate::flags::{Filters, Query, not_blank};
use crate::show::{self, Page};

/// A table for people is held whole, to find its columns' widths.
const ROWS_IN_A_TABLE: u64 = 100;

#[derive(clap::Args)]
pub struct Sql {
    /// One SELECT. Without it, the tables and their columns are listed
    query: Option<String>,
    /// Read the query from a file, or with - from standard input
    #[arg(long, short, value_name = "FILE", conflicts_with = "query")]
    file: Option<PathBuf>,
    /// What the answer is for [default: operations]
    #[arg(long, value_parser = not_blank)]
    purpose: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Args)]
pub struct Export {
    /// runs, spans, events, actions, run_models, run_tools or evaluations
    #[arg(value_parser = not_blank)]
    table: String,
    /// What it is for, such as operations. The tenant's policy must allow that
    #[arg(long, value_parser = not_blank)]
    purpose: String,
    /// The most rows to give [default: all, or 100 in a table]
    #[arg(long, short = 'n')]
    limit: Option<u64>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    server: Server,
}

#[derive(clap::Args)]
struct Output {
    /// [default: by the output's ending, else table]
    #[arg(long, value_parser = format_names(), ignore_case = true)]
    format: Option<String>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Where to write. The file appears only once it is whole [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// The name that `--format` takes beside those of files.
const TABLE: &str = "table";

fn format_names() -> PossibleValuesParser {
    PossibleValuesParser::new([TABLE].into_iter().chain(Format::ALL.map(Format::name)))
}

impl Output {
    /// `None` for a table.
    fn format(&self) -> Result<Option<Format>> {
        let ending = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let format =
            if self.json { Some(Format::Json) } else { self.format.as_deref().or(ending).and_then(Format::named) };
        ensure!(format.is_some() || self.output.is_none(), "a file needs --format json, jsonl, csv or parquet");
        let is_shown = self.output.is_none() && std::io::stdout().is_terminal();
        ensure!(!(is_shown && format == Some(Format::Parquet)), "Parquet is not text; give --output FILE");
        Ok(format)
    }

    fn write(&self, mut answer: impl Read) -> Result<()> {
        let Some(path) = &self.output else { return copy(&mut answer, &mut std::io::stdout().lock()) };
        let cannot_write = || format!("cannot write {}", path.display());
        // A device or a pipe must not be replaced.
        if path.exists() && !path.is_file() {
            return copy(&mut answer, &mut std::fs::File::create(path).with_context(cannot_write)?);
        }
        let mut draft =
            tempfile::NamedTempFile::new_in(Path::new(".").join(path).with_file_name("")).with_context(cannot_write)?;
        copy(&mut answer, &mut draft)?;
        draft.persist(path).map(drop).with_context(cannot_write)
    }
}

fn copy(answer: &mut impl Read, out: &mut impl Write) -> Result<()> {
    let mut answer = std::io::BufReader::with_capacity(1 << 18, answer);
    std::io::copy(&mut answer, out).context("the answer broke off before its end")?;
    Ok(out.flush()?)
}

fn with<const N: usize>(mut query: Query, more: [(&str, Option<String>); N]) -> Query {
    query.extend(more.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    query
}

fn print(show: impl FnOnce(&mut Page)) -> Result<()> {
    let mut page = Page::new();
    show(&mut page);
    page.print()
}

impl Sql {
    pub fn run(self) -> Result<()> {
        let (client, format) = (self.server.connect(), self.output.format()?);
        let sql = match (self.query, self.file) {
            (Some(sql), _) => sql,
            (_, Some(path)) => read_query(&path).with_context(|| format!("cannot read {}", path.display()))?,
            _ => {
                let schema: Value = client.get("/sql/schema", &[])?;
                return match format {
                    None => print(|page| show::rows::schema(page, &schema)),
                    Some(Format::Json) => self.output.write(format!("{schema:#}\n").as_bytes()),
                    Some(_) => bail!("give a query"),
                };
            }
        };
        let more = [("format", format.map(|format| format.name().into())), ("purpose", self.purpose)];
        let answer = client.download("/sql", &with(self.filters.query([]), more), Some(&json!({"sql": sql})))?;
        if format.is_some() {
            return self.output.write(answer);
        }
        let answer = serde_json::from_reader(std::io::BufReader::new(answer))?;
        print(|page| show::rows::table(page, &answer, show::rows::Empty::Shown))
    }
}

fn read_query(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    match path == Path::new("-") {
        true => std::io::stdin().read_to_end(&mut bytes)?,
        false => std::fs::File::open(path)?.read_to_end(&mut bytes)?,
    };
    // Only a line feed ends a `--` comment, which would otherwise swallow the rest of the query.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n"))
}

impl Export {
    pub fn run(self) -> Result<()> {
        let format = self.output.format()?;
        let limit = self.limit.or(format.is_none().then_some(ROWS_IN_A_TABLE));
        let more = [
            ("format", format.map(|format| format.name().into())),
            ("purpose", Some(self.purpose)),
            ("limit", limit.map(|limit| limit.to_string())),
        ];
        let path = format!("/export/{}", segment(&self.table));
        let answer = self.server.connect().download(&path, &with(self.filters.query([]), more), None)?;
        if format.is_some() {
            return self.output.write(answer);
        }
        let answer: Value = serde_json::from_reader(std::io::BufReader::new(answer))?;
        print(|page| show::rows::table(page, &answer, show::rows::Empty::LeftOut))?;
        if self.limit.is_none() && answer["rows"].as_array().is_some_and(|rows| rows.len() as u64 == ROWS_IN_A_TABLE) {
            eprintln!(
                "A table shows the first {ROWS_IN_A_TABLE} rows. For all of them, give --output FILE.csv or --format."
            );
        }
        Ok(())
    }
}
