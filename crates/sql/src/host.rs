//! The server's side: starts the engine, feeds it, and kills it when its time is up.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::messages::{Pipes, Request, Start};
use crate::{Error, Hint, Query};

/// Each holds a few batches in the server's memory.
const OPEN_SCANS: usize = 32;

pub struct Table {
    pub name: &'static str,
    pub schema: SchemaRef,
    /// A guess. Only its size beside the others' matters: a join keeps the smaller table in memory.
    pub rows: usize,
}

pub type Scan<'a, E> = Box<dyn Iterator<Item = Result<RecordBatch, E>> + 'a>;

/// `engine` starts a process that calls [`engine::answer`](crate::engine::answer). `open` is given a table's position,
/// and those of its wanted columns.
pub fn ask<'a, E: From<Error>>(
    mut engine: Command,
    query: &Query,
    tables: &[Table],
    open: impl Fn(usize, &[usize], &[Hint]) -> Result<Scan<'a, E>, E>,
) -> Result<Vec<u8>, E> {
    // Left alone, the allocator would reserve more than the whole limit at once.
    engine.env_clear().env("MIMALLOC_ARENA_RESERVE", "32MiB");
    engine.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = engine.spawn().map_err(Error::failed)?;
    let piped = "it was asked for";
    let mut pipes = Pipes(BufReader::new(child.stdout.take().expect(piped)), child.stdin.take().expect(piped));
    let mut complaints = child.stderr.take().expect(piped);

    let (finished, watched) = mpsc::channel::<()>();
    let (outcome, (is_late, status)) = std::thread::scope(|scope| {
        let watchdog = scope.spawn(move || {
            let is_late = watched.recv_timeout(query.limits.time) == Err(RecvTimeoutError::Timeout);
            _ = child.kill();
            (is_late, child.wait())
        });
        let outcome = serve(&mut pipes, query, tables, open);
        drop(finished);
        (outcome, watchdog.join().expect("killing and waiting do not panic"))
    });
    let broken = match outcome {
        Ok(outcome) => return outcome,
        Err(broken) => broken,
    };
    let mut complaint = String::new();
    _ = complaints.read_to_string(&mut complaint);
    let was_killed = status.as_ref().is_ok_and(|status| status.signal().is_some());
    Err(E::from(if is_late {
        let seconds = query.limits.time.as_secs_f64();
        Error::Refused(format!("the query ran past its limit of {seconds} seconds; narrow it with `from` and `to`"))
    } else if complaint.contains("memory allocation") {
        Error::out_of_memory(&query.limits)
    } else if was_killed && complaint.contains("overflowed its stack") {
        Error::Refused("the query is nested too deeply".into())
    } else {
        // Its complaint may quote the query or its rows.
        Error::failed(format_args!("{broken} ({})", status.map_or_else(|error| error.to_string(), |s| s.to_string())))
    }))
}

/// The outer error says that the engine has gone.
fn serve<'a, E: From<Error>>(
    pipes: &mut Pipes<impl Read, impl Write>,
    query: &Query,
    tables: &[Table],
    open: impl Fn(usize, &[usize], &[Hint]) -> Result<Scan<'a, E>, E>,
) -> io::Result<Result<Vec<u8>, E>> {
    let names = tables.iter().map(|table| (table.name.into(), table.rows)).collect();
    pipes.send(&Start { query: query.clone(), tables: names })?;
    for table in tables {
        pipes.send_batch(Some(&RecordBatch::new_empty(table.schema.clone())))?;
    }
    let mut scans = HashMap::new();
    loop {
        match pipes.receive()? {
            Request::Open { .. } if scans.len() == OPEN_SCANS => {
                let problem = format!("the query reads more than {OPEN_SCANS} tables at once");
                return Ok(Err(Error::Refused(problem).into()));
            }
            Request::Open { scan, table, columns, hints } => match open(table, &columns, &hints) {
                Ok(opened) => _ = scans.insert(scan, opened),
                Err(error) => return Ok(Err(error)),
            },
            Request::Next { scan } => match scans.get_mut(&scan).and_then(Iterator::next).transpose() {
                Ok(batch) => pipes.send_batch(batch.as_ref())?,
                Err(error) => return Ok(Err(error)),
            },
            Request::Close { scan } => _ = scans.remove(&scan),
            Request::Finished(Ok(())) => return pipes.receive_bytes().map(Ok),
            Request::Finished(Err(error)) => return Ok(Err(error.into())),
        }
    }
}
