//! The relay: intake with a next hop in place of a store. Success means that the next hop took the records.

mod next_hop;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use next_hop::NextHop;
pub use next_hop::proxy_for;
use runfacts_intake::{Intake, Report, Signal};
use runfacts_model::privacy::{PseudonymKey, TenantKey};
use runfacts_model::{BatchBuilder, Sender, Tenant};
use runfacts_store::control::Control;
use serde::Deserialize;

use crate::audit::{self, Act};
use crate::ingest::{InFlight, Payload, Upload};
use crate::storage::secrets;
use crate::{Config, Error, Result, system_time};

/// `[forward]` in the config.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Forward {
    /// The base of an OTLP/HTTP endpoint.
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// Whose telemetry `serve` forwards. One backend never gets two tenants' records.
    pub tenant: Option<String>,
    /// The authorities to trust for the next hop, in place of the public ones.
    pub ca_file: Option<std::path::PathBuf>,
}

impl Forward {
    /// Takes `NAME=VALUE`, with commas between several.
    pub fn add_headers(&mut self, list: &str) -> Result<()> {
        for header in list.split(',').filter(|header| !header.trim().is_empty()) {
            let (name, value) =
                header.split_once('=').ok_or(Error::setup("a header for the next hop is written NAME=VALUE"))?;
            self.headers.retain(|known, _| !known.eq_ignore_ascii_case(name.trim()));
            self.headers.insert(name.trim().into(), value.into());
        }
        Ok(())
    }

    /// The environment may add headers, so that the config file need hold no secret.
    pub(crate) fn for_server(mut self, control: &dyn Control) -> Result<Option<(Arc<NextHop>, Tenant)>> {
        self.add_headers(&std::env::var("RUNFACTS_FORWARD_HEADERS").unwrap_or_default())?;
        let Some(next_hop) = NextHop::new(&self)? else { return Ok(None) };
        Ok(Some((next_hop, self.tenant.map_or(Ok(Tenant::DEFAULT), |name| tenant_named(control, &name))?)))
    }
}

/// Headers hold keys.
impl std::fmt::Debug for Forward {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Forward").field("tenant", &self.tenant).finish_non_exhaustive()
    }
}

pub struct Relay {
    intake: Intake,
    key: TenantKey,
    /// The hash of what senders must present, if they must.
    token: Option<blake3::Hash>,
    next_hop: Arc<NextHop>,
    in_flight: InFlight,
}

impl Relay {
    /// `key` is 64 hex digits.
    pub fn new(config: &Config, key: &str, token: Option<&str>) -> Result<Self> {
        let key = hex::FromHex::from_hex(key.trim());
        let key =
            key.map_err(|_| Error::setup("the relay's key must be 64 hex digits, as `runfacts key relay` prints"))?;
        let next_hop = NextHop::new(&config.forward)?;
        Ok(Self {
            intake: config.intake()?,
            key: TenantKey::from_secret(key),
            token: token.map(|token| blake3::hash(token.trim().as_bytes())),
            next_hop: next_hop
                .ok_or(Error::setup("give the next hop with --to, or as `url` under [forward] in the config"))?,
            in_flight: InFlight::default(),
        })
    }

    /// Whether it needs no token, and so may serve only this machine.
    pub fn is_local(&self) -> bool {
        self.token.is_none()
    }

    pub fn destination(&self) -> &str {
        &self.next_hop.name
    }

    pub fn begin_upload(&self, token: Option<&str>) -> Result<Upload> {
        match self.token.is_none() || self.token == token.map(|token| blake3::hash(token.as_bytes())) {
            true => Ok(self.in_flight.begin(None)),
            false => Err(Error::Unauthenticated("send the relay's token, as `Authorization: Bearer TOKEN`".into())),
        }
    }

    pub async fn pass_on(self: Arc<Self>, payload: Payload, upload: Upload) -> Result<Report> {
        let relay = self.clone();
        let filter = move || {
            let builder = BatchBuilder::new(Tenant::DEFAULT, relay.key.clone(), Sender::default(), system_time());
            let (batch, report, share) = upload.read(&relay.intake, payload, builder, None)?;
            Ok::<_, Error>((NextHop::encode(&batch, payload), report, share))
        };
        let filtered = tokio::task::spawn_blocking(filter).await;
        let (requests, mut report, _share) = filtered.map_err(|_| Error::Internal("decoding failed".into()))??;
        if matches!(payload, Payload::Otlp(Signal::Metrics, _)) {
            report.reject(0, || "the relay does not forward metrics, whose labels may hold content".into());
        }
        self.next_hop.deliver(requests, payload, report).await
    }
}

/// The key with which a relay makes the same pseudonyms and digests as this installation does for the tenant.
pub fn key_of(data: &std::path::Path, config: &Config, tenant: &str) -> Result<String> {
    if !config.is_cluster() && !data.is_dir() {
        return Err(Error::Setup(format!("{} is not a data folder; give the server's with --data", data.display())));
    }
    let control = config.open_control(data)?;
    let secret = PseudonymKey::new(secrets::PSEUDONYM.load(config, data, &*control)?);
    let tenant = tenant_named(&*control, tenant)?;
    audit::record_offline(&*control, tenant, system_time(), Act::RelayKeyRead, serde_json::json!({}))?;
    Ok(hex::encode(secret.for_tenant(tenant).secret()))
}

fn tenant_named(control: &dyn Control, name: &str) -> Result<Tenant> {
    let found = control.tenants()?.into_iter().find(|(_, known)| known == name).map(|(tenant, _)| tenant);
    found.ok_or_else(|| Error::Setup(format!("no tenant is named `{name}`; `runfacts key create` makes one")))
}
