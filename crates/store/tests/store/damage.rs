//! A torn log is repaired. Any other damage is reported by the file's name.

use std::fs;
use std::path::{Path, PathBuf};

use runfacts_model::Tenant;
use runfacts_model::query::{Items, List, Selection};
use runfacts_store::telemetry::{Error, Result, Telemetry};
use tempfile::TempDir;

use crate::support::*;

/// Three frames of one span each. Gives the log and where each frame ends.
fn logged() -> (TempDir, PathBuf, Vec<usize>) {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    let log = files(folder.path(), ".log").remove(0);
    let ends = (0..3).map(|span| {
        append(&store, 0, &[(1, span)]);
        fs::metadata(&log).unwrap().len() as usize
    });
    let ends = ends.collect();
    (folder, log, ends)
}

fn flushed() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    append(&store, 0, &[(1, 1), (1, 2), (3, 1)]);
    flush(&store);
    folder
}

/// Opens the folder and reads all of it.
fn spans_in(folder: &Path) -> Result<usize> {
    let store = open(folder)?;
    store.list(&List { selection: Selection::all(Tenant(0), Items::RUNS), after: None, limit: 10 })?;
    Ok(store.records(&[home(0, 1), home(0, 3)])?.by_home().map(|(_, records)| records.len()).sum())
}

fn assert_damaged(folder: &Path, file: &Path) {
    match spans_in(folder) {
        Err(error @ Error::Damaged { .. }) => assert!(error.to_string().contains(file.to_str().unwrap()), "{error}"),
        other => panic!("{}: {other:?}", file.display()),
    }
}

#[test]
fn a_log_cut_anywhere_keeps_its_whole_frames_and_takes_more() {
    let (folder, log, ends) = logged();
    let whole = fs::read(&log).unwrap();
    for length in (0..whole.len()).step_by(11) {
        fs::write(&log, &whole[..length]).unwrap();
        append(&open(folder.path()).unwrap(), 0, &[(3, 1)]);
        assert_eq!(spans_in(folder.path()).unwrap(), 1 + ends.iter().filter(|end| **end <= length).count());
    }
}

#[test]
fn a_last_frame_with_a_hole_or_a_tail_of_zeros_is_a_torn_write() {
    let (folder, log, ends) = logged();
    let mut content = fs::read(&log).unwrap();
    content[ends[1]..ends[1] + 40].fill(0);
    content.extend([0; 4096]);
    fs::write(&log, content).unwrap();
    assert_eq!(spans_in(folder.path()).unwrap(), 2);
}

#[test]
fn a_torn_write_after_a_change_of_file_that_failed_is_no_damage() {
    let (folder, log, ends) = logged();
    fs::write(log.with_file_name("0000000002.log"), []).unwrap();
    fs::write(&log, &fs::read(&log).unwrap()[..ends[2] - 1]).unwrap();
    append(&open(folder.path()).unwrap(), 0, &[(3, 1)]);
    assert_eq!(spans_in(folder.path()).unwrap(), 3);
    flush(&open(folder.path()).unwrap());
    assert_eq!(spans_in(folder.path()).unwrap(), 3);
}

#[test]
fn a_changed_byte_before_the_last_frame_is_damage_and_is_left_as_it_is() {
    let (folder, log, ends) = logged();
    let whole = fs::read(&log).unwrap();
    for at in (0..ends[1]).step_by(5) {
        let mut content = whole.clone();
        content[at] ^= 1;
        fs::write(&log, &content).unwrap();
        assert_damaged(folder.path(), &log);
        assert_eq!(fs::read(&log).unwrap(), content);
    }
}

#[test]
fn a_missing_file_is_damage() {
    for ending in [".log", "manifest.json", "records.parquet", "summaries.parquet"] {
        let folder = flushed();
        let file = files(folder.path(), ending).remove(0);
        fs::remove_file(&file).unwrap();
        assert_damaged(folder.path(), &file);
    }
}

#[test]
fn a_changed_or_cut_segment_is_damage() {
    for ending in ["records.parquet", "summaries.parquet"] {
        let folder = flushed();
        let file = files(folder.path(), ending).remove(0);
        let whole = fs::read(&file).unwrap();
        for at in (0..whole.len()).step_by(whole.len() / 9) {
            let mut content = whole.clone();
            content[at] ^= 0x10;
            fs::write(&file, content).unwrap();
            assert_damaged(folder.path(), &file);
            fs::write(&file, &whole[..at]).unwrap();
            assert_damaged(folder.path(), &file);
        }
        fs::write(&file, whole).unwrap();
        assert_eq!(spans_in(folder.path()).unwrap(), 3);
    }
}

#[test]
fn a_flush_that_died_before_its_manifest_loses_and_doubles_nothing() {
    let (folder, log, _) = logged();
    let manifest = folder.path().join("manifest.json");
    let before = [&log, &manifest].map(|path| (path, fs::read(path).unwrap()));
    flush(&open(folder.path()).unwrap());
    before.iter().for_each(|(path, content)| fs::write(path, content).unwrap());
    assert_eq!(spans_in(folder.path()).unwrap(), 3);
    assert_eq!(files(folder.path(), ".parquet"), [] as [PathBuf; 0]);
}

#[test]
fn a_flush_that_died_after_its_manifest_doubles_nothing() {
    let (folder, log, _) = logged();
    let before = fs::read(&log).unwrap();
    flush(&open(folder.path()).unwrap());
    fs::write(&log, before).unwrap();
    assert_eq!(spans_in(folder.path()).unwrap(), 3);
    assert!(!log.exists());
}

#[test]
fn a_second_opener_and_a_newer_format_are_refused() {
    let folder = flushed();
    let first = open(folder.path()).unwrap();
    assert!(matches!(open(folder.path()), Err(Error::InUse(_))));
    drop(first);
    fs::write(folder.path().join("manifest.json"), r#"{"format": 2}"#).unwrap();
    assert!(matches!(open(folder.path()), Err(Error::NewerFormat { found: 2, .. })));
}
