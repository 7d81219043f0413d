//! The child's side: confines itself, runs one query, and writes the answer.

mod advice;
mod hints;
mod table;

use std::fs::File;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::common::{DFSchema, TableReference};
use datafusion::execution::context::SQLOptions;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::session_state::SessionStateBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::{FutureExt, TryStreamExt};
use rlimit::Resource;

use self::table::{Host, Table};
use crate::messages::{Pipes, Request, Start};
use crate::output::Writer;
use crate::{Error, Limits, Query};

/// More would take the processors that intake needs.
const MOST_THREADS: usize = 4;

/// The share of the memory that the engine's own accounting may give out. The rest is for what it does not count.
const COUNTED_SHARE: f64 = 0.6;

/// For a process that [`host::ask`](crate::host::ask) started. It returns once the answer is written.
pub fn answer() -> io::Result<()> {
    let pipe = |end: &dyn AsFd| end.as_fd().try_clone_to_owned().map(File::from);
    let mut pipes = Pipes(BufReader::new(pipe(&io::stdin())?), pipe(&io::stdout())?);
    let Start { query, tables } = pipes.receive()?;
    let schema = |_| Ok(pipes.receive_batch()?.ok_or(io::ErrorKind::UnexpectedEof)?.schema());
    let schemas = tables.iter().map(schema).collect::<io::Result<Vec<_>>>()?;
    let host: Host = Arc::new(Mutex::new(pipes));
    let table = |(at, ((name, rows), schema))| (name, Table { host: host.clone(), at, schema, rows });
    let tables = tables.into_iter().zip(schemas).enumerate().map(table).collect();

    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).build()?;
    confine(&query.limits, threads)?;
    // The host reads this process's complaints only after it has ended, so they must not fill the pipe.
    std::panic::set_hook(Box::new(|_| ()));
    let outcome = runtime.block_on(std::panic::AssertUnwindSafe(run(&query, tables, threads)).catch_unwind());
    let outcome = outcome.unwrap_or_else(|_| Err(Error::Refused("the SQL engine cannot run this query".into())));

    let mut pipes = host.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    pipes.send(&Request::Finished(outcome.as_ref().map(drop).map_err(Error::clone)))?;
    runtime.shutdown_background();
    pipes.send_bytes(&outcome.unwrap_or_default())
}

fn confine(limits: &Limits, threads: usize) -> io::Result<()> {
    // The host keeps the time. This ends a query whose host was killed.
    let seconds = (limits.time.as_secs() + 2) * (threads as u64 + 1);
    let wanted = [
        (Resource::DATA, limits.memory_bytes as u64),
        (Resource::CPU, seconds),
        (Resource::CORE, 0),
        (Resource::NOFILE, 0),
    ];
    wanted.into_iter().try_for_each(|(resource, limit)| {
        let limit = limit.min(resource.get_soft()?);
        resource.set(limit, limit)
    })
}

async fn run(query: &Query, tables: Vec<(String, Table)>, threads: usize) -> Result<Vec<u8>, Error> {
    let Query { sql, format, limits } = query;
    let names: Vec<String> = tables.iter().map(|(name, _)| name.clone()).collect();
    let refused = |error| advice::explain(&error, limits, &names);
    let session = session(limits, tables, threads).map_err(refused)?;
    let state = session.state();
    let statement = state.sql_to_statement(sql, &state.config_options().sql_parser.dialect).map_err(refused)?;
    if !is_read(&statement) {
        return Err(Error::Refused("only SELECT, and EXPLAIN of one, can be run: SQL here changes nothing".into()));
    }
    let plan = state.statement_to_plan(statement).await.map_err(refused)?;
    let read_only = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    read_only.verify_plan(&plan).map_err(refused)?;
    advice::check_joins(&plan).map_err(refused)?;
    let frame = session.execute_logical_plan(plan).await.map_err(refused)?;
    let planned = frame.schema().clone();
    let mut batches = frame.execute_stream().await.map_err(refused)?;

    let unwritable = |error| Error::Refused(format!("the answer cannot be written in this format: {error}"));
    let too_large = |limit: String| {
        Error::Refused(format!("the answer has more than {limit}; add LIMIT, total the rows, or use `runfacts export`"))
    };
    let schema = with_distinct_names(&planned, &batches.schema());
    let (mut writer, mut rows) = (Writer::new(*format, schema, Vec::new()).map_err(unwritable)?, 0);
    while let Some(batch) = batches.try_next().await.map_err(refused)? {
        rows += batch.num_rows();
        if rows > limits.rows {
            return Err(too_large(format!("{} rows", limits.rows)));
        }
        writer.write(&batch).map_err(unwritable)?;
        if writer.destination().len() > limits.answer_bytes {
            return Err(too_large(format!("{} MiB", limits.answer_bytes >> 20)));
        }
    }
    writer.finish().map_err(unwritable)
}

fn session(limits: &Limits, tables: Vec<(String, Table)>, threads: usize) -> datafusion::error::Result<SessionContext> {
    let mut config = SessionConfig::new().with_target_partitions(threads).with_information_schema(true);
    // So that `now()` is of the columns' type.
    config.options_mut().set("datafusion.execution.time_zone", crate::output::UTC)?;
    let no_disk = DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled);
    let runtime = RuntimeEnvBuilder::new().with_disk_manager_builder(no_disk);
    let runtime = runtime.with_memory_limit(limits.memory_bytes, COUNTED_SHARE).build_arc()?;
    let state = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime).with_default_features();
    let state = state.with_table_factories(Default::default()).with_file_formats(Vec::new());
    let session = SessionContext::new_with_state(state.build());
    // What most other dialects call it.
    session.register_udf(datafusion::functions::datetime::to_date().as_ref().clone().with_aliases(["date"]));
    for (name, table) in tables {
        session.register_table(name, Arc::new(table))?;
    }
    Ok(session)
}

/// Gives a plain message early. The plan is checked again, for what a query can hide, such as `SELECT INTO`.
fn is_read(statement: &Statement) -> bool {
    use ast::Statement::{ExplainTable, Query, ShowColumns, ShowFunctions, ShowTables};
    match statement {
        Statement::Explain(explain) => is_read(&explain.statement),
        Statement::Statement(plain) => matches!(
            **plain,
            Query(_) | ExplainTable { .. } | ShowTables { .. } | ShowColumns { .. } | ShowFunctions { .. }
        ),
        _ => false,
    }
}

/// Two columns of one name get their tables' names too, or JSON Lines would lose one and Parquet could not be read.
fn with_distinct_names(planned: &DFSchema, actual: &Schema) -> SchemaRef {
    let field = |((table, _), field): ((Option<&TableReference>, _), &FieldRef)| {
        let is_shared = actual.fields().iter().filter(|other| other.name() == field.name()).count() > 1;
        match table.filter(|_| is_shared) {
            Some(table) => field.as_ref().clone().with_name(format!("{table}.{}", field.name())),
            None => field.as_ref().clone(),
        }
    };
    Arc::new(Schema::new(planned.iter().zip(actual.fields()).map(field).collect::<Vec<_>>()))
}
