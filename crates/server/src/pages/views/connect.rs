//! How to connect each framework, from the manual's own page. A server with no runs opens on it.

use maud::{Markup, html};
use runfacts_service::Result;
use runfacts_wording::{Answer, Tone, units};

use crate::pages::layout::Page;
use crate::pages::ui;
use crate::pages::visit::Visit;

const MANUAL: &str = include_str!("../../../../../docs/frameworks.md");

/// The manual's examples send to this.
const DEFAULT_ORIGIN: &str = "http://127.0.0.1:4318";

/// The parameter that chooses one.
const FRAMEWORK: &str = "with";

struct Framework {
    language: &'static str,
    /// With its version.
    name: &'static str,
    /// The language's setup, if it needs that.
    first: Option<&'static str>,
    text: &'static str,
}

impl Framework {
    fn slug(&self) -> String {
        let words = self.language.split(' ').take(1).chain(self.name.split(' '));
        let words = words.filter(|word| word.starts_with(char::is_alphabetic));
        Vec::from_iter(words.map(|word| word.to_lowercase().replace('\'', ""))).join("-")
    }
}

fn frameworks() -> Vec<Framework> {
    let mut all = Vec::new();
    for section in MANUAL.split("\n## ").skip(1) {
        let mut parts = section.split("\n### ").filter_map(|part| part.split_once('\n'));
        let Some((language, setup)) = parts.next() else { continue };
        all.extend(parts.map(|(heading, text)| Framework {
            language,
            name: heading.trim_end_matches([' ', '*']),
            first: setup.split("```").nth(1).filter(|_| heading.ends_with('*')),
            text,
        }));
    }
    all
}

pub fn show(visit: &Visit) -> Result<Page> {
    Ok(Page::new("Connect an agent", guide(visit)).lead(lead()))
}

/// In place of the overview. The page becomes the overview as soon as there is a run.
pub fn welcome(visit: &Visit) -> Result<Page> {
    let health = visit.get(|service, caller| service.health(caller))?;
    let body = html! {
        #waiting data-live role="status" {
            @if let Some(problem) = health.get_text("last_problem") {
                (ui::notice(Tone::Warning, "Telemetry arrives, and some is refused.", ui::sentence(&problem)))
            } @else if health.count("accepted") > 0.0 {
                @let records = units::plural(health.count("accepted"), "record");
                (ui::notice(Tone::Warning, &format!("{records} arrived, and no run so far."),
                    "A trace is a run once it has an agent, a model call, a tool call or an event in it."))
            } @else {
                .card.padded.row {
                    strong.live.row { "Waiting for the first run" }
                    span.muted { (ui::prose("This page will notice it. To look around first, run `runfacts demo`.")) }
                }
            }
        }
        (guide(visit))
    };
    Ok(Page::new("Connect your first agent", body).lead(lead()))
}

fn lead() -> Markup {
    html! { "runfacts reads your framework's own OpenTelemetry. Prompts and replies are dropped on arrival." }
}

fn guide(visit: &Visit) -> Markup {
    let all = frameworks();
    let chosen = all.iter().find(|one| visit.address.get(FRAMEWORK) == Some(&one.slug())).unwrap_or(&all[0]);
    let mut settings =
        format!("export OTEL_EXPORTER_OTLP_ENDPOINT={DEFAULT_ORIGIN}\nexport OTEL_SERVICE_NAME=my-agent");
    if !visit.caller.is_local() {
        settings += "\nexport OTEL_EXPORTER_OTLP_HEADERS=\"Authorization=Bearer%20YOUR_INGEST_KEY\"";
    }
    let steps = html! {
        ol.numbered.stack.padded data-origin=(DEFAULT_ORIGIN) {
            li.stack.tight { h3 { "Point the exporter here" } (ui::code(&settings)) }
            @if let Some(setup) = chosen.first { li.stack.tight { h3 { "Start OpenTelemetry" } (fenced(setup)) } }
            li.stack.tight { h3 { "Turn the instrumentation on" } (markdown(chosen.text)) }
        }
    };
    html! {
        .split.menu-first {
            nav.card.menu aria-label="Frameworks" {
                @for language in all.chunk_by(|a, b| a.language == b.language) {
                    h2 { (language[0].language) }
                    @for one in language {
                        a href=(visit.address.with(FRAMEWORK, one.slug()))
                            aria-current=[std::ptr::eq(one, chosen).then_some("page")] {
                            (one.name)
                        }
                    }
                }
            }
            (ui::card(chosen.name, chosen.language, steps))
        }
    }
}

/// A block of code, whose first line names its language.
fn fenced(block: &str) -> Markup {
    ui::code(block.split_once('\n').map_or(block, |(_, code)| code).trim_end())
}

/// As much of Markdown as that page has: code, paragraphs, and tables with three columns.
fn markdown(text: &str) -> Markup {
    let cells = |row: &str| Vec::from_iter(row.trim_matches('|').split('|').map(|cell| cell.trim().to_owned()));
    html! {
        @for (at, part) in text.split("```").enumerate() {
            @if at % 2 == 1 { (fenced(part)) } @else {
                @for block in part.split("\n\n").map(str::trim).filter(|block| !block.is_empty()) {
                    @if block.starts_with('|') {
                        (ui::table("Packages", &cells(block.lines().next().unwrap_or_default()), html! {
                            @for row in block.lines().skip(2) {
                                tr { @for cell in cells(row) { td { (ui::prose(&cell)) } } }
                            }
                        }))
                    } @else {
                        p.muted { (ui::prose(&unlinked(block))) }
                    }
                }
            }
        }
    }
}

/// Links lead to other pages of the manual, which the server does not have.
fn unlinked(text: &str) -> String {
    let link =
        text.split_once("](").and_then(|(before, after)| Some((before.rsplit_once('[')?, after.split_once(')')?.1)));
    match link {
        Some(((before, words), after)) => format!("{before}{words}{}", unlinked(after)),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_framework_of_the_manual_has_its_own_address_and_something_to_do() {
        let all = frameworks();
        assert_eq!(all.len(), MANUAL.matches("\n### ").count());
        let slugs = std::collections::BTreeSet::from_iter(all.iter().map(Framework::slug));
        assert_eq!(slugs.len(), all.len());
        for one in &all {
            let shown = markdown(one.text).into_string();
            assert!(shown.contains("<code>") && !shown.contains("](") && !shown.contains('`'), "{}", one.name);
        }
        assert!(all[0].first.is_some_and(|setup| setup.contains("TracerProvider")));
    }
}
