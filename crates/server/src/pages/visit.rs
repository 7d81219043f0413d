//! One request for a page: who asks, and for what.

use std::sync::Arc;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{Method, Uri};
use axum::response::Response;
use percent_encoding::percent_decode_str;
use runfacts_service::access::Permission;
use runfacts_service::read::Params;
use runfacts_service::{Caller, Error, Result, Service};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::address::{self, Address};
use super::failure::{failed, refusal};
use super::layout::{self, Page};
use crate::routes::call::{Call, from_json};
use crate::routes::{self, Route};

pub struct Visit {
    pub service: Arc<Service>,
    pub caller: Caller,
    pub address: Address,
    /// The `{id}` of the route's path, or empty.
    pub id: String,
}

/// A page's route. `show` runs on a thread that may block.
pub fn page(path: &str, needs: Permission, summary: &'static str, show: fn(&Visit) -> Result<Page>) -> Route {
    reply(path, needs, summary, move |visit| Ok(layout::framed(visit, show(visit)?)))
}

/// As [`page`], for a route that may also redirect, or answer with something else.
pub fn reply(
    path: &str,
    needs: Permission,
    summary: &'static str,
    answer: impl Fn(&Visit) -> Result<Response> + Copy + Send + Sync + 'static,
) -> Route {
    let id_at = id_position(path);
    let handler = move |Call { service, caller }: Call, uri: Uri| async move {
        let visit = Visit::of(service, caller, &uri, id_at);
        let turn = match visit.service.turn(&caller).await {
            Ok(turn) => turn,
            Err(error) => return refusal(&error),
        };
        let show = move || (answer(&visit).unwrap_or_else(|error| failed(&visit, &error)), turn).0;
        let shown = tokio::task::spawn_blocking(show);
        shown.await.unwrap_or_else(|_| refusal(&Error::Internal("this page failed, which is a bug in runfacts".into())))
    };
    routes::page(Method::GET, path, needs, summary).refusing(|error, _: &Parts| refusal(&error)).handler(handler)
}

/// For a form whose answer must stay out of any address: a new key, or the dry run of a change. It takes JSON and
/// gives a page, and fails as the API does.
pub fn posted<B: DeserializeOwned + 'static>(
    path: &str,
    summary: &'static str,
    answer: fn(Visit, &Parts, B) -> Result<Response>,
) -> Route {
    let id_at = id_position(path);
    let handler = move |call: Call, request: Parts, body: Body| async move {
        let body = routes::read(body).await?;
        let visit = Visit::of(call.service.clone(), call.caller, &request.uri, id_at);
        call.reply(move |_, _| answer(visit, &request, from_json(&body)?)).await
    };
    routes::page(Method::POST, path, Permission::Administer, summary).handler(handler)
}

fn id_position(path: &str) -> Option<usize> {
    path.split('/').position(|segment| segment.starts_with('{'))
}

/// An answer as the API gives it, which is how the wording that the command line shares reads it.
pub fn json(answer: impl Serialize) -> Value {
    serde_json::to_value(answer).expect("answers are plain data")
}

impl Visit {
    fn of(service: Arc<Service>, caller: Caller, uri: &Uri, id_at: Option<usize>) -> Self {
        let id = id_at.and_then(|at| uri.path().split('/').nth(at)).unwrap_or_default();
        let id = percent_decode_str(id).decode_utf8_lossy().into_owned();
        let address = address::at(uri.path_and_query().map_or("/", |target| target.as_str())).untracked();
        Self { service, caller, address, id }
    }

    pub fn may(&self, permission: Permission) -> bool {
        self.caller.may(permission).is_ok()
    }

    pub fn get<T: Serialize>(&self, operation: fn(&Service, &Caller) -> Result<T>) -> Result<Value> {
        operation(&self.service, &self.caller).map(json)
    }

    pub fn ask<T: Serialize>(
        &self,
        operation: fn(&Service, &Caller, Params) -> Result<T>,
        params: impl Into<Params>,
    ) -> Result<Value> {
        operation(&self.service, &self.caller, params.into()).map(json)
    }

    /// Asks two questions at once, so that the page takes as long as the slower.
    pub fn both(
        &self,
        one: impl FnOnce(&Self) -> Result<Value> + Send,
        other: impl FnOnce(&Self) -> Result<Value>,
    ) -> Result<(Value, Value)> {
        std::thread::scope(|scope| {
            let (one, other) = (scope.spawn(|| one(self)), other(self));
            Ok((one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, other?))
        })
    }
}
