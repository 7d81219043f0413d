//! Which server a command asks, and whether it prints the answer as text or as JSON.

use anyhow::Result;
use serde_json::Value;

use crate::client::{Client, Server};
use crate::show::{self, Page};

#[derive(clap::Args)]
pub struct Ask {
    /// Print the API's answer as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    server: Server,
}

impl Ask {
    pub fn client(&self) -> Client {
        self.server.clone().connect()
    }

    pub fn print(&self, answer: &Value, show: impl FnOnce(&mut Page, &Value)) -> Result<()> {
        show::print(self.json, answer, show)
    }

    pub fn get(&self, path: &str, show: impl FnOnce(&mut Page, &Value)) -> Result<()> {
        self.print(&self.client().get(path, &[])?, show)
    }
}
