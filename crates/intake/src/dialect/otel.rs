//! OpenTelemetry's general conventions: service, user, session, HTTP, databases and RPC.

use runfacts_model::Field::*;

use super::Dialect;
use super::reduction::{ID, LABEL, Part, Reduction};

pub const DIALECT: Dialect = Dialect {
    name: "otel",
    scopes: &[],
    keeps: &[
        ("service.name", Service),
        ("service.version", ServiceVersion),
        ("deployment.environment.name", Environment),
        ("deployment.environment", Environment),
        ("user.id", Actor),
        ("enduser.id", Actor),
        ("enduser.pseudo.id", Actor),
        ("user.hash", Actor),
        ("user.email", Actor),
        ("error.type", ErrorType),
        ("http.request.method", HttpMethod),
        ("http.method", HttpMethod),
        ("http.route", HttpRoute),
        ("http.response.status_code", HttpStatus),
        ("http.status_code", HttpStatus),
        ("server.address", Endpoint),
        ("net.peer.name", Endpoint),
        ("db.system.name", DbSystem),
        ("db.system", DbSystem),
        ("db.operation.name", DbOperation),
        ("db.operation", DbOperation),
        ("rpc.method", RpcMethod),
    ],
    reads: &[("session.id", Reduction::Json(&[Part::Scalar(ID)])), ("event.name", LABEL)],
    #[rustfmt::skip]
    content: &[
        "url.full", "url.path", "url.query", "http.url", "http.target", "http.request.header.authorization",
        "client.address", "network.peer.address", "user_agent.original", "user.name", "user.full_name",
        "db.statement", "db.query.text", "error.message", "exception.message", "exception.stacktrace",
        "process.command", "process.command_args", "process.command_line", "process.owner", "code.file.path",
        "telemetry.sdk.language", "telemetry.sdk.name", "telemetry.sdk.version", "telemetry.distro.name",
        "telemetry.distro.version", "telemetry.auto.version",
    ],
    refine: |draft| draft.fill(ConversationId, draft.read("session.id")),
};
