//! `runfacts import`. One thread reads and splits the files while others send what it has read.
//!
//! | Module | Job |
//! |---|---|
//! | `format` | Tell what a file is by its content, and take off compression and framing |
//! | `json`, `protobuf` | Cut a stream of any size into parts, each a valid request |
//! | `upload` | Merge parts into large requests, and send them |
//! | `tally` | Count, and report each problem with its place |

mod format;
mod json;
mod protobuf;
mod tally;
mod upload;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use runfacts_service::ingest::Payload;

use self::tally::{Place, Spot, Tally};
use self::upload::Uploads;

use crate::flags::Ask;

#[derive(clap::Args)]
pub struct Args {
    /// OTLP as protobuf, JSON or JSON Lines, or events as JSON; compressed or not. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    ask: Ask,
}

/// A valid request by itself, and also after another of its payload.
struct Part {
    payload: Payload,
    bytes: Vec<u8>,
    /// Spans, log records or events. Metrics count by the part.
    items: u64,
    place: Place,
}

/// Where the readers of one file put what they find.
struct Output<'a> {
    file: Arc<str>,
    uploads: &'a mut Uploads,
    tally: &'a Tally,
}

/// Why the rest of a file is not read.
enum Stop {
    Unreadable(Spot, String),
    /// The server will take no more, so neither are the other files read.
    Abandoned,
}

impl Output<'_> {
    fn part(&mut self, payload: Payload, bytes: Vec<u8>, items: u64, spot: Spot) -> Result<(), Stop> {
        self.uploads.add(Part { payload, bytes, items, place: Place { file: self.file.clone(), spot } })
    }

    fn problem(&self, spot: Spot, problem: impl std::fmt::Display) {
        self.tally.problem(&Place { file: self.file.clone(), spot }, problem);
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let client = args.ask.client();
    upload::check_server(&client)?;
    let tally = Tally::new(progress(&args.files));
    let sent = upload::with_senders(&client, &tally, |uploads| {
        for path in &args.files {
            let file = if is_stdin(path) { "standard input".into() } else { path.display().to_string().into() };
            let mut output = Output { file, uploads, tally: &tally };
            match open(path).and_then(|input| format::read(&mut tally.progress.wrap_read(input), &mut output)) {
                Ok(()) => {}
                Err(Stop::Unreadable(spot, problem)) => output.problem(spot, problem),
                Err(Stop::Abandoned) => break,
            }
        }
    });
    let summary = tally.finish(sent);
    args.ask.print(&serde_json::to_value(&summary)?, |page, _| page.hanging("", &summary.to_string()))?;
    Ok(if summary.problem_count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn open(path: &Path) -> Result<Box<dyn Read>, Stop> {
    let unreadable = |problem: String| Stop::Unreadable(Spot::Whole, problem);
    if is_stdin(path) {
        Ok(Box::new(std::io::stdin()))
    } else if path.is_dir() {
        Err(unreadable(format!("it is a folder; name the files in it, as in {}", path.join("*").display())))
    } else {
        Ok(Box::new(File::open(path).map_err(|error| unreadable(error.to_string()))?))
    }
}

/// It draws itself on standard error, and only if that is a terminal. A pipe has no size, and so gets no bar.
fn progress(files: &[PathBuf]) -> ProgressBar {
    let size =
        |path: &PathBuf| path.metadata().ok().filter(|file| file.is_file() && !is_stdin(path)).map(|file| file.len());
    let (bar, template) = match files.iter().map(size).sum() {
        Some(bytes) => (ProgressBar::new(bytes), "{wide_bar} {bytes}/{total_bytes}, {eta} left {msg}"),
        None => (ProgressBar::no_length(), "{spinner} {bytes}, {bytes_per_sec} {msg}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("a valid template"))
}
