//! A route's method, path, rule and summary.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, on};
use runfacts_service::access::Permission;
use runfacts_service::{Caller, Error, Result, Service};
use schemars::{Schema, SchemaGenerator};

use super::call::Failure;
use super::parameter::Parameter;

/// Who may call a route. An operation checks again, since that is its only way to the tenant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    Public,
    /// Any role will do.
    AnyCaller,
    Needs(Permission),
}

impl From<Permission> for Rule {
    fn from(permission: Permission) -> Self {
        Self::Needs(permission)
    }
}

impl Rule {
    pub(super) fn check(self, caller: &Caller) -> Result<()> {
        match self {
            Self::Public | Self::AnyCaller => Ok(()),
            Self::Needs(permission) => caller.may(permission).map(drop),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Door {
    /// The OpenAPI document describes it.
    Api,
    /// It is for browsers, or has a protocol of its own.
    Page,
    /// Its handler enforces [`Permission::Send`] before the body, since it counts refusals and words them as OTLP does.
    Intake,
}

pub(super) struct Content {
    pub media_type: &'static str,
    pub schema: fn(&mut SchemaGenerator) -> Schema,
}

/// A route without its handler.
pub struct Declared {
    pub method: Method,
    /// Whole, with at most one `{name}`.
    pub path: String,
    pub rule: Rule,
    pub door: Door,
    /// Another site's link may lead straight to it. That is so only for pages, and not for those whose visit is audited.
    pub(super) opens_from_links: bool,
    pub(super) summary: &'static str,
    pub(super) parameters: Vec<Parameter>,
    pub(super) request: Vec<Content>,
    pub(super) request_is_optional: bool,
    pub(super) reply: Vec<Content>,
    pub(super) refuse: fn(Error, &Parts) -> Response,
}

pub struct Route {
    pub declared: Declared,
    pub(super) handler: MethodRouter<Arc<Service>>,
}

impl Route {
    /// For a page whose visit goes into the audit log under the visitor's name.
    pub fn audited(mut self) -> Self {
        self.declared.opens_from_links = false;
        self
    }
}

/// Under `/api/v1`.
pub fn get(path: &str, rule: impl Into<Rule>, summary: &'static str) -> Declared {
    outside(Method::GET, &format!("/api/v1{path}"), rule, summary)
}

/// Under `/api/v1`.
pub fn post(path: &str, rule: impl Into<Rule>, summary: &'static str) -> Declared {
    outside(Method::POST, &format!("/api/v1{path}"), rule, summary)
}

/// Described like the API, at a path of its own.
pub fn outside(method: Method, path: &str, rule: impl Into<Rule>, summary: &'static str) -> Declared {
    Declared {
        method,
        path: path.into(),
        rule: rule.into(),
        door: Door::Api,
        opens_from_links: false,
        summary,
        parameters: Vec::new(),
        request: Vec::new(),
        request_is_optional: false,
        reply: Vec::new(),
        refuse: |error, _| Failure(error).into_response(),
    }
}

/// Left out of the API's description.
pub fn page(method: Method, path: &str, rule: impl Into<Rule>, summary: &'static str) -> Declared {
    Declared { door: Door::Page, opens_from_links: true, ..outside(method, path, rule, summary) }
}

impl Declared {
    /// How a caller whom the rule turns away is told. By default, with the API's error object.
    pub fn refusing(self, refuse: fn(Error, &Parts) -> Response) -> Self {
        Self { refuse, ..self }
    }

    /// Any handler. It gets the caller by taking a [`Call`](super::call::Call).
    pub fn handler<H: Handler<T, Arc<Service>>, T: 'static>(self, handler: H) -> Route {
        let method = self.method.clone().try_into().expect("a standard method");
        Route { declared: self, handler: on(method, handler) }
    }

    /// For a handler that goes through [`body::ingest`](crate::body::ingest).
    pub(crate) fn intake(self, handler: MethodRouter<Arc<Service>>) -> Route {
        assert_eq!(self.rule, Rule::Needs(Permission::Send), "intake enforces no other rule");
        Route { declared: Self { door: Door::Intake, ..self }, handler }
    }
}
