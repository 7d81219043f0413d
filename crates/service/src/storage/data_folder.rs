//! What must hold of a data folder before its control store is opened.

use std::fs;
use std::os::unix::fs::PermissionsExt;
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

/// Keeps the files to their owner, also after a copy or a restore that has opened them to others.
/// The folder itself is left alone, since it may be one that holds other things too.
pub fn keep_private(data: &Path) -> Result<()> {
    let is_ours =
        |name: &str| ["pseudonym.key", "signing.key", "telemetry"].contains(&name) || name.contains(".sqlite");
    for entry in fs::read_dir(data).into_iter().flatten().flatten() {
        // A link is a mounted secret, whose mode is its provider's to choose.
        let Some(metadata) = entry.metadata().ok().filter(|metadata| !metadata.is_symlink()) else { continue };
        let (path, mode) = (entry.path(), metadata.permissions().mode());
        if mode & 0o077 == 0 || !is_ours(&entry.file_name().to_string_lossy()) {
            continue;
        }
        match fs::set_permissions(&path, fs::Permissions::from_mode(mode & 0o700)) {
            Ok(()) => tracing::warn!("{} was open to other users, and is now private", path.display()),
            // An orchestrator may give a volume to a group, and keep its ownership.
            Err(_) if mode & 0o007 == 0 => {}
            Err(error) => {
                let path = path.display();
                return Err(Error::Setup(format!("every user can reach {path}, and that cannot be changed: {error}")));
            }
        }
    }
    Ok(())
}
