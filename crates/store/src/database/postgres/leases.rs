//! Leases: the sole right, among all nodes, to some work.
//!
//! Only the database's clock counts. A thread of the holder renews the lease, so it passes to another node only when
//! this one has died, stalled or lost the database. Each passing raises its epoch. While a thread holds a lease, each of
//! its writes checks the epoch in the same transaction, so a node that wakes too late changes nothing.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::Postgres;
use crate::database::{Error, Result, Schema, Sql};

/// How long the work of a dead node waits.
const TERM: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);

pub const SCHEMA: Schema = Schema {
    name: "leases",
    migrations: &["
        CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql
            AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint';
        CREATE TABLE leases (
            name TEXT PRIMARY KEY,
            epoch INTEGER NOT NULL DEFAULT 0,
            holder INTEGER NOT NULL DEFAULT 0,
            expires INTEGER NOT NULL DEFAULT 0,
            kept_until INTEGER NOT NULL DEFAULT 0,
            -- This makes the epoch a key, so that a writer's FOR KEY SHARE holds up a takeover and not a renewal.
            UNIQUE (name, epoch)
        ) WITH (fillfactor = 50)"],
};

#[derive(Clone, PartialEq)]
pub struct Held {
    holder: i64,
    name: String,
    epoch: i64,
}

thread_local! {
    static OF_THREAD: RefCell<Vec<Held>> = const { RefCell::new(Vec::new()) };
}

/// Dropping it gives it up. It stays on its thread.
pub struct Lease {
    held: Option<(Arc<Postgres>, Held)>,
    /// `None` if an outer lease of the thread has the same name.
    keep: Option<Duration>,
    _thread: PhantomData<*const ()>,
}

impl Lease {
    /// Where there is no other node.
    pub(in crate::database) const SOLE: Self = Self { held: None, keep: None, _thread: PhantomData };

    /// Greater than that of every earlier lease of its name.
    pub fn epoch(&self) -> u64 {
        self.held.as_ref().map_or(0, |(_, held)| held.epoch as u64)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (Some((postgres, held)), Some(keep)) = (&self.held, self.keep) else { return };
        OF_THREAD.with_borrow_mut(|all| all.retain(|other| other != held));
        postgres.leases.lock().retain(|other| other != held);
        // A released lease has its time negated, which no renewal undoes. If this fails, the term runs out.
        let release =
            "UPDATE leases SET expires = -now_ms(), kept_until = now_ms() + ?3 WHERE name = ?1 AND epoch = ?2";
        let keep = keep.as_millis() as u64;
        _ = postgres.with_connection(|connection| connection.execute(release, &[&held.name, &held.epoch, &keep]));
    }
}

impl Postgres {
    pub fn lease(self: &Arc<Self>, name: &str, keep: Duration) -> Result<Option<Lease>> {
        let lease = |held, keep| Some(Lease { held: Some((self.clone(), held)), keep, _thread: PhantomData });
        if let Some(held) = self.held_by_thread().into_iter().find(|held| held.name == name) {
            return Ok(lease(held, None));
        }
        // An epoch is at least the time, so that it also grows across a restore of the database.
        let take = "UPDATE leases SET epoch = greatest(epoch + 1, now_ms()), holder = ?2, expires = now_ms() + ?3
                    WHERE name = ?1 AND expires <= now_ms() AND (holder = ?2 OR kept_until <= now_ms()) RETURNING epoch";
        let add = "INSERT INTO leases (name) SELECT ?1 WHERE NOT EXISTS (SELECT FROM leases WHERE name = ?1)
                   ON CONFLICT DO NOTHING";
        let taken = self.with_connection(|connection| {
            let take = || connection.first(take, &[&name, &self.node, &(TERM.as_millis() as u64)]);
            match take()? {
                None if connection.execute(add, &[&name])? == 1 => take(),
                taken => Ok(taken),
            }
        })?;
        let Some(row) = taken else { return Ok(None) };
        let held = Held { holder: self.node, name: name.into(), epoch: row.get(0)? };
        OF_THREAD.with_borrow_mut(|all| all.push(held.clone()));
        self.leases.lock().push(held.clone());
        self.renewing.call_once(|| {
            let postgres = Arc::downgrade(self);
            std::thread::spawn(move || renew(&postgres));
        });
        Ok(lease(held, Some(keep)))
    }

    pub fn resign(&self) -> Result<()> {
        let resign = "UPDATE leases SET kept_until = 0 WHERE holder = ?1 AND kept_until > now_ms()";
        self.with_connection(|connection| connection.execute(resign, &[&self.node])).map(drop)
    }

    pub(super) fn held_by_thread(&self) -> Vec<Held> {
        OF_THREAD.with_borrow(|all| all.iter().filter(|held| held.holder == self.node).cloned().collect())
    }

    /// In a transaction, no other node can take this thread's leases from here to its end.
    pub(super) fn fence(&self, sql: &dyn Sql) -> Result<()> {
        for Held { name, epoch, .. } in self.held_by_thread() {
            sql.first("SELECT 1 FROM leases WHERE name = ?1 AND epoch = ?2 FOR KEY SHARE", &[&name, &epoch])?
                .ok_or_else(|| Error::LeaseLost(name.clone()))?;
        }
        Ok(())
    }
}

fn renew(postgres: &Weak<Postgres>) {
    let renew = "UPDATE leases SET expires = now_ms() + ?3 WHERE name = ?1 AND epoch = ?2 AND expires > 0";
    loop {
        std::thread::sleep(RENEW_EVERY);
        let Some(postgres) = postgres.upgrade() else { return };
        let all = postgres.leases.lock().clone();
        for Held { name, epoch, .. } in all {
            let term = TERM.as_millis() as u64;
            _ = postgres.with_connection(|connection| connection.execute(renew, &[&name, &epoch, &term]));
        }
    }
}
