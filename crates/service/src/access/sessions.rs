//! Browser sessions. The store has the hash of each one's token, so every node knows it, and knows when it has ended.

use std::sync::Arc;

use runfacts_model::time::{HOUR, SECOND};
use runfacts_model::vocabulary::Role;
use runfacts_model::{Nanos, Sender, Tenant};
use runfacts_store::control::documents::{Kind, Which};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::oidc::Provider;
use super::{Caller, Permission, keys, random};
use crate::audit::Act;
use crate::documents::{At, Document};
use crate::{Config, Error, Result, Service};

const DEFAULT_LENGTH: Nanos = 12 * HOUR;

/// Each sign-in clears away up to this many sessions that have expired.
const SWEPT_AT_ONCE: usize = 100;

/// How people sign in here.
pub(crate) struct SignIn {
    url: Option<url::Url>,
    length: Nanos,
    /// Makes the tags by which a forged token is refused without a look at the store.
    secret: [u8; 32],
    pub(super) provider: Option<Arc<Provider>>,
}

impl SignIn {
    /// A change to `[oidc]` changes the secret, so that nobody keeps a role that the config no longer gives.
    pub fn new(config: &Config, signing_secret: &[u8; 32]) -> Result<Self> {
        let is_origin = |url: &url::Url| matches!(url.scheme(), "http" | "https") && url.path() == "/";
        if !config.url.as_ref().is_none_or(is_origin) {
            return Err(Error::setup("`url` in the config must be like https://runfacts.example.com, with no path"));
        }
        let length = config.session.map_or(DEFAULT_LENGTH, |length| length.0);
        if length < SECOND {
            return Err(Error::setup("`session` in the config must be at least 1s"));
        }
        let material = [&signing_secret[..], config.policy.of_section("oidc")].concat();
        Ok(Self {
            url: config.url.clone(),
            length,
            secret: blake3::derive_key("runfacts 2027-01 sign-in", &material),
            provider: config
                .oidc
                .as_ref()
                .map(|oidc| Provider::new(oidc, config.url.as_ref()))
                .transpose()?
                .map(Arc::new),
        })
    }

    /// Hashes of this type are compared in constant time.
    pub(super) fn tag(&self, purpose: &str, text: &str) -> blake3::Hash {
        blake3::keyed_hash(&self.secret, format!("{purpose}\n{text}").as_bytes())
    }

    pub(super) fn is_tag(&self, purpose: &str, text: &str, tag: &str) -> bool {
        blake3::Hash::from_hex(tag).is_ok_and(|tag| tag == self.tag(purpose, text))
    }
}

/// What a browser is given.
pub struct Ticket {
    pub token: String,
    pub seconds: i64,
}

#[derive(Serialize, Deserialize)]
struct Session {
    id: u64,
    holder: Holder,
    expires: At,
    #[serde(default)]
    origin: Origin,
}

/// What the identity provider calls a person, and its own session with them, as keyed hashes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Origin {
    pub subject: Option<String>,
    pub session: Option<String>,
}

