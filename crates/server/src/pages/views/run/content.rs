//! What a grant captured of a run. It has a page of its own, since each read is audited.

use maud::html;
use runfacts_service::Result;
use runfacts_wording::{Answer, Tone, listed};

use crate::pages::address;
use crate::pages::layout::Page;
use crate::pages::ui::{self, Icon};
use crate::pages::visit::{Visit, json};

pub fn content(visit: &Visit) -> Result<Page> {
    let content =
        json(visit.service.run_content(&visit.caller, &visit.id, visit.address.only(address::PAGING).params())?);
    let body = html! {
        @if content.items("values").is_empty() {
            .card { (ui::empty(Icon::Document, "Nothing was captured", "No grant that is in force covers this run.")) }
        }
        @for value in content.items("values") {
            @let about = html! {
                span { (listed([value.get_text("about"), value.named("grant", "grant")])) }
                (ui::time(&value.text("time")))
            };
            (ui::card(&ui::title(&value.text("field")), about, html! {
                .padded.stack.tight {
                    @if let Some(caution) = value["caution"].as_str() {
                        (ui::notice(Tone::Warning, "Caution.", caution))
                    }
                    pre.captured { (value.text("text")) }
                    @if value.is("cut") { p.muted { "The rest was past the limit, and was not kept." } }
                }
            }))
        }
        @if let Some(next) = content["next"].as_str() {
            .row { a.button href=(visit.address.with("cursor", next)) { "Later" } }
        }
    };
    let page = Page::new("Captured content", body).lead(html! { "This read is in the audit log." });
    Ok(page.under("Runs", address::at("/runs")).under(ui::shortened(&visit.id), address::of("/runs", &visit.id)))
}
