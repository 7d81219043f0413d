//! How many heavy reads go on at once, so that one tenant's cannot keep out another's.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use runfacts_model::Tenant;
use runfacts_model::limits::{HEAVY_READS, HEAVY_READS_OF_TENANT};

use crate::{Error, Result};

/// Each of those that wait holds a thread.
const WAITING: usize = 16;
const WAITING_OF_TENANT: usize = 12;

pub struct Slots {
    what: &'static str,
    patience: Duration,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    running: Vec<Tenant>,
    waiting: Vec<Tenant>,
}

pub struct Slot<'a>(&'a Slots, Tenant);

impl Slots {
    pub fn new(what: &'static str, patience: Duration) -> Self {
        Self { what, patience, state: Mutex::default(), freed: Condvar::new() }
    }

    pub fn take(&self, tenant: Tenant) -> Result<Slot<'_>> {
        let is_full = |all: &[Tenant], most: usize, most_of_one: usize| {
            all.len() >= most || all.iter().filter(|other| **other == tenant).count() >= most_of_one
        };
        let must_wait = |state: &mut State| is_full(&state.running, HEAVY_READS, HEAVY_READS_OF_TENANT);
        let mut state = self.state.lock();
        if !is_full(&state.waiting, WAITING, WAITING_OF_TENANT) {
            state.waiting.push(tenant);
            self.freed.wait_while_until(&mut state, must_wait, Instant::now() + self.patience);
            remove_one(&mut state.waiting, tenant);
        }
        if must_wait(&mut state) {
            return Err(Error::Unavailable(format!(
                "{} are limited to {HEAVY_READS_OF_TENANT} at once for a tenant, and {HEAVY_READS} in all; retry",
                self.what
            )));
        }
        state.running.push(tenant);
        Ok(Slot(self, tenant))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        remove_one(&mut self.0.state.lock().running, self.1);
        self.0.freed.notify_all();
    }
}

fn remove_one(all: &mut Vec<Tenant>, tenant: Tenant) {
    all.iter().position(|other| *other == tenant).map(|at| all.swap_remove(at));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_tenant_leaves_room_for_another() {
        let slots = Slots::new("reads", Duration::ZERO);
        let mut held: Vec<_> = (0..HEAVY_READS_OF_TENANT).map(|_| slots.take(Tenant(1)).unwrap()).collect();
        assert!(matches!(slots.take(Tenant(1)), Err(Error::Unavailable(_))));
        assert!(slots.take(Tenant(2)).is_ok());
        held.pop();
        assert!(slots.take(Tenant(1)).is_ok());
    }
}
