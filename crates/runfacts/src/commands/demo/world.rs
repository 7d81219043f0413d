//! The demo's clock and dice, and what was released when.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

/// A change that made things worse.
pub struct Release {
    pub before: &'static str,
    pub after: &'static str,
    pub age: Duration,
}

/// Its new order client times out.
pub const REFUND_AGENT: Release = Release { before: "2.3.0", after: "2.4.0", age: Duration::from_secs(70 * 3600) };

/// It lost half of the help centre.
pub const INDEX: Release = Release { before: "41", after: "42", age: Duration::from_secs(45 * 3600) };

/// So that a live run does not hold up the trickle.
const LONGEST_LIVE_WAIT: Duration = Duration::from_secs(3);

/// The clock's value once it follows the system's.
const LIVE: u64 = u64::MAX;

pub struct World {
    began: SystemTime,
    /// Nanoseconds since the epoch, or [`LIVE`].
    time: Arc<AtomicU64>,
    dice: SmallRng,
    tasks: u32,
    /// Disconnects when the demo is to end.
    stopped: Receiver<()>,
}

impl World {
    /// The dice are seeded, so that the story comes out the same each time.
    pub fn new(stopped: Receiver<()>) -> Self {
        let time = Arc::new(AtomicU64::new(LIVE));
        Self { began: SystemTime::now(), time, dice: SmallRng::seed_from_u64(7), tasks: 0, stopped }
    }

    /// Each reading takes a moment, which keeps events in order. It never runs ahead of the system's clock.
    pub fn clock(&self) -> impl Fn() -> SystemTime + Send + Sync + 'static {
        let time = self.time.clone();
        move || {
            let reading = time.update(Relaxed, Relaxed, |nanos| nanos.saturating_add(150_000));
            SystemTime::now().min(UNIX_EPOCH + Duration::from_nanos(reading))
        }
    }

    pub fn go_back(&mut self, age: Duration) {
        let since = (self.began - age).duration_since(UNIX_EPOCH).unwrap_or_default();
        self.time.store(since.as_nanos() as u64, Relaxed);
    }

    /// The ages of a week's tasks, oldest first. The time of day at which the demo began is the busiest.
    pub fn arrivals(&mut self, tasks: usize) -> Vec<Duration> {
        let mut ages = Vec::with_capacity(tasks);
        while ages.len() < tasks {
            let age = self.dice.random_range(MINUTE..WEEK);
            let hours_from_the_lull = (age.div_duration_f64(HOUR) % 24.0 - 12.0).abs();
            if self.chance(hours_from_the_lull.max(4.0) / 12.0) {
                ages.push(age);
            }
        }
        ages.sort_unstable_by(|a, b| b.cmp(a));
        ages
    }

    pub fn go_live(&mut self) {
        self.time.store(LIVE, Relaxed);
    }

    pub fn wait(&mut self, time: Duration) {
        match self.time.load(Relaxed) {
            LIVE => _ = self.stopped.recv_timeout(time.min(LONGEST_LIVE_WAIT)),
            nanos => self.time.store(nanos + time.as_nanos() as u64, Relaxed),
        }
    }

    /// Waits for about so many milliseconds, with the long tail that latencies have.
    pub fn work(&mut self, millis: u32) {
        let stretch = 0.6 - 0.4 * self.dice.random_range(0.001..1.0_f64).ln();
        self.wait(Duration::from_millis(millis.into()).mul_f64(stretch));
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.try_recv() == Err(TryRecvError::Disconnected)
    }

    pub fn now(&self) -> SystemTime {
        SystemTime::now().min(UNIX_EPOCH + Duration::from_nanos(self.time.load(Relaxed)))
    }

    pub fn version(&self, release: &Release) -> &'static str {
        if self.now() < self.began - release.age { release.before } else { release.after }
    }

    pub fn has(&self, release: &Release) -> bool {
        self.version(release) == release.after
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.dice.random_bool(probability)
    }

    pub fn number(&mut self, range: Range<u32>) -> u32 {
        self.dice.random_range(range)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.dice.random_range(0..choices.len())]
    }

    pub fn next_ticket(&mut self) -> String {
        self.tasks += 1;
        format!("ticket-{}", 1000 + self.tasks)
    }

    pub fn tasks(&self) -> u32 {
        self.tasks
    }
}
