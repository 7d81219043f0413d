//! A read-only MCP server. Its tools only ever GET from the API, so the caller's role and tenant bind them as they do
//! any other client. `docs/mcp.md` describes it for users.
//!
//! | File | Job |
//! |---|---|
//! | `tools`, `arguments` | Each tool, once for both transports |
//! | `compact` | Answers that fit a model's context |
//! | `http` | Streamable HTTP, with no sessions |

mod arguments;
mod compact;
pub(crate) mod http;
mod tools;

use std::io;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use rmcp::ServiceExt;
use serde_json::Value;

type Query = Vec<(String, String)>;

/// GETs a path under `/api/v1`. A failure is its message.
type Api = Arc<dyn Fn(String, Query) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;

/// Serves until standard input ends. `get` asks a server for a path under `/api/v1`, and may block.
pub async fn serve_stdio(
    get: impl Fn(&str, &[(String, String)]) -> Result<Value, String> + Send + Sync + 'static,
) -> io::Result<()> {
    let get = Arc::new(get);
    let api: Api = Arc::new(move |path, query| {
        let get = get.clone();
        tokio::task::spawn_blocking(move || get(&path, &query)).map(|done| done.map_err(|bug| bug.to_string())?).boxed()
    });
    let running = tools::Tools::new(api).serve(rmcp::transport::stdio()).await.map_err(|error| {
        io::Error::other(format!("{error}. This command is for an MCP client to start; see docs/mcp.md"))
    })?;
    running.waiting().await.map(drop).map_err(io::Error::other)
}
