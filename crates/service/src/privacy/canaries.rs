//! The server's part of `runfacts privacy test`.
//!
//! A request with [`CANARY_HEADER`] comes through the real door and the real filter. Its records then go to a scratch
//! store instead of the tenant's, where they are folded, sealed, written out and searched. So the made-up runs never
//! reach a figure, an alert or a next hop.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use regex::Regex;
use runfacts_intake::Report;
use runfacts_model::{BatchBuilder, Tenant, TraceId};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::search::{Search, Store};
use crate::access::Permission;
use crate::audit::Act;
use crate::ingest::{self, Payload, Upload};
use crate::{Caller, Config, Error, Result, Service};

/// Its value is the letters that begin each canary. The canary's number follows them.
pub const CANARY_HEADER: &str = "runfacts-canary";

/// The answer, which travels as JSON in the place of the reply's warning.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CanaryReport {
    /// For each canary that was found, its stores and fields.
    pub kept: BTreeMap<usize, BTreeSet<String>>,
    pub records: u64,
    /// The keys that the config allows, so that they can be tried too.
    pub allowed_keys: Vec<String>,
}

impl Service {
    pub async fn try_canaries(
        self: &Arc<Self>,
        caller: Caller,
        marker: &str,
        payload: Payload,
        upload: Upload,
    ) -> Result<Report> {
        let tenant = caller.may(Permission::Administer)?;
        if !(8..=32).contains(&marker.len()) || !marker.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return Err(Error::BadRequest(format!("`{CANARY_HEADER}` must be 8 to 32 small letters")));
        }
        let (service, marker) = (self.clone(), marker.to_owned());
        let work = move || service.in_scratch_store(tenant, &caller, &marker, payload, upload);
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|_| Error::Internal("the test failed, which is a bug".into()))?
    }

    fn in_scratch_store(
        &self,
        tenant: Tenant,
        caller: &Caller,
        marker: &str,
        payload: Payload,
        upload: Upload,
    ) -> Result<Report> {
        let key = self.pseudonym_key.for_tenant(tenant);
        let builder = BatchBuilder::new(Tenant::DEFAULT, key, caller.sender(), self.now());
        let (batch, report, _share) = upload.read(&self.intake, payload, builder, None)?;
        let allowed_keys = self.intake.allowed_keys().map(String::from).collect();
        let mut found = CanaryReport { records: batch.len() as u64, allowed_keys, ..CanaryReport::default() };
        self.audit(caller, Act::PrivacyTest, json!({"records": found.records}))?;

        let folder = tempfile::tempdir()
            .map_err(|error| Error::Internal(format!("the test needs a temporary folder; set TMPDIR: {error}")))?;
        let scratch = Self::open(folder.path(), Config::default(), self.clock.clone())?;
        if !batch.is_empty() {
            ingest::stored(scratch.telemetry.append(batch).blocking_recv().ok())?;
        }
        scratch.health.count(Tenant::DEFAULT, &report, self.now());
        scratch.close()?;

        let pattern = Regex::new(&format!("(?i-u){marker}[0-9]+")).expect("letters");
        let mut keep = |place: String, canary: &str| {
            if let Ok(number) = canary[marker.len()..].parse() {
                found.kept.entry(number).or_default().insert(place);
            }
        };
        let mut note = |store: Store, field: &str, _: Option<TraceId>, canary: &str| {
            keep(format!("{store:?}.{field}").to_lowercase(), canary);
        };
        scratch.search_everything(Tenant::DEFAULT, false, Search::new(&pattern, &mut note))?;
        let warning = report.problem.as_deref().unwrap_or_default();
        pattern.find_iter(warning).for_each(|canary| keep("reply".into(), canary.as_str()));
        Ok(Report { problem: Some(json!(found).to_string()), ..report })
    }
}