impl Origin {
    /// A provider need not name its session at sign-in, and then the person is all that there is to go by.
    fn covers(&self, other: &Self) -> bool {
        match (&self.session, &other.session) {
            (Some(own), Some(others)) => own == others,
            _ => self.subject.is_some() && self.subject == other.subject,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Holder {
    /// By its hash. The session has what the key has, for as long as the key has it.
    Key([u8; 32]),
    Person {
        pseudonym: [u8; 12],
        role: Role,
    },
}

impl Document for Session {
    const KIND: Kind = Kind::Session;

    fn id(&self) -> u64 {
        self.id
    }
}

fn stored_name(token: &str) -> String {
    hex::encode(blake3::derive_key("runfacts 2027-01 session", token.as_bytes()))
}

fn ended() -> Error {
    Error::Unauthenticated("this session has ended; sign in again".into())
}

impl Service {
    /// Where browsers reach the server, if the config says.
    pub fn public_url(&self) -> Option<&url::Url> {
        self.sign_in.url.as_ref()
    }

    pub fn sign_in_with_key(&self, key: &str) -> Result<Ticket> {
        let key = key.trim();
        let tenant = self.authenticate(Some(key))?.may(Permission::Read)?;
        self.start_session(tenant, Holder::Key(keys::hash(key)), Origin::default())
    }

    pub(super) fn start_session(&self, tenant: Tenant, holder: Holder, origin: Origin) -> Result<Ticket> {
        let (now, length) = (self.now(), self.sign_in.length);
        let expires = At(now.saturating_add(length));
        let caller = self.holder(tenant, &holder)?;
        self.audit(&caller, Act::SignedIn, json!({"role": caller.role, "until": expires}))?;

        let oldest: Vec<Session> = self.load(tenant, Which::After { id: 0, limit: SWEPT_AT_ONCE })?;
        if let Some(last) = oldest.iter().take_while(|session| session.expires.0 <= now).last() {
            self.control.remove_documents_before(tenant, Kind::Session, last.id + 1)?;
        }
        let tagged = format!("{}.{}", tenant.0, hex::encode(random::<24>()?));
        let token = format!("{tagged}.{}", self.sign_in.tag("session", &tagged));
        let body = |id, _: Option<&str>| {
            json!(Session { id, holder: holder.clone(), expires, origin: origin.clone() }).to_string()
        };
        self.control.add_document(tenant, Kind::Session, Some(&stored_name(&token)), false, &body)?;
        Ok(Ticket { token, seconds: length / SECOND })
    }

    pub fn resume_session(&self, token: &str) -> Result<Caller> {
        let (tenant, session) = tokio::task::block_in_place(|| self.session(token))?.ok_or_else(ended)?;
        self.holder(tenant, &session.holder)
    }

    /// Succeeds too if there is no such session.
    pub fn sign_out(&self, token: &str) -> Result<()> {
        self.session(token)?.map_or(Ok(()), |(tenant, session)| self.end_session(tenant, &session, json!({})))
    }

    pub(super) fn end_sessions(&self, tenant: Tenant, origin: &Origin) -> Result<()> {
        let mut sessions: Vec<Session> = self.load_all(tenant)?;
        sessions.retain(|session| origin.covers(&session.origin) && session.expires.0 > self.now());
        sessions.iter().try_for_each(|session| self.end_session(tenant, session, json!({"cause": "provider"})))
    }

    fn end_session(&self, tenant: Tenant, session: &Session, details: serde_json::Value) -> Result<()> {
        if let Ok(caller) = self.holder(tenant, &session.holder) {
            self.audit(&caller, Act::SignedOut, details)?;
        }
        Ok(self.control.remove_document(tenant, Kind::Session, session.id)?)
    }

    /// `is_erased` is asked of each person, with the time at which they signed in.
    pub(crate) fn end_sessions_of(&self, tenant: Tenant, is_erased: &dyn Fn(&str, Nanos) -> bool) -> Result<()> {
        for session in self.load_all::<Session>(tenant)? {
            let person = self.holder(tenant, &session.holder).ok().and_then(|caller| caller.person());
            if person.is_some_and(|person| is_erased(&person, session.expires.0 - self.sign_in.length)) {
                self.control.remove_document(tenant, Kind::Session, session.id)?;
            }
        }
        Ok(())
    }

    fn session(&self, token: &str) -> Result<Option<(Tenant, Session)>> {
        let genuine = token.rsplit_once('.').filter(|(tagged, tag)| self.sign_in.is_tag("session", tagged, tag));
        let tenant = genuine.and_then(|(tagged, _)| tagged.split_once('.')?.0.parse().ok());
        let Some(tenant) = tenant.map(Tenant) else { return Ok(None) };
        let found: Option<Session> = self.load(tenant, Which::Key(&stored_name(token)))?.pop();
        Ok(found.filter(|session| session.expires.0 > self.now()).map(|session| (tenant, session)))
    }

    fn holder(&self, tenant: Tenant, holder: &Holder) -> Result<Caller> {
        match holder {
            Holder::Person { pseudonym, role } => {
                Ok(Caller { tenant, role: *role, key: Sender::SIGNED_IN, person: Some(*pseudonym) })
            }
            Holder::Key(hash) => match self.keys.caller(hash, self.now()) {
                Some(known) => known,
                None => self.keys.look_up(&*self.control, hash, self.now())?.ok_or_else(ended),
            },
        }
    }
}
