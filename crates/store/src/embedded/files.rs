//! Creating files so that they are private and survive a power cut.

use std::fs::{self, File, OpenOptions};
use std::io::{self, IoSlice, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use crate::telemetry::{Error, Result};

pub trait At<T> {
    /// Names the file in an I/O error.
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.into(), source: Arc::new(source) })
    }
}

pub fn damaged(path: &Path, problem: impl ToString) -> Error {
    Error::Damaged { path: path.into(), problem: problem.to_string() }
}

/// Opens a file for writing, creating it for its owner alone if it is not there.
pub fn open_private(path: &Path) -> Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path).at(path)
}

/// The content is durable on return. The file's name is once its folder is synced.
pub fn write_synced(path: &Path, pieces: &[impl AsRef<[u8]>]) -> Result<()> {
    let mut file = open_private(path)?;
    let written = file.set_len(0).and_then(|()| write_all(&mut file, pieces.iter().map(AsRef::as_ref)));
    written.and_then(|()| file.sync_all()).at(path)
}

/// In as few calls as the system allows.
pub fn write_all<'a>(file: &mut File, pieces: impl Iterator<Item = &'a [u8]>) -> io::Result<()> {
    let mut pieces: Vec<IoSlice<'_>> = pieces.filter(|piece| !piece.is_empty()).map(IoSlice::new).collect();
    let mut left = &mut pieces[..];
    while !left.is_empty() {
        match file.write_vectored(left)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => IoSlice::advance_slices(&mut left, written),
        }
    }
    Ok(())
}

pub fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).at(folder)
}

/// The numbered files of a folder, as (number, what follows the first dot), in order.
pub fn numbered(folder: &Path) -> Result<Vec<(u64, String)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).at(folder)? {
        let name = entry.at(folder)?.file_name();
        let parts = name.to_str().and_then(|name| name.split_once('.'));
        files.extend(parts.and_then(|(number, suffix)| Some((number.parse().ok()?, suffix.to_owned()))));
    }
    files.sort();
    Ok(files)
}

pub fn path(folder: &Path, number: u64, suffix: &str) -> std::path::PathBuf {
    folder.join(format!("{number:010}.{suffix}"))
}
