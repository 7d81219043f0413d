//! The calls to the identity provider. Each blocks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreJsonWebKey, CoreJsonWebKeySet, CoreProviderMetadata,
};
use openidconnect::{
    AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet,
    HttpRequest, HttpResponse, IssuerUrl, JsonWebKey, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, RequestTokenError, Scope, TokenResponse,
};
use parking_lot::Mutex;
use runfacts_model::Nanos;
use serde_json::Value;
use tokio::sync::Semaphore;
use url::Url;

use super::config::{Claims, Config};
use super::{CALLBACK, logout};
use crate::access::{Permission, is_loopback};
use crate::relay::proxy_for;
use crate::{Error, Result, tls};

const TIMEOUT: Duration = Duration::from_secs(10);

/// How long the provider's description of itself is reused.
const FRESH_FOR: Duration = Duration::from_secs(600);

/// Anyone can start a sign-in, and each holds a thread while the provider answers.
const CALLS_AT_ONCE: usize = 4;

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

pub struct Provider {
    pub(super) config: Config,
    pub(super) turns: Arc<Semaphore>,
    issuer: IssuerUrl,
    callback: RedirectUrl,
    agent: ureq::Agent,
    described: Mutex<Option<(Instant, CoreProviderMetadata)>>,
}

/// What ties the provider's answer to one attempt in one browser.
pub(super) struct Proofs {
    pub state: String,
    pub nonce: String,
    pub verifier: String,
}

