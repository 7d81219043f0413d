//! The time by which data is removed. A wrong clock must not make everything look old, so a jump is believed only once
//! the server has run with it for days. Until then, time goes on from where it was, by the monotonic clock.

use std::time::Instant;

use parking_lot::RwLock;
use runfacts_model::time::{self, DAY, HOUR, MINUTE};
use runfacts_model::{Nanos, Tenant};
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};

use crate::documents::{At, Document};
use crate::{Result, Service};

/// A server that was off for longer than this cannot tell that from a jump.
const JUMP: Nanos = 3 * DAY;

/// Long enough for a weekend.
const PATIENCE: Nanos = 3 * DAY;

/// A restart forgets at most this much of the time, and of the patience.
const SAVED_EVERY: Nanos = 6 * HOUR;
const SAVED_IN_DOUBT_EVERY: Nanos = 10 * MINUTE;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Belief {
    time: At,
    /// For how long the clock has said something else.
    doubted_for: Option<Nanos>,
}

impl Document for Belief {
    const KIND: Kind = Kind::Clock;

    fn id(&self) -> u64 {
        1
    }
}

impl Belief {
    /// After `elapsed`, the clock says `now`.
    fn then(self, elapsed: Nanos, now: Nanos) -> Self {
        let (expected, doubted_for) = (self.time.0 + elapsed, self.doubted_for.map_or(0, |so_far| so_far + elapsed));
        match now.abs_diff(expected) <= JUMP as u64 || doubted_for >= PATIENCE {
            true => Self { time: At(now), doubted_for: None },
            false => Self { time: At(expected), doubted_for: Some(doubted_for) },
        }
    }
}

#[derive(Clone, Copy)]
struct Reading {
    belief: Belief,
    taken: Instant,
    saved: Option<Belief>,
}

/// Without a reading, as before the background work starts, the clock is believed.
#[derive(Default)]
pub(super) struct Watch(RwLock<Option<Reading>>);

impl Service {
    /// The time by which anything is judged old enough to go.
    pub(crate) fn time_for_removal(&self) -> Nanos {
        let now = self.now();
        now.min(self.believed(now))
    }

    /// What arrives while the clock is far behind must not look old once it is right again.
    pub(crate) fn time_of_receipt(&self) -> Nanos {
        let now = self.now();
        now.max(self.believed(now))
    }

    fn believed(&self, now: Nanos) -> Nanos {
        let reading = *self.lifecycle.clock.0.read();
        reading
            .map_or(now, |Reading { belief, taken, .. }| belief.then(taken.elapsed().as_nanos() as Nanos, now).time.0)
    }

    pub(super) fn watch_clock(&self) -> Result<()> {
        let (now, known) = (self.now(), *self.lifecycle.clock.0.read());
        let (before, elapsed, mut saved) = match known {
            Some(Reading { belief, taken, saved }) => (belief, taken.elapsed().as_nanos() as Nanos, saved),
            None => {
                let saved = self.load::<Belief>(Tenant::DEFAULT, Which::Id(1))?.pop();
                (saved.unwrap_or(Belief { time: At(now), doubted_for: None }), 0, saved)
            }
        };
        let (belief, taken) = (before.then(elapsed, now), Instant::now());
        let is_doubted = belief.doubted_for.is_some();
        if is_doubted && (known.is_none() || before.doubted_for.is_none()) {
            tracing::warn!(
                "the clock says {}, and it was last seen to say {}. In case it is wrong, retention and thinning go by \
                 the earlier of the two until the server has run for {} days more",
                time::format(now),
                time::format(belief.time.0),
                (PATIENCE - belief.doubted_for.unwrap_or(0) + DAY - 1) / DAY
            );
        }
        if before.doubted_for.is_some() && !is_doubted {
            tracing::info!("the clock is believed again");
            self.lifecycle.schedule.lock().make_due();
        }

        let every = if is_doubted { SAVED_IN_DOUBT_EVERY } else { SAVED_EVERY };
        let is_due = saved.is_none_or(|saved| {
            saved.doubted_for.is_some() != is_doubted || saved.time.0.abs_diff(belief.time.0) >= every as u64
        });
        // A full disk must not keep retention from making room. The next look tries again.
        if is_due && self.save(Tenant::DEFAULT, &belief, false).is_ok() {
            saved = Some(belief);
        }
        *self.lifecycle.clock.0.write() = Some(Reading { belief, taken, saved });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_either_way_is_believed_only_after_days_of_running() {
        let start = Belief { time: At(1000 * DAY), doubted_for: None };
        assert_eq!(start.then(0, 1002 * DAY), Belief { time: At(1002 * DAY), doubted_for: None });
        for wrong in [DAY, 9000 * DAY] {
            let doubted = start.then(HOUR, wrong).then(2 * DAY, wrong + 500 * DAY);
            assert_eq!(doubted, Belief { time: At(1002 * DAY + HOUR), doubted_for: Some(2 * DAY) });
            assert_eq!(doubted.then(0, 1003 * DAY), Belief { time: At(1003 * DAY), doubted_for: None });
            assert_eq!(doubted.then(DAY, wrong), Belief { time: At(wrong), doubted_for: None });
        }
    }
}
