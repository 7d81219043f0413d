//! What a route runs. The types of its request and its reply are those of the operation, so they cannot drift apart.

use std::marker::PhantomData;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::Response;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use runfacts_model::limits::{BODY_SECONDS, CALL_BYTES};
use runfacts_service::read::Params;
use runfacts_service::{Caller, Error, Result, Service};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::call::{Asked, Call, Id, from_json, to_json};
use super::route::Content;
use super::{Declared, Route};

const JSON: &str = "application/json";

/// What an operation gives.
pub trait Answer: 'static {
    fn schema(generator: &mut SchemaGenerator) -> Schema;
    fn respond(self) -> Response;
}

impl<T: Serialize + JsonSchema + 'static> Answer for T {
    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }

    fn respond(self) -> Response {
        to_json(self)
    }
}

/// JSON of the shape of `T`, from an operation that only lends its answer.
pub struct Lent<T>(Response, PhantomData<T>);

impl<T> Lent<T> {
    pub fn of(answer: impl Serialize) -> Self {
        Self(to_json(answer), PhantomData)
    }
}

impl<T: JsonSchema + 'static> Answer for Lent<T> {
    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }

    fn respond(self) -> Response {
        self.0
    }
}

/// Each of these runs its operation on a thread that may block.
impl Declared {
    pub fn plain<T: Answer>(self, run: fn(&Service, &Caller) -> Result<T>) -> Route {
        self.gives::<T>().handler(move |call: Call| call.reply(move |service, by| run(service, by).map(T::respond)))
    }

    pub fn by_id<T: Answer>(self, run: fn(&Service, &Caller, &str) -> Result<T>) -> Route {
        self.gives::<T>()
            .handler(move |call: Call, Id(id): Id| call.reply(move |service, by| run(service, by, &id).map(T::respond)))
    }

    pub fn by_query<T: Answer>(self, run: fn(&Service, &Caller, Params) -> Result<T>) -> Route {
        self.gives::<T>().handler(move |call: Call, Asked(params): Asked| {
            call.reply(move |service, by| run(service, by, params).map(T::respond))
        })
    }

    pub fn by_id_and_query<T: Answer>(self, run: fn(&Service, &Caller, &str, Params) -> Result<T>) -> Route {
        self.gives::<T>().handler(move |call: Call, Id(id): Id, Asked(params): Asked| {
            call.reply(move |service, by| run(service, by, &id, params).map(T::respond))
        })
    }

    /// With an `Option` for `B`, the body may be left out.
    pub fn by_body<B: DeserializeOwned + JsonSchema + 'static, T: Answer>(
        self,
        run: fn(&Service, &Caller, B) -> Result<T>,
    ) -> Route {
        self.takes::<B>().gives::<T>().handler(move |call: Call, body: Body| async move {
            let body = read(body).await?;
            call.reply(move |service, by| run(service, by, parse(&body)?).map(T::respond)).await
        })
    }

    pub fn by_id_and_body<B: DeserializeOwned + JsonSchema + 'static, T: Answer>(
        self,
        run: fn(&Service, &Caller, &str, B) -> Result<T>,
    ) -> Route {
        self.takes::<B>().gives::<T>().handler(move |call: Call, Id(id): Id, body: Body| async move {
            let body = read(body).await?;
            call.reply(move |service, by| run(service, by, &id, parse(&body)?).map(T::respond)).await
        })
    }
}

/// These describe what a [`handler`](Declared::handler) does by itself.
impl Declared {
    pub fn takes<B: DeserializeOwned + JsonSchema>(mut self) -> Self {
        self.request_is_optional = serde_json::from_str::<B>("null").is_ok();
        self.takes_shaped(JSON, SchemaGenerator::subschema_for::<B>)
    }

    pub fn takes_shaped(mut self, media_type: &'static str, schema: fn(&mut SchemaGenerator) -> Schema) -> Self {
        self.request.push(Content { media_type, schema });
        self
    }

    pub fn gives<T: Answer>(mut self) -> Self {
        self.reply.push(Content { media_type: JSON, schema: T::schema });
        self
    }

    /// A file, or text. Repeat it for each media type.
    pub fn gives_file(mut self, media_type: &'static str) -> Self {
        self.reply.push(Content { media_type, schema: |_| json_schema!({}) });
        self
    }
}

/// A body that is not telemetry, within its limits.
pub async fn read(body: Body) -> Result<Bytes> {
    read_up_to(body, CALL_BYTES).await
}

pub async fn read_up_to(body: Body, limit: usize) -> Result<Bytes> {
    let reading = Limited::new(body, limit).collect();
    match tokio::time::timeout(Duration::from_secs(BODY_SECONDS), reading).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            let limit = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
            Err(Error::TooLarge(format!("the body is over the limit of {limit}")))
        }
        Ok(Err(_)) => Err(Error::BadRequest("the request was cut off".into())),
        Err(_) => Err(Error::BadRequest(format!("the body did not arrive within {BODY_SECONDS} seconds"))),
    }
}

fn parse<B: DeserializeOwned>(body: &Bytes) -> Result<B> {
    match body.is_empty() {
        true => serde_json::from_str("null").map_err(|_| Error::BadRequest("this call needs a JSON body".into())),
        false => from_json(body),
    }
}
