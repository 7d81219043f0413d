//! One file or folder for each page.

mod action;
mod alerts;
mod compare;
mod connect;
mod conversation;
mod effects;
mod evidence;
mod map;
mod overview;
mod questions;
mod review;
mod run;
mod runs;
mod search;
mod settings;
mod sql;
mod task;
mod telemetry;

use runfacts_service::access::Permission::{Evidence, Read};

use super::parts::filters;
use super::visit::{page, reply};
use crate::routes::Route;

pub fn routes() -> Vec<Route> {
    let pages = vec![
        page("/", Read, "The overview", overview::show),
        page("/connect", Read, "How to connect each framework", connect::show),
        reply("/search", Read, "Whatever has an id", search::show),
        reply("/suggestions", Read, "A label's commonest values", filters::values),
        filters::page("/runs", "Runs", runs::show),
        page("/runs/{id}", Read, "A run", run::show),
        page("/runs/{id}/content", Read, "A run's captured content, for a named reader", run::content).audited(),
        page("/tasks/{id}", Read, "A task", task::show),
        reply("/tasks/{id}/evidence", Evidence, "The bundle of all its actions", evidence::of_task).audited(),
        page("/conversations/{id}", Read, "A conversation", conversation::show),
        filters::page("/effects", "Unknown effects", effects::unknown),
        filters::page("/effects/unconfirmed", "Unconfirmed effects", effects::unconfirmed),
        page("/receipts/unmatched", Read, "Receipts that wait for their action", effects::receipts),
        filters::page("/actions", "Actions", effects::actions),
        page("/actions/{id}", Read, "An action", action::show),
        page("/evidence", Evidence, "The evidence log", evidence::log),
        page("/evidence/{id}", Evidence, "An action's evidence", evidence::packet).audited(),
        page("/alerts", Read, "Alerts", alerts::list),
        page("/alerts/rules", Read, "Alert rules and receivers", alerts::rules),
        page("/alerts/{id}", Read, "An alert", alerts::alert),
        page("/silences", Read, "Silences", alerts::silences),
        page("/stops", Read, "Stop requests", alerts::stops),
        page("/objectives", Read, "Objectives", alerts::objectives),
        filters::page("/questions", "The first named question", questions::show),
        filters::page("/questions/{id}", "A named question", questions::show),
        filters::page("/map", "Which tools and agents follow which", map::show),
        reply("/compare", Read, "Two cohorts", compare::cohorts),
        page("/compare/runs", Read, "Two runs", compare::runs),
        page("/sql", Read, "SQL, with its schema and examples", sql::show),
        page("/telemetry", Read, "The health of the telemetry", telemetry::health),
        page("/telemetry/contract", Read, "How much of the contract each service meets", telemetry::contract),
        page("/telemetry/sampling", Read, "What sampling kept", telemetry::sampling),
    ];
    pages.into_iter().chain(review::routes()).chain(settings::routes()).collect()
}
