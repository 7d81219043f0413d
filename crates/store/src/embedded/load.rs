//! How far behind the store is, and how much room it has.

use std::sync::atomic::Ordering;
use std::time::Instant;

use runfacts_model::units::Millis;

use super::Shared;
use crate::telemetry::Load;

/// Homes that wait for the fold.
#[derive(Clone, Copy, Default)]
pub struct Backlog {
    /// When the first batch since the last hand-out was acknowledged.
    pub changed_since: Option<Instant>,
    /// Those that the worker has been given, and when the oldest of their batches was acknowledged.
    pub handed_out: usize,
    pub handed_out_since: Option<Instant>,
}

pub fn of(shared: &Shared) -> Load {
    let state = shared.state.read();
    let (backlog, changed) = (state.backlog, state.changed.homes().len());
    let buffered = state.buffers().map(|buffer| buffer.size()).sum::<usize>();
    drop(state);

    let lag = backlog.handed_out_since.or(backlog.changed_since).map(|since| since.elapsed()).unwrap_or_default();
    // A file may go while the folder is listed.
    let files = std::fs::read_dir(&shared.folder).into_iter().flatten().flatten();
    let disk = rustix::fs::statvfs(&shared.folder).ok();
    Load {
        queued_batches: shared.queued.load(Ordering::Relaxed) as u64,
        buffered_bytes: buffered as u64,
        unfolded_traces: (changed + backlog.handed_out) as u64,
        fold_lag_ms: Millis(lag.as_micros() as i64),
        stored_bytes: files.filter_map(|file| Some(file.metadata().ok()?.len())).sum(),
        disk_free_bytes: disk.as_ref().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)),
        disk_floor_bytes: disk.as_ref().map(|disk| super::room::floor(&shared.options, disk)),
        disk_bytes: disk.as_ref().map(|disk| disk.f_blocks.saturating_mul(disk.f_frsize)),
    }
}
