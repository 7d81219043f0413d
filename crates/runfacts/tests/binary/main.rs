//! Tests of the real binary, as its users meet it: over HTTP, over gRPC and on the command line.

mod access;
mod alerts;
mod commands;
mod content;
mod demo;
mod evidence;
mod exporters;
mod formats;
mod import;
mod investigate;
mod lifecycle;
mod limits;
mod otlp;
mod pages;
mod relay;
mod security;
mod serve;
mod sql;
mod support;
