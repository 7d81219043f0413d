//! The write-ahead log: numbered files of frames, each frame the batches of one sync.
//!
//! A frame is a magic number, the payload's length, the payload's CRC-32 and a CRC-32 of those three, each a
//! little-endian `u32`; then the payload, which is the batches one after another. A frame is written only after the one
//! before it is synced, so a crash can tear only the last frame of all. Anything else is damage.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use runfacts_model::Batch;

use super::files::{self, At, damaged};
use crate::telemetry::Result;

pub const SUFFIX: &str = "log";
const MAGIC: [u8; 4] = *b"RFL1";
const HEADER: usize = 16;

pub struct Log {
    folder: PathBuf,
    number: u64,
    file: File,
    /// Where the last synced frame ends.
    length: u64,
    /// A failed write may have left bytes past `length`.
    is_dirty: bool,
}

impl Log {
    /// Replays the files from `first` on, repairs a torn tail, and goes on after it.
    pub fn open(folder: &Path, first: u64, mut replay: impl FnMut(Batch)) -> Result<Self> {
        let numbers =
            files::numbered(folder)?.into_iter().filter(|(number, suffix)| suffix == SUFFIX && *number >= first);
        let last = numbers.map(|(number, _)| number).max().unwrap_or(first);
        // After a change of file that failed, the writing went on in the one before.
        let is_used =
            |number: &u64| fs::metadata(files::path(folder, *number, SUFFIX)).is_ok_and(|file| file.len() > 0);
        let last_used = (first..=last).rfind(is_used).unwrap_or(first);
        let (mut length, mut last_frame) = (0, Vec::new());
        for number in first..=last {
            let path = files::path(folder, number, SUFFIX);
            if !path.exists() {
                return Err(damaged(&path, "the file is missing"));
            }
            if number > last_used {
                continue;
            }
            let content = fs::read(&path).at(&path)?;
            let frame = read_frames(&content, &mut replay)
                .map_err(|at| damaged(&path, format!("the frame at byte {at} cannot be read")))?;
            (length, last_frame) = (frame.end, content[frame].to_vec());
            if length < content.len() {
                if number < last_used || (length + 1..content.len()).any(|at| frame_at(&content[at..]).is_some()) {
                    return Err(damaged(&path, format!("the frame at byte {length} fails its checksum")));
                }
                tracing::warn!(
                    "{}: removed {} bytes of a write that a crash cut short",
                    path.display(),
                    content.len() - length
                );
            }
        }
        let file = files::open_private(&files::path(folder, last_used, SUFFIX))?;
        let mut log = Self { folder: folder.into(), number: last_used, file, length: length as u64, is_dirty: true };
        // The last frame is now visible, and may never have been synced. If its sync failed, Linux took its pages for
        // clean, and only writing them again makes the next sync store them.
        log.file.write_all_at(&last_frame, (length - last_frame.len()) as u64).at(&log.path())?;
        log.repair()?;
        Ok(log)
    }

    /// Makes an empty file, durably.
    pub fn create_file(folder: &Path, number: u64) -> Result<File> {
        let file = files::open_private(&files::path(folder, number, SUFFIX))?;
        files::sync_folder(folder)?;
        Ok(file)
    }

    fn path(&self) -> PathBuf {
        files::path(&self.folder, self.number, SUFFIX)
    }

    fn repair(&mut self) -> Result<()> {
        if self.is_dirty {
            let cut = self.file.set_len(self.length).and_then(|()| self.file.seek(SeekFrom::End(0)));
            cut.and_then(|_| self.file.sync_all()).at(&self.path())?;
            self.is_dirty = false;
        }
        Ok(())
    }

    /// All the batches are durable on return. After an error, a replay has all of them or none.
    pub fn append<'a>(&mut self, batches: impl Iterator<Item = &'a Batch>) -> Result<()> {
        self.repair()?;
        let encoded: Vec<_> = batches.map(Batch::encode).collect();
        let payload = || encoded.iter().flat_map(|(counts, pieces)| [&counts[..]].into_iter().chain(*pieces));
        let (mut length, mut hasher) = (0, crc32fast::Hasher::new());
        for piece in payload() {
            length += piece.len();
            hasher.update(piece);
        }
        let mut header = [MAGIC, (length as u32).to_le_bytes(), hasher.finalize().to_le_bytes(), [0; 4]];
        header[3] = checksum(header[..3].as_flattened());

        let pieces = [header.as_flattened()].into_iter().chain(payload());
        let written = files::write_all(&mut self.file, pieces).and_then(|()| self.file.sync_data());
        self.is_dirty = written.is_err();
        written.at(&self.path())?;
        self.length += (HEADER + length) as u64;
        // It is read again only after a crash. Freed now, its pages serve the next writes while they are still warm.
        #[cfg(target_os = "linux")]
        if self.length % (1 << 20) < (HEADER + length) as u64 {
            let whole_mib = std::num::NonZero::new(self.length >> 20 << 20);
            _ = rustix::fs::fadvise(&self.file, 0, whole_mib, rustix::fs::Advice::DontNeed);
        }
        Ok(())
    }

    /// Goes on in a new file, and gives its number.
    pub fn rotate(&mut self) -> Result<u64> {
        self.repair()?;
        self.file = Self::create_file(&self.folder, self.number + 1)?;
        (self.number, self.length) = (self.number + 1, 0);
        Ok(self.number)
    }
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}

/// The payload of the whole frame that `bytes` start with.
fn frame_at(bytes: &[u8]) -> Option<&[u8]> {
    let (header, rest) = bytes.split_first_chunk::<HEADER>().filter(|(header, _)| header[..4] == MAGIC)?;
    let [_, length, payload_checksum, header_checksum] = *header.as_chunks::<4>().0 else { return None };
    let payload =
        rest.get(..u32::from_le_bytes(length) as usize).filter(|_| checksum(&header[..12]) == header_checksum)?;
    (checksum(payload) == payload_checksum).then_some(payload)
}

/// Where the whole frames end.
pub fn whole_length(content: &[u8]) -> usize {
    let mut at = 0;
    while let Some(payload) = frame_at(&content[at..]) {
        at += HEADER + payload.len();
    }
    at
}

/// Gives the place of the last whole frame or, as the error, where one is whole and yet not understood.
fn read_frames(content: &[u8], replay: &mut impl FnMut(Batch)) -> std::result::Result<Range<usize>, usize> {
    let mut frame = 0..0;
    while let Some(mut payload) = frame_at(&content[frame.end..]) {
        frame = frame.end..frame.end + HEADER + payload.len();
        while !payload.is_empty() {
            replay(Batch::decode(&mut payload).ok_or(frame.start)?);
        }
    }
    Ok(frame)
}
