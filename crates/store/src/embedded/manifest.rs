//! The list of what the store consists of. Replacing this one file makes a flush or a compaction happen.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Listed;
use super::files::{self, At, damaged};
use super::segment::Description;
use crate::telemetry::{Error, Result};

pub const NAME: &str = "manifest.json";

/// The version of everything in the folder: this file, the log and the segments.
const FORMAT: u32 = 1;

/// Each entry has its own, and so has the rest, so that an operator can take a damaged segment's entry out.
const CHECKSUM: &str = "checksum";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// The first log file to replay.
    pub log: u64,
    pub segments: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub description: Description,
    /// Each is a Roaring bitmap in its portable format, in base64.
    hidden: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    removed: Option<String>,
}

impl Entry {
    pub fn hidden(&self, folder: &Path) -> Result<RoaringBitmap> {
        self.rows(&self.hidden, folder)
    }

    pub fn removed(&self, folder: &Path) -> Result<RoaringBitmap> {
        self.removed.as_ref().map_or(Ok(RoaringBitmap::new()), |removed| self.rows(removed, folder))
    }

    fn rows(&self, encoded: &str, folder: &Path) -> Result<RoaringBitmap> {
        let bitmap =
            BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| RoaringBitmap::deserialize_from(&bytes[..]).ok());
        bitmap.ok_or_else(|| {
            damaged(&folder.join(NAME), format!("the hidden rows of segment {} cannot be read", self.description.id))
        })
    }
}

impl Manifest {
    pub fn new<'a>(log: u64, segments: impl Iterator<Item = &'a Listed>) -> Self {
        let encode = |rows: &RoaringBitmap| {
            let mut bytes = Vec::new();
            rows.serialize_into(&mut bytes).expect("memory takes any bitmap");
            BASE64_STANDARD.encode(bytes)
        };
        let entry = |listed: &Listed| Entry {
            description: listed.segment.description.clone(),
            hidden: encode(&listed.hidden),
            removed: (!listed.removed.is_empty()).then(|| encode(&listed.removed)),
        };
        Self { format: FORMAT, log, segments: segments.map(entry).collect() }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = folder.join(NAME);
        let content = fs::read(&path).at(&path)?;
        let Versioned { format } = serde_json::from_slice(&content).map_err(|error| damaged(&path, error))?;
        if format > FORMAT {
            return Err(Error::NewerFormat { path, found: format, known: FORMAT });
        }
        let json: Value = serde_json::from_slice(&content).map_err(|error| damaged(&path, error))?;
        let is_changed = |part: &&Value| part.get(CHECKSUM).is_some_and(|stored| *stored != checksum(part));
        if let Some(part) = json["segments"].as_array().into_iter().flatten().chain([&json]).find(is_changed) {
            let name = part.get("id").map_or("`log`".into(), |id| format!("the entry of segment {id}"));
            return Err(damaged(&path, format!("{name} fails its checksum")));
        }
        serde_json::from_value(json).map_err(|error| damaged(&path, error))
    }

    /// Atomic and durable. The files that it lists must be synced already.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let draft = folder.join("manifest.draft");
        let mut json = serde_json::to_value(self).expect("plain data");
        for entry in json["segments"].as_array_mut().into_iter().flatten() {
            entry[CHECKSUM] = checksum(entry).into();
        }
        json[CHECKSUM] = checksum(&json).into();
        files::write_synced(&draft, &[json.to_string()])?;
        // The new segments' names must not be lost while a manifest that lists them survives.
        files::sync_folder(folder)?;
        fs::rename(&draft, folder.join(NAME)).at(&draft)?;
        files::sync_folder(folder)
    }
}

/// Of an object's members, however they are spaced and ordered.
fn checksum(object: &Value) -> u32 {
    let members =
        object.as_object().into_iter().flatten().filter(|(name, _)| ![CHECKSUM, "segments"].contains(&name.as_str()));
    let mut own: Value = members.map(|(name, value)| (name.clone(), value.clone())).collect();
    own.sort_all_objects();
    crc32fast::hash(own.to_string().as_bytes())
}
