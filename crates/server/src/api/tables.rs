//! SQL and exports.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use runfacts_model::limits::BODY_SECONDS;
use runfacts_model::query::Items;
use runfacts_service::access::Permission::Read;
use runfacts_service::tables::Format;
use runfacts_service::{Error, Service};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use crate::routes::call::{Asked, Call, Id, Reply, from_json};
use crate::routes::{Declared, Route, get, post, read};

const PIECE_BYTES: usize = 256 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SqlQuery {
    /// One `SELECT`.
    #[schemars(example = &"select status, count(*) from runs group by status")]
    sql: String,
}

#[derive(Serialize, JsonSchema)]
struct Rows {
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
}

pub fn routes() -> Vec<Route> {
    let in_any_format = |route: Declared| {
        let formats = json!({"type": "string", "enum": Format::ALL.map(Format::name)});
        let route = route.typed("format", "`json` by default", formats).gives::<Rows>();
        Format::ALL[1..].iter().fold(route, |route, format| route.gives_file(format.content_type()))
    };
    let purpose = json!({"type": "string", "examples": ["operations"]});
    vec![
        in_any_format(post("/sql", Read, "Run read-only SQL. The filters narrow every table to some runs"))
            .typed("purpose", "What the answer is for: `operations` by default", purpose.clone())
            .filters(Items::RUNS)
            .takes::<SqlQuery>()
            .handler(sql),
        get("/sql/schema", Read, "The tables and their columns, with examples").plain(Service::sql_schema),
        in_any_format(get("/export/{table}", Read, "A whole table. `actions` takes the filters of actions"))
            .word("table", "The table", &["runs", "spans", "events", "actions"])
            .typed("purpose", "What the export is for", purpose)
            .required()
            .typed("limit", "The most rows to give", json!({"type": "integer", "minimum": 0, "maximum": u32::MAX}))
            .filters(Items::RUNS)
            .handler(export),
    ]
}

async fn sql(call: Call, Asked(params): Asked, body: Body) -> Reply {
    let SqlQuery { sql } = from_json(&read(body).await?)?;
    call.reply(move |service, caller| {
        let answer = service.sql(caller, &sql, params)?;
        Ok(([(CONTENT_TYPE, answer.format.content_type())], answer.bytes).into_response())
    })
    .await
}

/// A failure after the first byte breaks the connection, so that no client takes a part for the whole.
async fn export(Call { service, caller }: Call, Id(table): Id, Asked(params): Asked) -> Reply {
    let ((began, head), (pieces, mut queue)) = (oneshot::channel(), mpsc::channel(4));
    let turn = service.turn(&caller).await?;
    let writing = tokio::task::spawn_blocking(move || match service.export(&caller, &table, params) {
        Ok(export) => {
            let _turn = turn;
            _ = began.send(Ok((export.format, export.file_name())));
            export.write(BufWriter::with_capacity(PIECE_BYTES, Pieces(pieces))).is_ok()
        }
        Err(refusal) => began.send(Err(refusal)).is_ok(),
    });
    let (format, name) = head.await.map_err(|_| Error::Internal("the export failed, which is a bug".into()))??;
    let pieces = futures::stream::poll_fn(move |context| queue.poll_recv(context).map(|piece| piece.map(Ok)));
    let end = async { writing.await.unwrap_or(false).then(Bytes::new).ok_or(io::Error::other("the export failed")) };
    let body = Body::from_stream(futures::StreamExt::chain(pieces, futures::stream::once(end)));
    let file = format!("attachment; filename=\"{name}\"");
    Ok(([(CONTENT_TYPE, format.content_type()), (CONTENT_DISPOSITION, &file)], body).into_response())
}

struct Pieces(mpsc::Sender<Bytes>);

impl Write for Pieces {
    /// A reader that stalls loses its export, and so gives up its turn.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE_BYTES)];
        let sending = self.0.send_timeout(Bytes::copy_from_slice(piece), Duration::from_secs(BODY_SECONDS));
        Handle::current().block_on(sending).map(|()| piece.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
