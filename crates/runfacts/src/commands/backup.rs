//! `runfacts backup` and `restore`. They cover every tenant, so they work on the data folder and not through the API.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use runfacts_service::lifecycle::backup::{self, Since};
use runfacts_service::system_time;
use serde_json::json;

use crate::flags::Installation;
use crate::show;

#[derive(clap::Args)]
pub struct Backup {
    /// A new folder for the backup
    #[arg(value_name = "DIR")]
    to: PathBuf,
    #[command(flatten)]
    installation: Installation,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Backup {
    pub fn run(self) -> Result<()> {
        let (data, config) = self.installation.locate()?;
        anyhow::ensure!(
            !config.is_cluster(),
            "a cluster is backed up with its databases' own tools; see docs/cluster.md"
        );
        let made = backup::backup(&data, &self.to, system_time())?;
        let journal = config.retention.journal.unwrap_or(data.join(backup::JOURNAL));
        let answer = json!({
            "folder": self.to.display().to_string(), "made": made.made, "tenants": made.tenants,
            "files": made.files.len(), "bytes": made.bytes, "journal": journal.display().to_string(),
        });
        show::print(self.json, &answer, show::lifecycle::backup)
    }
}

#[derive(clap::Args)]
pub struct Restore {
    /// The backup's folder
    #[arg(value_name = "DIR")]
    from: PathBuf,
    #[command(flatten)]
    installation: Installation,
    /// A folder with pseudonym.key and signing.key, unless they are in the environment
    #[arg(long, value_name = "DIR")]
    keys: Option<PathBuf>,
    /// The newest journal.json, which has the erasures and holds since the backup [default: the config's]
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// There is no journal. Whatever was erased since the backup comes back, and later holds are lost
    #[arg(long, conflicts_with = "journal")]
    no_journal: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Restore {
    pub fn run(self) -> Result<()> {
        let (data, config) = self.installation.locate()?;
        let since =
            self.journal.map_or(if self.no_journal { Since::Nothing } else { Since::Configured }, Since::Journal);
        let mut answer =
            json!(backup::restore(&self.from, &data, self.keys.as_deref(), since, config, Arc::new(system_time))?);
        answer["folder"] = data.display().to_string().into();
        show::print(self.json, &answer, show::lifecycle::restored)
    }
}
