//! A rate limit that is paid afterwards, since the cost of a request is known only once it has been read.

use std::sync::atomic::{AtomicI64, Ordering};

use runfacts_model::Nanos;
use runfacts_model::time::SECOND;

pub(crate) struct Allowance {
    per_second: u64,
    /// How far spending may run ahead of the clock.
    burst: Nanos,
    /// When all that was spent will have been earned.
    even_at: AtomicI64,
    /// What the clock said last.
    asked_at: AtomicI64,
}

impl Allowance {
    pub fn new(per_second: u64, at_once: u64) -> Self {
        let allowance = Self { per_second, burst: 0, even_at: AtomicI64::new(0), asked_at: AtomicI64::new(0) };
        Self { burst: allowance.time_to_earn(at_once), ..allowance }
    }

    pub fn is_left(&self, now: Nanos) -> bool {
        // A clock that is set back must not turn the difference into debt.
        let set_back = self.asked_at.swap(now, Ordering::Relaxed).saturating_sub(now);
        if set_back > SECOND {
            self.even_at.fetch_sub(set_back, Ordering::Relaxed);
        }
        self.even_at.load(Ordering::Relaxed).saturating_sub(now) < self.burst
    }

    /// It may be more than is left: the debt delays whatever comes next.
    pub fn spend(&self, now: Nanos, amount: u64) {
        self.even_at.fetch_max(now, Ordering::Relaxed);
        self.even_at.fetch_add(self.time_to_earn(amount), Ordering::Relaxed);
    }

    fn time_to_earn(&self, amount: u64) -> Nanos {
        (amount as f64 / self.per_second as f64 * SECOND as f64) as Nanos
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_set_back_adds_no_debt() {
        let (allowance, wrong, right) = (Allowance::new(10, 10), 9_000 * SECOND, 100 * SECOND);
        assert!(allowance.is_left(wrong));
        allowance.spend(wrong, 20);
        assert_eq!([right, right + 2 * SECOND].map(|now| allowance.is_left(now)), [false, true]);
    }
}
