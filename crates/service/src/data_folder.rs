//! What must hold of a data folder before its control store is opened.

use std::path::Path;

use runfacts_store::durable;

use crate::{Error, Result};

/// Creates the folder if it is new. One that has lost its control store must not be given another: it would have no
/// keys, and so be open to the whole machine, and its tenants' ids would go to whoever is named first.
pub fn prepare(data: &Path, control: &Path) -> Result<()> {
    if control.metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    if data.join("telemetry/manifest.json").exists() {
        return Err(Error::Setup(format!(
            "{} is missing or empty, and the telemetry beside it needs its keys and tenants. Restore it from a backup",
            control.display()
        )));
    }
    let cannot = |error| Error::Setup(format!("cannot create the data folder {}: {error}", data.display()));
    durable::create_folder(data).map_err(cannot)
}
