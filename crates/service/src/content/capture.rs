//! From a request's harvest to stored values. It happens after the request's records are durable.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use runfacts_intake::content::{Found, Harvest};
use runfacts_model::vocabulary::Reporter;
use runfacts_model::{Field, Nanos, Sender, Tenant};
use runfacts_store::content::{Missed, SealedValue};

use super::scope::Covers;
use super::scrub::Scrubbed;
use super::{Captured, Live};
use crate::{Result, Service};

impl Service {
    /// `None` unless the tenant has a live grant.
    #[inline]
    pub(crate) fn begin_harvest(&self, tenant: Tenant) -> Option<Harvest> {
        if !self.content.is_on.load(Ordering::Relaxed) {
            return None;
        }
        let grants = self.capturing(tenant);
        (!grants.is_empty())
            .then(|| Harvest::of(|field| grants.iter().any(|grant| grant.terms.fields.contains(&field))))
    }

    /// A failure here drops the content, and never the request: its facts are stored, and they matter more.
    pub(crate) async fn capture(self: &Arc<Self>, tenant: Tenant, sender: Sender, mut harvest: Harvest) {
        // An authority may send only its own kinds of event, and no model's messages.
        harvest.found.retain(|found| sender.speaks_as != Reporter::Authority || found.place.record.is_some());
        if harvest.found.is_empty() {
            return;
        }
        let service = self.clone();
        match tokio::task::spawn_blocking(move || service.keep_covered(tenant, &harvest.found)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::error!("a request's content was not captured: {error}"),
            Err(_) => tracing::error!("a request's content was not captured, which is a bug in runfacts"),
        }
    }

    fn capturing(&self, tenant: Tenant) -> Vec<Arc<Live>> {
        let (live, now) = (self.content.live.read(), self.now());
        live.iter().filter(|grant| grant.tenant == tenant && now < grant.expires).cloned().collect()
    }

    fn keep_covered(&self, tenant: Tenant, found: &[Found]) -> Result<()> {
        let (grants, now) = (self.capturing(tenant), self.now());
        let wants = |grant: &Live, found: &Found| {
            grant.terms.fields.contains(&found.field)
                && grant.terms.might_cover(&found.place)
                && !self.is_erased(tenant, found.place.trace)
        };
        let wanted = found.iter().filter(|found| grants.iter().any(|grant| wants(grant, found)));
        let known = self.known_of(tenant, wanted.map(|found| found.place.trace).collect())?;
        for grant in &grants {
            let (mut values, mut missed) = (Vec::new(), Missed::default());
            for found in found.iter().filter(|found| wants(grant, found)) {
                let known = &known[&found.place.trace];
                match grant.terms.covers(&found.place, known) {
                    _ if !known.has_record_of(&found.place) => {}
                    Covers::No => {}
                    Covers::Undecided => missed.undecided += 1,
                    Covers::Yes => match found.value.expose().and_then(Scrubbed::new) {
                        Some(scrubbed) => values.push(seal(grant, found, &scrubbed, now)?),
                        None => missed.dropped += 1,
                    },
                }
            }
            if !values.is_empty() || missed != Missed::default() {
                self.content.store.add_values(tenant, grant.id, &values, missed)?;
            }
            // An erasure that began meanwhile may have looked for these before they were there.
            let runs = values.iter().map(|value| value.run);
            let erased = Vec::from_iter(runs.filter(|run| self.is_erased(tenant, *run)));
            if !erased.is_empty() {
                self.remove_content_of_runs(tenant, &erased)?;
            }
        }
        Ok(())
    }
}

fn seal(grant: &Live, found: &Found, scrubbed: &Scrubbed, received: Nanos) -> Result<SealedValue> {
    let Found { field, key, place, .. } = found;
    let is_shown =
        |field: &Field| !matches!(field, Field::Service | Field::Environment | Field::TaskType | Field::RunId);
    let about = place.facts.iter().filter(|(field, _)| is_shown(field));
    let captured = Captured {
        field: *field,
        key: (*key).into(),
        span_id: place.span.present().map(|span| span.to_string()),
        about: about.map(|(field, text)| (field.name().into(), text.clone())).collect(),
        text: scrubbed.text().into(),
        cut: scrubbed.is_cut(),
    };
    let plain = serde_json::to_vec(&captured).expect("a value is plain data");
    Ok(SealedValue {
        run: place.trace,
        id: grant.key.identify(&[&place.time.unwrap_or(0).to_le_bytes()[..], &plain].concat()),
        grant: grant.id,
        time: place.time.unwrap_or(received),
        received,
        sealed: grant.key.seal(place.trace, &plain)?,
    })
}
