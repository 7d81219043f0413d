//! The parts of a request that handlers take, and replies in JSON.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use runfacts_service::read::Params;
use runfacts_service::{Caller, Error, Result, Service};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::guard;
use crate::status::Status;

pub type Reply = Result<Response, Failure>;

pub struct Failure(pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = Status::of(&self.0);
        if matches!(self.0, Error::Internal(_)) {
            tracing::error!("{}", self.0);
        }
        status.apply(error_object(status.name, &self.0.to_string()).into_response())
    }
}

pub fn error_object(code: &str, message: &str) -> impl IntoResponse + use<> {
    Json(json!({"error": {"code": code, "message": message}}))
}

/// An authenticated request.
pub struct Call {
    pub service: Arc<Service>,
    pub caller: Caller,
}

impl FromRequestParts<Arc<Service>> for Call {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, service: &Arc<Service>) -> Result<Self, Failure> {
        // The route's rule has found the caller already, unless the route is public.
        let caller = request.extensions.remove().map_or_else(|| guard::caller(service, request), Ok)?;
        Ok(Self { caller, service: service.clone() })
    }
}

impl Call {
    /// Runs an operation on a thread that may block.
    pub async fn reply(self, operation: impl FnOnce(&Service, &Caller) -> Result<Response> + Send + 'static) -> Reply {
        let turn = self.service.turn(&self.caller).await?;
        let finished = tokio::task::spawn_blocking(move || (operation(&self.service, &self.caller), turn).0).await;
        Ok(finished
            .unwrap_or_else(|_| Err(Error::Internal("the operation failed, which is a bug in runfacts".into())))?)
    }
}

pub fn to_json(answer: impl Serialize) -> Response {
    ([(CONTENT_TYPE, "application/json")], serde_json::to_vec(&answer).expect("answers are plain data")).into_response()
}

/// A JSON body, whatever its content type says.
pub fn from_json<T: DeserializeOwned>(body: &Bytes) -> Result<T> {
    serde_json::from_slice(body)
        .map_err(|error| if error.is_data() { Error::Invalid } else { Error::BadRequest }(error.to_string()))
}

/// The one id in a route's path.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Failure> {
        let path = Path::from_request_parts(request, state).await;
        path.map(|Path(id)| Self(id)).map_err(|_| Failure(Error::BadRequest("the id in the path is not UTF-8".into())))
    }
}

/// The query string.
pub struct Asked(pub Params);

impl<S: Send + Sync> FromRequestParts<S> for Asked {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Failure> {
        let query = Query::try_from_uri(&request.uri);
        query
            .map(|Query(params)| Self(params))
            .map_err(|_| Failure(Error::BadRequest("the query string cannot be read".into())))
    }
}
