//! Each operation once, with its tenant and role check. The doors in `runfacts-server` hold no logic.
//!
//! | Module | Job |
//! |---|---|
//! | [`access`] | Who is calling, and what they may do |
//! | [`audit`] | Who did what, as a hash chain |
//! | `quotas` | Each tenant's limits |
//! | [`ingest`] | Requests to durable records |
//! | `folding`, `worker` | Records to summaries and evidence, on a tick |
//! | [`read`] | Runs, actions, tasks and totals |
//! | [`investigate`] | Search, the overview, the map, the drill, and runs as they change |
//! | [`source_links`] | From ids to their own systems |
//! | [`questions`] | Named questions about the population of runs |
//! | [`compare`], [`releases`] | Two cohorts or two runs side by side; when each version came |
//! | [`tables`] | SQL and exports |
//! | [`judge`] | What people add: labels, and the settling of unknown effects |
//! | [`alerts`] | Rules, objectives, delivery, silences and stop requests |
//! | [`health`] | The health of the telemetry, the doctor and `/metrics` |
//! | [`sampling`] | The thinning of settled runs, and its coverage |
//! | [`lifecycle`] | Retention, holds, erasure and backups |
//! | [`evidence`] | The ledger |
//! | [`content`] | The content lane: grants, capture and reading |
//! | [`privacy`] | The scan of everything stored, and the test with canaries |
//! | [`uses`] | The purposes for which data may leave, and the review of evaluation cases |
//! | `storage`, `documents` | A folder or a cluster, and its secrets; the typed state in its control store |
//! | [`relay`] | Clean OTLP to a next hop |
//!
//! Operations block, but for those of `ingest`.

pub mod access;
pub mod alerts;
pub mod audit;
pub mod compare;
pub mod config;
pub mod content;
mod documents;
mod error;
pub mod evidence;
mod folding;
pub mod health;
pub mod ingest;
pub mod investigate;
pub mod judge;
pub mod lifecycle;
pub mod privacy;
pub mod questions;
mod quotas;
pub mod read;
pub mod relay;
pub mod releases;
pub mod sampling;
pub mod source_links;
mod storage;
pub mod tables;
pub mod tls;
pub mod uses;
mod worker;

use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

pub use access::Caller;
pub use config::Config;
pub use error::{Error, Result};
use foldhash::HashSet;
use parking_lot::RwLock;
pub use quotas::Turn;
use runfacts_fold::Settings;
use runfacts_intake::Intake;
use runfacts_model::privacy::PseudonymKey;
use runfacts_model::{Home, Nanos, Tenant};
use runfacts_store::control::Control;
use runfacts_store::telemetry::Telemetry;
pub use storage::{migrate, open_control};
use storage::{peers, secrets};

/// The time, which tests control.
pub type Clock = Arc<dyn Fn() -> Nanos + Send + Sync>;

pub fn system_time() -> Nanos {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as Nanos)
}

pub struct Service {
    clock: Clock,
    control: Arc<dyn Control>,
    intake: Intake,
    settings: Settings,
    pseudonym_key: PseudonymKey,
    telemetry: Box<dyn Telemetry>,
    /// `None` outside a cluster.
    peers: Option<peers::Peers>,
    ledger: evidence::Ledger,
    publishers: evidence::Publishers,
    alerting: alerts::Alerting,
    keys: access::Keys,
    sign_in: access::SignIn,
    quotas: quotas::Quotas,
    links: source_links::Links,
    seal_key: audit::SealKey,
    in_flight: ingest::InFlight,
    content: content::Lane,
    /// The next hop, and the tenant whose records go to it.
    forward: Option<(Arc<relay::NextHop>, Tenant)>,
    /// Runs at the limit on spans.
    full_runs: RwLock<HashSet<Home>>,
    health: health::Health,
    sampler: Option<sampling::Sampler>,
    releases: releases::Releases,
    tables: tables::Tables,
    stamps: investigate::Stamps,
    lifecycle: lifecycle::Lifecycle,
    worker: worker::Worker,
}

impl Service {
    /// Opens the cluster that the config names, or else a data folder, and folds whatever a crash left unfolded.
    /// Nothing more is folded until [`start_worker`](Self::start_worker) or [`catch_up`](Self::catch_up).
    pub fn open(data: &Path, config: Config, clock: Clock) -> Result<Arc<Self>> {
        let intake = config.intake()?;
        let control = config.open_control(data)?;
        let (telemetry, notes) = config.open_telemetry(data, &*control)?;
        let pseudonym_key = secrets::PSEUDONYM.load(&config, data, &*control)?;
        let signing_key = secrets::SIGNING.load(&config, data, &*control)?;
        let folder = (!config.is_cluster()).then_some(data);
        let service = Self {
            clock,
            control: control.clone(),
            intake,
            alerting: alerts::Alerting::new(&config.alerts)?,
            sign_in: access::SignIn::new(&config, &signing_key)?,
            quotas: quotas::Quotas::new(&config.limits, &*control)?,
            links: source_links::Links::new(&config.links, &*control)?,
            settings: config.fold_settings(),
            pseudonym_key: PseudonymKey::vouching_for(pseudonym_key, config.names()),
            telemetry,
            peers: notes.map(peers::Peers::new),
            ledger: evidence::Ledger::new(control.clone(), signing_key),
            publishers: evidence::Publishers::new(config.evidence),
            keys: access::Keys::load(&*control)?,
            seal_key: audit::SealKey::new(&signing_key),
            in_flight: ingest::InFlight::default(),
            content: content::Lane::open(&*control)?,
            forward: config.forward.for_server(&*control)?,
            full_runs: RwLock::default(),
            health: health::Health::default(),
            sampler: sampling::Sampler::new(config.sampling, control.clone()),
            releases: releases::Releases::new(control.clone(), config.sampling),
            tables: tables::Tables::new(config.sql),
            stamps: investigate::Stamps::default(),
            lifecycle: lifecycle::Lifecycle::new(config.retention, folder),
            worker: worker::Worker::default(),
        };
        service.prepare_sign_in()?;
        service.check_alert_config()?;
        service.audit_policy(&config.policy)?;
        service.tend_content_or_log();
        // The worker tries again, and reads are served meanwhile.
        _ = service.catch_up().and_then(|()| service.measure_storage_if_due());
        service.open_lifecycle()?;
        Ok(Arc::new(service))
    }

    pub fn now(&self) -> Nanos {
        (self.clock)()
    }
}
