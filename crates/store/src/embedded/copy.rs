//! A consistent copy of a store's folder, made from outside while a server writes to it.
//!
//! Segments never change, and a log file only grows. So the segments of one manifest, with every log file from that
//! manifest's first on, are the store as it was when the last log file was read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use super::files::{self, At, damaged};
use super::manifest::Manifest;
use super::{log, open, segment};
use crate::telemetry::{Error, Result};

/// Each try copies only the segments that are new, so it takes a very busy server to need a third.
const TRIES: usize = 100;

/// A log file lasts far longer than this: it has to be folded and written out first.
const LOOK_EVERY: Duration = Duration::from_millis(5);

/// Copies `from` into the empty folder `to`. `meanwhile` runs after the segments are copied and before the log is, so
/// the evidence that it copies is complete for the first, and rests on no record that the second lacks. It may run again.
pub fn copy<E: From<Error> + Send>(
    from: &Path,
    to: &Path,
    meanwhile: impl Fn() -> std::result::Result<(), E> + Sync,
) -> std::result::Result<(), E> {
    for _ in 0..TRIES {
        let manifest = Manifest::read(from)?;
        let mut logs = Logs { folder: from, first: manifest.log, files: Vec::new() };
        if !copy_segments(from, to, &manifest)? || !logs.follow()? {
            continue;
        }
        let is_whole = std::thread::scope(|scope| -> std::result::Result<bool, E> {
            let other = scope.spawn(&meanwhile);
            while !other.is_finished() && logs.follow()? {
                std::thread::sleep(LOOK_EVERY);
            }
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok(logs.follow()?)
        })?;
        if is_whole {
            logs.write(to)?;
            manifest.write(to)?;
            return Ok(open::remove_unlisted(to, &manifest).map(drop)?);
        }
    }
    Err(damaged(from, "files that its manifest lists are missing").into())
}

/// `None` if the server has replaced it.
fn open_if_there(path: &Path) -> Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some).at(path),
    }
}

/// False if any was gone.
fn copy_segments(from: &Path, to: &Path, manifest: &Manifest) -> Result<bool> {
    let mut is_whole = true;
    for id in manifest.segments.iter().map(|entry| entry.description.id) {
        for suffix in [segment::RECORDS, segment::SUMMARIES] {
            let target = files::path(to, id, suffix);
            if fs::exists(&target).at(&target)? {
                continue;
            }
            let Some(mut source) = open_if_there(&files::path(from, id, suffix))? else {
                is_whole = false;
                continue;
            };
            let mut file = files::open_private(&target)?;
            io::copy(&mut source, &mut file).and_then(|_| file.sync_all()).at(&target)?;
        }
    }
    Ok(is_whole)
}

/// Log files, held open so that they can be read after the server has removed them.
struct Logs<'f> {
    folder: &'f Path,
    first: u64,
    files: Vec<File>,
}

impl Logs<'_> {
    /// Opens those that are new. False if one went before it could be opened.
    fn follow(&mut self) -> Result<bool> {
        let numbers = files::numbered(self.folder)?.into_iter().filter(|(_, suffix)| suffix == log::SUFFIX);
        let last = numbers.map(|(number, _)| number).max().unwrap_or(0).max(self.first);
        for number in self.first + self.files.len() as u64..=last {
            let Some(file) = open_if_there(&files::path(self.folder, number, log::SUFFIX))? else { return Ok(false) };
            self.files.push(file);
        }
        Ok(true)
    }

    fn write(self, to: &Path) -> Result<()> {
        let last = self.first + self.files.len() as u64 - 1;
        for (number, mut file) in (self.first..).zip(self.files) {
            let mut content = Vec::new();
            file.read_to_end(&mut content).at(&files::path(self.folder, number, log::SUFFIX))?;
            // The server may be in the middle of a frame.
            let length = if number == last { log::whole_length(&content) } else { content.len() };
            files::write_synced(&files::path(to, number, log::SUFFIX), &[&content[..length]])?;
        }
        Ok(())
    }
}
