//! Releases: the fold worker notes each version's first run and each `agent.release` event, and a list joins them.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use runfacts_fold::Folded;
use runfacts_model::limits::RELEASES;
use runfacts_model::run::Run;
use runfacts_model::summary::Summary;
use runfacts_model::units::{Millis, Time};
use runfacts_model::vocabulary::Status;
use runfacts_model::{Class, Field, Nanos, Record, Tenant, Text, TraceId};
use runfacts_store::control::Control;
use runfacts_store::control::releases::{Sighting, Version};
use serde::Serialize;
use serde_json::{Value, json};

use crate::access::Permission;
use crate::read::Params;
use crate::{Caller, Error, Result, Service, sampling};

/// What a release can change.
const COMPONENTS: [Field; 7] = [
    Field::ServiceVersion,
    Field::AgentVersion,
    Field::GraphVersion,
    Field::HarnessVersion,
    Field::PromptVersion,
    Field::PolicyVersion,
    Field::IndexVersion,
];

/// What a run or an announcement says is deployed.
#[derive(Hash)]
struct Deployed<'a> {
    service: Option<&'a str>,
    agent: Option<&'a str>,
    environment: Option<&'a str>,
    /// In the order of [`COMPONENTS`].
    versions: [Option<&'a str>; COMPONENTS.len()],
}

impl<'a> Deployed<'a> {
    fn of_run(run: &'a Run) -> Self {
        let versions = [
            &run.service_version,
            &run.agent_version,
            &run.graph_version,
            &run.harness_version,
            &run.prompt_version,
            &run.policy_version,
            &run.index_version,
        ];
        Self {
            service: run.service.as_deref(),
            agent: run.agent.as_deref(),
            environment: run.environment.as_deref(),
            versions: versions.map(Option::as_deref),
        }
    }

    fn of_event(event: Record<'a>) -> Self {
        Self {
            service: event.text(Field::Service),
            agent: event.text(Field::Agent),
            environment: event.text(Field::Environment),
            versions: COMPONENTS.map(|field| event.text(field)),
        }
    }

    fn sightings(&self, time: Nanos, run: Option<TraceId>, sampling: &str) -> Vec<Sighting> {
        let sighting = |component: &str, version: &str| {
            let is_of_service = component == Field::ServiceVersion.name() && self.service.is_some();
            let agent = self.agent.filter(|_| !is_of_service);
            let version = Version {
                owner: agent.or(self.service).unwrap_or_default().into(),
                environment: self.environment.unwrap_or_default().into(),
                component: component.into(),
                version: version.into(),
            };
            Sighting { version, of_service: agent.is_none(), time, run, sampling: sampling.into() }
        };
        let named = COMPONENTS.iter().zip(self.versions).filter_map(|(field, version)| Some((field.name(), version?)));
        let mut sightings: Vec<_> = named.map(|(component, version)| sighting(component, version)).collect();
        // An announcement that names no version still marks a time.
        sightings.extend((sightings.is_empty() && run.is_none()).then(|| sighting("", "")));
        sightings
    }
}

pub(crate) struct Releases {
    control: Arc<dyn Control>,
    /// The sampling settings, as JSON.
    sampling: String,
    /// The earliest run noted with each set of versions, by the set's hash, so that most runs cost one look-up.
    earliest: Mutex<HashMap<u64, Nanos>>,
    unsaved: Mutex<HashMap<Tenant, Vec<Sighting>>>,
}

impl Releases {
    pub fn new(control: Arc<dyn Control>, sampling: Option<sampling::Config>) -> Self {
        let after_ms = sampling.map(|config| Millis::from_nanos(config.after.0));
        let sampling = json!({"rate": sampling.map_or(1.0, |config| config.rate), "after_ms": after_ms}).to_string();
        Self { control, sampling, earliest: Mutex::default(), unsaved: Mutex::default() }
    }

    pub fn note_announcements(&self, folded: &Folded<'_>) {
        for event in folded.release_events() {
            let sightings = Deployed::of_event(event).sightings(event.head.start, None, &self.sampling);
            self.unsaved.lock().entry(event.home().tenant).or_default().extend(sightings);
        }
    }

