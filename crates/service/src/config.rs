//! The config file. `docs/reference/config.md` describes it for users.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use runfacts_fold::{Price, Prices, Settings, Tool};
use runfacts_intake::Intake;
use runfacts_model::{Class, Nanos, time};
use serde::{Deserialize, Deserializer, de};

use crate::{Error, Result};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Relative to the config file.
    pub data: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    pub grpc_listen: Option<SocketAddr>,
    pub tls: Option<crate::tls::Files>,
    /// Where browsers reach the server.
    pub url: Option<url::Url>,
    pub(crate) session: Option<Duration>,
    pub(crate) oidc: Option<crate::access::oidc::Config>,
    pub(crate) limits: crate::quotas::Config,
    pub(crate) links: Vec<crate::source_links::Template>,
    pub(crate) clickhouse_url: Option<crate::storage::Shards>,
    pub(crate) postgres_url: Option<String>,
    pub(crate) pseudonym_key: Option<String>,
    pub(crate) signing_key: Option<String>,
    silence: Option<Duration>,
    approval_patience: Option<Duration>,
    allow: BTreeMap<String, Allowed>,
    /// Labels to keep although they do not look like names.
    names: Vec<String>,
    prices: Vec<Price>,
    tools: BTreeMap<String, Tool>,
    pub alerts: crate::alerts::Config,
    pub(crate) sampling: Option<crate::sampling::Config>,
    pub(crate) sql: crate::tables::Config,
    pub(crate) evidence: crate::evidence::Config,
    pub forward: crate::relay::Forward,
    pub retention: crate::lifecycle::Config,
    /// With less free room on the data's disk, writes are refused.
    pub(crate) disk_floor_mib: Option<u64>,
    #[serde(skip)]
    pub(crate) policy: crate::audit::Policy,
}

/// A length of time such as `"15m"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Duration(pub Nanos);

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = String::deserialize(deserializer).ok().and_then(|text| time::parse_duration(&text));
        parsed.map(Self).ok_or_else(|| {
            de::Error::custom(r#"expected a length of time in quotes, such as "90s", "15m", "24h" or "7d""#)
        })
    }
}

/// The class of a key. Written without quotes, `app.region = "label"` is a table in TOML, and means the same.
#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = r#"expected "label", "id", "person", "digest", "number" or "flag""#)]
enum Allowed {
    Class(AllowedClass),
    Dotted(BTreeMap<String, Allowed>),
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum AllowedClass {
    Label,
    Id,
    Person,
    Digest,
    Number,
    Flag,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let in_file = |problem: String| Error::Setup(format!("{}: {problem}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| in_file(error.to_string()))?;
        let mut config =
            Self::parse(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| in_file(error.to_string()))?;
        config.data = config.data.map(|data| path.with_file_name("").join(data));
        let of_tls = config.tls.iter_mut().flat_map(|tls| [&mut tls.cert, &mut tls.key]);
        let of_oidc = config.oidc.iter_mut().flat_map(|oidc| &mut oidc.ca_file);
        for file in of_tls.chain(of_oidc).chain(&mut config.forward.ca_file) {
            *file = path.with_file_name("").join(&*file);
        }
        config.retention.journal = config.retention.journal.take().map(|file| path.with_file_name("").join(file));
        let folder = &mut config.evidence.checkpoint_folder;
        *folder = folder.take().map(|folder| path.with_file_name("").join(folder));
        Ok(config)
    }

    pub fn parse(text: &str) -> Result<Self> {
        let parsed = toml::from_str(text).map_err(|error| Error::Setup(without_values(&error, text)))?;
        let config = Self { policy: crate::audit::Policy::of(text), ..parsed };
        let of_models = config.prices.iter().flat_map(|price| {
            [Some(price.input), Some(price.output), price.cached_input, price.cache_write]
                .map(|amount| (&price.model, amount))
        });
        let mut amounts = of_models.chain(config.tools.iter().map(|(name, tool)| (name, tool.price_usd)));
        if let Some((name, _)) =
            amounts.find(|(_, amount)| amount.is_some_and(|amount| !(0.0..f64::INFINITY).contains(&amount)))
        {
            return Err(Error::Setup(format!("a price of `{name}` is not a number from 0 up")));
        }
        drop(amounts);
        Ok(config)
    }

    pub(crate) fn intake(&self) -> Result<Intake> {
        Intake::new(self.allowed_keys()).map_err(|problem| Error::Setup(format!("[allow] in the config: {problem}")))
    }

    fn allowed_keys(&self) -> Vec<(String, Class)> {
        let mut keys = Vec::new();
        let mut left: Vec<(String, &Allowed)> =
            self.allow.iter().map(|(key, allowed)| (key.clone(), allowed)).collect();
        while let Some((key, allowed)) = left.pop() {
            match allowed {
                Allowed::Dotted(inner) => {
                    left.extend(inner.iter().map(|(part, allowed)| (format!("{key}.{part}"), allowed)))
                }
                Allowed::Class(class) => keys.push((key, (*class).into())),
            }
        }
        keys
    }

    /// Whatever the operator has named is kept as it is, or the catalogue and the prices could not find it.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.names
            .iter()
            .chain(self.tools.keys())
            .chain(self.prices.iter().map(|price| &price.model))
            .map(String::as_str)
    }

    pub(crate) fn fold_settings(&self) -> Settings {
        let default = Settings::default();
        Settings {
            silence: self.silence.map_or(default.silence, |silence| silence.0),
            approval_patience: self.approval_patience.map_or(default.approval_patience, |patience| patience.0),
            prices: Prices::new(self.prices.clone()),
            tools: self.tools.clone(),
        }
    }
}

/// The parser's own text quotes the line and its value, which may be a password or a key.
fn without_values(error: &toml::de::Error, text: &str) -> String {
    let mut message = error.message().to_owned();
    if ["invalid type: ", "invalid value: ", "unknown variant "].iter().any(|start| message.starts_with(start))
        && let Some((found, expected)) = message.rsplit_once(", expected ")
    {
        message = format!("{}, expected {expected}", found.split(['"', '`']).next().unwrap_or_default().trim_end());
    }
    let Some(span) = error.span() else { return message };
    let value = text.get(span.clone()).unwrap_or_default().trim_matches(['"', '\'']);
    let line = 1 + text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
    format!("line {line}: {}", message.replace(&format!("{value:?}"), "this value"))
}

impl From<AllowedClass> for Class {
    fn from(class: AllowedClass) -> Self {
        match class {
            AllowedClass::Label => Self::Label,
            AllowedClass::Id => Self::Id,
            AllowedClass::Person => Self::Person,
            AllowedClass::Digest => Self::Digest,
            AllowedClass::Number => Self::Number,
            AllowedClass::Flag => Self::Flag,
        }
    }
}
