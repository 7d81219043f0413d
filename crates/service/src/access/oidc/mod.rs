//! Signing in through OpenID Connect: the authorization code flow, with PKCE, state and nonce.
//!
//! The browser keeps an *attempt* in a cookie: a random number, a deadline, and the page to return to. The state, the
//! nonce and the PKCE verifier are keyed hashes of it. So any node can finish what another began, and an attempt that
//! is never finished leaves nothing behind.

mod config;
mod logout;
mod provider;

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use config::Claims;
pub use config::Config;
use hex::FromHex;
use provider::Proofs;
pub use provider::Provider;
use runfacts_model::time::SECOND;
use runfacts_model::{Class, Nanos};
use serde::Deserialize;

use super::sessions::{Holder, Origin, Ticket};
use super::{random, tenant_named};
use crate::{Error, Result, Service};

/// Where the provider sends the browser back to.
pub const CALLBACK: &str = "/sign-in/callback";

/// Time to find a password and a second factor.
const ATTEMPT_SECONDS: i64 = 15 * 60;

/// The query string with which the browser comes back.
#[derive(Deserialize)]
pub struct Callback {
    code: Option<String>,
    state: Option<String>,
    /// RFC 9207.
    iss: Option<String>,
}

impl Service {
    pub fn has_identity_provider(&self) -> bool {
        self.sign_in.provider.is_some()
    }

    /// Creates the tenants that people sign in to.
    pub(crate) fn prepare_sign_in(&self) -> Result<()> {
        let mut mappings = self.sign_in.provider.iter().flat_map(|provider| &provider.config.roles);
        let create = |name: &str| tenant_named(&*self.control, name).map(drop);
        let created = mappings.try_for_each(|mapping| create(&mapping.tenant));
        created.map_err(|error| Error::Setup(format!("[[oidc.roles]] in the config: {error}")))
    }

    /// Gives the attempt, for the browser to keep, and where to send the browser.
    pub async fn begin_sign_in(self: Arc<Self>, next: &str) -> Result<(Ticket, url::Url)> {
        let (seed, deadline) = (hex::encode(random::<24>()?), self.now() + ATTEMPT_SECONDS * SECOND);
        let token = format!("{seed}.{deadline}.{}", BASE64_URL_SAFE_NO_PAD.encode(next));
        let proofs = self.proofs(&token);
        let address = self.with_provider(|_, provider| provider.address_to_sign_in(proofs)).await?;
        Ok((Ticket { token, seconds: ATTEMPT_SECONDS }, address))
    }

    /// Gives a session, and the page that the attempt named.
    pub async fn finish_sign_in(self: Arc<Self>, attempt: &str, callback: Callback) -> Result<(Ticket, String)> {
        let Callback { code, state, iss } = callback;
        let is_ours = self.sign_in.is_tag("state", attempt, &state.unwrap_or_default());
        let stale =
            || Error::Unauthenticated("this sign-in took too long, or began in another browser; try again".into());
        let (_, next) =
            read_attempt(attempt).filter(|(deadline, _)| is_ours && *deadline > self.now()).ok_or_else(stale)?;
        let proofs = self.proofs(attempt);
        let finish = move |service: &Self, provider: &Provider| {
            let code = code.filter(|_| iss.is_none_or(|iss| provider.is_issuer(&iss)));
            let code = code.ok_or(Error::Unauthenticated("the identity provider did not sign you in".into()))?;
            let claims = provider.claims(code, proofs)?;
            let mapping = provider.config.roles.iter().find(|mapping| mapping.matches(&claims));
            let no_role = "your account has no role here. Ask whoever runs this server to add one to [[oidc.roles]]";
            let mapping = mapping.ok_or(Error::Forbidden(no_role.into()))?;
            let tenant = tenant_named(&*service.control, &mapping.tenant)?;
            let pseudonym = service.as_stored(tenant, Class::Person, &claims.person());
            let pseudonym = FromHex::from_hex(&pseudonym[2..]).expect("a pseudonym is `p_` and 24 hex digits");
            service.start_session(tenant, Holder::Person { pseudonym, role: mapping.role }, service.origin(&claims))
        };
        Ok((self.with_provider(finish).await?, next))
    }

    /// Ends the sessions that a logout token from the provider names.
    pub async fn sign_out_by_provider(self: Arc<Self>, token: String) -> Result<()> {
        let end = move |service: &Self, provider: &Provider| {
            let origin = service.origin(&provider.claims_of_logout(&token, service.now())?);
            let names = BTreeSet::from_iter(provider.config.roles.iter().map(|mapping| &mapping.tenant));
            names.into_iter().try_for_each(|name| service.end_sessions(tenant_named(&*service.control, name)?, &origin))
        };
        self.with_provider(end).await
    }

    fn origin(&self, claims: &Claims) -> Origin {
        let tag = |name| Some(self.sign_in.tag(name, claims.get(name).as_str()?).to_string());
        Origin { subject: tag("sub"), session: tag("sid") }
    }

    fn proofs(&self, attempt: &str) -> Proofs {
        let [state, nonce, verifier] =
            ["state", "nonce", "verifier"].map(|purpose| self.sign_in.tag(purpose, attempt).to_string());
        Proofs { state, nonce, verifier }
    }

    async fn with_provider<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Self, &Provider) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let provider = self.sign_in.provider.clone();
        let provider = provider.ok_or(Error::NotFound("this server has no identity provider".into()))?;
        let turn = provider.turns.clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || (work(&self, &provider), turn).0).await;
        done.map_err(|_| Error::Internal("signing in failed, which is a bug in runfacts".into()))?
    }
}

fn read_attempt(attempt: &str) -> Option<(Nanos, String)> {
    let [_, deadline, next] = attempt.split('.').collect::<Vec<_>>()[..] else { return None };
    Some((deadline.parse().ok()?, String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(next).ok()?).ok()?))
}