    pub fn note_runs(&self, summaries: &[Summary]) {
        let mut earliest = self.earliest.lock();
        if earliest.len() > RELEASES {
            earliest.clear();
        }
        for summary in summaries {
            // Until its top span arrives, a run may bear the name and versions of an agent that it called.
            let Some(run) = summary.run.as_deref().filter(|run| run.status != Status::Running) else { continue };
            let deployed = Deployed::of_run(run);
            let hash = earliest.hasher().hash_one((summary.tenant, &deployed));
            let known = earliest.entry(hash).or_insert(Nanos::MAX);
            if run.start.0 < *known {
                *known = run.start.0;
                let sightings = deployed.sightings(run.start.0, Some(summary.id), &self.sampling);
                self.unsaved.lock().entry(summary.tenant).or_default().extend(sightings);
            }
        }
    }

    /// For an erasure. That a version came stays, unless it was up to `all_until`.
    pub fn forget(&self, tenant: Tenant, all_until: Option<Nanos>, is_erased: &dyn Fn(TraceId) -> bool) -> Result<()> {
        if let Some(until) = all_until {
            self.control.remove_sightings(tenant, until)?;
        }
        let runs = self.control.sightings(tenant)?.into_iter().filter_map(|sighting| sighting.run);
        Ok(runs.filter(|run| is_erased(*run)).try_for_each(|run| self.control.forget_first_run(tenant, run))?)
    }

    /// So that the versions which still run are noted anew.
    pub fn forget_what_was_noted(&self) {
        self.earliest.lock().clear();
    }

    /// What cannot be saved stays for the next call.
    pub fn save(&self) -> Result<()> {
        let mut unsaved = self.unsaved.lock();
        for (tenant, sightings) in unsaved.iter().filter(|(_, sightings)| !sightings.is_empty()) {
            self.control.add_sightings(*tenant, sightings, RELEASES)?;
        }
        unsaved.clear();
        Ok(())
    }
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct ReleaseList {
    /// Newest first.
    pub releases: Vec<Release>,
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Release {
    time: Time,
    service: Option<Text>,
    agent: Option<Text>,
    environment: Option<Text>,
    component: Option<Text>,
    version: Option<Text>,
    previous: Option<Text>,
    announced: bool,
    first_run: Option<TraceId>,
    sampling: Value,
}

impl Service {
    pub fn releases(&self, caller: &Caller, mut params: Params) -> Result<ReleaseList> {
        let (tenant, now) = (caller.may(Permission::Read)?, self.now());
        let time =
            params.take_time("from", now)?.unwrap_or(Nanos::MIN)..params.take_time("to", now)?.unwrap_or(Nanos::MAX);
        let wanted = ["service", "agent", "environment", "component"].map(|name| {
            let typed = params.take_all(name).into_iter();
            Vec::from_iter(typed.flat_map(|value| [self.as_stored(tenant, Class::Label, &value), value.into()]))
        });
        if let Some((name, _)) = params.0.first() {
            return Err(Error::BadRequest(format!(
                "`{name}` is not a parameter here. The filters are from, to, agent, component, environment, service"
            )));
        }
        let mut releases = joined(self.releases.control.sightings(tenant)?);
        releases.retain(|release| {
            let values = [&release.service, &release.agent, &release.environment, &release.component];
            let passes = |(any, value): (&Vec<Text>, &Option<Text>)| {
                any.is_empty() || value.as_ref().is_some_and(|value| any.contains(value))
            };
            time.contains(&release.time.0) && wanted.iter().zip(values).all(passes)
        });
        releases.reverse();
        Ok(ReleaseList { releases })
    }
}

/// Sightings of one version, with no other version between them, are one release.
fn joined(sightings: Vec<Sighting>) -> Vec<Release> {
    let mut releases: Vec<Release> = Vec::new();
    let mut latest: HashMap<(Version, bool), usize> = HashMap::default();
    for Sighting { version: mut place, of_service, time, run, sampling } in sightings {
        let first_run = run.filter(|run| *run != TraceId::default());
        let known = |text: &Text| (!text.is_empty()).then(|| text.clone());
        let version = known(&std::mem::take(&mut place.version));
        let before = latest.get(&(place.clone(), of_service)).map(|at| &mut releases[*at]);
        let previous = before.as_ref().and_then(|before| before.version.clone());
        if let Some(same) = before.filter(|_| version.is_some() && version == previous) {
            same.announced |= run.is_none();
            same.first_run = same.first_run.or(first_run);
            continue;
        }
        releases.push(Release {
            time: Time(time),
            service: known(&place.owner).filter(|_| of_service),
            agent: known(&place.owner).filter(|_| !of_service),
            environment: known(&place.environment),
            component: known(&place.component),
            version,
            previous,
            announced: run.is_none(),
            first_run,
            sampling: serde_json::from_str(&sampling).unwrap_or_default(),
        });
        latest.insert((place, of_service), releases.len() - 1);
    }
    releases
}
