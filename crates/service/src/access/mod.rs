//! Who is calling, and what their role lets them do.
//!
//! | File | Job |
//! |---|---|
//! | `keys` | From a key to its caller |
//! | `manage` | Making, rotating and revoking keys |
//! | `sessions` | From a browser's cookie to its caller |
//! | `oidc` | Signing in through an identity provider |

mod keys;
mod manage;
pub(crate) mod oidc;
mod sessions;

pub use keys::KeyState;
pub(crate) use keys::Keys;
pub use manage::{IssuedKey, KeyFacts, KeyList, Keychain, NewKey, Rotation, create_key};
pub(crate) use manage::{tenant_in_config, tenant_named};
pub use oidc::{CALLBACK, Callback};
use runfacts_model::vocabulary::{Reporter, Role};
use runfacts_model::{Sender, Tenant, Text};
use serde::Serialize;
pub(crate) use sessions::SignIn;
pub use sessions::Ticket;

use crate::{Error, Result, Service};

/// Only a key, a session or local mode makes one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Caller {
    tenant: Tenant,
    role: Role,
    /// 0 in local mode, and [`Sender::SIGNED_IN`] for a person.
    key: u32,
    /// The digits of the pseudonym of someone who came through the identity provider.
    person: Option<[u8; 12]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    /// An authority may send only its own kinds of event, which `ingest` checks.
    Send,
    Read,
    /// Label runs, settle effects, silence alerts and request stops.
    Respond,
    Evidence,
    Administer,
}

impl Permission {
    pub fn roles(self) -> &'static [Role] {
        match self {
            Self::Send => &[Role::Ingest, Role::Authority, Role::Admin],
            Self::Read => &[Role::Viewer, Role::Responder, Role::Auditor, Role::Admin],
            Self::Respond => &[Role::Responder, Role::Admin],
            Self::Evidence => &[Role::Auditor, Role::Admin],
            Self::Administer => &[Role::Admin],
        }
    }
}

impl Caller {
    /// For the server's own questions about a tenant.
    pub(crate) fn reader(tenant: Tenant) -> Self {
        Self { tenant, role: Role::Viewer, key: 0, person: None }
    }

    /// The only way to the caller's tenant, so that no operation can forget its check.
    pub fn may(&self, permission: Permission) -> Result<Tenant> {
        if permission.roles().contains(&self.role) {
            return Ok(self.tenant);
        }
        let roles: Vec<&str> = permission.roles().iter().map(|role| role.as_str()).collect();
        let (roles, own) = (roles.join(" or "), self.role);
        Err(Error::Forbidden(match self.person {
            Some(_) => format!("this needs the role {roles}, and yours is {own}"),
            None => format!("this needs a key with the role {roles}, and this key's is {own}"),
        }))
    }

    /// Whether no key was needed, because none has ever been made.
    pub fn is_local(&self) -> bool {
        self.key == 0
    }

    /// A lasting name that holds nobody's raw id: `key:3`, a person's pseudonym, or `local`.
    pub fn who(&self) -> Text {
        match (self.person(), self.key) {
            (Some(pseudonym), _) => pseudonym,
            (None, 0) => "local".into(),
            (None, key) => format!("key:{key}").into(),
        }
    }

    pub(crate) fn person(&self) -> Option<Text> {
        self.person.map(|digits| format!("p_{}", hex::encode(digits)).into())
    }

    /// For its audit log and its limits, which give no access and so need no permission.
    pub(crate) fn tenant_to_charge(&self) -> Tenant {
        self.tenant
    }

    pub(crate) fn sender(&self) -> Sender {
        Sender {
            key: self.key,
            speaks_as: if self.role == Role::Authority { Reporter::Authority } else { Reporter::Agent },
        }
    }
}

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Identity {
    pub tenant: String,
    pub role: Role,
    /// As the audit log names them.
    pub who: String,
}

impl Service {
    pub fn identity(&self, caller: &Caller) -> Result<Identity> {
        let name = self.control.tenants()?.into_iter().find(|(tenant, _)| *tenant == caller.tenant);
        let tenant = name.map(|(_, name)| name).unwrap_or_default();
        Ok(Identity { tenant, role: caller.role, who: caller.who().into() })
    }
}

/// Whether a URL's host is this machine.
pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(|error| Error::Internal(error.to_string()))
}
