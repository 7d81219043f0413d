//! What a node keeps in memory and the others must know too. Each change is a note, which every node applies alike.

use parking_lot::Mutex;
use runfacts_intake::Report;
use runfacts_model::{Home, Nanos, Tenant, TraceId};
use runfacts_store::cluster::Notes;
use serde::{Deserialize, Serialize};

use crate::alerts::Line;
use crate::{Result, Service};

/// While PostgreSQL is away, later ones are applied on this node alone.
const UNSENT: usize = 10_000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Note {
    Request { tenant: Tenant, report: Report, time: Nanos },
    Refusal { tenant: Tenant, problem: String, may_retry: bool, time: Nanos },
    FullRun { tenant: Tenant, id: TraceId },
    Unfolded { tenant: Tenant, problem: String },
    Receiver { name: String, line: Line },
    ReleasesErased,
}

pub(crate) struct Peers {
    notes: Notes,
    unsent: Mutex<Vec<Note>>,
}

impl Peers {
    pub fn new(notes: Notes) -> Self {
        Self { notes, unsent: Mutex::default() }
    }

    /// For the other nodes alone.
    pub fn tell(&self, note: Note) {
        let mut unsent = self.unsent.lock();
        if unsent.len() < UNSENT {
            unsent.push(note);
        }
    }
}

impl Service {
    /// On this node at once, and on the others within two ticks.
    pub(crate) fn note(&self, note: Note) {
        self.peers.iter().for_each(|peers| peers.tell(note.clone()));
        self.apply(note);
    }

    fn apply(&self, note: Note) {
        match note {
            Note::Request { tenant, report, time } => self.health.count(tenant, &report, time),
            Note::Refusal { tenant, problem, may_retry, time } => {
                self.health.count_refusal(tenant, problem, may_retry, time)
            }
            Note::FullRun { tenant, id } => _ = self.full_runs.write().insert(Home { tenant, id }),
            Note::Unfolded { tenant, problem } => self.health.note_unfolded(tenant, problem),
            Note::Receiver { name, line } => self.alerting.note_line(name, line),
            Note::ReleasesErased => self.releases.forget_what_was_noted(),
        }
    }

    /// For the worker, on each tick.
    pub fn exchange_notes(&self) -> Result<()> {
        let Some(peers) = &self.peers else { return Ok(()) };
        let unsent = std::mem::take(&mut *peers.unsent.lock());
        if !unsent.is_empty() {
            let written = peers.notes.write(&serde_json::to_string(&unsent).expect("notes are plain data"));
            written.inspect_err(|_| unsent.into_iter().for_each(|note| peers.tell(note)))?;
        }
        for body in peers.notes.read()? {
            // A newer release may write kinds that this one does not know.
            let notes: Vec<serde_json::Value> = serde_json::from_str(&body).unwrap_or_default();
            notes.into_iter().filter_map(|note| serde_json::from_value(note).ok()).for_each(|note| self.apply(note));
        }
        Ok(())
    }
}
