//! Opening the folder, after a clean stop or a crash alike.

use std::fs::{self, DirBuilder, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::{Arc, mpsc};

use parking_lot::{Mutex, RwLock};
use rayon::prelude::*;

use super::files::{self, At, damaged};
use super::link_index::LinkIndex;
use super::log::{self, Log};
use super::manifest::{self, Manifest};
use super::segment::{self, Segment};
use super::{Embedded, Listed, Options, Shared, State, Work, writer};
use crate::telemetry::{Error, Result};

const FIRST_LOG: u64 = 1;

/// Segments whose links are merged into the index together. More is faster, and takes more memory for a moment.
const LOADED_TOGETHER: usize = 128;

impl Embedded {
    /// Creates the folder if it is new. Only one process may have it open.
    pub fn open(folder: &Path, options: Options) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).at(folder)?;
        let lock_path = folder.join("lock");
        let lock = files::open_private(&lock_path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(Error::InUse(folder.into())),
            Err(TryLockError::Error(error)) => Err(error).at(&lock_path)?,
            Ok(()) => {}
        }
        let manifest = read_or_create_manifest(folder)?;
        // A killed process may have left names that are seen and not yet durable, and what follows relies on them.
        files::sync_folder(folder)?;

        let cache = Arc::new(segment::Cache::new(options.cache_bytes));
        let (mut state, mut index) = (State::default(), LinkIndex::default());
        let mut work = Work { manifest_log: manifest.log, ..Work::default() };
        for entries in manifest.segments.chunks(LOADED_TOGETHER) {
            let load = |entry: &manifest::Entry| {
                let segment = Arc::new(Segment::new(folder, entry.description.clone(), cache.clone()));
                let (hidden, removed) = (Arc::new(entry.hidden(folder)?), Arc::new(entry.removed(folder)?));
                let listed = Listed { segment, hidden, removed };
                listed.segment.check_present()?;
                Ok((listed.segment.index_entries()?, listed.segment.deadlines(&listed.hidden)?, listed))
            };
            let mut all_links = Vec::new();
            for (links, deadlines, listed) in entries.par_iter().map(load).collect::<Result<Vec<_>>>()? {
                all_links.extend(links);
                deadlines.into_iter().for_each(|(home, deadline)| work.set_deadline(home, Some(deadline)));
                state.segments.insert(listed.segment.id(), listed);
            }
            index.add(all_links, true);
        }
        cache.leave_room_for(index.size());
        let log = Log::open(folder, manifest.log, |batch| state.active.add(batch, &mut state.changed))?;
        work.next_segment = remove_unlisted(folder, &manifest)? + 1;

        let shared = Arc::new(Shared {
            folder: folder.into(),
            options,
            cache,
            state: RwLock::new(state),
            index: RwLock::new(index),
            is_frozen: Default::default(),
            queued: Default::default(),
        });
        let (requests, inbox) = mpsc::channel();
        let for_writer = shared.clone();
        let writer = std::thread::Builder::new()
            .name("log".into())
            .spawn(move || writer::run(&for_writer, log, &inbox))
            .at(folder)?;
        Ok(Self { shared, requests, writer: Some(writer), work: Mutex::new(work), _lock: lock })
    }
}

fn read_or_create_manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join(manifest::NAME);
    if !path.exists() {
        // Only a crash in the lines below leaves a file, and an empty one, without a manifest.
        let has_content = |(number, suffix): &(u64, String)| {
            fs::metadata(files::path(folder, *number, suffix)).is_ok_and(|file| file.len() > 0)
        };
        if files::numbered(folder)?.iter().any(has_content) {
            return Err(damaged(&path, "the file is missing"));
        }
        Log::create_file(folder, FIRST_LOG)?;
        Manifest::new(FIRST_LOG, [].iter()).write(folder)?;
        folder.parent().filter(|parent| parent.is_dir()).map_or(Ok(()), files::sync_folder)?;
    }
    Manifest::read(folder)
}

/// Removes what a crash left of a flush or a compaction. Gives the highest segment id that was in use.
pub fn remove_unlisted(folder: &Path, manifest: &Manifest) -> Result<u64> {
    let mut highest = 0;
    for (number, suffix) in files::numbered(folder)? {
        let is_unlisted = match suffix.as_str() {
            log::SUFFIX => number < manifest.log,
            segment::RECORDS | segment::SUMMARIES => {
                highest = highest.max(number);
                !manifest.segments.iter().any(|entry| entry.description.id == number)
            }
            _ => false,
        };
        if is_unlisted {
            let path = files::path(folder, number, &suffix);
            fs::remove_file(&path).at(&path)?;
        }
    }
    Ok(highest)
}
