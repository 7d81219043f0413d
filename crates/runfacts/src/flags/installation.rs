//! The flags that say where an installation's data and config are.

use std::path::PathBuf;

use runfacts_service::Config;

#[derive(clap::Args)]
pub struct Installation {
    /// The data folder [default: the config's `data`, else runfacts-data]
    #[arg(long, value_name = "DIR", env = "RUNFACTS_DATA")]
    data: Option<PathBuf>,
    /// A config file
    #[arg(long, value_name = "FILE.toml", env = "RUNFACTS_CONFIG")]
    config: Option<PathBuf>,
}

impl Installation {
    pub fn locate(self) -> anyhow::Result<(PathBuf, Config)> {
        let config = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default().with_environment()?;
        Ok((self.data.or(config.data.clone()).unwrap_or("runfacts-data".into()), config))
    }
}
