//! `runfacts key`. It works on the data folder, whether or not a server has it open, or through a server's API.

use std::io::Write;

use anyhow::{Result, bail};
use clap::parser::ValueSource;
use clap::{ArgMatches, FromArgMatches};
use runfacts_model::time;
use runfacts_model::vocabulary::Role;
use runfacts_service::access::{Keychain, NewKey, Rotation};
use runfacts_service::{relay, system_time};
use serde::Serialize;
use serde_json::{Value, json};

use crate::client::Client;
use crate::exit::Exit;
use crate::flags::{Ask, Installation};
use crate::show::{Answer, Column, Page, Table, units};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a key and print it. From then on, every request needs one
    Create {
        /// Created if it is new. What was sent in local mode belongs to `default`. With --url, it is the admin's own
        #[arg(long)]
        tenant: Option<String>,
        /// ingest, authority, viewer, responder, auditor or admin
        #[arg(long)]
        role: Role,
        /// What the key is for
        #[arg(long)]
        name: Option<String>,
        /// How long it lasts, such as 90d
        #[arg(long, value_name = "AGE", value_parser = length)]
        expires_in: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// List the keys, without their secrets
    List {
        #[command(flatten)]
        place: Place,
    },
    /// Print a new key in place of an old one, which works until the overlap ends
    Rotate {
        /// The id that `runfacts key list` shows
        id: u32,
        /// How long the old key still works [default: 24h]
        #[arg(long, value_name = "AGE", value_parser = length)]
        overlap: Option<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Revoke a key, and end its sessions. A running server follows within a second
    Revoke {
        /// The id that `runfacts key list` shows
        id: u32,
        #[command(flatten)]
        place: Place,
    },
    /// Print the secret with which a relay makes the same pseudonyms as this server
    Relay {
        #[command(flatten)]
        installation: Installation,
        /// The tenant that the relay sends to
        #[arg(long, default_value = "default")]
        tenant: String,
    },
}

fn length(text: &str) -> Result<String, &'static str> {
    time::parse_duration(text).map(|_| text.into()).ok_or("expected a length of time, such as 24h or 90d")
}

#[derive(clap::Args)]
pub struct Place {
    // First, since each field takes its flags out of the matches.
    #[command(flatten)]
    is_remote: IsRemote,
    #[command(flatten)]
    installation: Installation,
    #[command(flatten)]
    ask: Ask,
    /// A mistyped folder must not pass for an installation with no keys, so only a first key makes one.
    #[arg(skip)]
    may_be_new: bool,
}

/// Whether a server is meant, and not a data folder. Flags outrank the environment, in which a folder comes first.
struct IsRemote(bool);

impl FromArgMatches for IsRemote {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let any = |names: &[&str], source| names.iter().any(|name| matches.value_source(name) == Some(source));
        let (server, folder) = (["url", "api_key"], ["data", "config"]);
        match (any(&server, ValueSource::CommandLine), any(&folder, ValueSource::CommandLine)) {
            (true, true) => Err(clap::Error::raw(
                clap::error::ErrorKind::ArgumentConflict,
                "give either --data or --config, for a data folder, or --url and --api-key, for a server\n",
            )),
            (false, false) => {
                Ok(Self(any(&["url"], ValueSource::EnvVariable) && !any(&folder, ValueSource::EnvVariable)))
            }
            (is_remote, _) => Ok(Self(is_remote)),
        }
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// It has no flags of its own.
impl clap::Args for IsRemote {
    fn augment_args(command: clap::Command) -> clap::Command {
        command
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        command
    }
}

impl Place {
    fn run<T: Serialize>(
        self,
        on_folder: impl FnOnce(&Keychain<'_>) -> runfacts_service::Result<T>,
        on_server: impl FnOnce(&Client) -> Result<Value>,
        show: fn(&mut Page, &Value),
    ) -> Result<()> {
        if self.is_remote.0 {
            return self.ask.print(&on_server(&self.ask.client())?, show);
        }
        let (data, config) = self.installation.locate()?;
        if !self.may_be_new && !config.is_cluster() && !data.is_dir() {
            bail!("{} is not a data folder; give the server's with --data, or its address with --url", data.display());
        }
        let control = config.open_control(&data)?;
        self.ask.print(&json!(on_folder(&Keychain::of_operator(&*control, system_time()))?), show)
    }
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Create { tenant, role, name, expires_in, place } => {
            if tenant.is_none() && !place.is_remote.0 {
                return Err(
                    Exit::Usage.because("name the key's tenant, with --tenant. That of local mode is `default`")
                );
            }
            let (new, place) = (NewKey { role, name, expires_in, tenant }, Place { may_be_new: true, ..place });
            place.run(|keys| keys.create(new.clone()), |server| server.post("/keys", &new), issued)
        }
        Command::List { place } => place.run(|keys| keys.list(), |server| server.get("/keys", &[]), list),
        Command::Rotate { id, overlap, place } => {
            let (rotation, path) = (Rotation { overlap }, format!("/keys/{id}/rotate"));
            place.run(|keys| keys.rotate(&id.to_string(), &rotation), |server| server.post(&path, &rotation), issued)
        }
        Command::Revoke { id, place } => place.run(
            |keys| keys.revoke(&id.to_string()),
            |server| server.post(&format!("/keys/{id}/revoke"), &()),
            |page, key| page.line(format_args!("Key {} ({}…) is revoked.", key.text("id"), key.text("hint"))),
        ),
        Command::Relay { installation, tenant } => {
            let (data, config) = installation.locate()?;
            Ok(writeln!(std::io::stdout(), "{}", relay::key_of(&data, &config, &tenant)?)?)
        }
    }
}

/// The key stands alone on standard output, for a script to take.
fn issued(page: &mut Page, key: &Value) {
    page.line(key.text("key"));
    if let Some(ends) = key["replaces"].get_text("expires") {
        let (new, old) = (key.text("id"), key["replaces"].text("id"));
        eprintln!("This is key {new}. Key {old} works until {}.", units::time(&ends));
    }
}

fn list(page: &mut Page, answer: &Value) {
    if answer.items("keys").is_empty() {
        return eprintln!("No keys yet. `runfacts key create` makes one, and ends local mode.");
    }
    let columns = [("ID", 0), ("KEY", 2), ("TENANT", 0), ("ROLE", 0), ("STATE", 0), ("EXPIRES", 3), ("NAME", 1)];
    let mut table = Table::new(columns.map(|(title, rank)| Column::text(title, rank)));
    for key in answer.items("keys") {
        let [id, hint, tenant, role, state, expires, name] =
            ["id", "hint", "tenant", "role", "state", "expires", "name"].map(|field| key.text(field));
        table.row([id, hint + "…", tenant, role, state, units::time(&expires), name]);
    }
    table.write(page);
}
