//! The floor of free room on the disk. Below it the log takes nothing more, and what is left serves to write out the
//! buffer, to seal evidence and to write segments anew without what has expired.

use std::time::{Duration, Instant};

use rustix::fs::StatVfs;

use super::{Options, Shared};
use crate::telemetry::{Error, Result};

/// Enough for two buffers and the segments that one removal writes, several times over.
const LEAST_FLOOR: u64 = 128 << 20;

/// More would only waste a huge disk.
const GREATEST_FLOOR: u64 = 2 << 30;

/// How long a measurement is believed, since other programs fill and free the disk too.
const MEASURED_EVERY: Duration = Duration::from_millis(200);

pub fn floor(options: &Options, disk: &StatVfs) -> u64 {
    options.disk_floor_bytes.unwrap_or_else(|| default_floor(disk.f_blocks.saturating_mul(disk.f_frsize)))
}

/// A fiftieth of the disk, within bounds, and never more than a quarter of it.
fn default_floor(disk_bytes: u64) -> u64 {
    (disk_bytes / 50).clamp(LEAST_FLOOR, GREATEST_FLOOR).min(disk_bytes / 4)
}

/// The writer's account of the room above the floor.
#[derive(Default)]
pub struct Room {
    spare: u64,
    measured: Option<Instant>,
    is_low: bool,
}

impl Room {
    pub fn check(&mut self, shared: &Shared) -> Result<()> {
        if self.spare == 0 || self.measured.is_none_or(|measured| measured.elapsed() >= MEASURED_EVERY) {
            // A disk that cannot be measured is written to until it refuses.
            let disk = rustix::fs::statvfs(&shared.folder).ok().filter(|disk| disk.f_blocks > 0);
            let (free, floor) = disk.map_or((u64::MAX, 0), |disk| {
                (disk.f_bavail.saturating_mul(disk.f_frsize), floor(&shared.options, &disk))
            });
            (self.spare, self.measured) = (free.saturating_sub(floor), Some(Instant::now()));
            match (std::mem::replace(&mut self.is_low, self.spare == 0), self.is_low) {
                (false, true) => tracing::error!(
                    "the disk has {} MiB free, and writes are refused until it has more than {} MiB. Free some room, \
                     or shorten the retention",
                    free >> 20,
                    floor >> 20
                ),
                (true, false) => tracing::info!("the disk has room again"),
                _ => {}
            }
        }
        if self.is_low { Err(Error::LowDisk) } else { Ok(()) }
    }

    pub fn take(&mut self, bytes: usize) {
        self.spare = self.spare.saturating_sub(bytes as u64);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_floor_suits_small_and_huge_disks() {
        let floors = [64, 1 << 10, 50 << 10, 100 << 20].map(|mib: u64| super::default_floor(mib << 20) >> 20);
        assert_eq!(floors, [16, 128, 1024, 2048]);
    }
}
