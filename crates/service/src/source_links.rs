//! Links from ids to the systems that own them. The server never follows one, so each system's own access rules apply.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use runfacts_fold::references::Reference;
pub use runfacts_fold::references::{Linked as To, SourceLink};
use runfacts_model::{Tenant, privacy};
use runfacts_store::control::Control;
use serde::Deserialize;
use url::Url;

use crate::access::{Permission, tenant_in_config};
use crate::{Caller, Error, Result, Service};

const ID: &str = "{id}";

/// All but RFC 3986's unreserved characters, so that an id is data wherever it stands.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// One of `[[links]]` in the config.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Template {
    to: To,
    url: String,
    /// A transaction's `system`, or the `source` of a document.
    #[serde(alias = "source")]
    system: Option<String>,
    tenant: Option<String>,
}

/// Those for a tenant first, and then those for a system.
pub(crate) struct Links(Vec<(Option<Tenant>, Template)>);

impl Links {
    pub fn new(templates: &[Template], control: &dyn Control) -> Result<Self> {
        let compile = |template: &Template| {
            let template = Template { url: template.url.trim().into(), ..template.clone() };
            template.check()?;
            Ok((template.tenant.as_deref().map(|name| tenant_in_config(control, name)).transpose()?, template))
        };
        let compiled = templates.iter().map(compile).collect::<Result<Vec<_>>>();
        let mut all = compiled.map_err(|error| Error::Setup(format!("[[links]] in the config: {error}")))?;
        all.sort_by_key(|(tenant, template)| (tenant.is_none(), template.system.is_none()));
        Ok(Self(all))
    }

    fn url(&self, tenant: Tenant, to: To, system: Option<&str>, id: &str) -> Option<String> {
        let is_of_system = |own: &String| system.is_some_and(|system| system.eq_ignore_ascii_case(own));
        let (_, template) = self.0.iter().find(|(own, template)| {
            template.to == to
                && own.is_none_or(|own| own == tenant)
                && template.system.as_ref().is_none_or(is_of_system)
        })?;
        // No other system knows a digest, and a browser reads dots alone as a step in the path.
        let is_linkable = !privacy::is_stand_in(id) && !id.trim_matches('.').is_empty();
        is_linkable.then(|| template.url.replace(ID, &utf8_percent_encode(id, ESCAPED).to_string()))
    }

    /// One for each id that has one. `ids` are asked for only if any template is configured.
    pub fn of<'a, I>(&self, tenant: Tenant, ids: impl FnOnce() -> I) -> Vec<SourceLink>
    where
        I: IntoIterator<Item = Reference<'a>>,
    {
        if self.0.is_empty() {
            return Vec::new();
        }
        let link = |(to, system, id): Reference<'_>| {
            Some(SourceLink {
                to,
                id: id.into(),
                system: system.map(Into::into),
                url: self.url(tenant, to, system, id)?,
            })
        };
        let mut links: Vec<_> = ids().into_iter().filter_map(link).collect();
        links.sort();
        links.dedup();
        links
    }
}

impl Template {
    /// A sender chooses the id, and so must have no say in the host.
    fn check(&self) -> Result<()> {
        let with = |id: &str| Url::parse(&self.url.replace(ID, id)).ok();
        let problem = match with("a").zip(with("b")) {
            Some((a, _)) if !matches!(a.scheme(), "http" | "https") => "`url` must begin with https:// or http://",
            None => "`url` must be a whole URL, such as https://tracker.example.com/tasks/{id}",
            Some((a, b)) if a == b => "`url` must have {id} where the id goes",
            Some((a, _)) if !a.username().is_empty() || a.password().is_some() => "`url` must hold no credentials",
            Some((a, b)) if a.origin() != b.origin() => "{id} may stand in the path or the query, and not in the host",
            _ if self.url.replace(ID, "").contains(['{', '}']) => "{id} is the only placeholder",
            _ if self.to == To::Task && self.system.is_some() => "a task has no `system`",
            _ => return Ok(()),
        };
        Err(Error::setup(problem))
    }
}

impl Service {
    /// Where an id of the caller's tenant can be seen in its own system.
    pub fn link(&self, caller: &Caller, to: To, system: Option<&str>, id: &str) -> Option<String> {
        self.links.url(caller.may(Permission::Read).ok()?, to, system, id)
    }
}
