//! `runfacts mcp`.

use anyhow::Result;

use crate::client::Server;

pub fn run(server: Server) -> Result<()> {
    let client = server.connect();
    let get =
        move |path: &str, query: &[(String, String)]| client.get(path, query).map_err(|error| format!("{error:#}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(runfacts_server::mcp::serve_stdio(get));
    // A read of standard input cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    Ok(served?)
}
