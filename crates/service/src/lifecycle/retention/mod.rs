//! Retention: what an admin sees and changes.
//!
//! | File | Job |
//! |---|---|
//! | `period`, `policy` | How long each kind of data is kept, and who said so |
//! | `schedule`, `progress` | When a pass is due, and how far the last one came |
//! | `pass`, `spans` | Removing what has expired |

mod pass;
mod period;
mod policy;
mod progress;
mod schedule;
mod spans;

use pass::{Outcome, expiring_in_part, expiring_whole};
pub(super) use policy::Chosen;
pub use policy::Config;
use policy::{Policy, Purpose};
use progress::Progress;
use runfacts_model::Tenant;
pub(super) use schedule::Schedule;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::counts::{Counts, homes};
use crate::access::Permission;
use crate::audit::Act;
use crate::documents::At;
use crate::{Caller, Error, Result, Service};

/// Each is a length of time such as `30d`, or `forever`, or `default` for that of the config. One left out stays.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionChange {
    pub content: Option<String>,
    pub spans: Option<String>,
    pub runs: Option<String>,
    pub evidence: Option<String>,
    pub audit: Option<String>,
    /// Only say what it would remove.
    pub dry_run: bool,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Retention {
    pub periods: Policy,
    pub dry_run: bool,
    /// What is past these periods now, and goes in the next pass.
    pub expired: Counts,
    /// What is past them too, and stays because of a hold.
    pub held: Counts,
    pub holds: Vec<u64>,
    /// The last pass that removed anything.
    pub last_applied: Option<Applied>,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Applied {
    pub time: At,
    pub removed: Counts,
    pub held: Counts,
}

impl Service {
    pub fn retention(&self, caller: &Caller) -> Result<Retention> {
        let tenant = caller.may(Permission::Evidence)?;
        self.describe_retention(tenant, self.retention_of(tenant)?, false)
    }

    pub fn change_retention(&self, caller: &Caller, change: RetentionChange) -> Result<Retention> {
        let tenant = caller.may(Permission::Administer)?;
        let RetentionChange { content, spans, runs, evidence, audit, dry_run } = change;
        let turn = self.removal_turn(tenant)?;
        let earlier = self.chosen_retention(tenant)?;
        let mut chosen = Chosen { revision: earlier.revision + 1, ..earlier.clone() };
        for (purpose, typed) in Purpose::ALL.into_iter().zip([content, spans, runs, evidence, audit]) {
            let wrong =
                |problem| Error::Invalid(format!("`{}`: {problem}", json!(purpose).as_str().unwrap_or_default()));
            match typed.as_deref().map(str::trim) {
                None => None,
                Some("default") => chosen.periods.remove(&purpose),
                Some(typed) => chosen.periods.insert(purpose, typed.parse().map_err(wrong)?),
            };
        }
        let policy = self.retention_with(tenant, &chosen)?;
        policy.check().map_err(Error::Invalid)?;
        let answer = self.describe_retention(tenant, policy, dry_run)?;
        if !dry_run && chosen.periods != earlier.periods {
            self.telemetry.stop_stalled_removals(tenant)?;
            self.audit(caller, Act::RetentionChanged, json!({"from": earlier.periods, "to": chosen.periods}))?;
            self.save(tenant, &chosen, false)?;
            self.lifecycle.schedule.lock().make_due();
            self.lifecycle.wake();
            self.write_journal()?;
        }
        drop(turn);
        Ok(answer)
    }

    fn describe_retention(&self, tenant: Tenant, periods: Policy, dry_run: bool) -> Result<Retention> {
        self.catch_up_on(tenant)?;
        let (now, holds) = (self.time_for_removal(), self.holds_in_force(tenant)?);
        let mut outcome = self.expire_control_state(tenant, &periods, &holds, true)?;
        let (whole, in_part) = (expiring_whole(&periods, now), expiring_in_part(&periods, now));
        outcome.removed += self.count_homes(homes(tenant, holds.spare(whole)))?;
        outcome.removed.spans += self.count_homes(homes(tenant, holds.spare(in_part)))?.spans;
        self.note_held(tenant, &periods, &holds, &mut outcome)?;
        let (Outcome { removed: expired, held, holds }, Progress { last_applied, .. }) =
            (outcome, self.progress(tenant)?);
        Ok(Retention { periods, dry_run, expired, held, holds, last_applied })
    }
}