impl Provider {
    /// It calls nobody, so that a provider's outage does not stop the server from starting.
    pub fn new(config: &Config, public_url: Option<&Url>) -> Result<Self> {
        let wrong = |problem: &str| Error::Setup(format!("[oidc] in the config: {problem}"));
        let issuer = config.issuer.trim().trim_end_matches(".well-known/openid-configuration");
        let issuer = if issuer.len() < config.issuer.trim().len() { issuer.trim_end_matches('/') } else { issuer };
        let issuer = IssuerUrl::new(issuer.into()).ok().filter(|issuer| is_private(issuer.url()));
        let issuer = issuer.ok_or_else(|| wrong("`issuer` must be an https URL"))?;
        let callback = public_url.and_then(|url| url.join(CALLBACK).ok());
        let callback = callback.ok_or_else(|| wrong("it needs `url` at the top: where browsers reach this server"))?;
        if config.roles.is_empty() {
            return Err(wrong("add [[oidc.roles]], or nobody could sign in"));
        }
        if config.roles.iter().any(|mapping| !Permission::Read.roles().contains(&mapping.role)) {
            return Err(wrong("a person's `role` is viewer, responder, auditor or admin"));
        }
        let mut config = config.clone();
        let from_environment = std::env::var("RUNFACTS_OIDC_CLIENT_SECRET").ok().filter(|secret| !secret.is_empty());
        config.client_secret =
            from_environment.map(|secret| ClientSecret::new(secret.trim().into())).or(config.client_secret);
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(TIMEOUT))
            .proxy(proxy_for(&issuer))
            .tls_config(tls::trusting(config.ca_file.as_deref())?);
        Ok(Self {
            config,
            turns: Semaphore::new(CALLS_AT_ONCE).into(),
            issuer,
            callback: RedirectUrl::from_url(callback),
            agent: agent.build().into(),
            described: Mutex::default(),
        })
    }

    pub(super) fn is_issuer(&self, name: &str) -> bool {
        self.issuer.as_str() == name
    }

    pub(super) fn address_to_sign_in(&self, Proofs { state, nonce, verifier }: Proofs) -> Result<Url> {
        let client = self.client(self.description()?);
        let scopes = self.config.scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new);
        let request = client
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || CsrfToken::new(state), || Nonce::new(nonce))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(verifier)));
        Ok(request.add_scopes(scopes).url().0)
    }

    pub(super) fn claims(&self, code: String, proofs: Proofs) -> Result<Claims> {
        let (description, http) = (self.description()?, |request: HttpRequest| self.call(request));
        let client = self.client(description.clone());
        let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(|error| unavailable(&error))?;
        let tokens = exchange.set_pkce_verifier(PkceCodeVerifier::new(proofs.verifier)).request(&http);
        let tokens = tokens.map_err(|error| match error {
            RequestTokenError::ServerResponse(answer) => refused(format_args!("it answered {}", answer.error())),
            other => unavailable(&other),
        })?;
        let id_token = tokens.id_token().ok_or_else(|| refused("it sent no ID token"))?;

        let client = self.client(description.clone().set_jwks(self.keys(&description)?));
        let verified = id_token.claims(&client.id_token_verifier(), &Nonce::new(proofs.nonce));
        verified.map_err(|error| refused(format_args!("its ID token is not valid: {error}")))?;

        // The library's type for claims would drop those that it does not know.
        let claims = logout::part(&id_token.to_string(), 1);
        let mut claims = Claims(claims.ok_or_else(|| refused("its ID token cannot be read"))?);
        let wanted = self.config.roles.iter().map(|mapping| mapping.claim.as_str()).chain(["email"]);
        if let Some(endpoint) = description.userinfo_endpoint()
            && wanted.into_iter().any(|name| claims.get(name).is_null())
        {
            self.add_user_info(&mut claims, endpoint, tokens.access_token().secret())?;
        }
        Ok(claims)
    }

    pub(super) fn claims_of_logout(&self, token: &str, now: Nanos) -> Result<Claims> {
        let description = self.description()?;
        let mut keys = self.keys(&description)?.keys().clone();
        let secret = self.config.client_secret.as_ref().filter(|secret| !secret.secret().is_empty());
        keys.extend(secret.map(|secret| CoreJsonWebKey::new_symmetric(secret.secret().clone().into_bytes())));
        let (issuer, client_id) = (self.issuer.as_str(), &self.config.client_id);
        let algorithms = description.id_token_signing_alg_values_supported();
        let verified = logout::Expected { issuer, client_id, algorithms, keys: &keys, now }.verify(token);
        verified.map_err(|fault| Error::BadRequest(format!("the logout token's {fault} is not valid")))
    }

    /// Afresh, since the provider may have changed them a moment ago.
    fn keys(&self, description: &CoreProviderMetadata) -> Result<CoreJsonWebKeySet> {
        let keys = CoreJsonWebKeySet::fetch(description.jwks_uri(), &|request: HttpRequest| self.call(request));
        keys.map_err(|error| unavailable(&error))
    }

    /// Many providers give groups and addresses here alone. The ID token outranks it.
    fn add_user_info(&self, claims: &mut Claims, endpoint: &str, access_token: &str) -> Result<()> {
        let reply = self.agent.get(endpoint).header("authorization", format!("Bearer {access_token}")).call();
        let mut reply = reply.map_err(|error| unavailable(&error))?;
        // Going on without it could give the person a lesser role, or another tenant. Only a plain refusal says that
        // there is no more to know.
        if reply.status().is_server_error() || reply.status() == 429 {
            return Err(unavailable(&ureq::Error::StatusCode(reply.status().as_u16())));
        }
        if reply.status().is_client_error() {
            return Ok(());
        }
        let more: Value = reply.body_mut().read_json().unwrap_or_default();
        let more = more.as_object().filter(|_| reply.status().is_success() && more["sub"] == claims.0["sub"]);
        let more = more.ok_or_else(|| refused("its user info is not plain JSON about the same person"))?;
        // An address and the word that it is verified must come from one place.
        let has_email = !claims.0["email"].is_null();
        if !has_email {
            claims.0["email_verified"] = Value::Null;
        }
        for (name, value) in more {
            let is_of_email = matches!(name.as_str(), "email" | "email_verified");
            let is_missing = if is_of_email { !has_email } else { claims.0[name].is_null() };
            if is_missing {
                claims.0[name] = value.clone();
            }
        }
        Ok(())
    }

    fn description(&self) -> Result<CoreProviderMetadata> {
        if let Some((_, known)) = self.described.lock().as_ref().filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            return Ok(known.clone());
        }
        let found = CoreProviderMetadata::discover(&self.issuer, &|request: HttpRequest| self.call(request));
        let found = found.map_err(|error| unavailable(&error))?;
        let endpoints = [
            Some(found.authorization_endpoint().url()),
            found.token_endpoint().map(|endpoint| endpoint.url()),
            found.userinfo_endpoint().map(|endpoint| endpoint.url()),
            Some(found.jwks_uri().url()),
        ];
        if let Some(plain) = endpoints.into_iter().flatten().find(|url| !is_private(url)) {
            return Err(unavailable(&Error::Setup(format!("it names {plain}, which is not an https URL"))));
        }
        *self.described.lock() = Some((Instant::now(), found.clone()));
        Ok(found)
    }

    fn client(&self, description: CoreProviderMetadata) -> Client {
        let methods = description.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let (id, secret) = (ClientId::new(self.config.client_id.clone()), self.config.client_secret.clone());
        CoreClient::from_provider_metadata(description, id, secret)
            .set_redirect_uri(self.callback.clone())
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
    }

    fn call(&self, request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
        let reply = match request.body().is_empty() {
            true => self.agent.run(request.map(drop)),
            false => self.agent.run(request),
        };
        let (head, mut body) = reply?.into_parts();
        Ok(HttpResponse::from_parts(head, body.read_to_vec()?))
    }
}

fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && url.host_str().is_some_and(is_loopback)
}

/// The cause is for the operator, and not for whoever is at the browser.
fn unavailable(error: &dyn std::error::Error) -> Error {
    let causes = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    tracing::warn!("the identity provider cannot be used: {}", Vec::from_iter(causes).join(": "));
    Error::Unavailable("the identity provider cannot be used now; the server's log says why".into())
}

fn refused(why: impl std::fmt::Display) -> Error {
    tracing::warn!("a sign-in through the identity provider failed: {why}");
    Error::Unauthenticated("the identity provider did not confirm this sign-in; try again".into())
}
