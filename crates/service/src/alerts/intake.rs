//! Telemetry that never became part of a run: what was refused, what senders lost, and senders that fell silent.

use runfacts_model::Nanos;
use runfacts_model::time::{self, SECOND};

use super::alert::Cohort;
use super::detect::Breach;
use super::scope::{Scope, length};

#[derive(Debug, Clone, Copy)]
pub enum Sign {
    Refused,
    LostBySenders,
    Silent,
}

impl Scope<'_> {
    pub fn signs_at_intake(&self, sign: Sign, window: Nanos) -> Vec<Breach> {
        let loss = self.service.telemetry_loss(self.runs.tenant, self.last(window).start);
        let (lost, recently) = (loss.lost, format!("in the last {}", length(window)));
        let whole = |count: u64, summary: String| {
            Vec::from_iter((count > 0).then(|| Breach::certain(Cohort::new(), summary, None)))
        };
        match sign {
            Sign::Refused => whole(
                lost.refused_requests + lost.rejected,
                format!(
                    "refused {recently}: requests {}, records {}. `runfacts health` says why",
                    lost.refused_requests, lost.rejected
                ),
            ),
            Sign::LostBySenders => whole(
                lost.lost_by_senders,
                format!(
                    "records that senders dropped or could not export {recently}: {}. `runfacts health` says which senders",
                    lost.lost_by_senders
                ),
            ),
            // A service that was retired is forgotten after the window.
            Sign::Silent => {
                let silent = loss.silent.into_iter().filter(|(_, last_heard)| self.last(window).contains(last_heard));
                let breach = |(service, last_heard)| {
                    let summary =
                        format!("it sent steadily, and nothing since {}", time::format(last_heard / SECOND * SECOND));
                    Breach::certain(Cohort::from([("service".into(), service)]), summary, None)
                };
                silent.map(breach).collect()
            }
        }
    }
}
