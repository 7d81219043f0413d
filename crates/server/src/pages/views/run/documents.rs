//! What a run's retrievals found, each document linked to its source.

use maud::{Markup, html};
use runfacts_service::source_links::To;
use runfacts_wording::run::news;
use runfacts_wording::{Answer, Tone, units};
use serde_json::Value;

use crate::pages::ui;
use crate::pages::visit::Visit;

/// The last retrievals are those nearest to the answer.
const RETRIEVALS: usize = 20;
const DOCUMENTS: usize = 20;

pub fn card(visit: &Visit, run: &Value) -> Markup {
    let all = run.items("retrieval_evidence");
    let shown = &all[all.len().saturating_sub(RETRIEVALS)..];
    let rows = html! {
        @for retrieval in shown {
            tr.group {
                td colspan="6" {
                    .row.tight {
                        strong { "Retrieval at " (units::offset(&run.text("start"), &retrieval.text("time"))) }
                        @for (name, value) in news(retrieval, &["results", "query_id"]) {
                            (ui::tag(&name.replace('_', " "), &value))
                        }
                        @if retrieval.items("results").is_empty() {
                            (ui::phrase(&Tone::Warning.says("no document on record")))
                        }
                        @if retrieval.items("results").len() > DOCUMENTS {
                            span.muted { "The first " (DOCUMENTS) " are shown." }
                        }
                    }
                }
            }
            @for found in retrieval.items("results").iter().take(DOCUMENTS) { (document(visit, retrieval, found)) }
        }
    };
    let left_out = (all.len() > RETRIEVALS).then(|| format!("The last {RETRIEVALS} of {} retrievals", all.len()));
    let table = ui::table("Documents", &["Document", "Chunk", "Revision", "#Rank", "#Score", "Cited"], rows);
    html! { @if !all.is_empty() { (ui::card("Retrieved documents", left_out.unwrap_or_default(), table)) } }
}

fn document(visit: &Visit, retrieval: &Value, found: &Value) -> Markup {
    let link = |id| visit.service.link(&visit.caller, To::Document, retrieval["source"].as_str(), id);
    html! {
        tr {
            td { @if let Some(id) = found["document_id"].as_str() { (ui::outside_id(id, link(id))) } }
            td { (found.text("chunk_id")) }
            td { (found.text("revision")) }
            td.figure { (found.text("rank")) }
            td.figure { @if let Some(score) = found.number("score") { (format!("{score:.3}")) } }
            td {
                @match found["cited"].as_bool() {
                    Some(true) => (ui::badge(&Tone::Good.says("cited"))),
                    Some(false) => span.muted { "No" },
                    None => {},
                }
            }
        }
    }
}
