//! Sends checkpoints out of the server. Only a copy that the key's holder cannot reach shows a rewritten log.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fs, io};

use foldhash::HashMap;
use parking_lot::Mutex;
use runfacts_evidence::{Checkpoint, Note};
use runfacts_model::{Tenant, time};
use serde::{Deserialize, Deserializer, de};
use ureq::http::Uri;

use super::Ledger;
use crate::{Error, Result, Service, config};

/// A shutdown waits for at most two of these.
const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(5);

/// The `[evidence]` section of the config.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Relative to the config file.
    pub checkpoint_folder: Option<PathBuf>,
    #[serde(deserialize_with = "web_address")]
    checkpoint_webhook: Option<Uri>,
    #[serde(deserialize_with = "interval")]
    checkpoint_every: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self { checkpoint_folder: None, checkpoint_webhook: None, checkpoint_every: Duration::from_secs(60) }
    }
}

fn web_address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Uri>, D::Error> {
    let address = String::deserialize(deserializer)?.trim().parse::<Uri>().ok();
    let address = address.filter(|address| matches!(address.scheme_str(), Some("http" | "https")));
    address.map(Some).ok_or_else(|| de::Error::custom("expected an address that begins with https:// or http://"))
}

fn interval<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let config::Duration(nanos) = Deserialize::deserialize(deserializer)?;
    let interval = (nanos >= time::SECOND).then(|| Duration::from_nanos(nanos.unsigned_abs()));
    interval.ok_or_else(|| de::Error::custom("expected at least 1s"))
}

/// A thread for each destination, so that a slow webhook holds back neither the folder nor the fold.
pub(crate) struct Publishers {
    config: Config,
    /// Dropping the sender tells the thread to publish once more and end.
    running: Mutex<Vec<(mpsc::Sender<()>, JoinHandle<()>)>>,
}

impl Publishers {
    pub fn new(config: Config) -> Self {
        Self { config, running: Mutex::default() }
    }

    pub fn stop(&self) {
        let threads: Vec<_> = self.running.lock().drain(..).map(|(_, thread)| thread).collect();
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

impl Service {
    pub(crate) fn start_publishers(self: &Arc<Self>) -> Result<()> {
        let Config { checkpoint_folder, checkpoint_webhook, checkpoint_every } = self.publishers.config.clone();
        if let Some(folder) = &checkpoint_folder {
            let cannot =
                |error| Error::Setup(format!("cannot create the checkpoint_folder {}: {error}", folder.display()));
            fs::create_dir_all(folder).map_err(cannot)?;
        }
        let destinations = [checkpoint_folder.map(Destination::Folder), checkpoint_webhook.map(Destination::Webhook)];
        for destination in destinations.into_iter().flatten() {
            let (service, (running, stopped)) = (self.clone(), mpsc::channel());
            let publish = move || {
                let mut publisher = Publisher { destination, sent: HashMap::default() };
                let mut publish = || match publisher.destination {
                    // Each node has a folder of its own.
                    Destination::Folder(_) => publisher.publish(&service.ledger),
                    Destination::Webhook(_) => {
                        if let Ok(Some(_lease)) = service.control.database().lease("checkpoints", 2 * checkpoint_every)
                        {
                            publisher.publish(&service.ledger);
                        }
                    }
                };
                publish();
                while stopped.recv_timeout(checkpoint_every) == Err(mpsc::RecvTimeoutError::Timeout) {
                    publish();
                }
                publish();
            };
            let thread = std::thread::Builder::new().name("checkpoints".into()).spawn(publish).map_err(Error::setup)?;
            self.publishers.running.lock().push((running, thread));
        }
        Ok(())
    }
}

enum Destination {
    Folder(PathBuf),
    Webhook(Uri),
}

struct Publisher {
    destination: Destination,
    sent: HashMap<Tenant, Note>,
}

impl Publisher {
    /// Sends each checkpoint that differs from the one sent last. What fails is tried again by the next call.
    fn publish(&mut self, ledger: &Ledger) {
        let unsent = |cause: &dyn std::fmt::Display| tracing::warn!("an evidence checkpoint was not sent: {cause}");
        for (tenant, _) in ledger.store.tenants().inspect_err(|error| unsent(error)).unwrap_or_default() {
            match ledger.checkpoint(tenant) {
                Ok((checkpoint, note)) if checkpoint.size == 0 || self.sent.get(&tenant) == Some(&note) => {}
                Ok((checkpoint, note)) => match self.destination.send(&checkpoint, &note) {
                    Ok(()) => _ = self.sent.insert(tenant, note),
                    Err(cause) => return unsent(&cause),
                },
                Err(error) => unsent(&error),
            }
        }
    }
}

impl Destination {
    fn send(&self, checkpoint: &Checkpoint, note: &Note) -> Result<(), String> {
        match self {
            Self::Folder(folder) => {
                write(folder, checkpoint, note).map_err(|error| format!("{}: {error}", folder.display()))
            }
            // A webhook's address is often its secret, so it stays out of the log.
            Self::Webhook(address) => post(address, note).map_err(|error| format!("the checkpoint_webhook: {error}")),
        }
    }
}

/// Names sort by log and size. They hold part of the root, so that a forked log's checkpoint stands beside the first.
fn write(folder: &Path, Checkpoint { log, size, root }: &Checkpoint, note: &Note) -> io::Result<()> {
    let path = folder.join(format!("{}-{size:012}-{}.checkpoint", log.replace('/', "-"), hex::encode(&root.0[..4])));
    if path.exists() {
        return Ok(());
    }
    let draft = path.with_extension("draft");
    let mut file = fs::File::create(&draft)?;
    file.write_all(note.to_string().as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    fs::File::open(folder)?.sync_all()
}

fn post(address: &Uri, note: &Note) -> Result<(), ureq::Error> {
    // A redirect would turn the POST into a GET, and lose the checkpoint.
    let request = ureq::post(address).config().timeout_global(Some(WEBHOOK_TIMEOUT)).max_redirects(0).build();
    let status = request.content_type("text/plain; charset=utf-8").send(note.to_string())?.status();
    if status.is_success() { Ok(()) } else { Err(ureq::Error::StatusCode(status.as_u16())) }
}
