//! Small files and folders that survive a power cut, for their owner alone.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{self, Path};

/// Makes the folder and those above it. A folder's name is durable only once the one that holds it is synced.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // One that may not be read, or that has no sync, was not made here.
    for above in path::absolute(folder)?.ancestors().skip(1).filter_map(|above| File::open(above).ok()) {
        above
            .sync_all()
            .or_else(|error| if error.kind() == io::ErrorKind::InvalidInput { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

/// Whole or not at all.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("draft");
    let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    file.write_all(content).and_then(|()| file.sync_all())?;
    fs::rename(&draft, path)?;
    File::open(path::absolute(path)?.with_file_name(""))?.sync_all()
}
